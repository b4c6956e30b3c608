"""Tileworld and the BDI cycle as one kernel, for strategies that have a compiled program.

It repeats `world`, `planner` and `agents.cycle` draw for draw; the tests hold them equal.
A program is a named tuple of numbers and arrays, with these methods, which numba compiles in:

    start(seed)         a trial begins
    should_look(view)   asked before each look but the first
    reconsider(view)
    finish(view)        the trial is over

Only `reconsider` is required. None may allocate: state lives in the program's arrays.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.worlds import streams
from bdi_pomdp.worlds.streams import pick, pick_cell
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance, first_move, moved, slipped
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

NOWHERE = (-1, -1)
# The columns of a row of holes. A report has its age where a live hole has its birth.
X, Y, BORN, DIES = range(4)
AGE = BORN

Holes = NDArray[np.int64]

# Nothing here allocates, and counting references to arrays would cost more than the rules do.
_INLINED: Any = {"_nrt": False, "forceinline": True}
inlined = register_jitable(**_INLINED)

for _function in (distance, first_move, moved, slipped, pick, pick_cell):
    inlined(_function)


class Rules(NamedTuple):
    grid: int
    ticks: int
    gestation: tuple[int, int]
    life: tuple[int, int]
    dynamism: int
    planning_cost: int
    sensing_cost: int
    sight: int
    determinism: float
    noise: float


class View(NamedTuple):
    """What a program knows: the beliefs, the intention, and the trial's clock and score."""

    agent: Cell
    reports: Holes
    reported: int
    goal: Cell
    remaining: int
    moves: int
    age: int
    time: int
    filled: int


def run(settings: TileworldSettings, program: Any, seeds: Sequence[int]) -> dict[str, Any]:
    """The measures of `Agent.run`, each as an array with one entry a seed."""
    rules = Rules(*(getattr(settings, name) for name in Rules._fields))
    # New holes are added before the dead are dropped.
    holes, reports = np.empty((2, 2 * settings.most_holes, 4), np.int64)
    measures = np.empty((len(seeds), 4))
    _run_trials(rules, program, np.array(seeds, np.uint64), holes, reports, measures)
    effectiveness, commitment, actions, deliberations = measures.T
    return {
        "effectiveness": effectiveness,
        "commitment": commitment,
        "actions": actions.astype(np.int64),
        "deliberations": deliberations.astype(np.int64),
    }


@inlined
def scramble(key: Any, number: int) -> Any:
    """`streams.scramble`, in machine words."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(streams.INCREMENT)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(streams.MULTIPLIERS[0])
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(streams.MULTIPLIERS[1])
    return bits ^ bits >> np.uint64(31)


@inlined
def uniform(key: Any, number: int) -> Any:
    return np.int64(scramble(key, number) >> np.uint64(11)) * 2.0**-53


@inlined
def cell_of(holes: Holes, row: int) -> Cell:
    return holes[row, X], holes[row, Y]


@inlined
def closest(view: View) -> Cell:
    """`Beliefs.closest`, with NOWHERE for None."""
    best, least = NOWHERE, 2**30
    for row in range(view.reported):
        cell = cell_of(view.reports, row)
        steps = distance(view.agent, cell)
        # Doubled, with a half step off for the goal. Selecting is faster than branching here.
        steps = 2 * steps - ((cell[0] == view.goal[0]) & (cell[1] == view.goal[1]))
        best = (cell[0] if steps < least else best[0], cell[1] if steps < least else best[1])
        least = min(least, steps)
    return best


@inlined
def sees_goal(view: View) -> bool:
    seen = False
    for row in range(view.reported):
        seen |= cell_of(view.reports, row) == view.goal
    return seen


@inlined
def _store(holes: Holes, row: int, cell: Cell, born: int, dies: int) -> None:
    holes[row, X], holes[row, Y] = cell
    holes[row, BORN], holes[row, DIES] = born, dies


@inlined
def _remove(holes: Holes, count: int, cell: Cell, tick: int) -> tuple[int, int]:
    """Drop dead holes and fill those on the cell. Returns how many are left, and filled."""
    kept = filled = 0
    for row in range(count):
        alive, here = holes[row, DIES] > tick, cell_of(holes, row) == cell
        filled += alive & here
        if alive & (not here):
            if kept < row:
                _store(holes, kept, cell_of(holes, row), holes[row, BORN], holes[row, DIES])
            kept += 1
    return kept, filled


@inlined
def _advance(
    rules: Rules, key: Any, holes: Holes, live: int, appeared: int, birth: int, tick: int
) -> tuple[int, int, int]:
    """Add the holes born by a tick. Returns the rows in use, all births, and the next one."""
    while birth <= tick:
        draw = 3 * appeared
        dies = birth + pick(rules.life[0], rules.life[1], uniform(key, draw + 1))
        if dies > tick:
            _store(holes, live, pick_cell(rules.grid, uniform(key, draw + 2)), birth, dies)
            live += 1
        birth += pick(rules.gestation[0], rules.gestation[1], uniform(key, draw + 3))
        appeared += 1
    return live, appeared, birth


@inlined
def _look(
    rules: Rules, key: Any, drawn: int, holes: Holes, live: int, view: View, tick: int
) -> tuple[int, int, bool]:
    """`Tileworld.look` into the view's reports.

    Returns their count, the draws so far, and whether some hole is dead or underfoot.
    """
    reported, untidy = 0, False
    for row in range(live):
        cell = cell_of(holes, row)
        if (holes[row, DIES] <= tick) | ((cell[0] == view.agent[0]) & (cell[1] == view.agent[1])):
            untidy = True
            continue
        if rules.sight < rules.grid and distance(view.agent, cell) > rules.sight:
            continue
        if rules.noise:
            drawn += 1
            if uniform(key, 2 * drawn) < rules.noise:
                cell = pick_cell(rules.grid, uniform(key, 2 * drawn + 1))
                if cell == view.agent:
                    continue
        _store(view.reports, reported, cell, tick - holes[row, BORN], 1)
        reported += 1
    return reported, drawn, untidy


def _method(name: str, default: Any = None) -> Any:
    """A function that kernels call as f(program, argument), for the program's method."""

    def call(program: Any, argument: Any) -> Any:
        raise NotImplementedError("only kernels call this")

    # numba matches the two functions' parameters by name and annotation.
    def implementation(program, argument):  # type: ignore[no-untyped-def]
        method = getattr(program.instance_class, name, None)
        if method is None:
            return lambda program, argument: default
        compiled = inlined(method)
        return lambda program, argument: compiled(program, argument)

    overload(call, jit_options=_INLINED)(implementation)
    return call


