"""The fast informed bound (Hauskrecht, 2000): the value if the state were seen one step late."""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.solvers.pomdp.arrays import Array, Floats, lean_kernel, record
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP
from bdi_pomdp.solvers.pomdp.progress import STRIDE

# The row at which a sweep goes on, and the greatest change before it.
_SWEEP_STATUS = record(row=np.int64, change=np.float64)


class _InformedSweep(NamedTuple):
    """`peaks` is max_a Q(s, a). The rest of the arrays are scratch space for one row."""

    values: Floats
    peaks: Floats
    sums: Floats
    observed: Array
    is_observed: Array
    status: Array


class InformedBound:
    """Lowers `values[state][action]` in place toward the fast informed bound, in steps."""

    def __init__(self, flat: FlatPOMDP, values: Floats) -> None:
        sums = np.zeros((flat.observation_count, values.shape[1]))
        observed, is_observed = np.zeros((2, flat.observation_count), np.int64)
        self._flat, status = flat, np.zeros(1, _SWEEP_STATUS)
        self._sweep = _InformedSweep(
            values, np.zeros(len(values)), sums, observed, is_observed, status
        )

    def improve(self, precision: float, work: int) -> bool:
        """Sweep for about this much work, and say whether the values have settled."""
        return _sweep_informed(
            self._flat, self._sweep, precision / self._flat.effective_horizon, work
        )


@lean_kernel()
def _greatest(values: Floats) -> float:
    greatest = -np.inf
    for value in values:
        greatest = max(greatest, value)
    return greatest


@lean_kernel()
def _informed_future(
    flat: FlatPOMDP, sweep: _InformedSweep, state: int, action: int
) -> tuple[float, int]:
    """Σ_o max_c Σ_t T(t|s, a) O(o|t, a) Q(t, c), and the work done."""
    rows, emissions, (states, actions) = flat.transitions, flat.observations, sweep.values.shape
    first, last = rows.first[action * states + state], rows.first[action * states + state + 1]
    if last - first == 1:
        return sweep.peaks[rows.columns[first]], 0
    future, count, work = 0.0, 0, 0
    for entry in range(first, last):
        landed = rows.columns[entry]
        row = action * states + landed
        for emission in range(emissions.first[row], emissions.first[row + 1]):
            observation = emissions.columns[emission]
            if not sweep.is_observed[observation]:
                sweep.observed[count], sweep.is_observed[observation] = observation, 1
                count += 1
            chance = rows.chances[entry] * emissions.chances[emission]
            for choice in range(actions):
                sweep.sums[observation, choice] += chance * sweep.values[landed, choice]
            work += actions + 2
    for index in range(count):
        seen, best = sweep.observed[index], -np.inf
        for choice in range(actions):
            best, sweep.sums[seen, choice] = max(best, sweep.sums[seen, choice]), 0.0
        future, sweep.is_observed[seen] = future + best, 0
    return future, work


@lean_kernel()
def _sweep_informed(flat: FlatPOMDP, sweep: _InformedSweep, small: float, work: int) -> bool:
    """Q(s, a) ← r + γ · `_informed_future`, where that is lower; says whether it has settled.

    The last sweep is finished if a further stride of work allows, and else at the next call.
    """
    values, status, (states, actions) = sweep.values, sweep.status[0], sweep.values.shape
    for state in range(states):
        sweep.peaks[state] = _greatest(values[state])
    while work > 0:
        for state in range(status.row // actions, states):
            for action in range(status.row % actions, actions):
                if work < -STRIDE:
                    return False
                future, spent = _informed_future(flat, sweep, state, action)
                value = flat.rewards[action, state] + flat.discount * future
                if value < values[state, action]:
                    fall = values[state, action] - value - 1e-15 * abs(value)
                    status.change, values[state, action] = max(status.change, fall), value
                status.row, work = status.row + 1, work - spent - 4
            sweep.peaks[state] = _greatest(values[state])
        change, status.change, status.row = status.change, 0.0, 0
        if change <= small:
            return True
    return False
