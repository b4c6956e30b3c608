"""What the compiled policies win in Tileworld, on paired seeds. Nothing is timed."""

import argparse
from unittest import mock

import bdi_pomdp as bp
from bdi_pomdp.trials.running import run_trials, trial_seeds
from bdi_pomdp.trials.statistics import paired_difference
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.tileworld import cost_aware_dynamics
from bdi_pomdp.worlds.tileworld.strategies import FollowTable

RULES = ["bold", "cautious", "target-gone", "nearer-hole", "any-hole", "dds"]
RULES += [f"every:{moves}" for moves in (2, 3, 4, 6, 8, 12)]
# The model's one fitted constant was chosen on seed 0.
SEED = 1


def scores(agents, trials, **settings):
    world, seeds = bp.Tileworld(**settings), trial_seeds(SEED, 0, trials)
    chosen = agents if isinstance(agents, dict) else dict(zip(agents, agents, strict=True))
    return {
        name: run_trials(world, strategy_for(agent, world), seeds)["effectiveness"]
        for name, agent in chosen.items()
    }


def follower(world_settings, **options):
    """A table's strategy, without the note that it was made for other settings."""
    return FollowTable(bp.compile(**{**world_settings, **options}))


def gain(first, second):
    difference = paired_difference(first, second)
    return f"{difference.mean:+.4f} ± {difference.margin():.4f}"


def best(found):
    return max(found, key=lambda name: found[name].mean())


def table(*header):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def compiled(trials):
    """In each cell: `compiled` less the best other strategy, and less `paper`."""
    costs = (0, 1, 2, 4)
    table("Dynamism", *(f"Planning cost {cost}" for cost in costs))
    for dynamism in (1, 5, 10, 15, 20, 30, 40, 60, 80):
        cells = []
        for cost in costs:
            count = min(trials, trials * dynamism // 20)
            found = scores(
                [*RULES, "paper", "compiled"], count, dynamism=dynamism, planning_cost=cost
            )
            ours = found.pop("compiled").mean()
            over = (ours - found[name].mean() for name in (best(found), "paper"))
            cells.append("{:+.4f} / {:+.4f}".format(*over))
        row(dynamism, *cells)


def slips(trials):
    table(
        "Dynamism",
        "Planning cost",
        "Determinism",
        "Over a table blind to slips",
        "Over the best rule",
    )
    for dynamism, cost, determinism in [(10, 2, 0.5), (10, 2, 0.7), (10, 4, 0.9), (20, 2, 0.7)]:
        settings = {"dynamism": dynamism, "planning_cost": cost, "determinism": determinism}
        found = scores([*RULES, "paper", "compiled"], trials, **settings)
        blind = scores({"blind": follower(settings, determinism=1)}, trials, **settings)["blind"]
        ours = found.pop("compiled")
        over_rule = f"{gain(ours, found[best(found)])} (`{best(found)}`)"
        row(dynamism, cost, determinism, gain(ours, blind), over_rule)


def weight(trials):
    """What the fitted constant is worth, also at grids that it was not fitted on."""
    table("Grid", "Dynamism", "Planning cost", "Over the best other", "Over weight 0")
    cases = [(10, 20, 2), (10, 30, 2), (10, 40, 2), (20, 10, 4), (20, 15, 4), (20, 20, 4)]
    for grid, dynamism, cost in [*cases, (26, 8, 5), (26, 15, 5)]:
        settings = {"grid": grid, "dynamism": dynamism, "planning_cost": cost}
        found = scores([*RULES, "paper", "compiled"], trials, **settings)
        with mock.patch.object(cost_aware_dynamics, "REGRET_WEIGHT", 0.0):
            without = scores({"without": follower(settings)}, trials, **settings)["without"]
        ours = found.pop("compiled")
        row(grid, dynamism, cost, gain(ours, found[best(found)]), gain(ours, without))


def defaults(trials):
    changes = [("discount", 0.9), ("discount", 0.99), ("discount", 0.995)]
    changes += [("tolerance", 1e-2), ("tolerance", 1e-4), ("tolerance", 1e-8)]
    worlds = [{"dynamism": dynamism, "planning_cost": 4} for dynamism in (10, 20, 80)]
    table("Change", *(f"Dynamism {world['dynamism']}" for world in worlds))
    for name, value in changes:
        cells = []
        for world in worlds:
            agents = {"changed": follower(world, **{name: value}), "default": "compiled"}
            cells.append(gain(*scores(agents, trials, **world).values()))
        row(f"{name} {value:g}", *cells)


def monitor(trials):
    table("Dynamism", "Noise", "Sensing cost", "`monitor`", "Best other", "Gain")
    cases = [(20, 0.1, 0), (20, 0.2, 0), (20, 0.3, 0), (20, 0, 1), (20, 0, 2), (20, 0.2, 1)]
    for dynamism, noise, cost in [*cases, (10, 0, 1), (40, 0, 1)]:
        settings = {"dynamism": dynamism, "noise": noise, "sensing_cost": cost}
        intervals = [f"sense:{moves}" for moves in range(1, 20)] if cost else []
        found = scores([*RULES, *intervals, "monitor"], trials, **settings)
        ours = found.pop("monitor")
        other = best(found)
        rival = f"`{other}` {found[other].mean():.3f}"
        row(dynamism, noise, cost, f"{ours.mean():.3f}", rival, gain(ours, found[other]))


def main(description, *functions):
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--parts", default=",".join(parts))
    parser.add_argument("--trials", type=int, default=8000)
    options = parser.parse_args()
    for name in options.parts.split(","):
        parts[name](options.trials)


if __name__ == "__main__":
    main(__doc__, compiled, slips, weight, defaults, monitor)
