"""RockSample (Smith and Simmons, 2004), written as POMDPX, solved, and checked by simulation.

    python benchmarks/pomdp_rocksample.py --size 15 --rocks 15 --seconds 600 --stop-above 15

The rover starts in the middle of the west edge, and earns 10 for leaving by the east one. Sampling
a rock earns 10 if it is good and -10 if not, and spoils it. Half of all rocks are good. A check of
a rock at distance d is right with chance (1 + 2^(-d / 20)) / 2. The discount is 0.95. As in
SARSOP's files, leaving by another edge or sampling bare ground costs 100 and ends the run. No
placing of 15 rocks is standard, so they are drawn uniformly from `--map-seed`.

The controller is run in a simulator that is written from these rules, and never sees the model.
"""

import argparse
import math
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.policies.controller import Controller

Cell = tuple[int, int]
DISCOUNT, HALF_EFFICIENCY = 0.95, 20
MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}


def accuracy(rover: Cell, rock: Cell) -> float:
    return (1 + 2 ** (-math.dist(rover, rock) / HALF_EFFICIENCY)) / 2


def name(cell: Cell) -> str:
    return f"x{cell[0]}y{cell[1]}"


def table(variable: str, parents: str, entries: list[tuple[str, object]]) -> str:
    tag, kind = ("Func", "ValueTable") if variable == "gain" else ("CondProb", "ProbTable")
    rows = "".join(
        f"<Entry><Instance>{instance}</Instance><{kind}>{numbers}</{kind}></Entry>\n"
        for instance, numbers in entries
    )
    head = f"<{tag}><Var>{variable}</Var><Parent>{parents}</Parent>"
    return f"{head}<Parameter>\n{rows}</Parameter></{tag}>\n"


