"""What `age-aware` and `adaptive` win, on paired seeds. Only the part `cost` is timed.

The model's form was chosen in other worlds than these: at grid 18, with gestation 50-230 and
life 200-900, and on other seeds.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

from effectiveness import RULES, best, gain, main, row, scores, table

import bdi_pomdp as bp
from bdi_pomdp.compiler.cache import cached_policy
from bdi_pomdp.worlds.meta_model import model_named

DYNAMISMS, COSTS = (1, 10, 15, 20, 40, 80), (0, 1, 2, 4)
# Grid, dynamism and planning cost, scaled so that a walk across the grid takes as many ticks.
SCALED = [
    *((10, *each) for each in [(20, 2), (40, 0), (40, 2), (80, 1), (160, 2)]),
    *((60, *each) for each in [(3, 12), (7, 0), (7, 12), (13, 3), (13, 12), (27, 12)]),
    *((200, *each) for each in [(1, 40), (2, 0), (2, 40), (4, 10), (4, 40), (8, 40)]),
]
OTHERS = [
    {"accessibility": 0.25},
    {"accessibility": 0.5, "dynamism": 40},
    {"determinism": 0.8},
    {"determinism": 0.5, "dynamism": 10},
    {"sensing_cost": 1, "dynamism": 10},
    {"sensing_cost": 1},
    {"sensing_cost": 2},
    {"sensing_cost": 1, "dynamism": 40},
    {"gestation": "20-60"},
    {"life": "400-600"},
]
# The same, with a budget. Learning takes up to a minute for each million decisions.
LEARNED = [
    *((20, *each, 400_000) for each in [(10, 4), (15, 0), (20, 4), (80, 1), (80, 4)]),
    (20, 40, 4, 2_000_000),
    (60, 13, 12, 400_000),
]
# Most lie midway between two of the tables that `adaptive` holds, where it is weakest.
PACES = (5, 8, 12, 17, 20, 24, 34, 48, 67, 80)


def count(trials, settings):
    """Fewer where trials are long."""
    steps = bp.Tileworld(**settings).settings.most_steps
    return max(min(trials, trials * 750 // steps), trials // 3 if "grid" in settings else 1)


def face(trials, settings, tables=()):
    """`age-aware`'s scores, and those of its rivals."""
    rules = [*RULES, "survival", *tables]
    if settings.get("sensing_cost"):
        rules += [f"sense:{moves}" for moves in range(2, 20)]
    found = scores([*rules, "age-aware"], count(trials, settings), **settings)
    return found.pop("age-aware"), found


def against(ours, found):
    rival = best(found)
    return f"{ours.mean():.4f}", f"`{rival}`", gain(ours, found[rival])


def grid20(trials):
    """In each cell: `age-aware` less the best of all the others, and less `compiled`."""
    table("Dynamism", *(f"Planning cost {cost}" for cost in COSTS))
    for dynamism in DYNAMISMS:
        cells = []
        for cost in COSTS:
            settings = {"dynamism": dynamism, "planning_cost": cost}
            ours, found = face(trials, settings, ["paper", "compiled"])
            over = (ours.mean() - found[name].mean() for name in (best(found), "compiled"))
            cells.append("{:+.4f} / {:+.4f}".format(*over))
        row(dynamism, *cells)


def grids(trials):
    table("Grid", "Dynamism", "Planning cost", "`age-aware`", "Best other", "Gain")
    for grid, dynamism, cost in SCALED:
        settings = {"grid": grid, "dynamism": dynamism, "planning_cost": cost}
        tables = ["paper", "compiled"] if grid <= 20 else []
        row(grid, dynamism, cost, *against(*face(trials, settings, tables)))


def others(trials):
    table("Settings", "`age-aware`", "Best rule", "Gain")
    for settings in OTHERS:
        shown = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in settings.items())
        row(shown, *against(*face(trials, settings)))


def learned(trials):
    table("Grid", "Dynamism", "Planning cost", "Decisions", "Learned", "`age-aware` less that")
    for grid, dynamism, cost, decisions in LEARNED:
        settings = {"dynamism": dynamism, "planning_cost": cost}
        settings |= {"grid": grid} if grid != 20 else {}
        policy = bp.learn(world="tileworld", decisions=decisions, jobs=1, **settings).policy
        agents = {"ours": "age-aware", "learned": policy}
        ours, theirs = scores(agents, count(trials, settings), **settings).values()
        row(grid, dynamism, cost, f"{decisions:,}", f"{theirs.mean():.4f}", gain(ours, theirs))


def adaptive(trials, cost=4):
    table("Dynamism", "Its own table", "`adaptive` less that")
    model, tables = model_named(bp.Tileworld, "age-aware"), {}
    for dynamism in PACES:
        settings = {"dynamism": dynamism, "planning_cost": cost}
        tables[dynamism] = cached_policy(model, bp.Tileworld(**settings))
        ours, own = scores(["adaptive", "age-aware"], count(trials, settings), **settings).values()
        row(dynamism, f"{own.mean():.4f}", gain(ours, own))

    table("Range", "Spell", "`adaptive`", "Best single table", "Less that", "Less `survival`")
    policy = cached_policy(model_named(bp.Tileworld, "adaptive"), bp.Tileworld(planning_cost=cost))
    for span, spell in [("5-80", 1500), ("5-80", 3000), ("5-80", 7500), ("20-80", 3000)]:
        settings = {"spell": spell, "dynamism_range": span, "ticks": 60_000, "planning_cost": cost}
        with warnings.catch_warnings(action="ignore", category=bp.Note):
            found = scores({**tables, "ours": policy, "rule": "survival"}, trials // 4, **settings)
        ours, rule = found.pop("ours"), found.pop("rule")
        single = best(found)
        over = gain(ours, found[single]), gain(ours, rule)
        row(span, spell, f"{ours.mean():.4f}", f"dynamism {single}", *over)


def cost(trials):
    """The whole `compile` command, and one look-up."""
    table("Model", "Grid", "Seconds", "Peak GB", "File")
    cases = [("age-aware", 20, 20, 4), ("age-aware", 200, 2, 40), ("age-aware", 1000, 1, 80)]
    with tempfile.TemporaryDirectory() as folder:
        for model, grid, dynamism, planning in [*cases, ("adaptive", 20, 20, 4)]:
            path = Path(folder) / f"{model}.npz"
            flags = (
                f"--model {model} --grid {grid} --dynamism {dynamism} --planning-cost {planning}"
            )
            command = [sys.executable, "-m", "bdi_pomdp", "compile", *flags.split(), "-o", path]
            started = time.perf_counter()
            usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2]
            seconds, size = time.perf_counter() - started, path.stat().st_size
            row(model, grid, f"{seconds:.1f}", f"{usage.ru_maxrss / 1e6:.2f}", f"{size // 1000} kB")
        policy = bp.load_policy(Path(folder) / "age-aware.npz")
    cells = "closest=(3, 4), agent=(0, 0), intention=(9, 9)"
    call = f"reconsider({cells}, closest_age=9, intention_age=99)"
    times = timeit.repeat(call, number=100_000, globals={"reconsider": policy.reconsider})
    print(f"\n`reconsider` from Python, with ages: {min(times) * 10:.2f} µs")


if __name__ == "__main__":
    main(__doc__, grid20, grids, others, learned, adaptive, cost)
