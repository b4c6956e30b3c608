"""Tileworld and the BDI cycle as one kernel, for strategies that have a compiled program.

It repeats `world`, `planner` and `agents.cycle` draw for draw; the tests hold them equal.
A program is a named tuple of numbers and arrays, with these methods, which numba compiles in:

    start(seed)         a trial begins
    should_look(view)   asked before each look but the first
    reconsider(view)
    finish(view)        the trial is over

Only `reconsider` is required. None may allocate: state lives in the program's arrays.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.worlds import streams
from bdi_pomdp.worlds.streams import HOLES, NOISE, SLIPS, START, pick, pick_cell
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance, first_move, moved, on_route, slipped
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings
from bdi_pomdp.worlds.tileworld.spells import PACES, Spell, next_spell, spell_from

NOWHERE = (-1, -1)
# The columns of a row of holes. A report has its age where a live hole has its birth.
X, Y, BORN, DIES = range(4)
AGE = BORN

Holes = NDArray[np.int64]
Word = np.uint64

# Nothing here allocates, and counting references to arrays would cost more than the rules do.
_INLINED: Any = {"_nrt": False, "forceinline": True}
inlined = register_jitable(**_INLINED)

for _function in (distance, first_move, moved, on_route, slipped, pick, pick_cell):
    inlined(_function)
inlined(spell_from)
inlined(next_spell)


class Parameters(NamedTuple):
    """The world's settings, in a form that numba takes."""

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
    spell: int
    dynamism_range: tuple[int, int]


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


class Program(Protocol):
    def reconsider(self, view: View) -> bool: ...


class Plan(NamedTuple):
    goal: Cell
    origin: Cell
    """The rest of the plan is the route from here: the agent's cell, had no move slipped."""
    remaining: int
    moves: int
    began: int


class Births(NamedTuple):
    appeared: int
    next_tick: int


_MEASURES = np.dtype(
    [("effectiveness", "f8"), ("commitment", "f8"), ("actions", "i8"), ("deliberations", "i8")]
)


def run(settings: TileworldSettings, program: Program, seeds: Sequence[int]) -> dict[str, NDArray]:
    """The measures of `Agent.run`, each as an array with one entry a seed."""
    world = Parameters(*(getattr(settings, name) for name in Parameters._fields))
    # Twice the most that can be live, since new holes are added before the dead are dropped.
    holes, reports = np.empty((2, 2 * settings.most_holes, 4), np.int64)
    measures = np.zeros(len(seeds), _MEASURES)
    _run_trials(world, program, np.array(seeds, Word), holes, reports, measures)
    return {name: measures[name] for name in _MEASURES.names or ()}


@inlined
def scramble(key: Word, number: int) -> Word:
    """`streams.scramble`, in machine words."""
    bits = Word(key) + Word(number + 1) * Word(streams.INCREMENT)
    bits = (bits ^ bits >> Word(30)) * Word(streams.MULTIPLIERS[0])
    bits = (bits ^ bits >> Word(27)) * Word(streams.MULTIPLIERS[1])
    return bits ^ bits >> Word(31)


@inlined
def uniform(key: Word, number: int) -> float:
    return float(np.int64(scramble(key, number) >> Word(11))) * 2.0**-53


@inlined
def cell_of(holes: Holes, row: int) -> Cell:
    return holes[row, X], holes[row, Y]


@inlined
def _same(first: Cell, second: Cell) -> bool:
    """`first == second` without a branch, which the processor would often mispredict."""
    return (first[0] == second[0]) & (first[1] == second[1])


@inlined
def closest(view: View) -> Cell:
    """`Beliefs.closest`, with NOWHERE for None."""
    best, least = NOWHERE, 2**30
    for row in range(view.reported):
        cell = cell_of(view.reports, row)
        # Distances are doubled and the goal's is one less, so that the goal wins a tie.
        steps = 2 * distance(view.agent, cell) - _same(cell, view.goal)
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
def age_at(view: View, cell: Cell) -> float:
    """`Beliefs.age_at`. The youngest report comes last."""
    age = np.inf
    for row in range(view.reported):
        if cell_of(view.reports, row) == cell:
            age = view.reports[row, AGE]
    return age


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
    world: Parameters, key: Word, holes: Holes, live: int, births: Births, tick: int
) -> tuple[int, Births]:
    """Add the holes born by a tick. Returns the rows in use, and the births so far."""
    appeared, birth = births
    while birth <= tick:
        draw = 3 * appeared
        dies = birth + pick(world.life[0], world.life[1], uniform(key, draw + 1))
        if dies > tick:
            _store(holes, live, pick_cell(world.grid, uniform(key, draw + 2)), birth, dies)
            live += 1
        birth += pick(world.gestation[0], world.gestation[1], uniform(key, draw + 3))
        appeared += 1
    return live, Births(appeared, birth)


