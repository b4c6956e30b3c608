"""The greatest total reward, without discount.

A goal is any place where the agent can stay for ever at no reward: a terminal state, or a cycle of
zero rewards. Those are merged into states that may stop. A cycle that pays makes the total
unbounded, and is refused. A dead end, from which every policy may lose for ever, is worth -inf.
"""

import warnings

import numpy as np

from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pairs import Mask
from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.mdp.average import component_gains
from bdi_pomdp.solvers.mdp.context import Effort, Findings, SolveContext
from bdi_pomdp.solvers.mdp.end_components import (
    Quotient,
    end_components,
    merge,
    pure_loops,
    unmerge,
)
from bdi_pomdp.solvers.mdp.restating import in_own_sense
from bdi_pomdp.solvers.mdp.shortest_path import solve_shortest_path

_REMEDIES = Give("horizon", "N"), Give("discount", "X", "below 1"), Give("objective", "average")


def solve_total(
    model: MDP, effort: Effort, context: SolveContext, goal: Mask | None = None
) -> Findings:
    """With `goal`, a mask of terminal states, only they may stop: waiting is not arriving."""
    pairs = model.pairs
    rests = end_components(pairs, pairs.reward == 0, context)
    payoff = np.zeros(rests.count)
    if goal is not None:
        payoff[rests.label[(rests.label >= 0) & ~goal]] = -np.inf
    quotient = merge(pairs, rests, pairs.reward, payoff)
    if goal is None:
        _refuse_cycles(model, quotient, context)
        if not rests.count:
            raise InputError(
                f"the total is unbounded: no policy ever ends, not even by {model.describe(0)}, "
                "since the model has no goal",
                remedies=("make its goals terminal states", *_REMEDIES),
            )
    loops = quotient.origin[pure_loops(quotient.pairs) & (quotient.pairs.reward > 0)]
    quotient, dead_ends = quotient.without_dead_ends(context)
    if goal is not None:
        # A cycle matters only if the goal can follow it. Those of one pair have just been dropped.
        if len(paying := loops[~dead_ends[pairs.owners()[loops]]]):
            raise InputError(_unbounded(model, paying[0]), remedies=_REMEDIES)
        _refuse_cycles(model, quotient, context)
    start = None
    if effort.start is not None:
        start = np.empty(quotient.pairs.size)
        start[quotient.node] = effort.start
    longest_row = int(np.diff(pairs.first_entry).max())
    values, bound, choices = solve_shortest_path(
        quotient.pairs, effort.solver, effort.tolerance, start, longest_row, context
    )
    staying = pairs.first(rests.inside | (rests.label < 0)[pairs.owners()])
    policy = unmerge(pairs, rests, quotient, choices, staying)
    values = np.where(dead_ends, -np.inf, values[quotient.node])
    # The only pair of a merged state that cannot be left is the one that stops.
    closed = (np.diff(quotient.pairs.first_pair) == 1)[quotient.node] & (rests.label >= 0)
    closed &= (stops := (quotient.origin[choices] < 0)[quotient.node])
    values[closed & ~dead_ends] = 0.0
    if goal is None:
        _note_outcomes(model, dead_ends, stops & ~closed & ~dead_ends)
    return Findings(in_own_sense(model, values), np.where(closed | dead_ends, 0.0, bound), policy)


def _note_outcomes(model: MDP, dead_ends: Mask, waiting: Mask) -> None:
    names = model.state_names
    if dead_ends.any():
        cause = (
            f"the total is {'inf' if model.costs else '-inf'} in {dead_ends.sum():,} of the "
            f"states, such as {names[dead_ends.argmax()]!r}: no policy is sure to reach a goal "
            "from there"
        )
        warnings.warn(cause, Note, stacklevel=2)
    if waiting.any() and (model.terminal.any() or model.pairs.size > model.n_states):
        cause = (
            f"in {waiting.sum():,} of the states, such as {names[waiting.argmax()]!r}, the best "
            "policy waits for ever for nothing, and never reaches a terminal state"
        )
        remedy = Give("goal", "STATES", "for the total of reaching them")
        warnings.warn(Note(cause, remedies=[remedy]), stacklevel=2)


def _refuse_cycles(model: MDP, quotient: Quotient, context: SolveContext) -> None:
    """Prove that every way of never ending loses, or refuse."""
    pairs = quotient.pairs
    if pairs.reward.max() <= 0:
        return
    cycles = end_components(pairs, quotient.origin >= 0, context)
    if not (paying := cycles.inside & (pairs.reward > 0)).any():
        return
    label, scale = cycles.label[pairs.owners()], pairs.reward[paying].max()
    suspects, bias = np.unique(label[paying]), np.zeros(pairs.size)
    for tolerance in scale * np.array([1e-2, 1e-6, 1e-12]):
        lower, upper, bias, policy = component_gains(
            pairs, cycles, Effort("auto", tolerance, bias), context
        )
        if (upper[suspects] < 0).all():
            return
        if lower.max() > 0:
            break
        if context.exhausted:
            raise Stopped
    unbounded = lower.max() > 0
    culprit = lower.argmax() if unbounded else suspects[upper[suspects].argmax()]
    candidates = paying & (label == culprit)
    taken = policy[candidates[policy]]
    pair = taken[0] if len(taken) else candidates.argmax()
    where = int(quotient.origin[pair])
    if unbounded:
        raise InputError(_unbounded(model, where), remedies=_REMEDIES)
    cause = (
        f"the total has no limit: on a cycle by {model.describe(where)}, gains and losses cancel"
    )
    raise InputError(cause, remedies=_REMEDIES)


def _unbounded(model: MDP, pair: int) -> str:
    return f"the total is unbounded: a cycle by {model.describe(pair)} pays for ever"
