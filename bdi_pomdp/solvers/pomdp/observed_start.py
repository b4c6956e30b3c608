"""Solve a model whose agent sees something before its first action.

Every solver starts from one belief. So one state is put in front, from which every action leads to
a copy of a first state and shows what is seen there. That step delays all rewards by one discount,
which they are enlarged to make up for.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import Masked
from bdi_pomdp.solvers.pomdp.arrays import Array
from bdi_pomdp.solvers.pomdp.controllers import VectorSet
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution

# It stands in for a discount of 0, and changes no value by more than rounding does.
_LEAST_DISCOUNT = 1e-14


def solve_from_observed_start(
    request: POMDPRequest, solve: Callable[[POMDPRequest], RawSolution]
) -> RawSolution:
    model, horizon = request.model, request.horizon
    if model.discount == 0:
        return _greedy(model, horizon)
    first = np.flatnonzero(model.start)
    opened = with_opening(model)
    found = solve(request._replace(model=opened, horizon=horizon and horizon + 1))
    policy = _without_opening(found.policy, model.n_states, first, opened.discount, horizon)
    return found._replace(policy=policy, plans=None)


def _greedy(model: POMDP, horizon: int | None) -> RawSolution:
    """With a discount of 0, only the first reward counts."""
    first = np.flatnonzero(model.start)
    weights = model.start[first], (np.asarray(model._seen_at_start())[first], first)
    value = float((sparse.csr_array(weights) @ model.rewards[: first[-1] + 1]).max(axis=1).sum())
    actions, steps = np.divmod(np.arange(model.n_actions * (horizon or 1)), horizon or 1)
    policy = VectorSet(model.rewards.T[actions], actions, steps + 1 if horizon else None)
    return RawSolution(value, value, 0, None, policy, None, "exact")


def with_opening(model: POMDP) -> POMDP:
    """A model of the same value in which nothing is seen at the start: itself, if it is one.

    It has the model's states, then the copies of its first states, and then the opening state.
    """
    if (seen := model._seen_at_start()) is None:
        return model
    first = np.flatnonzero(model.start)
    states, copies, discount = model.n_states, len(first), max(model.discount, _LEAST_DISCOUNT)
    opening = sparse.csr_array(np.append(model.start[first], 0)[None])
    signals = np.append(np.unique(seen[first], return_inverse=True)[1], 0)
    shown = sparse.csr_array((np.ones(copies + 1), signals, np.arange(copies + 2)))
    rewards = np.vstack([model.rewards, model.rewards[first], np.zeros(model.n_actions)])
    return POMDP(
        [
            sparse.block_diag([sparse.vstack([each, each[first]]), opening])
            for each in model.transitions
        ],
        [sparse.block_diag([each, shown]) for each in model.observations],
        rewards / discount,
        discount,
        start=states + copies,
    )


def _without_opening(
    policy: VectorSet, states: int, first: Array, discount: float, horizon: int | None
) -> VectorSet:
    vectors, actions, steps_left = policy
    due = np.ones(len(actions), bool) if steps_left is None else steps_left <= (horizon or 0)
    if isinstance(vectors, Masked):
        originals, groups, row = np.append(np.arange(states), first), [], 0
        for members, values in vectors.groups:
            # A group that has more than the copies needs only the model's own states.
            own = members < (states if members.min() < states else len(originals))
            rows, row = due[row : row + len(values)], row + len(values)
            rows &= own.any()
            if rows.any():
                groups.append((originals[members[own]], discount * values[np.ix_(rows, own)]))
        vectors = Masked(groups, states, discount * vectors.floor)
    else:
        vectors = discount * vectors[due, :states]
    return VectorSet(vectors, actions[due], None if steps_left is None else steps_left[due])
