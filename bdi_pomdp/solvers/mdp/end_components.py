"""End components: sets of states that some policy never leaves, and crosses freely.

Merging each into one state, with an action that stops there, leaves a model in which the best
policies end (de Alfaro, Formal Verification of Probabilistic Systems, 1997).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Indices, Mask, Pairs, offsets
from bdi_pomdp.solvers.mdp.context import SolveContext
from bdi_pomdp.solvers.mdp.graphs import breadth_first, ranks, state_graph


class EndComponents(NamedTuple):
    """Each state's component, numbered from 0, or -1 for none; and the pairs that stay in one."""

    label: Choices
    inside: Mask

    @property
    def count(self) -> int:  # type: ignore[override]
        return int(self.label.max()) + 1


class Quotient(NamedTuple):
    """A model with its components merged.

    `node` is each original state's new number. `origin` is each new pair's original number, or -1
    for a pair that stops, whose discount is 0.
    """

    pairs: Pairs
    node: Choices
    origin: Choices

    def without_dead_ends(self, context: SolveContext) -> tuple["Quotient", Mask]:
        """Keep the safe pairs. Also returns the original states with none, which now just stop."""
        pairs, kept = self.pairs, _safe_pairs(self.pairs, context)
        dead_ends = pairs.best(kept.astype(np.float64)) == 0
        kept[pairs.first_pair[:-1][dead_ends]] = True
        pairs = pairs.select(np.flatnonzero(kept), offsets(np.bincount(pairs.owners()[kept])))
        stopped, origin = pairs.first_pair[:-1][dead_ends], self.origin[kept]
        pairs.reward[stopped], pairs.discount[stopped], origin[stopped] = 0, 0, -1
        return Quotient(pairs, self.node, origin), dead_ends[self.node]


def end_components(pairs: Pairs, allowed: Mask, context: SolveContext) -> EndComponents:
    """The largest end components that use only the allowed pairs."""
    owners, loops = pairs.owners(), pure_loops(pairs)
    live = allowed & ~loops
    label = np.arange(pairs.size)
    if live.any():
        arrivals = _Arrivals(pairs, live)
        while True:
            context.clock.check()
            arrivals.prune(live, np.bincount(owners[live], minlength=pairs.size) == 0)
            _, label = connected_components(state_graph(pairs, live), connection="strong")
            reached, starts = label[pairs.successor], pairs.first_entry[:-1]
            least, most = np.minimum.reduceat(reached, starts), np.maximum.reduceat(reached, starts)
            leaving = live & (np.where(least == most, least, -1)[pairs.row] != label[owners])
            if not leaving.any():
                break
            live &= ~leaving
    inside = live | (allowed & loops)
    member = np.bincount(owners[inside], minlength=pairs.size) > 0
    numbers = np.full(pairs.size, -1)
    numbers[member] = np.unique(label[member], return_inverse=True)[1]
    return EndComponents(numbers, inside)


def pure_loops(pairs: Pairs) -> Mask:
    """The pairs whose only successor is their own state."""
    single = np.diff(pairs.first_entry) == 1
    only = np.where(single, pairs.successor[pairs.first_entry[:-1]].astype(np.int64), -1)
    return only[pairs.row] == pairs.owners()


def _safe_pairs(pairs: Pairs, context: SolveContext) -> Mask:
    """The pairs that stop, and those that move on and keep it certain that a stop can follow."""
    owners, stops = pairs.owners(), np.broadcast_to(pairs.discount == 0, len(pairs.row))
    live = stops | ~pure_loops(pairs)
    arrivals = None
    while True:
        context.clock.check()
        order, reached = breadth_first(state_graph(pairs, live).T.tocsr(), owners[stops])
        dead_ends = ranks(order) >= reached
        if not dead_ends.any() or (arrivals is not None and not live[dead_ends[owners]].any()):
            return live
        live &= ~dead_ends[owners]
        arrivals = arrivals or _Arrivals(pairs, live)
        arrivals.prune(live, dead_ends)


