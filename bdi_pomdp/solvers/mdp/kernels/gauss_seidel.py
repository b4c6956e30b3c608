"""Gauss-Seidel sweeps outward from the best rewards.

The states are renumbered by a backward breadth-first search, so that a value crosses the model in
one sweep however the user numbered it. Self-loops are solved exactly: a pair that stays with weight
q has its reward and its other weights divided by 1 − q.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Pairs
from bdi_pomdp.solvers.mdp.graphs import breadth_first, entry_count, ranks, state_graph
from bdi_pomdp.solvers.mdp.kernels.prefetch import ROWS_AHEAD, prefetch, prefetch_row


class OrderedModel(NamedTuple):
    """A model without self-loops or shared rows. Its state i is the original's `order[i]`."""

    order: Indices
    first_pair: Indices
    reward: Values
    first_entry: Indices
    successor: Indices
    weight: Values


def order_outward(pairs: Pairs) -> OrderedModel:
    best = pairs.best(pairs.reward)
    order, _ = breadth_first(state_graph(pairs).T.tocsr(), np.flatnonzero(best == best.max()))
    entries = entry_count(pairs)
    # numpy asks for huge pages, and numba does not.
    model = OrderedModel(
        order,
        np.zeros_like(pairs.first_pair),
        np.empty_like(pairs.reward),
        np.zeros(len(pairs.row) + 1, np.uint32),
        np.empty(entries, np.uint32),
        np.empty(entries),
    )
    _renumber(pairs, ranks(order), model)
    return model


@kernel(inline="always")
def _prefetch_states(pairs: Pairs, order: Indices, place: int) -> None:
    """Each look-up on the way to a state's rows needs the one before, so they go in stages."""
    if place + 4 * ROWS_AHEAD < len(order):
        prefetch(pairs.first_pair, order[place + 4 * ROWS_AHEAD])
        pair = pairs.first_pair[order[place + 3 * ROWS_AHEAD]]
        prefetch(pairs.row, pair)
        prefetch(pairs.reward, pair)
        prefetch(pairs.first_entry, pairs.row[pairs.first_pair[order[place + 2 * ROWS_AHEAD]]])
        state = order[place + ROWS_AHEAD]
        for end in (pairs.first_pair[state] + 0, pairs.first_pair[state + 1] - 1):
            prefetch_row(pairs.first_entry, pairs.successor, pairs.probability, pairs.row[end])


@kernel(_nrt=False)
def _renumber(pairs: Pairs, rank: Indices, model: OrderedModel) -> None:
    new_pair = place = 0
    for new_state, state in enumerate(model.order):
        _prefetch_states(pairs, model.order, new_state)
        for pair in range(pairs.first_pair[state], pairs.first_pair[state + 1]):
            discount = pairs.discount[pair] if len(pairs.discount) > 1 else pairs.discount[0]
            row, first, leaving = pairs.row[pair], place, 0.0
            for entry in range(pairs.first_entry[row], pairs.first_entry[row + 1]):
                if pairs.successor[entry] != state:
                    model.successor[place] = rank[pairs.successor[entry]]
                    model.weight[place] = pairs.probability[entry]
                    leaving += pairs.probability[entry]
                    place += 1
            # 1 − q, in a form that does not cancel.
            scale = 1 / (1 - discount + discount * leaving)
            for copied in range(first, place):
                model.weight[copied] *= discount * scale
            model.reward[new_pair] = pairs.reward[pair] * scale
            new_pair += 1
            model.first_entry[new_pair] = place
        model.first_pair[new_state + 1] = new_pair


@kernel(inline="always")
def _action_value(model: OrderedModel, pair: int, values: Values) -> float:
    value = model.reward[pair]
    entry, last = np.uint64(model.first_entry[pair]), np.uint64(model.first_entry[pair + 1])
    while entry < last:
        value += model.weight[entry] * values[model.successor[entry]]
        entry += np.uint64(1)
    return value


@kernel(_nrt=False, fastmath={"contract"})
def sweep(model: OrderedModel, values: Values, policy: Indices, first: int, small: float) -> tuple:
    """v(s) = max_a r(s, a) + Σ_t q(t | s, a) v(t), in place, from state `first` on.

    Returns the largest change, and the first state that changed by more than `small`.
    """
    largest, unsettled = 0.0, len(values)
    for state in range(np.uint32(first), np.uint32(len(values))):
        best, choice = -np.inf, model.first_pair[state]
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            value = _action_value(model, pair, values)
            if value > best:
                best, choice = value, pair
        change = abs(best - values[state])
        if change > small:
            unsettled = min(unsettled, int(np.int64(state)))
        largest = max(largest, change)
        values[state], policy[state] = best, choice
    return largest, unsettled


def room_for_policy(model: OrderedModel) -> OrderedModel:
    """A model with one pair for each state, large enough to hold any policy's rows."""
    size = len(model.order)
    longest = int(np.diff(model.first_entry).max())
    entries = min(size * longest, len(model.weight))
    rows = np.empty(size + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries)
    return OrderedModel(model.order, model.first_pair[:0], np.empty(size), *rows)


@kernel(_nrt=False, fastmath={"contract"})
def sweep_policy(
    model: OrderedModel,
    values: Values,
    policy: Indices,
    first: int,
    sweeps: int,
    compact: OrderedModel,
) -> None:
    """v(s) = r(s, π(s)) + Σ_t q(t | s, π(s)) v(t), in place, from state `first` on, many times.

    The policy's rows are first packed into `compact`, so that the sweeps read nothing else.
    """
    place = np.uint64(0)
    for state in range(np.uint32(first), np.uint32(len(values))):
        pair = policy[state]
        compact.reward[state], compact.first_entry[state] = model.reward[pair], place
        entry, last = np.uint64(model.first_entry[pair]), np.uint64(model.first_entry[pair + 1])
        while entry < last:
            compact.successor[place] = model.successor[entry]
            compact.weight[place] = model.weight[entry]
            entry, place = entry + np.uint64(1), place + np.uint64(1)
    compact.first_entry[len(values)] = place
    for _ in range(sweeps):
        for state in range(np.uint32(first), np.uint32(len(values))):
            values[state] = _action_value(compact, state, values)