_start = _method("start")
_should_look = _method("should_look", True)
_reconsider = _method("reconsider")
_finish = _method("finish")


@inlined
def _run_trial(
    rules: Rules, program: Any, seed: Any, holes: Holes, reports: Holes
) -> tuple[float, float, int, int]:
    hole_key, slip_key = scramble(seed, streams.HOLES), scramble(seed, streams.SLIPS)
    noise_key = scramble(seed, streams.NOISE)
    agent = believed = pick_cell(rules.grid, uniform(scramble(seed, streams.START), 0))
    birth = pick(rules.gestation[0], rules.gestation[1], uniform(hole_key, 0))
    steps = -(-rules.ticks // rules.dynamism)
    time = live = appeared = filled = reported = drawn = 0
    # The plan is the route from `planned`, where the agent would be had no move slipped.
    goal, planned, move = NOWHERE, agent, (0, 0)
    remaining = moves = began = actions = deliberations = plans = 0
    commitment = 0.0
    _start(program, seed)

    while time < steps:
        tick = time * rules.dynamism
        live, appeared, birth = _advance(rules, hole_key, holes, live, appeared, birth, tick)
        view = View(believed, reports, reported, goal, remaining, moves, time - began, time, filled)
        looks = time == 0 or _should_look(program, view)
        if looks:
            believed = agent
            view = View(agent, reports, 0, goal, remaining, moves, time - began, time, filled)
            reported, drawn, untidy = _look(rules, noise_key, drawn, holes, live, view, tick)
            time += rules.sensing_cost
        else:
            believed, untidy = moved(believed, move, rules.grid), True
            reported = _remove(reports, reported, believed, 0)[0]
        if untidy:
            live, found = _remove(holes, live, agent if looks or move != (0, 0) else NOWHERE, tick)
            filled += found
        if time >= steps:
            break

        view = View(believed, reports, reported, goal, remaining, moves, time - began, time, filled)
        if _reconsider(program, view):
            if moves + remaining > 1:
                commitment += (moves - 1) / (moves + remaining - 1)
                plans += 1
            goal, planned, remaining, moves, began = closest(view), believed, 0, 0, time
            if reported:
                remaining = distance(believed, goal)
                deliberations += 1
                time += rules.planning_cost
                if time >= steps:
                    break

        move = (0, 0)
        if remaining:
            made = move = first_move(planned, goal)
            planned = planned[0] + move[0], planned[1] + move[1]
            if rules.determinism < 1 and uniform(slip_key, 2 * time) >= rules.determinism:
                made = slipped(move, uniform(slip_key, 2 * time + 1))
            agent = moved(agent, made, rules.grid)
            remaining, moves, actions = remaining - 1, moves + 1, actions + 1
        time += 1

    _finish(program, View(believed, reports, reported, goal, remaining, moves, 0, time, filled))
    appeared = _advance(rules, hole_key, holes, live, appeared, birth, rules.ticks)[1]
    return (
        filled / max(appeared, 1),
        commitment / plans if plans else np.nan,
        actions,
        deliberations,
    )


# Programs are compiled in from any file of this folder.
@kernel(uses=[streams, *sorted(Path(__file__).parent.glob("*.py"))], _nrt=False)
def _run_trials(
    rules: Rules, program: Any, seeds: Any, holes: Holes, reports: Holes, measures: Any
) -> None:
    for trial in range(len(seeds)):
        effectiveness, commitment, actions, deliberations = _run_trial(
            rules, program, seeds[trial], holes, reports
        )
        measures[trial, 0], measures[trial, 1] = effectiveness, commitment
        measures[trial, 2], measures[trial, 3] = actions, deliberations
