"""Tileworld's learned table against every other strategy, on seeds that learning never uses."""

import argparse
import itertools
import os

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.learning.simulator.baselines import CANDIDATES
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.statistics import paired_difference
from bdi_pomdp.trials.strategies import strategy_for

RULES = ["bold", "cautious", "target-gone", "nearer-hole", "any-hole", "dds"]
RULES += [f"every:{moves}" for moves in CANDIDATES]


def row(settings: dict, options: argparse.Namespace) -> list[str]:
    learned = bp.learn("tileworld", decisions=options.decisions, jobs=options.jobs, **settings)
    world = bp.Tileworld(**settings)
    # A calm world's trials are long, and vary little.
    seeds = range(max(options.steps * settings["dynamism"] // world.settings.ticks, 2))

    def scores(agent: object) -> np.ndarray:
        return run_trials(world, strategy_for(agent, world), seeds)["effectiveness"]

    table, rules = scores(learned.policy), {name: scores(name) for name in RULES}
    best = max(rules, key=lambda name: rules[name].mean())
    gain = paired_difference(table, rules[best])
    return [
        *map(str, settings.values()),
        f"{table.mean():.4f}",
        f"{rules[best].mean():.4f} `{best}`",
        f"{gain.mean:+.4f} ± {gain.margin():.4f}",
        *(f"{scores(name).mean():.4f}" for name in options.others),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dynamism", type=int, nargs="+", default=[1, 10, 20, 40, 80])
    parser.add_argument("--planning-cost", type=int, nargs="+", default=[0, 1, 4])
    parser.add_argument("--others", nargs="*", default=["paper", "compiled"], help="more agents")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--decisions", type=float, help="the budget for learning")
    parser.add_argument("--steps", type=int, default=3_000_000, help="of trials, for each agent")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    fixed = dict(each.split("=", 1) for each in options.set)
    header = ["dynamism", "planning_cost", *fixed, "learned", "best rule", "gain", *options.others]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for dynamism, cost in itertools.product(options.dynamism, options.planning_cost):
        settings = {"dynamism": dynamism, "planning_cost": cost, **fixed}
        print("|", " | ".join(row(settings, options)), "|", flush=True)


if __name__ == "__main__":
    os.environ["BDI_POMDP_KERNELS"] = "compiled"  # Small warm-ups too.
    main()
