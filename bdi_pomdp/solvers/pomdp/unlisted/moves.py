"""A factored model by blocks: one for each joint value of its fully observed variables.

A belief or a vector lies within a block, and is indexed by the hidden variables' joint value, its
*place*. A *move* is a block and an action. Nothing is stored for each state: most moves leave the
hidden variables alone, equal matrices are shared, and an observation's chances are a small table
over the few variables that it depends on.
"""

import hashlib
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.factored.network import Known, Network, Weights
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats
from bdi_pomdp.solvers.pomdp.progress import POMDPClock

_REMEDY = "use a smaller model"


class Sensor(NamedTuple):
    """`chances[k][columns[place]]` is that of the observation whose code is `sights[k]`."""

    sights: Array
    chances: Floats
    columns: Array


class Landing(NamedTuple):
    """A block that a move may lead to. `matrix` is [place][next place], or None if all stay."""

    block: int
    matrix: sparse.csr_array | None
    sensor: Sensor

    def behind(self, values: Floats) -> Floats:
        """Σ_t T(t|s) values(t)."""
        return values if self.matrix is None else self.matrix @ values

    def ahead(self, places: Array, weights: Floats) -> tuple[Array, Floats]:
        """Σ_s T(t|s) b(s), for a sparse belief."""
        if self.matrix is None:
            return places, weights
        predicted = weights @ self.matrix[places]
        places = np.flatnonzero(predicted)
        return places, predicted[places]


class Move(NamedTuple):
    reward: Weights
    landings: list[Landing]

    def stays_in(self, block: int) -> bool:
        """Whether it changes no state at all."""
        return self.landings[0].block == block and self.landings[0].matrix is None


class Moves:
    """`by_block[block][action]`, for the blocks that can be reached, nearest first."""

    def __init__(self, network: Network, starts: list[int], clock: POMDPClock) -> None:
        self._network, self.size = network, network.hidden_count
        self._places = np.arange(self.size, dtype=np.int32)
        self._hidden = network.digits(network.before[network.observed :], self._places)
        self._sensors: dict[tuple[int, int], Sensor] = {}
        self._columns: dict[tuple[int, ...], Array] = {}
        self._matrices: dict[bytes, sparse.csr_array] = {}
        self.by_block: dict[int, list[Move]] = {block: [] for block in starts}
        queue, actions = list(starts), range(network.count(network.actions))
        for block in queue:
            for action in actions:
                self.by_block[block].append(move := self._move(block, action))
                for landing in move.landings:
                    if landing.block not in self.by_block:
                        self.by_block[landing.block] = []
                        queue.append(landing.block)
                clock.spend(self.size)
            require_memory(2000 * self.size * len(actions), "solving this model", _REMEDY)

    def _move(self, block: int, action: int) -> Move:
        network, observed = self._network, self._network.observed
        known = self._given(action, network.before, block) | self._hidden
        step = network.outcomes(network.transitions, known, self.size)
        blocks = network.codes(network.after[:observed], step.known)
        hidden = zip(network.before[observed:], network.after[observed:], strict=True)
        reward = network.mean_rewards(known, self.size)
        if isinstance(blocks, int) and all(step.known[a] is step.known[b] for a, b in hidden):
            return Move(reward, [Landing(blocks, None, self._sensor(blocks, action))])
        places = network.codes(network.after[observed:], step.known)
        *columns, origins = np.broadcast_arrays(blocks, places, step.chances, step.origins)
        (blocks, places, chances), landings = columns, []
        for landed in np.unique(blocks).tolist():
            own = blocks == landed
            matrix = self._matrix(chances[own], origins[own], places[own])
            landings.append(Landing(landed, matrix, self._sensor(landed, action)))
        return Move(reward, landings)

    def _given(self, action: int, states: tuple[int, ...], block: int) -> Known:
        network = self._network
        observed = network.digits(states[: network.observed], block)
        return network.digits(network.actions, action) | observed

    def _matrix(self, chances: Floats, rows: Array, columns: Array) -> sparse.csr_array:
        key = hashlib.sha256(b"".join(each.tobytes() for each in (chances, rows, columns))).digest()
        if key not in self._matrices:
            self._matrices[key] = sparse.csr_array((chances, (rows, columns)), (self.size,) * 2)
        return self._matrices[key]

    def _sensor(self, block: int, action: int) -> Sensor:
        if (block, action) in self._sensors:
            return self._sensors[block, action]
        network = self._network
        known = self._given(action, network.after, block)
        factors = (factor for wave in network.observations for factor in wave)
        read = set().union(*(each.depends_on(each.narrowed(known)) for each in factors))
        variables = tuple(each for each in network.after[network.observed :] if each in read)
        if variables not in self._columns:
            hidden = network.digits(network.after[network.observed :], self._places)
            self._columns[variables] = np.full(self.size, network.codes(variables, hidden), np.intp)
        count = network.count(variables)
        known |= network.digits(variables, np.arange(count))
        found = network.outcomes(network.observations, known, count)
        codes = np.full(len(found.origins), network.codes(network.seen, found.known))
        sights, rows = np.unique(codes, return_inverse=True)
        require_memory(40 * len(sights) * self.size, "solving this model", _REMEDY)
        chances = np.zeros((len(sights), count))
        chances[rows, found.origins] = found.chances
        sensor = self._sensors[block, action] = Sensor(sights, chances, self._columns[variables])
        return sensor


def look_ahead(move: Move, values: dict[int, Floats], discount: float) -> Floats:
    """r + γ Σ_t T(t|s) V(t), for each place."""
    first, *others = (landing.behind(values[landing.block]) for landing in move.landings)
    return move.reward + discount * sum(others, first)


def sweep(
    moves: Moves,
    actions: list[int],
    values: dict[int, Floats],
    discount: float,
    backward: bool,
    clock: POMDPClock,
) -> float:
    """Raise values toward those of the best of these actions, if the state were seen.

    Returns the greatest rise. A move that changes no state is valued as if it were made for ever.
    """
    rise = 0.0
    for block in reversed(moves.by_block) if backward else moves.by_block:
        own, best = moves.by_block[block], values[block].copy()
        for move in (own[action] for action in actions):
            if move.stays_in(block):
                np.maximum(best, move.reward / (1 - discount), out=best)
            else:
                np.maximum(best, look_ahead(move, values, discount), out=best)
        rise, values[block] = max(rise, float((best - values[block]).max())), best
        clock.spend(len(actions) * moves.size)
    return rise
