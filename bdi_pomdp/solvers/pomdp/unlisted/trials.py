"""Raise the lower bound of an unlisted model by point-based backups along simulated runs.

A run follows the best plan so far, but some of its steps are taken as if the state were seen (as in
Shani, Brafman and Shimony's forward search value iteration), and some to learn the most.

Each block compares a fixed number of vectors, and a new one replaces that which has gone unused
for longest. A plan that loses its vector keeps its links, from which the vector can be made again.
So neither the cost of a backup nor the memory grows as the search goes on.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from bdi_pomdp.solvers.pomdp.arrays import Array, Floats
from bdi_pomdp.solvers.pomdp.progress import POMDPClock
from bdi_pomdp.solvers.pomdp.unlisted.moves import Landing, Move, Moves

Singles = NDArray[np.float32]
MAX_COMPARED = 64
# The chances, in each kind of run, that a step is guided, that it seeks information, and that it
# is random. Every other step is greedy.
_KINDS_OF_RUN = ((0.0, 0.05, 0.02), (0.15, 0.15, 0.02), (0.6, 0.25, 0.0))
# A run ends where the discount leaves this much, and forgets states this unlikely beside the mode.
_LAST_WEIGHT, _NEGLIGIBLE = 0.03, 1e-4
_LONGEST_RUN = 2000


@dataclass(eq=False, slots=True)
class Plan:
    """`links` follow its move's observations, landing by landing. `number` rises with time."""

    number: int
    block: int
    action: int
    links: list["Plan"]
    vector: Singles | None


class Belief(NamedTuple):
    block: int
    places: Array
    weights: Floats


class _Shelf:
    """A block's compared plans, the first of which is never replaced. `table` is [place][plan]."""

    def __init__(self, blind: Plan) -> None:
        self.plans, self.used = [blind], np.zeros(MAX_COMPARED)
        self.table = np.array(blind.vector)[:, None]

    def add(self, plan: Plan, width: int, now: int) -> None:
        if (slot := len(self.plans)) < width:
            self.plans.append(plan)
        else:
            slot = 1 + int(self.used[1:slot].argmin())
            self.plans[slot].vector, self.plans[slot] = None, plan
        if slot == self.table.shape[1]:
            self.table = np.pad(self.table, ((0, 0), (0, min(slot, width - slot))))
        self.table[:, slot], self.used[slot] = plan.vector, now

    def scores(self, places: Array, weights: Floats) -> Singles:
        """[belief][plan], for beliefs over the same places."""
        rows = self.table if len(places) == len(self.table) else self.table.take(places, axis=0)
        return (weights.astype(np.float32) @ rows)[..., : len(self.plans)]


