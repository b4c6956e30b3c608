"""`learn` in other packages' simulators, against the best threshold and against DQN.

Each part keeps its trials in the cache folder, and runs only if they are not there or it is named
after --again. Tuning, learning and the final trials all have seeds of their own.
"""

import argparse
import functools
import importlib
import json
import random
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

import bdi_pomdp as bp
from bdi_pomdp.trials.running import run_trials, trial_seeds
from bdi_pomdp.trials.statistics import paired_difference
from bdi_pomdp.trials.strategies import strategy_for

# The number of final trials in each task.
TASKS = {"pendulum": 500, "railway": 800, "warehouse": 40}
PARTS = ["threshold", "learn", "dqn"]
TUNING_SEED, FINAL_SEED = 1001, 1002
HEAT = 100_000  # the decisions of one heat in tuning


class Threshold(NamedTuple):
    """Deliberates with no plan, and when a feature is at least (sign 1) or at most (−1) a value."""

    feature: str
    sign: int
    value: float

    def __str__(self):
        return f"{self.feature} {'≥' if self.sign > 0 else '≤'} {self.value:.3g}"

    def scores(self, world, seeds):
        def reconsider(beliefs, intention):
            seen = world.features(beliefs, intention)[self.feature]
            return not intention.plan or self.sign * seen >= self.sign * self.value

        return run_trials(world, reconsider, seeds)["effectiveness"]


def survey(world, trials=30):
    """Each feature's values under plans of every age, and the decisions in a trial."""
    rows, dice = [], random.Random(0)

    def reconsider(chance, beliefs, intention):
        rows.append(world.features(beliefs, intention))
        return not intention.plan or dice.random() < chance

    for trial in range(trials):
        bp.Agent(world, functools.partial(reconsider, 0.5 ** (1 + trial % 6)), seed=trial).run()
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}, len(rows) / trials


def tuned_threshold(world):
    """Successive halving over every feature, both directions, and then round the best value."""
    columns, length = survey(world)
    used = 0

    def race(rules, share):
        nonlocal used
        totals = dict.fromkeys(rules, 0.0)
        while len(rules) > 1:
            trials = max(2, int(HEAT / length / len(rules)))
            seeds, used = trial_seeds(TUNING_SEED, used, used + trials), used + trials
            for rule in rules:
                totals[rule] += rule.scores(world, seeds).sum()
            rules = sorted(rules, key=totals.get, reverse=True)[: max(len(rules) // share, 1)]
            print(f"  {trials} trials leave", ", ".join(map(str, rules[:8])), flush=True)
        return rules[0]

    def values(feature, levels):
        return np.unique(np.quantile(columns[feature], levels, method="nearest")).tolist()

    levels = [0.02, *np.linspace(0.1, 0.9, 9), 0.95, 0.98, 0.995]
    rules = [Threshold(f, sign, v) for f in columns for sign in (1, -1) for v in values(f, levels)]
    best = race(rules, share=4)
    finer = values(best.feature, np.linspace(0, 1, 51))
    place = int(np.searchsorted(finer, best.value))
    near = {best.value, *finer[max(place - 4, 0) : place + 5]}
    return race([best._replace(value=value) for value in sorted(near)], share=2)


def threshold(world, final, options, seed):
    rule = tuned_threshold(world)
    return {"about": str(rule), "scores": rule.scores(world, final).tolist()}


def learn(world, final, options, seed):
    learned = bp.learn(world, decisions=options.decisions, seed=seed, jobs=options.jobs)
    scores = run_trials(world, strategy_for(learned.policy, world), final)["effectiveness"]
    return {"about": f"{learned.verdict}\n{bp.explain(learned.policy)}", "scores": scores.tolist()}


@functools.cache
def as_gymnasium(world):
    return bp.as_gymnasium(world)


def dqn(world, final, options, seed):
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    environment = as_gymnasium(world)
    # The library's defaults are for Atari: they would renew the target network five times in all.
    model = stable_baselines3.DQN(
        "MlpPolicy",
        environment,
        learning_rate=1e-3,
        learning_starts=1000,
        batch_size=64,
        gamma=0.98,
        n_steps=3,
        target_update_interval=250,
        exploration_fraction=0.2,
        exploration_final_eps=0.05,
        seed=seed,
    ).learn(options.decisions)

    @functools.cache
    def choose(*observation):
        return int(model.predict(np.array(observation), deterministic=True)[0])

    def score(trial):
        (observation, info) = environment.reset(seed=trial)
        while "measures" not in info:
            observation, _, _, _, info = environment.step(choose(*observation.tolist()))
        return info["measures"]["effectiveness"]

    # DQN is far from the others, so fewer trials tell.
    return {"about": "", "scores": [score(trial) for trial in final[: len(final) // 4]]}


def measured(task, part, world, options):
    """A part's results: one for each learning seed."""
    final, results = trial_seeds(FINAL_SEED, 0, TASKS[task]), []
    for seed in range({"threshold": 1, "learn": options.seeds, "dqn": options.dqn_seeds}[part]):
        budget = "" if part == "threshold" else f"-{options.decisions}-{seed}"
        path = options.cache / f"{task}-{part}{budget}.json"
        if part in options.again or not path.exists():
            began = time.process_time()
            result = globals()[part](world, final, options, seed)
            path.write_text(json.dumps(result))
            mean, spent = np.mean(result["scores"]), time.process_time() - began
            print(f"{path.stem}: {mean:.2f} ({spent:.0f} s) {result['about']}", flush=True)
        results.append(json.loads(path.read_text()))
    return results


def cell(results, rule):
    """Gains over the rule, as shares of its score: over all seeds, and then for each."""
    scores = np.array([each["scores"] for each in results])
    scale, rule = abs(np.mean(rule)), np.array(rule[: scores.shape[1]])
    gain = paired_difference(scores.mean(axis=0), rule)
    each = ", ".join(f"{100 * x / scale:+.1f}" for x in np.sort((scores - rule).mean(axis=1)))
    return f"{gain.mean / scale:+.1%} ± {gain.margin() / scale:.1%} ({each})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--learners", nargs="*", choices=PARTS[1:], default=PARTS[1:])
    parser.add_argument("--again", nargs="+", choices=PARTS, default=[])
    parser.add_argument("--decisions", type=int, default=50_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--dqn-seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1)
    cache = platformdirs.user_cache_path("bdi-pomdp-benchmarks")
    parser.add_argument("--cache", type=Path, default=cache)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    rows = [["task", "best threshold", "its score", *options.learners]]
    rows.append(["---"] * len(rows[0]))
    for task in options.tasks:
        world = importlib.import_module(f"simulators.{task}").world()
        [rule] = measured(task, "threshold", world, options)
        gains = [cell(measured(task, p, world, options), rule["scores"]) for p in options.learners]
        rows.append([task, f"`{rule['about']}`", f"{np.mean(rule['scores']):.1f}", *gains])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
