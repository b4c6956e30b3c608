"""The age-aware meta-level model: a semi-Markov model over distances and ages.

A state names two holes: the goal, and the closest other. It is

    ⟨goal's ring, other's ring or none, other's detour, goal's age or gone, other's age⟩,

where a goal on ring 0 means no plan. Holes beyond the other are a Poisson background.

To act is to move one ring toward the goal, or with no plan to wait. To deliberate is to adopt the
closest hole, let the planning time pass, and make the first move. As time passes both holes age
and may vanish, and a new hole may appear closer than the other and take its place. When the other
vanishes, is filled or is adopted, the closest of the background follows it.

The reward is the holes filled. A hole that drops out of the state is not lost to the world, so
each has a salvage value, by its age, which is credited when it leaves and charged when it enters.
The rewards below are the same sum rearranged: a fill earns 1 less the hole's salvage value, and
a named hole earns the change in that value as it ages.

The model has no matrix. Each pass is a few array products for each ring of the goal.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from bdi_pomdp.models.operator import Choices, Residual, Values
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.worlds.tileworld.age_aware_dynamics import (
    STANDING,
    WALKING,
    AgeDynamics,
    Interval,
    arrivals_for,
)
from bdi_pomdp.worlds.tileworld.age_aware_geometry import CLASSES
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

NONE = GONE = -1
Part = tuple[int | slice, ...]
# When the two holes change places, one that was on the route has the least detour.
_SWAPPED = np.maximum(np.arange(CLASSES), 1)
_KRYLOV_VECTORS = 20


class _Backups:
    """The values of the two actions at one dynamism. Arrays have the layer's shape, or a part."""

    def __init__(self, dynamics: AgeDynamics) -> None:
        self.dynamics, self.shape = dynamics, dynamics.layer.shape
        wait = dynamics.wait
        # With no hole in sight, one action waits until there is one.
        appears = wait.appearing[STANDING, NONE]
        self.still_empty = wait.discount * (1 - appears.sum())
        self._until_a_hole = wait.discount * appears / (1 - self.still_empty)
        longest = dynamics.deliberation.discount * dynamics.move.discount
        self.discounts = min(longest, self._until_a_hole.sum()), dynamics.move.discount

    def action_values(self, values: Values) -> Iterator[tuple[Part, Values, Values]]:
        """Parts of the states, with the values of acting and of deliberating in them.

        The goal's rings come nearest first, so a caller that updates `values` makes a Gauss-Seidel
        sweep. An action that is not available is worth −inf.
        """
        dynamics, (rings, others, _, _, ages) = self.dynamics, self.shape
        idle = np.repeat(values[0, :, :, GONE, None], ages + 1, axis=2)
        acting, planned = np.empty(self.shape), np.empty(self.shape)
        acting[0] = self._elapse(idle, 0, dynamics.wait)[:, :, GONE, None]
        first = self._unnamed(idle, 0, dynamics.wait.newborn)[:, GONE]
        acting[0, NONE] = self._until_a_hole @ first
        arrived = idle
        arrived[:, :, :GONE] += 1 - dynamics.salvage[:GONE, None]

        # [adopted hole's ring, k, its age]: the value, summed over the next hole's rings to k.
        adopted = np.zeros((rings, others, ages))
        switching = np.empty((others, CLASSES, ages, ages))
        for ring in range(1, rings):
            moved = self._move(arrived if ring == 1 else values[ring - 1], ring)
            looks = ring % dynamics.stride == 0
            acting[ring] = self._elapse(moved, ring, dynamics.look) if looks else moved
            planned[ring] = self._elapse(moved, ring, dynamics.deliberation)
            following = self._unnamed(planned[ring], ring)[:, :GONE]
            adopted[ring] = np.cumsum(dynamics.beyond[WALKING, ring, :, None] * following, axis=0)

            # The old goal becomes the other hole, unless an unnamed one is closer.
            switching[:] = -np.inf
            for near in range(1, ring if looks else 0):
                swapped = planned[near, ring, _SWAPPED, :GONE].swapaxes(1, 2)
                none_closer = dynamics.beyond[WALKING, near, ring:].sum()
                switching[near] = none_closer * swapped + adopted[near, ring - 1]
            yield np.s_[ring, :, :, :GONE], acting[ring, :, :, :GONE], switching

        adopting = np.vstack([adopted[:, NONE], acting[0, NONE, 1, GONE]])[:, None]
        adopting[0] = -np.inf
        yield np.s_[0, :], acting[0], adopting[:, :, None]
        for ring in range(1, rings):
            looks, pressing_on = ring % dynamics.stride == 0, acting[ring, :, :, GONE]
            if looks:
                # With nothing in sight the agent stops, which leaves it nearer the middle.
                pressing_on[NONE] = -np.inf
            yield np.s_[ring, :, :, GONE], pressing_on, adopting if looks else adopting[:1]

    def _unnamed(self, values: Values, ring: int, ages: Values | None = None) -> Values:
        """[other's ring, goal's age]: the mean over the detour and age of a hole not yet named."""
        ages = self.dynamics.waiting_ages if ages is None else ages
        by_detour = (values.reshape(-1, len(ages)) @ ages).reshape(values.shape[:-1])
        return (self.dynamics.detours[ring][:, None] @ by_detour)[:, 0]

    def _move(self, after: Values, ring: int) -> Values:
        """The values before a move from this ring, given those on the next."""
        dynamics, ages = self.dynamics, after.shape[-1]
        timed = self._elapse(after, ring - 1, dynamics.move)
        uncovered = np.repeat(self._unnamed(timed, ring - 1), ages, axis=1)
        stacked = np.vstack([timed.reshape(-1, uncovered.shape[1]), uncovered])
        return (dynamics.moves[ring] @ stacked).reshape(after.shape)

    def _elapse(self, after: Values, ring: int, time: Interval | None) -> Values:
        """The values before a stretch of time, given those after it."""
        if time is None:
            return after
        dynamics, gait = self.dynamics, WALKING if ring else STANDING
        lasting, vanishing = time.ageing[:GONE, :GONE], time.ageing[:GONE, GONE]
        replaced = dynamics.beyond[gait] @ self._unnamed(after, ring)
        overtaken = time.appearing[gait] @ self._unnamed(after, ring, time.newborn)
        kept = 1 - time.appearing[gait].sum(axis=1)[:, None]

        before = (after.reshape(-1, len(lasting)) @ lasting.T).reshape(after.shape)
        # On ring 0 the other hole is underfoot, and is filled if it lasts.
        filled = lasting @ (1 - dynamics.salvage[:GONE])
        before[0] = replaced[0, :, None] * (1 - vanishing) + filled
        ageing = time.discount * time.ageing
        changed = (kept * replaced @ ageing.T)[:, :, None] * vanishing
        changed += (overtaken @ ageing.T)[:, :, None]
        before = kept[:, :, None, None] * ageing @ before
        before += changed[:, None] + time.holding
        return before


