"""Seeded families of MDPs, for benchmarks and comparisons. `size` scales each one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values


class GeneratedMDP(NamedTuple):
    """Plain arrays that any solver can take: a matrix for each action, and [state][action]."""

    transitions: list[sparse.csr_array]
    rewards: Values
    discount: float

    def model(self) -> MDP:
        return MDP(self.transitions, self.rewards, self.discount)

    def shuffled(self, seed: int = 0, actions: bool = False) -> "GeneratedMDP":
        """The same instance with its states, and perhaps its actions, numbered at random."""
        random = np.random.default_rng(seed)
        size, count = self.rewards.shape
        states = random.permutation(size)
        order = random.permutation(count) if actions else np.arange(count)
        matrices = [self.transitions[each][states][:, states].sorted_indices() for each in order]
        return GeneratedMDP(matrices, self.rewards[np.ix_(states, order)], self.discount)


def garnet(
    size: int = 100_000, seed: int = 0, actions: int = 4, successors: int = 10
) -> GeneratedMDP:
    """Successors drawn uniformly with replacement, flat Dirichlet weights, uniform rewards."""
    random = np.random.default_rng(seed)
    transitions = [
        _matrix(
            random.integers(size, size=(size, successors)),
            random.dirichlet(np.ones(successors), size),
        )
        for _ in range(actions)
    ]
    return GeneratedMDP(transitions, random.random((size, actions)), 0.99)


def grid(size: int = 300, seed: int = 0, slip: float = 0.2, walls: float = 0.0) -> GeneratedMDP:
    """size × size cells, -1 a step, sideways slips, and an absorbing goal in the last cell.

    `walls` is the share of cells that cannot be entered. They can still be left.
    """
    cells = np.arange(size * size)
    goal = cells[-1]
    blocked = np.random.default_rng(seed).random(len(cells)) < walls
    blocked[np.maximum([goal, goal - 1, goal - size], 0)] = False
    moves = []
    for down, right in ((-1, 0), (0, 1), (1, 0), (0, -1)):
        row, column = cells // size + down, cells % size + right
        target = row.clip(0, size - 1) * size + column.clip(0, size - 1)
        moves.append(np.where(blocked[target] | (cells == goal), cells, target))
    weights = [1 - slip, slip / 2, slip / 2]
    transitions = [
        _matrix(np.stack([moves[action], moves[action - 1], moves[action - 3]], 1), weights)
        for action in range(4)
    ]
    rewards = -np.ones((len(cells), 4))
    rewards[goal] = 0.0
    return GeneratedMDP(transitions, rewards, 0.999)


def forest(size: int = 100_000, seed: int = 0, fire: float = 0.1) -> GeneratedMDP:
    """A stand's age. Wait, and it grows or burns, or cut it. The seed plays no part."""
    age = np.arange(size)
    wait = _matrix(np.stack([0 * age, np.minimum(age + 1, size - 1)], 1), [fire, 1 - fire])
    cut = _matrix(0 * age[:, None], 1.0)
    rewards = np.zeros((size, 2))
    rewards[1:, 1] = 1.0
    rewards[-1] = 4.0, 2.0
    return GeneratedMDP([wait, cut], rewards, 0.96)


def inventory(
    size: int = 2000, seed: int = 0, actions: int = 50, demand: float = 15.0
) -> GeneratedMDP:
    """Stock, orders of up to `actions` − 1 units, Poisson demand cut at 40 values, lost sales.

    The seed moves the unit price by up to 5%.
    """
    asked = np.arange(40)
    chances = np.cumprod(np.r_[1.0, demand / asked[1:]])
    chances = chances / chances.sum()
    price = 4.0 * (1 + np.random.default_rng(seed).uniform(-0.05, 0.05))
    transitions, rewards = [], np.empty((size, actions))
    for order in range(actions):
        stock = np.minimum(np.arange(size) + order, size - 1)[:, None]
        left = np.maximum(stock - asked, 0)
        transitions.append(_matrix(left, chances))
        earned = (price * (stock - left) - 0.05 * left) @ chances
        rewards[:, order] = earned - 2.0 * order - 10.0 * (order > 0)
    return GeneratedMDP(transitions, rewards, 0.995)