def approach(pairs: Pairs, live: Mask, targets: Choices) -> Indices:
    """For each state, the live pair likeliest to take it nearer to the targets."""
    order, _ = breadth_first(state_graph(pairs, live).T.tocsr(), targets)
    rank, moves = ranks(order), pairs.rows()[pairs.row]
    nearer = rank[moves.indices] < np.repeat(rank[pairs.owners()], np.diff(moves.indptr))
    chance = np.where(live, np.add.reduceat(moves.data * nearer, moves.indptr[:-1]), -1)
    return pairs.first(chance == pairs.best(chance)[pairs.owners()])


def merge(pairs: Pairs, components: EndComponents, reward: Values, payoff: Values) -> Quotient:
    """Merge each component into a state that may stop for its payoff, unless that is -inf.

    Pairs earn `reward`.
    """
    label, states = components.label, np.arange(pairs.size)
    members = states[label >= 0]
    leaders = members[np.unique(label[members], return_index=True)[1]]
    states[members] = leaders[label[members]]
    kept, node = np.unique(states, return_inverse=True)
    rows = pairs.rows()
    if len(kept) < pairs.size:
        arrays = rows.data.copy(), node[rows.indices], rows.indptr.copy()
        rows = sparse.csr_array(arrays, shape=(rows.shape[0], len(kept)))
        rows.sum_duplicates()
    # Each merged state's first pair stops, by a new row that loops.
    outer, ends = np.flatnonzero(~components.inside), node[leaders]
    matrix = sparse.vstack([sparse.eye_array(len(kept), format="csr")[ends], rows], format="csr")
    owners = np.r_[ends, node[pairs.owners()[outer]]]
    order = np.argsort(owners, kind="stable")
    origin = np.r_[np.full(len(ends), -1), outer][order]
    barred = payoff == -np.inf
    merged = Pairs(
        offsets(np.bincount(owners)),
        np.r_[np.where(barred, 0.0, payoff), reward[outer]][order],
        np.r_[barred, np.ones(len(outer))][order],
        np.r_[np.arange(len(ends)), pairs.row[outer] + len(ends)][order].astype(np.uint32),
        matrix.indptr.astype(np.uint32),
        matrix.indices.astype(np.uint32),
        matrix.data,
    )
    return Quotient(merged, node, origin)


def unmerge(
    pairs: Pairs, components: EndComponents, quotient: Quotient, choices: Choices, staying: Choices
) -> Indices:
    """A quotient's policy, for the original model.

    Where a component stops, its states take the pairs `staying`. Where it leaves, they make for the
    state that has the way out.
    """
    chosen = quotient.origin[choices][quotient.node]
    policy = np.where(chosen < 0, staying, chosen)
    elsewhere = pairs.owners()[policy] != np.arange(pairs.size)
    if elsewhere.any():
        exits = np.unique(pairs.owners()[policy[elsewhere]])
        policy[elsewhere] = approach(pairs, components.inside, exits)[elsewhere]
    return policy.astype(np.uint32)


class _Arrivals:
    """For each state, the live pairs that can lead to it."""

    def __init__(self, pairs: Pairs, live: Mask) -> None:
        numbers = np.flatnonzero(live)
        columns = pairs.rows()[pairs.row[numbers]].tocsc()
        self._first, self._pair = columns.indptr.astype(np.int64), numbers[columns.indices]
        self._owners = pairs.owners()

    def prune(self, live: Mask, lost: Mask) -> None:
        """Drop the pairs that can reach a lost state. A state with no pair left is lost in turn."""
        remaining = np.bincount(self._owners[live], minlength=len(lost))
        _prune(self._first, self._pair, self._owners, live, remaining, np.flatnonzero(lost))


@kernel()
def _prune(
    first: Choices,
    arriving: Choices,
    owners: Choices,
    live: Mask,
    remaining: Choices,
    lost: Choices,
) -> None:
    stack = list(lost)
    while stack:
        state = stack.pop()
        for place in range(first[state], first[state + 1]):
            pair = arriving[place]
            if live[pair]:
                live[pair] = False
                remaining[owners[pair]] -= 1
                if not remaining[owners[pair]]:
                    stack.append(owners[pair])