class AgeAwareModel:
    """The Bellman operator of the models for one or more dynamisms, which never meet.

    Action 0 is to act and action 1 to deliberate.
    """

    def __init__(
        self, settings: TileworldSettings, dynamisms: Sequence[int], discount: float
    ) -> None:
        self._settings = settings
        paced = (settings.model_copy(update={"dynamism": each}) for each in dynamisms)
        self._layers = [_Backups(AgeDynamics(each, discount)) for each in paced]
        *self._ends, self.size = accumulate(math.prod(layer.shape) for layer in self._layers)
        lows, highs = zip(*(layer.discounts for layer in self._layers), strict=True)
        self.discounts = min(lows), max(highs)
        self._policy: Choices | None = None

    def tabulate(self, choices: Choices) -> AgeTable:
        layers = [layer.dynamics.layer for layer in self._layers]
        entries = np.packbits(choices, bitorder="little")
        return AgeTable(self._settings.grid, arrivals_for(self._settings), layers, entries)

    def lower_bound(self) -> Values:
        # Rewards may be negative, so zero is lowered by what its worst residual could add up to.
        values = np.zeros(self.size)
        return values + min(self.backup(values).low, 0) / (1 - self.discounts[1])

    def sweep(self, values: Values) -> float:
        before = values.copy()
        for layer, part, policy in self._parts(values, self._policy):
            _update(layer, part, part, policy)
        return float(abs(values - before).max())

    def backup(
        self, values: Values, out: Values | None = None, policy: Choices | None = None
    ) -> Residual:
        out, changed = np.empty(self.size) if out is None else out, 0
        margin = 2 * self.rounding(values)
        arrays = self._parts(values, out, self._policy, policy)
        for layer, old, new, followed, improved in arrays:
            changed += _update(layer, old, new, followed, improved, margin)
        change = out - values
        return Residual(float(change.min()), float(change.max()), changed)

    def greedy(self, values: Values, margin: float) -> Choices:
        policy = np.zeros(self.size, np.uint8)
        for layer, old, choices in self._parts(values, policy):
            for part, act, deliberate in layer.action_values(old):
                choices[part] = deliberate > act + margin
        return policy

    def fixed(self, policy: Choices) -> Self:
        following = copy.copy(self)
        following._policy = policy
        return following

    def evaluate(self, values: Values, target: float, sweeps: int | None = None) -> None:
        """Solve for a fixed policy's values by GMRES, with a sweep as the preconditioner.

        Sweeps alone take hundreds of passes to settle the values' common level.
        """
        for layer, part, policy in self._parts(values, self._policy):
            _evaluate(layer, part, policy, target, sweeps or 3 * _KRYLOV_VECTORS)

    def rounding(self, values: Values) -> float:
        # An entry is a chain of weighted means, whose lengths add up to less than this.
        terms = 1000 / min(1 - layer.still_empty for layer in self._layers)
        return float(terms * np.finfo(float).eps * (abs(values).max() + 2))

    def _parts(self, *arrays: Values | Choices | None) -> Iterator[tuple]:
        """Each layer, with its view of each array."""
        for layer, start in zip(self._layers, [0, *self._ends], strict=True):
            part = slice(start, start + math.prod(layer.shape))
            yield layer, *(a if a is None else a[part].reshape(layer.shape) for a in arrays)


