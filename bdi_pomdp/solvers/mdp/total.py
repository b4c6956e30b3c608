"""The greatest total reward, without discount.

A goal is any place where the agent can stay for ever at no reward: a terminal state, or a cycle of
zero rewards. Those are merged into states that may stop. A cycle that pays makes the total
unbounded, and is refused. A dead end, from which every policy may lose for ever, is worth -inf.
"""

import warnings

import numpy as np

from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.solvers.mdp.average import component_gains
from bdi_pomdp.solvers.mdp.context import Bounded, SolveContext
from bdi_pomdp.solvers.mdp.end_components import Quotient, end_components, merge, unmerge
from bdi_pomdp.solvers.mdp.shortest_path import solve_shortest_path

_REMEDIES = Give("horizon", "N"), Give("discount", "X", "below 1"), Give("objective", "average")


def solve_total(
    model: MDP, solver: str, tolerance: float, initial: Values | None, context: SolveContext
) -> Bounded:
    pairs = model.pairs
    goals = end_components(pairs, pairs.reward == 0)
    quotient = merge(pairs, goals, pairs.reward, np.zeros(goals.count))
    if not _cycles_lose(model, quotient, context):
        return Bounded(np.zeros(pairs.size), np.inf, pairs.first_pair[:-1])
    if not goals.count:
        raise InputError(
            f"the total is unbounded: no policy ever ends, not even by {model.describe(0)}, since "
            "the model has no goal",
            remedies=("make its goals terminal states", *_REMEDIES),
        )
    quotient, dead_ends = quotient.without_dead_ends()
    if dead_ends.any():
        warnings.warn(
            f"the total is {'inf' if model.costs else '-inf'} in {dead_ends.sum():,} of the "
            f"states, such as {model.state_names[dead_ends.argmax()]!r}: no policy is sure to "
            "reach a goal from there",
            Note,
            stacklevel=2,
        )
    start = None
    if initial is not None:
        start = np.empty(quotient.pairs.size)
        start[quotient.node] = initial
    longest_row = int(np.diff(pairs.first_entry).max())
    values, bound, choices = solve_shortest_path(
        quotient.pairs, solver, tolerance, start, longest_row, context
    )
    staying = pairs.first(goals.inside | (goals.label < 0)[pairs.owners()])
    policy = unmerge(pairs, goals, quotient, choices, staying)
    return Bounded(np.where(dead_ends, -np.inf, values[quotient.node]), bound, policy)


def _cycles_lose(model: MDP, quotient: Quotient, context: SolveContext) -> bool:
    """Prove that every way of never ending loses, or refuse. False if a limit came first."""
    pairs = quotient.pairs
    if pairs.reward.max() <= 0:
        return True
    cycles = end_components(pairs, quotient.origin >= 0)
    if not (paying := cycles.inside & (pairs.reward > 0)).any():
        return True
    label, scale = cycles.label[pairs.owners()], pairs.reward[paying].max()
    suspects, bias = np.unique(label[paying]), np.zeros(pairs.size)
    for tolerance in scale * np.array([1e-2, 1e-6, 1e-12]):
        lower, upper, bias, policy = component_gains(
            pairs, cycles, "auto", tolerance, bias, context
        )
        if (upper[suspects] < 0).all():
            return True
        if lower.max() > 0:
            break
        if context.exhausted:
            return False
    unbounded = lower.max() > 0
    culprit = lower.argmax() if unbounded else suspects[upper[suspects].argmax()]
    candidates = paying & (label == culprit)
    taken = policy[candidates[policy]]
    pair = taken[0] if len(taken) else candidates.argmax()
    where = model.describe(int(quotient.origin[pair]))
    if unbounded:
        cause = f"the total is unbounded: a cycle by {where} pays for ever"
    else:
        cause = f"the total has no limit: on a cycle by {where}, gains and losses cancel"
    raise InputError(cause, remedies=_REMEDIES)
