"""Set the tables that `learn` makes against every rule of a world, each tuned, on fresh seeds.

    python benchmarks/learning_worlds.py --world classic --sweep dynamism=5,20 \
        --sweep planning_cost=1,4

Learning, tuning and judging each have seeds of their own. With `--decisions`, every figure but the
seconds is the same on any machine and any number of jobs.
"""

import argparse
import itertools
import time
from functools import partial

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.agents.capabilities import candidates_of, rules_of
from bdi_pomdp.learning.simulator.baselines import families
from bdi_pomdp.learning.simulator.experience import FIRST_TRIAL
from bdi_pomdp.trials.running import run_trials, trial_seeds
from bdi_pomdp.trials.statistics import paired_difference
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.registry import make_world

TUNING_SEED, JUDGING_SEED = 1001, 2


def scores(world, seeds, agent):
    return run_trials(world, strategy_for(agent, world), seeds)["effectiveness"]


def tuned_rules(world, trials):
    """The name of each rule's best form."""
    tuning = partial(scores, world, trial_seeds(TUNING_SEED, 0, trials))
    return [
        max(names, key=lambda name: tuning(name).mean()) if len(names) > 1 else names[0]
        for names in families(rules_of(world), candidates_of(world)).values()
    ]


def column(settings, rule, options):
    """The table's entries for one combination of settings, by the name of their row."""
    world = make_world(options.world, settings)
    seeds = trial_seeds(JUDGING_SEED, FIRST_TRIAL, FIRST_TRIAL + options.trials)
    names = [rule] if rule else tuned_rules(world, options.tuning_trials)
    rules = {name: scores(world, seeds, name) for name in names}
    best = max(rules, key=lambda name: rules[name].mean())
    gains, seconds = [], []
    # These learn on other seeds than the judging's.
    for seed in range(JUDGING_SEED + 1, JUDGING_SEED + 1 + options.seeds):
        began = time.perf_counter()
        learned = bp.learn(world, decisions=options.decisions, seed=seed, jobs=options.jobs)
        seconds.append(time.perf_counter() - began)
        gains.append(paired_difference(scores(world, seeds, learned.policy), rules[best]))
    gains.sort(key=lambda gain: gain.mean)
    median, theirs = gains[(len(gains) - 1) // 2], rules[best].mean()
    entries = {}
    for name, row in rules.items():
        family, _, number = name.partition(":")
        entries[f"`{family}`"] = f"{row.mean():.3f}" + (f" ({number})" if number else "")
    return entries | {
        "learned table, median": f"**{theirs + median.mean:.3f}**",
        "best rule": f"`{best}`",
        "gain over it": f"{median.mean:+.4f} ± {median.margin():.4f}",
        "as a share": f"{median.mean / abs(theirs):+.1%}",
        "each seed's gain": " ".join(f"{gain.mean:+.4f}" for gain in gains),
        "seconds to learn": f"{np.median(seconds):.0f}",
    }


def setting(text):
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as name=value")
    return name.replace("-", "_"), value


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--world", default="classic")
    parser.add_argument("--sweep", type=setting, action="append", help="name=value,value,...")
    parser.add_argument("--set", type=setting, action="append", default=[], help="name=value")
    parser.add_argument("--decisions", type=int, help="the budget of `learn`; by default its own")
    parser.add_argument("--seeds", type=int, default=5, help="runs of `learn`")
    parser.add_argument("--against", nargs="+", help="a rule for each column, in place of tuning")
    parser.add_argument("--tuning-trials", type=int, default=50, help="for each value of K")
    parser.add_argument("--trials", type=int, default=100, help="fresh trials for each agent")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    sweeps = dict(options.sweep or [("dynamism", "5,20"), ("planning_cost", "1,4")])
    combinations = itertools.product(*(listed.split(",") for listed in sweeps.values()))
    columns = {}
    for values, rule in zip(combinations, itertools.cycle(options.against or [None])):
        swept = dict(zip(sweeps, values, strict=True))
        title = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in swept.items())
        try:
            columns[title] = column(dict(options.set) | swept, rule, options)
        except bp.InputError as error:
            parser.error(str(error))
    print("| Agent |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for row in dict.fromkeys(row for entries in columns.values() for row in entries):
        print(f"| {row} |", " | ".join(entries.get(row, "") for entries in columns.values()), "|")


if __name__ == "__main__":
    main()
