"""How an agent, its goal and another hole lie to each other, and what one move does to that.

The age-aware model keeps three things of such a triangle: the goal's ring, the hole's ring, and
the hole's detour. This module counts every triangle on a grid whose cell is one ring wide, and
so finds the chances of each detour and of each change.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.models.operator import Values
from bdi_pomdp.policies.age_table import DETOURS, ON_ROUTE

Offsets = NDArray[np.int64]
CLASSES = DETOURS + 1


class Triangles(NamedTuple):
    """For one ring of the goal. The hole's last ring stands for none."""

    detours: Values
    """[ring, detour]: the chance of each detour, for a hole on that ring."""
    moves: Values
    """[ring, detour, next ring, next detour]: after a move of one ring toward the goal."""


def triangles(goal_ring: int, rings: int, side: float) -> Triangles:
    """By symmetry the goal is at (goal_ring, y) from the agent, with 0 ≤ y ≤ goal_ring."""
    x, y = np.mgrid[-rings : rings + 1, -rings : rings + 1].reshape(2, 1, -1)
    goal_y = np.arange(goal_ring + 1)[:, None]
    mirror_images = np.where((goal_y == 0) | (goal_y == goal_ring), 1, 2)
    # A triangle too wide for the grid keeps a trace of weight, since rings round real distances.
    placements = _room(goal_ring, x, side) * _room(goal_y, y, side) + 1e-9
    weights = mirror_images * placements * ((x != goal_ring) | (y != goal_y)) * ((x | y) != 0)

    diagonal = (goal_y == goal_ring) * min(goal_ring, 1)
    before = _classify(goal_ring, goal_y, x, y, rings)
    after = _classify(max(goal_ring - 1, 0), goal_y - diagonal, x - 1, y - diagonal, rings)
    moves = np.zeros((rings + 2, CLASSES, rings + 2, CLASSES))
    np.add.at(moves, (*before, *after), weights)
    detours = moves.sum(axis=(2, 3))

    # A state that no triangle has still needs a row: it takes the next smaller detour's.
    empty = detours[:, 1] == 0
    moves[empty, 1, -1, 1] = 1
    for detour in (*range(2, CLASSES), ON_ROUTE):
        missing = detours[:, detour] == 0
        moves[missing, detour] = moves[missing, max(detour - 1, 1)]
    detours[detours.sum(axis=1) == 0, 1] = 1
    totals = moves.sum(axis=(2, 3), keepdims=True)
    return Triangles(detours / detours.sum(axis=1, keepdims=True), moves / totals)


def _room(goal: Offsets | int, hole: Offsets, side: float) -> Values:
    """Along one axis, in how many places the three fit on the grid."""
    span = np.maximum(goal, hole) - np.minimum(hole, 0)
    return np.maximum(side - span, 0)


def _classify(goal_x: int, goal_y: Offsets, x: Offsets, y: Offsets, rings: int) -> list[Offsets]:
    """The hole's ring and detour, as `AgeTable.reconsider` finds them."""
    near, apart = np.maximum(abs(x), abs(y)), np.maximum(abs(goal_x - x), abs(goal_y - y))
    # The triangle inequality puts `apart` within twice the shorter side of its least value.
    detour = 1 + DETOURS * (apart - abs(goal_x - near)) // (2 * np.minimum(goal_x, near) + 1)
    on_route = (x > 0) & (x < goal_x) & (y == np.maximum(goal_y - goal_x + x, 0))
    detour = np.where(near > rings, 1, np.where(on_route, ON_ROUTE, detour))
    return list(np.broadcast_arrays(np.minimum(near, rings + 1), detour))
