"""The built-in strategies as programs for the compiled engine."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.learned import Explorer, Follower
from bdi_pomdp.agents.strategies import Bold, Cautious, Every
from bdi_pomdp.worlds.tileworld import (
    age_aware_program,
    learned_program,
    monitor,
    monitor_program,
    strategies,
    survival,
)
from bdi_pomdp.worlds.tileworld.age_aware import FollowAges
from bdi_pomdp.worlds.tileworld.engine import (
    AGE,
    Program,
    View,
    age_at,
    closest,
    inlined,
    sees_goal,
)
from bdi_pomdp.worlds.tileworld.geometry import distance, mean_distances, on_route

EVERY, TARGET_GONE, NEARER_HOLE, ANY_HOLE, DDS, SURVIVAL = range(6)
NEVER = 2**62

inlined(survival.worth)
inlined(survival.prefers)


class RuleProgram(NamedTuple):
    """All the simple rules in one program, so that they are compiled once."""

    rule: int
    interval: int = NEVER
    sensing_interval: int = 1
    dynamism: int = 1
    mean_gestation: float = 1.0
    mean_distances: NDArray[np.float64] = np.zeros((0, 0))
    weights: survival.Weights = survival.Weights()

    def should_look(self, view: View) -> bool:
        interval = self.sensing_interval
        return interval == 1 or view.remaining == 0 or view.moves % interval == 0

    def reconsider(self, view: View) -> bool:
        if self.rule == SURVIVAL:
            return _survival(self.weights, view)
        if view.remaining == 0:
            return True
        if self.rule == EVERY:
            return view.moves >= self.interval
        if self.rule == NEARER_HOLE:
            return closest(view) != view.goal
        if self.rule == DDS:
            new_holes = view.age * self.dynamism / self.mean_gestation
            return distance(view.agent, view.goal) * new_holes >= self.mean_distances[view.agent]
        if not sees_goal(view):
            return True
        youngest = view.reports[view.reported - 1, AGE]
        return self.rule == ANY_HOLE and youngest < view.age * self.dynamism


@inlined
def _survival(weights: survival.Weights, view: View) -> bool:
    if not view.reported:
        return True
    hole, goal = closest(view), view.goal if view.remaining else view.agent
    if on_route(view.agent, goal, hole):
        return False
    near, away = distance(view.agent, hole), distance(view.agent, goal)
    return survival.prefers(weights, near, age_at(view, hole), away, age_at(view, goal))


class TableProgram(NamedTuple):
    """`FollowTable`, with the look-up of `StateSpace.index` and `Table`."""

    grid: int
    entries: NDArray[np.uint8]
    ranks: NDArray[np.int32]
    turns: NDArray[np.int32]
    images: NDArray[np.int32]
    keeps_closest: bool
    """The table always acts while the goal is the closest hole, so most look-ups are spared."""

    def reconsider(self, view: View) -> bool:
        if view.remaining == 0:
            return True
        grid, cells, hole = self.grid, self.grid * self.grid, closest(view)
        if self.keeps_closest and hole == view.goal:
            return False
        goal = view.goal[0] * grid + view.goal[1]
        turn = self.turns[goal]
        agent = self.images[turn, view.agent[0] * grid + view.agent[1]]
        nearest = self.images[turn, hole[0] * grid + hole[1]] if view.reported else cells
        state = (self.ranks[goal] * cells + agent) * (cells + 1) + nearest
        return self.entries[state >> 3] >> (state & 7) & 1 == 1


def _table_program(strategy: strategies.FollowTable) -> TableProgram:
    table = strategy.table
    symmetry = table.space.symmetry
    # numba compiles again for a writable array, and pickling to a worker makes this one writable.
    entries = table.entries.view()
    entries.flags.writeable = False
    grid = round(table.space.shape[1] ** 0.5)
    cells, goals = grid * grid, symmetry.kept[:-1, None]
    ranks, agents = np.ogrid[: len(goals), :cells]
    # A hole underfoot is never reported, so the agent is elsewhere.
    states = ((ranks * cells + agents) * (cells + 1) + goals)[agents != goals]
    keeps = not np.any(entries[states >> 3] >> (states & 7) & 1)
    return TableProgram(grid, entries, symmetry.ranks, symmetry.turns, symmetry.images, keeps)


def _learned_program(follower: Follower | Explorer) -> Program | None:
    baseline = program_for(follower.baseline or Bold())
    return learned_program.build(follower, baseline) if type(baseline) is RuleProgram else None


_BUILDERS: dict[type, Callable[..., Program | None]] = {
    Bold: lambda _: RuleProgram(EVERY),
    Cautious: lambda _: RuleProgram(EVERY, interval=0),
    Every: lambda every: RuleProgram(EVERY, interval=every.moves),
    strategies.TargetGone: lambda _: RuleProgram(TARGET_GONE),
    strategies.NearerHole: lambda _: RuleProgram(NEARER_HOLE),
    strategies.AnyHole: lambda rule: RuleProgram(ANY_HOLE, dynamism=rule.dynamism),
    strategies.SensingInterval: lambda rule: RuleProgram(NEARER_HOLE, sensing_interval=rule.moves),
    strategies.DeliberationScheduling: lambda rule: RuleProgram(
        DDS, NEVER, 1, rule.dynamism, rule.mean_gestation, mean_distances(rule.grid)
    ),
    survival.Survival: lambda rule: RuleProgram(SURVIVAL, weights=rule.weights),
    FollowAges: age_aware_program.build,
    strategies.FollowTable: _table_program,
    Follower: _learned_program,
    Explorer: _learned_program,
    monitor.Monitor: monitor_program.build,
}


def program_for(strategy: object) -> Program | None:
    """The strategy's program, or None. A subclass has none, since it may decide otherwise."""
    builder = _BUILDERS.get(type(strategy))
    return None if builder is None else builder(strategy)
