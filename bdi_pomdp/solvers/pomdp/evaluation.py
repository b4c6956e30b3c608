"""The exact value of following a set of plans, and where following them spends its time."""

from functools import cache

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab
from threadpoolctl import ThreadpoolController

from bdi_pomdp.solvers.pomdp.arrays import Floats, inner_kernel, outer_kernel
from bdi_pomdp.solvers.pomdp.blocks import BlockModel
from bdi_pomdp.solvers.pomdp.plans import Plans, back_up_plan

_RELATIVE_RESIDUAL = 1e-12


def start_value(model: BlockModel, plans: Plans) -> float:
    """What the first plan promises at the start."""
    return float((model.start * plans.values[: len(model.start)]).sum())


def evaluate(model: BlockModel, plans: Plans, precision: float = 0.0) -> Plans:
    """The plans with their true vectors: never above them, and within `precision` or rounding.

    The linear system α = r + γPα is solved by BiCGSTAB around Gauss-Seidel sweeps, since sweeps
    alone take some 30 / (1 − γ) passes. Plain sweeps between its runs guarantee progress.
    """
    future = np.zeros(model.rewards.shape[1])

    def swept(values: Floats, paid: float = 1.0) -> Floats:
        values = np.array(values, np.float64)
        _sweep(model, plans._replace(values=values), paid, future, values)
        return values

    size, values = len(plans.values), swept(plans.values)
    system = LinearOperator((size, size), lambda x: x - swept(x, 0.0), dtype=np.float64)
    negligible = 1e-18 * np.abs(model.rewards).max() + 1e-300
    while True:
        step = swept(values) - values
        residual = np.abs(step).max()
        goal = max(
            precision / model.effective_horizon / 2, _RELATIVE_RESIDUAL * np.abs(values).max()
        )
        if residual <= max(goal, negligible):
            break
        # One thread, so that the order of the sums is the same everywhere.
        with _blas().limit(limits=1), np.errstate(all="ignore"):
            rtol = max(goal / residual / 4, 1e-14)
            correction = bicgstab(system, step / residual, rtol=rtol, maxiter=200)[0]
            guess = values + residual * correction
            if np.abs(swept(guess) - guess).max() < residual / 2:
                values = guess
                continue
        for _ in range(400):
            values = swept(values)
    backed_up = np.zeros(size)
    _sweep(model, plans._replace(values=values), 1.0, future, backed_up)
    return plans._replace(
        values=values - max(0.0, (values - backed_up).max()) * model.effective_horizon
    )


def occupancy(model: BlockModel, plans: Plans) -> Floats:
    """Roughly, the discounted visits to each plan and state from the first plan at the start."""
    visits, pending = np.zeros((2, len(plans.values)))
    pending[: len(model.start)], predicted = model.start, np.zeros(model.rewards.shape[1])
    for _ in range(200 + 10**7 // (len(pending) + 1000)):
        _push(model, plans, pending, visits, predicted)
        if pending.sum() < 1e-3:
            break
    return visits + pending


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@outer_kernel()
def _sweep(model: BlockModel, plans: Plans, paid: float, future: Floats, result: Floats) -> None:
    """Back up every plan along its links, from the last to the first."""
    for plan in range(len(plans.records) - 1, -1, -1):
        back_up_plan(model, plans, plan, paid, future, result)


@inner_kernel()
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


@outer_kernel()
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