def _update(
    layer: _Backups,
    values: Values,
    out: Values,
    followed: Choices | None,
    improved: Choices | None = None,
    margin: float = 0.0,
) -> int:
    """Back up into `out`, by the followed policy or else the best. Returns the choices changed."""
    changed = 0
    for part, act, deliberate in layer.action_values(values):
        if followed is not None:
            out[part] = np.where(followed[part], deliberate, act)
            continue
        out[part] = np.maximum(act, deliberate)
        if improved is not None:
            switch = out[part] - np.where(improved[part], deliberate, act) > margin
            improved[part] ^= switch
            changed += int(switch.sum())
    return changed


def _evaluate(layer: _Backups, values: Values, policy: Choices, target: float, sweeps: int) -> None:
    def swept(start: Values) -> Values:
        result = start.reshape(layer.shape).copy()
        _update(layer, result, result, policy)
        return result.reshape(-1)

    flat = values.reshape(-1)
    first = swept(flat)
    residual = first - flat
    if (largest := abs(residual).max()) > target:
        shape = len(flat), len(flat)
        system = LinearOperator(
            shape, lambda step: step - (swept(flat + step) - first), dtype=float
        )
        restart = min(sweeps, _KRYLOV_VECTORS)
        options = {"rtol": target / largest, "restart": restart, "maxiter": sweeps // restart}
        first = swept(flat + gmres(system, residual, **options)[0])
    flat[:] = first
