"""The probabilities of the cost-aware model, from the world's settings.

Ring r holds the cells at distance r from the agent, and ring `grid` stands for "no hole". Holes
beyond the agent's sight do not count.

The state holds no ages, but it hints at them. A hole that is closer than the intention is NEW: the
last deliberation would have chosen it otherwise. Any other is OLD, like a waiting hole picked at
random. Survival depends on the ring, so that its product along a route is the true chance that a
hole of that age lasts until the agent arrives.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bdi_pomdp.models.operator import Values
from bdi_pomdp.worlds.tileworld.geometry import window_widths
from bdi_pomdp.worlds.tileworld.grid_tables import STAY
from bdi_pomdp.worlds.tileworld.hole_rates import HoleRates
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

OLD, NEW, INTENDED = range(3)

# The one constant that was fitted, by simulation at grid 20. It makes up for the discount, which
# overstates what a saved step is worth to an agent that is often idle.
REGRET_WEIGHT = 4.0


class Transition(NamedTuple):
    """What the world does while one action lasts."""

    steps: float
    discount: float
    appearing: Values
    """[cell, ring]: that the closest new hole is on one given cell of the ring."""
    none_closer: Values
    """[cell, ring]: that no new hole is inside the ring."""
    survival: Values
    """[OLD, NEW or INTENDED, ring]: that the closest hole outlasts the action."""


class Dynamics(NamedTuple):
    step: Transition
    deliberation: Transition
    """A deliberation and the move after it."""
    slips: Values
    """[heading meant, heading taken]."""
    background: Values
    """[cell, ring]: that the ring has an unnamed hole, and the one picked is on one given cell."""
    empty: Values
    """[cell, ring]: that the ring has no unnamed hole."""
    still_there: float
    """That the intended hole is still there, when a closer one has hidden it."""
    regret: Values
    """[agent to intention, agent to closest, closest to intention]: holes lost by switching."""


def dynamics_for(settings: TileworldSettings, discount: float) -> Dynamics:
    grid, rates = settings.grid, HoleRates(settings)
    cells, rings = grid * grid, np.arange(grid + 1)
    widths = window_widths(grid)
    sizes = np.diff((widths[:, None] * widths).reshape(cells, grid), prepend=1, append=cells)
    counted = sizes * (rings <= settings.sight)
    inside = np.cumsum(counted, axis=1) - counted
    step, walk = 1.0 + settings.sensing_cost, rings * rates.pace
    old, new = rates.old_hole_lasts, rates.new_hole_lasts

    def per_cell(holes: float) -> Values:
        return -np.expm1(-holes / cells * counted) / np.maximum(sizes, 1)

    def outlasts(steps: float, now: Callable[..., Values], later: Callable[..., Values]) -> Values:
        """P(lasts these steps and the walk) / P(lasts the walk): the factor for these steps."""
        return np.minimum(1, now(walk + steps) / np.maximum(later(walk), 1e-12))

    def transition(steps: float, *survivals: Values) -> Transition:
        born = rates.appearing * steps * float(new((steps - 1) / 2))
        none_closer = np.exp(-born / cells * inside)
        survival = np.array(survivals) * (rings <= settings.sight)
        survival[:, grid] = 1
        return Transition(
            steps, discount**steps, none_closer * per_cell(born), none_closer, survival
        )

    steady = np.full(grid + 1, math.exp(-rates.vanishing * step))
    deliberation = step + settings.planning_cost
    slips = np.eye(STAY + 1)
    astray = (1 - settings.determinism) / 7
    slips[:STAY, :STAY] = np.where(np.eye(STAY), settings.determinism, astray)
    planned = outlasts(deliberation, old, old), outlasts(deliberation, new, old)
    stepped = steady, outlasts(step, new, new), outlasts(step, old, old)
    actions = transition(step, *stepped), transition(deliberation, *planned)
    background = per_cell(rates.waiting), np.exp(-rates.waiting / cells * counted)
    still_there = math.exp(-rates.vanishing * rates.trip)
    return Dynamics(*actions, slips, *background, still_there, regret_table(rates, settings))


def regret_table(rates: HoleRates, settings: TileworldSettings) -> Values:
    """The holes lost by switching, which the state cannot show: it drops the hole left behind.

    Keeping the intention leaves a new hole for later. Switching leaves one that is older by a
    gestation or more, and less likely to last. That counts as far as the agent has time to spare
    and no other hole is nearer.
    """
    walk, planning = np.arange(settings.grid + 1) * rates.pace, settings.planning_cost
    both = walk[:, None] + planning + walk
    kept = rates.new_hole_lasts(both)
    switched = rates.old_hole_lasts(both + planning + 1 / rates.appearing)
    served = np.exp(-rates.waiting * (1 + np.r_[0, rates.covered]))
    regret = REGRET_WEIGHT * served * np.maximum(kept[:, None] - switched, 0)
    regret[-1] = 0
    return regret