@inlined
def _look(
    world: Parameters, seed: Word, drawn: int, holes: Holes, reports: Holes, agent: Cell, tick: int
) -> tuple[int, int, bool]:
    """`Tileworld.look` into `reports`.

    Returns their count, the noise draws so far, and whether some hole is dead or underfoot.
    """
    reported, stale, key = 0, False, scramble(seed, NOISE)
    for row in range(len(holes)):
        cell = cell_of(holes, row)
        if (holes[row, DIES] <= tick) | _same(cell, agent):
            stale = True
            continue
        if world.sight < world.grid and distance(agent, cell) > world.sight:
            continue
        if world.noise:
            drawn += 1
            if uniform(key, 2 * drawn) < world.noise:
                cell = pick_cell(world.grid, uniform(key, 2 * drawn + 1))
                if cell == agent:
                    continue
        _store(reports, reported, cell, tick - holes[row, BORN], 1)
        reported += 1
    return reported, drawn, stale


def _method(name: str, default: bool | None = None) -> Callable[[Program, object], bool]:
    """A function that kernels call as f(program, argument), for the program's method."""

    def call(program: Program, argument: object) -> bool:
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
def _spell_at(world: Parameters, seed: Word, spell: Spell, time: int) -> Spell:
    """The spell that holds a step, or the trial's last, counting on from an earlier one."""
    while time >= spell.end and spell.end_tick < world.ticks:
        chance = uniform(scramble(seed, PACES), spell.end_tick)
        spell = next_spell(spell, world.dynamism_range, world.spell, world.ticks, chance)
    return spell


@inlined
def _view(agent: Cell, reports: Holes, reported: int, plan: Plan, time: int, filled: int) -> View:
    goal, _, remaining, moves, began = plan
    return View(agent, reports, reported, goal, remaining, moves, time - began, time, filled)


@inlined
def _execute(
    world: Parameters, key: Word, plan: Plan, agent: Cell, time: int
) -> tuple[Cell, Cell, Plan]:
    """Make the plan's next move. Returns the move as meant, the agent's cell and the rest."""
    made = move = first_move(plan.origin, plan.goal)
    if world.determinism < 1 and uniform(key, 2 * time) >= world.determinism:
        made = slipped(move, uniform(key, 2 * time + 1))
    origin = plan.origin[0] + move[0], plan.origin[1] + move[1]
    rest = Plan(plan.goal, origin, plan.remaining - 1, plan.moves + 1, plan.began)
    return move, moved(agent, made, world.grid), rest


@inlined
def _run_trial(
    world: Parameters, program: Program, seed: Word, holes: Holes, reports: Holes, row: np.void
) -> None:
    """Count the trial's measures in `row`."""
    hole_key = scramble(seed, HOLES)
    agent = believed = pick_cell(world.grid, uniform(scramble(seed, START), 0))
    births = Births(0, pick(world.gestation[0], world.gestation[1], uniform(hole_key, 0)))
    spell = spell_from(0, 0, world.dynamism, world.spell, world.ticks)
    steps = _spell_at(world, seed, spell, world.ticks).end
    time = live = filled = reported = drawn = plans = 0
    plan, move = Plan(NOWHERE, agent, 0, 0, 0), (0, 0)
    _start(program, seed)

    while time < steps:
        spell = _spell_at(world, seed, spell, time)
        tick = spell.first_tick + (time - spell.start) * spell.dynamism
        live, births = _advance(world, hole_key, holes, live, births, tick)
        view = _view(believed, reports, reported, plan, time, filled)
        if looks := time == 0 or _should_look(program, view):
            believed = agent
            reported, drawn, stale = _look(world, seed, drawn, holes[:live], reports, agent, tick)
            time += world.sensing_cost
        else:
            believed, stale = moved(believed, move, world.grid), True
            reported = _remove(reports, reported, believed, 0)[0]
        if stale:
            live, found = _remove(holes, live, agent if looks or move != (0, 0) else NOWHERE, tick)
            filled += found
        if time >= steps:
            break

        view = _view(believed, reports, reported, plan, time, filled)
        if _reconsider(program, view):
            if plan.moves + plan.remaining > 1:
                row["commitment"] += (plan.moves - 1) / (plan.moves + plan.remaining - 1)
                plans += 1
            goal = closest(view)
            plan = Plan(goal, believed, distance(believed, goal) if reported else 0, 0, time)
            if reported:
                row["deliberations"] += 1
                time += world.planning_cost
                if time >= steps:
                    break

        move = (0, 0)
        if plan.remaining:
            move, agent, plan = _execute(world, scramble(seed, SLIPS), plan, agent, time)
            row["actions"] += 1
        time += 1

    _finish(program, _view(believed, reports, reported, plan, time, filled))
    births = _advance(world, hole_key, holes, live, births, world.ticks)[1]
    row["effectiveness"] = filled / max(births.appeared, 1)
    row["commitment"] = row["commitment"] / plans if plans else np.nan


@kernel(_nrt=False)
def _run_trials(
    world: Parameters, program: Program, seeds: NDArray, holes: Holes, reports: Holes, rows: NDArray
) -> None:
    for trial in range(len(seeds)):
        _run_trial(world, program, seeds[trial], holes, reports, rows[trial])