class Trials:
    """`blind` repeats one action in each block. `guide` values the states as if they were seen."""

    def __init__(
        self,
        moves: Moves,
        discount: float,
        blind: dict[int, Plan],
        guide: dict[int, Floats],
        width: int,
        seed: int,
    ) -> None:
        self._moves, self._discount, self._guide = moves.by_block, discount, guide
        self._size, self._width = moves.size, width
        self._shelves = {block: _Shelf(plan) for block, plan in blind.items()}
        self._random, self._numbers = np.random.default_rng(seed), itertools.count(1)
        self.backups = 0

    @property
    def compared(self) -> int:
        return sum(len(shelf.plans) for shelf in self._shelves.values())

    def best(self, belief: Belief) -> tuple[float, Plan]:
        shelf = self._shelves[belief.block]
        plan = shelf.plans[int(shelf.scores(belief.places, belief.weights).argmax())]
        assert plan.vector is not None
        return float(belief.weights @ plan.vector[belief.places]), plan

    def run(self, belief: Belief, least_gain: float, clock: POMDPClock) -> None:
        """Simulate one run from a belief, and back up its beliefs from the last to the first."""
        place, path = self._draw(belief.places, belief.weights), [belief]
        shares = np.cumsum(_KINDS_OF_RUN[self._random.integers(len(_KINDS_OF_RUN))])
        while self._discount ** len(path) > _LAST_WEIGHT and len(path) < _LONGEST_RUN:
            value, _ = self.best(belief)
            if belief.weights @ self._guide[belief.block][belief.places] - value <= least_gain:
                break
            own = self._moves[belief.block]
            kind = int(np.searchsorted(shares, self._random.random(), "right"))
            if kind == 0:
                action = self._preferred([self._guided_value(move, place) for move in own])
            elif kind == 1:
                action = self._preferred([_information(move, belief) for move in own])
            elif kind == 2:
                action = int(self._random.integers(len(own)))
            else:
                action = self._back_up(belief, least_gain)
            place, belief = self._step(own[action], place, belief)
            path.append(belief)
            clock.check()
        for belief in reversed(path):
            self._back_up(belief, least_gain)
            clock.check()

    def vector(self, plan: Plan) -> Singles:
        """A plan's vector from those of its links, rounded down so that it stays a lower bound."""
        move, links = self._moves[plan.block][plan.action], iter(plan.links)
        future = np.zeros(self._size)
        for landing in move.landings:
            _, chances, columns = landing.sensor
            shares: dict[Plan, Floats] = {}
            for row, link in zip(chances, links, strict=False):
                shares[link] = shares.get(link, 0) + row
            values = np.zeros(self._size)
            for link, row in shares.items():
                vector = link.vector
                assert vector is not None
                values += vector * row[columns] if len(shares) > 1 else vector
            future += landing.behind(values)
        return rounded_down(move.reward + self._discount * future)

    def _back_up(self, belief: Belief, least_gain: float) -> int:
        """Add the best plan at a belief, if it is better than those there. Returns its action."""
        self.backups += 1
        own, (block, places, weights) = self._moves[belief.block], belief
        values = np.array([_expected(move.reward, belief) for move in own])
        chosen: dict[tuple[int, int], Array] = {}
        known = self._shelves[block].scores(places, weights)
        for landed, keys, support, rows in self._successors(belief):
            scores, first = self._shelves[landed].scores(support, np.vstack(rows)), 0
            for (action, index), part in zip(keys, rows, strict=True):
                mine, first = scores[first : first + len(part)], first + len(part)
                values[action] += self._discount * mine.max(axis=1).sum()
                chosen[action, index] = mine
        action, shelf = int(values.argmax()), self._shelves[block]
        if values[action] <= known.max() + least_gain + 1e-5 * abs(known.max()):
            shelf.used[known.argmax()] = self.backups
            return shelf.plans[known.argmax()].action
        links = [
            link
            for index, landing in enumerate(own[action].landings)
            for link in self._links(landing, chosen.get((action, index)))
        ]
        plan = Plan(next(self._numbers), block, action, links, None)
        plan.vector = self.vector(plan)
        shelf.add(plan, self._width, self.backups)
        return action

    def _successors(
        self, belief: Belief
    ) -> Iterator[tuple[int, list[tuple[int, int]], Array, list[Floats]]]:
        """The next beliefs, in batches that share a block and places, by action and landing."""
        batches: dict[tuple[int, int], list[tuple[int, int, Landing]]] = {}
        for action, move in enumerate(self._moves[belief.block]):
            for index, landing in enumerate(move.landings):
                key = landing.block, id(landing.matrix)
                batches.setdefault(key, []).append((action, index, landing))
        for (landed, _), members in batches.items():
            places, weights = members[0][2].ahead(belief.places, belief.weights)
            if len(places):
                rows = [_joint(each, places, weights) for *_, each in members]
                yield landed, [member[:2] for member in members], places, rows

    def _links(self, landing: Landing, scores: Singles | None) -> list[Plan]:
        """An observation that cannot follow here gets the plan that is best without it."""
        shelf = self._shelves[landing.block]
        if scores is None:
            slots = np.full(len(landing.sensor.sights), shelf.used.argmax())
        else:
            slots = np.where(scores.any(axis=1), scores.argmax(axis=1), scores.sum(axis=0).argmax())
        shelf.used[slots] = self.backups
        return [shelf.plans[slot] for slot in slots]

    def _guided_value(self, move: Move, place: int) -> float:
        value = move.reward[place] if isinstance(move.reward, np.ndarray) else move.reward
        for landing in move.landings:
            places, chances = _row(landing, place)
            value += self._discount * (chances @ self._guide[landing.block][places])
        return float(value)

    def _step(self, move: Move, place: int, belief: Belief) -> tuple[int, Belief]:
        rows = [_row(landing, place) for landing in move.landings]
        index = self._draw(np.arange(len(rows)), np.array([row[1].sum() for row in rows]))
        landing, place = move.landings[index], self._draw(*rows[index])
        _, chances, columns = landing.sensor
        sight = self._draw(np.arange(len(chances)), chances[:, columns[place]])
        places, weights = landing.ahead(belief.places, belief.weights)
        weights = weights * chances[sight, columns[places]]
        kept = (weights > _NEGLIGIBLE * weights.max()) | (places == place)
        return place, Belief(landing.block, places[kept], weights[kept] / weights[kept].sum())

    def _draw(self, options: Array, weights: Floats) -> int:
        return int(self._random.choice(options, p=weights / weights.sum()))

    def _preferred(self, merits: list[float]) -> int:
        """One of the best actions."""
        best = max(merits)
        return int(self._random.choice(np.flatnonzero(np.array(merits) >= best - 1e-9 * abs(best))))


def rounded_down(values: Floats) -> Singles:
    return (values - 2.0**-24 * np.abs(values)).astype(np.float32)


def _expected(reward: float | Floats, belief: Belief) -> float:
    return belief.weights @ reward[belief.places] if isinstance(reward, np.ndarray) else reward


def _row(landing: Landing, place: int) -> tuple[Array, Floats]:
    if landing.matrix is None:
        return np.array([place]), np.ones(1)
    part = slice(*landing.matrix.indptr[place : place + 2])
    return landing.matrix.indices[part], landing.matrix.data[part]


def _joint(landing: Landing, places: Array, weights: Floats) -> Floats:
    """[observation][place]: the next beliefs, not normalised."""
    _, chances, columns = landing.sensor
    return weights * (chances if chances.shape[1] == 1 else chances.take(columns[places], axis=1))


def _information(move: Move, belief: Belief) -> float:
    """The mutual information of a move's observation and the state that it leads to."""
    total = 0.0
    for landing in move.landings:
        places, weights = landing.ahead(belief.places, belief.weights)
        _, chances, columns = landing.sensor
        masses = np.bincount(columns[places], weights, chances.shape[1])
        total += entr(chances @ masses).sum() - entr(chances).sum(axis=0) @ masses
    return total