def queue(size: int = 20_000, seed: int = 0) -> GeneratedMDP:
    """A queue's length. Faster service costs more, and so does waiting. The seed sets arrivals."""
    length = np.arange(size)
    arrival = np.random.default_rng(seed).uniform(0.28, 0.32)
    moves = np.stack([np.maximum(length - 1, 0), length, np.minimum(length + 1, size - 1)], 1)
    rates = np.array([0.2, 0.3, 0.4, 0.5, 0.6])
    transitions = [_matrix(moves, [rate, 1 - rate - arrival, arrival]) for rate in rates]
    return GeneratedMDP(transitions, -(np.sqrt(length)[:, None] / 10 + 4 * rates**2), 0.999)


def tandem(size: int = 150, seed: int = 0) -> GeneratedMDP:
    """Two queues in series, each of up to size − 1 jobs, and slow or fast service at each."""
    first, second = np.divmod(np.arange(size * size), size)
    here = first * size + second
    arrival = np.random.default_rng(seed).uniform(0.18, 0.22)
    moves = np.stack(
        [
            here + size * (first < size - 1),
            here + (1 - size) * ((first > 0) & (second < size - 1)),
            here - (second > 0),
            here,
        ],
        axis=1,
    )
    rates = np.array([(0.15, 0.15), (0.15, 0.35), (0.35, 0.15), (0.35, 0.35)])
    transitions = [_matrix(moves, [arrival, *pair, 1 - arrival - pair.sum()]) for pair in rates]
    waiting = (first + 1.5 * second)[:, None] / 50
    return GeneratedMDP(transitions, -(waiting + 3 * rates.sum(axis=1)), 0.995)


def savings(size: int = 300, seed: int = 0, incomes: int = 7) -> GeneratedMDP:
    """Wealth on `size` levels and a Markov income. Choose the next wealth; consume the rest.

    Utility is logarithmic. A choice that leaves nothing to consume has the reward -inf.
    """
    wealth = np.linspace(0, 20, size)
    income = np.exp(np.linspace(-0.8, 0.8, incomes))
    chain = np.random.default_rng(seed).dirichlet(np.ones(incomes), incomes)
    chain = 0.2 * chain + 0.8 * np.eye(incomes)
    level, earning = np.divmod(np.arange(size * incomes), incomes)
    transitions = [
        _matrix(np.tile(kept * incomes + np.arange(incomes), (len(level), 1)), chain[earning])
        for kept in range(size)
    ]
    consumed = (1.03 * wealth[level] + income[earning])[:, None] - wealth
    rewards = np.log(consumed, out=np.full_like(consumed, -np.inf), where=consumed > 0)
    return GeneratedMDP(transitions, rewards, 0.96)


def lake(size: int = 200, seed: int = 0, holes: float = 0.03) -> GeneratedMDP:
    """A frozen lake: moves slip two times in three, holes absorb, and reaching the goal pays 1."""
    open_water = grid(size, slip=2 / 3).transitions
    frozen = np.random.default_rng(seed).random(size * size) >= holes
    frozen[-1] = False
    moving, staying = sparse.diags_array(1.0 * frozen), sparse.diags_array(1.0 - frozen)
    transitions = [(moving @ matrix + staying).tocsr().sorted_indices() for matrix in open_water]
    rewards = np.hstack([matrix[:, [-1]].toarray() for matrix in transitions]) * frozen[:, None]
    return GeneratedMDP(transitions, rewards, 0.999)


def dense(size: int = 1000, seed: int = 0, actions: int = 8) -> GeneratedMDP:
    """Every state can follow every other, with flat Dirichlet weights and uniform rewards."""
    random = np.random.default_rng(seed)
    transitions = [sparse.csr_array(random.dirichlet(np.ones(size), size)) for _ in range(actions)]
    return GeneratedMDP(transitions, random.random((size, actions)), 0.99)


def _matrix(successors: Choices, chances: ArrayLike) -> sparse.csr_array:
    """A square matrix from each state's successors, and their chances. Repeats add up."""
    size, width = successors.shape
    rows = np.repeat(np.arange(size, dtype=np.int32), width)
    entries = np.broadcast_to(chances, successors.shape).ravel()
    matrix = sparse.csr_array((entries, (rows, successors.ravel().astype(np.int32))), (size, size))
    matrix.eliminate_zeros()
    return matrix


FAMILIES: dict[str, Callable[..., GeneratedMDP]] = {
    "garnet": garnet,
    "grid": grid,
    "forest": forest,
    "inventory": inventory,
    "queue": queue,
    "tandem": tandem,
    "savings": savings,
    "lake": lake,
    "dense": dense,
}
