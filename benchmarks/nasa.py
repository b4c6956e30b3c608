"""Set the NASA Tileworld's compiled controller against tuned rules, on paired fresh seeds.

    python benchmarks/nasa.py
    python benchmarks/nasa.py dynamism=20,sensing_cost=4 latency=0

It meets the best fixed sensing interval, and the best rule that goes by the plan's checkpoints or
by the chance of a failure. Each is tuned on other seeds, and then so is its way to re-plan.
"""

import argparse
import itertools
import math
import time
from dataclasses import dataclass, replace

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.trials.running import run_trials, trial_seeds
from bdi_pomdp.trials.statistics import paired_difference
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.nasa.strategies import AFTER_RELEASE, CANDIDATES, CHECKPOINTS, Lookout
from bdi_pomdp.worlds.registry import make_world

TUNING_SEED, JUDGING_SEED = 1001, 2
CONDITIONS = (
    *(f"dynamism={pace},planning_cost={cost}" for pace in (5, 20) for cost in (1, 4)),
    "grasp_failure=0,move_failure=0",
    "grasp_failure=0.1,move_failure=0.02",
    "grasp_failure=0.4,move_failure=0.15",
    "sensing_cost=5",
)
COLUMNS = "Settings", "`compiled`", "Best interval", "Gain", "Best other rule", "Gain", "Compiling"


@dataclass(frozen=True)
class Rival(Lookout):
    """A built-in rule, or one that re-plans after a look only if it must, or after every look."""

    replans: str = ""

    def reconsider(self, beliefs, intention):
        if not self.replans or not intention.plan or beliefs.unchecked:
            return super().reconsider(beliefs, intention)
        return self.replans == "always" or not beliefs.fills_gap(intention.plan)

    def __str__(self):
        parts = [f"every {self.interval}"] * (self.interval < math.inf)
        parts += [f"doubt {self.doubt}"] * (self.doubt < math.inf)
        replans = [f"re-plans {self.replans}"] * bool(self.replans)
        return ", ".join([*parts, *self.checkpoints, *replans])


ENDINGS = (), (AFTER_RELEASE,)
INTERVALS = [Rival(ending, commands) for ending in ENDINGS for commands in range(1, 21)]
OTHERS = [Rival(ending, doubt=chance) for ending in ENDINGS for chance in CANDIDATES["doubt:P"]] + [
    Rival(checkpoints, commands)
    for size in range(1, len(CHECKPOINTS) + 1)
    for checkpoints in itertools.combinations(CHECKPOINTS, size)
    for commands in (math.inf, 6)
    if (checkpoints, commands) != ((AFTER_RELEASE,), 6)
]


def tuned(world, rules, trials):
    """The best rule. In each of two heats, the worse two thirds drop out."""
    seeds, known = trial_seeds(TUNING_SEED, 0, trials), {}

    def mean(rule, count):
        scores = known.setdefault(rule, [])
        if missing := seeds[len(scores) : count]:
            scores.extend(run_trials(world, rule, missing)["effectiveness"])
        return np.mean(scores)

    for count in (math.ceil(trials / 9), math.ceil(trials / 3)):
        rules = sorted(rules, key=lambda rule: -mean(rule, count))[: math.ceil(len(rules) / 3)]
    best = max(rules, key=lambda rule: mean(rule, trials))
    ways = [replace(best, replans=way) for way in ("", "if broken", "always")]
    return max(ways, key=lambda rule: mean(rule, trials))


def row(condition, options):
    settings = dict(pair.partition("=")[::2] for pair in condition.split(","))
    world, began = make_world("nasa", settings), time.process_time()
    controller = bp.compile(world=world, threads=1)
    seconds, seeds = time.process_time() - began, trial_seeds(JUDGING_SEED, 0, options.trials)
    ours = run_trials(world, strategy_for(controller, world), seeds)["effectiveness"]
    entries = [", ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items())]
    entries.append(f"{ours.mean():.3f}")
    for rules in (INTERVALS, OTHERS):
        rule = tuned(world, rules, options.tuning_trials)
        theirs = run_trials(world, rule, seeds)["effectiveness"]
        gain, mean = paired_difference(ours, theirs), theirs.mean()
        entries += [f"{mean:.3f} ({rule})", f"{gain.mean / mean:+.1%} ± {gain.margin() / mean:.1%}"]
    return [*entries, f"{seconds:.0f} s, {controller.nodes} nodes"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("conditions", nargs="*", default=CONDITIONS, help="name=value,name=value")
    parser.add_argument("--tuning-trials", type=int, default=270, help="for the last rules left")
    parser.add_argument("--trials", type=int, default=200, help="fresh trials for each agent")
    options = parser.parse_args()

    print("|", " | ".join(COLUMNS), "|")
    print("|---" * len(COLUMNS) + "|")
    for condition in options.conditions:
        try:
            print("|", " | ".join(row(condition, options)), "|", flush=True)
        except bp.InputError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
