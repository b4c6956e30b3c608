"""The bins and probabilities of the age-aware model at one dynamism, from the world's settings.

Distances are counted in rings round the agent, at most 20 out to the farthest hole that matters.
Ages lie on evenly spaced knots; an age between two is split between them, which keeps its mean.
Times are in agent steps.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.models.operator import Values
from bdi_pomdp.policies.age_table import Layer
from bdi_pomdp.policies.pace import Arrivals
from bdi_pomdp.worlds.tileworld.age_aware_geometry import triangles
from bdi_pomdp.worlds.tileworld.geometry import window_widths
from bdi_pomdp.worlds.tileworld.hole_rates import HoleRates
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

MAX_RINGS = 20
# Intervals of age in the longest life: more where lives are alike, so that deaths come sharply.
_AGE_INTERVALS = 15, 27
# Where so many holes are closer, a hole is never the closest or the next.
_CROWD = 12
_MAX_WAIT = 200
_LOOK_BLUR = 0.14
STANDING, WALKING = range(2)


class Interval(NamedTuple):
    """What the world does in a stretch of time."""

    discount: float
    ageing: Values
    """[age or gone, age or gone]: what becomes of a named hole."""
    newborn: Values
    """[age]: of a hole that appeared meanwhile."""
    appearing: Values
    """[STANDING or WALKING, ring, closer ring]: that the closest new hole is on the closer one."""
    holding: Values
    """[other's ring, 1, goal's age, other's age]: the change in the named holes' salvage value."""


class AgeDynamics:
    """`discount` is for one round: a gestation, a deliberation and a walk across all the rings."""

    def __init__(self, settings: TileworldSettings, discount: float) -> None:
        # Most moves are made blind when looks cost time, so a look counts with the planning.
        sensing, planning = settings.sensing_cost, settings.planning_cost
        update = {"sensing_cost": 0, "planning_cost": planning + sensing}
        self._rates = rates = HoleRates(settings.model_copy(update=update))
        longest = settings.life[1] / settings.dynamism
        uncrowded = int(np.searchsorted(rates.waiting * rates.covered, _CROWD)) + 1
        reach = max(1, int(min(settings.grid - 1, settings.sight, longest / rates.pace, uncrowded)))
        rings = min(reach, MAX_RINGS)
        ring_width = reach / rings
        move = ring_width * rates.pace
        # The caps keep a round to a few hundred moves, so that rounding cannot swamp the bound.
        job = rings * move + min(planning + sensing, _MAX_WAIT * move)
        self._rate = -math.log(discount) / (job + min(1 / rates.appearing, _MAX_WAIT * move))

        age_width = _age_width(settings, move * settings.dynamism)
        self._spacing = age_width / settings.dynamism
        self._knots: Values = (
            np.arange(math.ceil(longest / self._spacing - 1e-9) + 1, dtype=float) * self._spacing
        )
        self.waiting_ages = rates.age_shares @ self._split(rates.ages)
        """[age]: of a hole that the state does not name."""
        # An unnamed hole is behind the two that are named.
        self.salvage = np.append(rates.filled_later(self._knots, jobs=2), 0)
        """[age or gone]: the chance that a hole that drops out of the state is filled later."""

        self._shares = _ring_shares(settings.grid, rings + 1, ring_width)
        self.beyond = self._closest_of(rates.waiting)
        """[STANDING or WALKING, k, ring]: of the closest unnamed hole from ring k outward."""
        found = [triangles(ring, rings, settings.grid / ring_width) for ring in range(rings + 1)]
        self.detours = np.array([each.detours for each in found])
        self.moves = [self._with_arrivals(each.moves) for each in found]

        self.move, self.wait = self._interval(move), self._interval(move + sensing)
        self.look = self._interval(sensing) if sensing else None
        self.deliberation = self._interval(sensing + planning)
        self.stride = self._look_stride(sensing, planning, move) if sensing else 1
        """The agent looks where the goal's ring is a multiple of this."""
        interval = round(self.stride * ring_width) if sensing else 1
        interval = settings.grid if self.stride > rings else interval
        usual = round(float(self.waiting_ages @ np.arange(len(self._knots))))
        ages = len(self._knots), age_width, usual
        self.layer = Layer(settings.dynamism, rings, ring_width, *ages, interval)

    def _split(self, ages: Values) -> Values:
        """[age, knot]: each age's weight on the knots on either side of it."""
        gaps = np.minimum(ages, self._knots[-1])[:, None] - self._knots
        return np.maximum(1 - abs(gaps) / self._spacing, 0)

    def _closest_of(self, holes: float) -> Values:
        """For a Poisson number of holes, uniform on the grid. The last ring is none."""
        shares = self._shares.copy()
        shares[:, -1] = 0
        means = np.triu(holes * shares[:, None, :].repeat(shares.shape[1], axis=1))
        within = means.cumsum(axis=2)
        chances = np.exp(means - within) * -np.expm1(-means)
        chances[:, :, -1] = np.exp(-within[:, :, -1])
        return chances

    def _with_arrivals(self, moves: Values) -> sparse.csr_array:
        """[(ring, detour), (ring, detour) or an unnamed hole's ring], for one move.

        The move brings cells within the other hole's ring that were beyond it: a whole ring of them
        if that hole recedes, and half a ring if it keeps its distance. One may hold a hole.
        """
        count, classes = moves.shape[:2]
        ring, after = np.ogrid[:count, :count]
        uncovered = np.clip(after - ring + 1, 0, 2) / 2 * self._shares[WALKING]
        uncovered[:, 0] = 0
        chance = -np.expm1(-self._rates.waiting * uncovered)[:, None, :, None]
        kept, replaced = moves * (1 - chance), (moves * chance).sum(axis=3)
        replaced[..., -2] += replaced[..., -1]
        replaced[..., -1] = 0
        rows = count * classes
        return sparse.csr_array(np.hstack([kept.reshape(rows, -1), replaced.reshape(rows, -1)]))

    def _interval(self, steps: float) -> Interval:
        rates, knots, discount = self._rates, self._knots, math.exp(-self._rate * steps)
        lasts = rates.alive(knots + steps) / np.maximum(rates.alive(knots), 1e-12)
        ageing = np.eye(len(knots) + 1)
        if steps:
            ageing[:-1] = np.column_stack([lasts[:, None] * self._split(knots + steps), 1 - lasts])

        span = min(steps, knots[-1])
        births: Values = (np.arange(32, dtype=float) + 0.5) / 32 * span
        alive = rates.alive(births)
        closest = self._closest_of(rates.appearing * span * alive.mean())[:, :1]
        appearing = np.tril(closest.repeat(closest.shape[2], axis=1), -1)

        change = discount * ageing @ self.salvage - self.salvage
        is_hole = np.arange(closest.shape[2]) < closest.shape[2] - 1
        holding = change[:, None] + change[:-1] * is_hole[:, None, None, None]
        newborn = alive @ self._split(births) / alive.sum()
        return Interval(discount, ageing, newborn, appearing, holding)

    def _look_stride(self, sensing: int, planning: int, move: float) -> int:
        """The stride whose looks save most time on the mean trip, net of their own.

        A look saves the rest of the walk if the goal has vanished since the last one, and the
        difference, less the planning, if a closer hole has appeared.
        """
        rates, trips = self._rates, self.beyond[STANDING, 0, :-1]
        walks = np.arange(len(trips)) * move
        shortcuts = np.maximum(walks[:, None] - walks - planning, 0) @ self._shares[WALKING, :-1]
        per_step = rates.vanishing * walks + rates.appearing * shortcuts

        def saving(stride: int) -> float:
            total = 0.0
            for trip, chance in enumerate(trips):
                looks = np.arange(stride, trip, stride)
                blind = np.diff(looks, append=trip) * move
                total += chance * (per_step[looks] * blind - sensing).sum()
            return total

        return max(range(len(trips), 0, -1), key=saving)


def arrivals_for(settings: TileworldSettings) -> Arrivals:
    """A gamma distribution for the gaps between the holes in sight."""
    shortest, longest = settings.gestation
    mean, grid = settings.mean_gestation, settings.grid
    # Relative to the squared mean. The added term is for the blur from the time between looks.
    variance = (longest - shortest) ** 2 / 12 / mean**2 + _LOOK_BLUR
    seen = (window_widths(grid)[:, min(settings.sight, grid - 1)].mean() / grid) ** 2
    # Where some holes go unseen, a gap may be of any length.
    return Arrivals(mean, float(1 / (seen * variance + 1 - seen)), longest if seen == 1 else 1e18)


def _age_width(settings: TileworldSettings, move: float) -> float:
    """In ticks. If it can be, a move is a whole number of these, so that ages stay on knots."""
    shortest, longest = settings.life
    few, many = _AGE_INTERVALS
    width = float(np.clip((longest - shortest) / 8, longest / many, longest / few))
    return move / max(1, move // width) if move >= 0.75 * width else width


def _ring_shares(grid: int, rings: int, width: float) -> Values:
    """[STANDING or WALKING, ring]: its share of the grid, on average over the agent's cell.

    An agent stands where a hole was, which is anywhere. It walks between two such cells, so each
    coordinate then has a Beta(2, 2) density, and less of a ring is off the grid.
    """
    place = (np.arange(grid) + 0.5) / grid
    weights = np.array([np.ones(grid), place * (1 - place)])
    covered = (weights @ window_widths(grid) / weights.sum(axis=1, keepdims=True) / grid) ** 2
    radii = np.append(0, (np.arange(1, rings + 1) + 0.5) * width - 0.5)
    within = np.array([np.interp(radii, np.arange(grid), each) for each in covered])
    return np.diff(within, prepend=within[:, :1])