def pomdpx(size: int, rocks: list[Cell]) -> Iterator[str]:
    cells, numbers = [(x, y) for x in range(size) for y in range(size)], range(len(rocks))
    checks = [f"check{rock}" for rock in numbers]

    def only(rock: int | None) -> str:
        return " ".join("-" if each == rock else "*" for each in numbers)

    moving: list[tuple[str, object]] = [("* * end", 1)]
    gains: list[tuple[str, object]] = []
    sensing: list[tuple[str, object]] = [(f"* * {only(None)} -", "1 0")]
    for cell in cells:
        after = dict.fromkeys(checks + ["sample"] * (cell in rocks), cell)
        after |= {move: (cell[0] + dx, cell[1] + dy) for move, (dx, dy) in MOVES.items()}
        for action in (*MOVES, *checks, "sample"):
            if after.get(action) in cells:
                row = f"{action} {name(cell)}"
                moving += [(f"{row} end", 0), (f"{row} {name(after[action])}", 1)]
            else:
                gains.append(
                    (f"{action} {name(cell)} {only(None)}", 10 if action == "east" else -100)
                )
        for rock in numbers:
            right = accuracy(cell, rocks[rock])
            chances = f"{1 - right} {right} {right} {1 - right}"
            sensing.append((f"check{rock} {name(cell)} {only(rock)} -", chances))
    gains += [(f"sample {name(rocks[rock])} {only(rock)}", "-10 10") for rock in numbers]

    yield f'<pomdpx version="1.0"><Discount>{DISCOUNT}</Discount><Variable>\n'
    yield '<StateVar vnamePrev="rover_0" vnameCurr="rover_1" fullyObs="true">'
    yield f"<ValueEnum>{' '.join(map(name, cells))} end</ValueEnum></StateVar>\n"
    for rock in numbers:
        yield f'<StateVar vnamePrev="rock{rock}_0" vnameCurr="rock{rock}_1">'
        yield "<ValueEnum>bad good</ValueEnum></StateVar>\n"
    yield '<ObsVar vname="sensor"><ValueEnum>good bad</ValueEnum></ObsVar><ActionVar vname="act">'
    yield f"<ValueEnum>{' '.join([*MOVES, *checks])} sample</ValueEnum></ActionVar>\n"
    yield '<RewardVar vname="gain"/></Variable><InitialStateBelief>\n'
    yield table("rover_0", "null", [(name((0, size // 2)), 1)])
    yield from (table(f"rock{rock}_0", "null", [("-", "uniform")]) for rock in numbers)
    yield "</InitialStateBelief><StateTransitionFunction>\n"
    yield table("rover_1", "act rover_0", moving)
    for rock, cell in enumerate(rocks):
        entries = [("* * - -", "identity"), (f"sample {name(cell)} * -", "1 0")]
        yield table(f"rock{rock}_1", f"act rover_0 rock{rock}_0", [*entries])
    before, following = (" ".join(f"rock{rock}_{step}" for rock in numbers) for step in (0, 1))
    yield "</StateTransitionFunction><ObsFunction>\n"
    yield table("sensor", f"act rover_1 {following}", sensing)
    yield "</ObsFunction><RewardFunction>\n"
    yield table("gain", f"act rover_0 {before}", gains)
    yield "</RewardFunction></pomdpx>\n"


def episode(
    controller: Controller, size: int, rocks: list[Cell], random: np.random.Generator
) -> float:
    good = dict(zip(rocks, random.random(len(rocks)) < 0.5, strict=True))
    rover, node, total = (0, size // 2), controller.start, 0.0
    for step in range(300):
        action, sensed = controller.action(node), "good"
        if action in MOVES:
            rover = rover[0] + MOVES[action][0], rover[1] + MOVES[action][1]
            if not (0 <= rover[0] < size and 0 <= rover[1] < size):
                return total + DISCOUNT**step * (10 if action == "east" else -100)
        elif action == "sample":
            if rover not in good:
                return total - DISCOUNT**step * 100
            total += DISCOUNT**step * (10 if good[rover] else -10)
            good[rover] = False
        else:
            rock = rocks[int(action.removeprefix("check"))]
            sensed = "good" if good[rock] == (random.random() < accuracy(rover, rock)) else "bad"
        node = controller.step(node, f"{name(rover)} {sensed}")
    return total


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--size", type=int, default=15)
    parser.add_argument("--rocks", type=int, default=15)
    parser.add_argument("--map-seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=600.0)
    parser.add_argument("--stop-above", type=float, default=math.inf, help="a lower bound")
    parser.add_argument("--episodes", type=int, default=20_000)
    parser.add_argument("--save", type=Path, help="keep the POMDPX file under this name")
    options = parser.parse_args()
    size, random = options.size, np.random.default_rng(options.map_seed)
    rocks = [divmod(cell, size) for cell in random.permutation(size**2)[: options.rocks].tolist()]
    started, due = time.perf_counter(), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        file = options.save or Path(scratch) / "rocksample.pomdpx"
        file.write_text("".join(pomdpx(size, rocks)))
        model = bp.read_model(file)

    def elapsed() -> str:
        return f"{time.perf_counter() - started:.1f} s ({time.process_time():.1f} s of CPU)"

    def progress(now: Progress) -> None:
        nonlocal due
        passed = now.lower is not None and now.lower > options.stop_above
        if passed or now.seconds >= due:
            due = 1.3 * now.seconds + 1
            print(f"{elapsed()}: {now.lower:.3f} to {now.upper:.3f}, {now.iterations:,} backups")
        if passed:
            raise StopIteration

    print(f"{model}, rocks at {rocks}, read after {elapsed()}", flush=True)
    warnings.simplefilter("ignore", bp.ConvergenceWarning)
    left = options.seconds - (time.perf_counter() - started)
    solution = bp.solve(model, time_limit=left, threads=1, progress=progress)
    print(f"Bounds {solution.lower:.3f} to {solution.upper:.3f} after {elapsed()}")
    controller = solution.controller()
    earned = [episode(controller, size, rocks, random) for _ in range(options.episodes)]
    margin = 1.96 * np.std(earned, ddof=1) / math.sqrt(len(earned))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"A controller of {controller.nodes:,} nodes, valued at {controller.value:.3f}, earns "
        f"{np.mean(earned):.3f} ± {margin:.3f} (95%) in {len(earned):,} episodes. "
        f"Peak memory: {peak / (1e9 if sys.platform == 'darwin' else 1e6):.1f} GB"
    )


if __name__ == "__main__":
    main()
