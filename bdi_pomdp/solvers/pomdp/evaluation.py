"""The exact value of following a set of plans, and where following them spends its time."""

from functools import cache

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab
from threadpoolctl import ThreadpoolController

from bdi_pomdp.solvers.pomdp.arrays import Floats, lean_kernel
from bdi_pomdp.solvers.pomdp.blocks import BlockModel
from bdi_pomdp.solvers.pomdp.plans import Plans, back_up_plan
from bdi_pomdp.solvers.pomdp.progress import POMDPClock

_RELATIVE_RESIDUAL = 1e-12
# Entries up to this many times the size of the value at the start share one scale of error.
_ORDINARY = 1e3


def start_value(model: BlockModel, plans: Plans) -> float:
    """What the first plan promises at the start."""
    return float((model.start * plans.values[: len(model.start)]).sum())


def evaluate(
    model: BlockModel, plans: Plans, precision: float = 0.0, clock: POMDPClock | None = None
) -> Plans:
    """The plans with their true vectors: never above them, and within `precision` or rounding.

    The linear system α = r + γPα is solved by BiCGSTAB around Gauss-Seidel sweeps, since sweeps
    alone take some 30 / (1 − γ) passes. Plain sweeps between its runs guarantee progress.
    """
    future, cost = np.zeros(model.rewards.shape[1]), sweep_work(model, plans)

    def swept(values: Floats, paid: float = 1.0) -> Floats:
        if clock is not None:
            clock.spend(cost)
        values = np.array(values, np.float64)
        _sweep(model, plans._replace(values=values), paid, future, values)
        return values

    def unexplained(scaled: Floats) -> Floats:
        return scaled - swept(scaled * weights, 0.0) / weights

    values = swept(plans.values)
    system = LinearOperator((len(values), len(values)), unexplained, dtype=np.float64)
    while True:
        scale, weights = _error_scales(model, plans._replace(values=values))
        step = (swept(values) - values) / weights
        residual = np.abs(step).max()
        goal = max(precision / model.effective_horizon / 2, _RELATIVE_RESIDUAL * scale)
        if residual <= goal:
            break
        # One thread, so that the order of the sums is the same everywhere.
        with _blas().limit(limits=1), np.errstate(all="ignore"):
            rtol = max(goal / residual / 4, 1e-14)
            correction = bicgstab(system, step / residual, rtol=rtol, maxiter=200)[0]
            guess = values + residual * correction * weights
            if np.abs((swept(guess) - guess) / weights).max() < residual / 2:
                values = guess
                continue
        for _ in range(400):
            values = swept(values)
    excess = ((values - _backed_up(model, plans._replace(values=values))) / weights).max()
    # An entry inherits the errors of larger ones, as far as it inherits their size.
    shift = max(0.0, excess) * model.effective_horizon * (weights + (np.max(weights) > 1))
    return plans._replace(values=values - shift)


def sweep_work(model: BlockModel, plans: Plans) -> int:
    """About how many entries a backup of every plan reads."""
    moves = len(model.branch_first) - 1
    return len(plans.records) * len(model.arrivals) // moves + len(plans.values)


def _error_scales(model: BlockModel, plans: Plans) -> tuple[float, Floats | float]:
    """The size of an ordinary entry, and how many times larger each entry's error may be.

    A penalty such as −1e20 that forbids an action puts entries of that size in the vectors. Their
    rounding must not set the precision of the entries that decide the value.
    """
    magnitudes, rewards = np.abs(plans.values), np.abs(model.rewards)
    # Where every value is 0, the least reward says what is negligible.
    least = max(float(rewards.min(where=rewards > 0, initial=rewards.max())), 1e-250)
    sizes = _backed_up(model._replace(rewards=rewards), plans._replace(values=magnitudes))
    ordinary = _ORDINARY * max(start_value(model, plans._replace(values=sizes)), least)
    if sizes.max() <= ordinary:
        return max(float(magnitudes.max()), 1e-6 * least), 1.0
    return ordinary, np.maximum(sizes / ordinary, 1.0)


def _backed_up(model: BlockModel, plans: Plans) -> Floats:
    result = np.zeros(len(plans.values))
    _sweep(model, plans, 1.0, np.zeros(model.rewards.shape[1]), result)
    return result


def occupancy(model: BlockModel, plans: Plans, clock: POMDPClock) -> Floats:
    """Roughly, the discounted visits to each plan and state from the first plan at the start."""
    visits, pending = np.zeros((2, len(plans.values)))
    pending[: len(model.start)], predicted = model.start, np.zeros(model.rewards.shape[1])
    # A rougher count that leaves time to use it is worth more than a fine one that does not.
    reserve = 0.75 * clock.seconds_left
    for _ in range(200 + 10**7 // (len(pending) + 1000)):
        clock.spend(sweep_work(model, plans))
        _push(model, plans, pending, visits, predicted)
        if pending.sum() < 1e-3 or clock.seconds_left < reserve:
            break
    return visits + pending


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@lean_kernel()
def _sweep(model: BlockModel, plans: Plans, paid: float, future: Floats, result: Floats) -> None:
    """Back up every plan along its links, from the last to the first."""
    for plan in range(len(plans.records) - 1, -1, -1):
        back_up_plan(model, plans, plan, paid, future, result)


@lean_kernel()
def predict(model: BlockModel, plans: Plans, plan: int, weights: Floats, predicted: Floats) -> int:
    """Add Σ_s T(t|s, a) weights(plan, s) to `predicted(t)`, and return the plan's move."""
    own, rows = plans.records[plan], model.transitions
    actions, states = model.rewards.shape
    first = model.state_first[own.block]
    for place in range(model.state_first[own.block + 1] - first):
        row = own.action * states + model.states[first + place]
        for entry in range(rows.first[row], rows.first[row + 1]):
            predicted[rows.columns[entry]] += weights[own.first + place] * rows.chances[entry]
    return own.block * actions + own.action


@lean_kernel()
def _push(
    model: BlockModel, plans: Plans, pending: Floats, visits: Floats, predicted: Floats
) -> None:
    """Count each plan's pending visits, and pass them on, discounted, to the plans it links to."""
    for plan in range(len(plans.records)):
        own, move = plans.records[plan], predict(model, plans, plan, pending, predicted)
        size = model.state_first[own.block + 1] - model.state_first[own.block]
        for index in range(own.first, own.first + size):
            visits[index], pending[index] = visits[index] + pending[index], 0.0
        for column in range(model.branch_first[move + 1] - model.branch_first[move]):
            branch = model.branches[model.branch_first[move] + column]
            target = pending[plans.records[plans.links[plan, column]].first :]
            for index in range(branch.first, branch.last):
                arrival = model.arrivals[index]
                target[arrival.place] += model.discount * arrival.chance * predicted[arrival.state]
        for index in range(model.landing_first[move], model.landing_first[move + 1]):
            predicted[model.landings[index]] = 0.0
