"""Set the table that `learn` makes against every rule of a world, each tuned, on fresh seeds.

    python benchmarks/learning_worlds.py --world classic --sweep dynamism=5,20 \
        --sweep planning_cost=1,4

Learning, tuning and judging each have a seed of their own. The figures are effectiveness, not
timings, so they are the same on any machine and any number of jobs.
"""

import argparse
import itertools
import sys
from typing import Any

import bdi_pomdp as bp
from bdi_pomdp.agents.capabilities import rules_of
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.threads import thread_count
from bdi_pomdp.learning.simulator import baselines
from bdi_pomdp.learning.simulator.sampler import Simulator
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.statistics import paired_difference
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.registry import make_world

MAX_DECISIONS_IN_A_TRIAL = 10**7


def column(settings: dict[str, str], options: argparse.Namespace) -> dict[str, str]:
    """The table's entries for one combination of settings, by the name of their row."""
    world, jobs = make_world(options.world, settings), thread_count(options.jobs)
    budget = {"decisions": options.decisions} if options.decisions else {}
    learned = bp.learn(options.world, seed=options.seed, jobs=jobs, **budget, **settings)
    print(settings, learned.verdict, file=sys.stderr)

    length = max(run_trials(world, rules_of(world)["bold"], [0])["actions"][0], 1)
    tuning, judging = (
        Simulator(world, options.seed + offset, jobs, length, MAX_DECISIONS_IN_A_TRIAL)
        for offset in (1, 2)
    )
    rules = tuned_rules(world, tuning, options.tuning_decisions)
    # The rule that `learn` started from competes too, if its tuning found another number.
    names = list(dict.fromkeys([*rules.values(), learned.baseline]))
    strategies = [strategy_for(agent, world) for agent in [*names, learned.policy]]
    *rows, ours = judging.scores(strategies, judging.seeds(options.trials))
    scores = dict(zip(names, rows, strict=True))

    entries = {}
    for key in rules:
        family = [name for name in names if name.partition(":")[0] == key.partition(":")[0]]
        name = max(family, key=lambda name: scores[name].mean())
        number = f" ({name.partition(':')[2]})" if ":" in key else ""
        entries[f"`{key}`"] = f"{scores[name].mean():.3f}{number}"
    best = max(names, key=lambda name: scores[name].mean())
    gain = paired_difference(ours, scores[best])
    return entries | {
        "learned table": f"**{ours.mean():.3f}**",
        "best rule": f"`{best}`",
        "gain over it": f"{gain.mean:+.3f} ± {gain.margin():.3f}",
        "as a share": f"{gain.mean / abs(scores[best].mean()):+.1%}",
    }


def tuned_rules(world: Any, simulator: Simulator, decisions: int) -> dict[str, str]:
    """For each rule, the name of its best form. Every rule with a number has a race of its own."""
    found = baselines.candidates(rules_of(world), getattr(world, "candidates", {}))
    tuned = {}
    for key in rules_of(world):
        family = {n: r for n, r in found.items() if n.partition(":")[0] == key.partition(":")[0]}
        if len(family) > 1:
            tuned[key] = baselines.tune(simulator, family, decisions)[0]
        elif family:
            tuned[key] = next(iter(family))
    return tuned


def setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as name=value")
    return name.replace("-", "_"), value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--world", default="classic")
    parser.add_argument("--sweep", type=setting, action="append", help="name=value,value,...")
    parser.add_argument("--set", type=setting, action="append", default=[], help="name=value")
    parser.add_argument("--decisions", type=int, help="the budget of `learn`; by default its own")
    parser.add_argument("--tuning-decisions", type=int, default=400_000, help="for each rule")
    parser.add_argument("--trials", type=int, default=100, help="fresh trials for each agent")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    sweeps = dict(options.sweep or [("dynamism", "5,20"), ("planning_cost", "1,4")])
    columns = {}
    for values in itertools.product(*(listed.split(",") for listed in sweeps.values())):
        swept = dict(zip(sweeps, values, strict=True))
        title = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in swept.items())
        try:
            columns[title] = column(dict(options.set) | swept, options)
        except InputError as error:
            parser.error(str(error))
    print("| Agent |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for row in dict.fromkeys(row for entries in columns.values() for row in entries):
        print(f"| {row} |", " | ".join(entries.get(row, "") for entries in columns.values()), "|")


if __name__ == "__main__":
    main()
