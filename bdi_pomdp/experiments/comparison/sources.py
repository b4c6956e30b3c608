"""Where a comparison's models come from. A source is plain data, which any process can build."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.experiments.folder import later_defaults, without
from bdi_pomdp.models.families import FAMILIES
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.packing import store_rows
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.pomdp.observed_start import with_opening
from bdi_pomdp.solvers.pomdp.solving import toy_model
from bdi_pomdp.worlds.meta_model import MetaModel, TableOperator
from bdi_pomdp.worlds.registry import (
    DEFAULT_WORLD,
    WorldMaker,
    make_world,
    settings_class,
    world_name,
)

# The kinds of model. Solvers are compared within a kind, since none takes them all.
DISCOUNTED = "discounted MDP"
GENERAL = "undiscounted or semi-Markov MDP"
REACHABILITY = "reachability problem"
BOUNDED = "bounded problem"
PARTIAL = "POMDP"
META = "meta-level model"

# The setting that the number in `cost-aware:12` gives.
SIZE_SETTING = "grid"

MAX_TRANSITIONS = 200_000_000
# A transition is held by the generator, by the model and by the checker at once.
_BYTES_PER_TRANSITION = 60

Shuffle = np.random.Generator | None


@dataclass(frozen=True)
class MDPArrays:
    """An MDP's state-action pairs, maximising and without names."""

    states: NDArray[np.integer]
    actions: NDArray[np.integer]
    rows: sparse.csr_array
    row: NDArray[np.integer]
    rewards: Values
    durations: Values | None
    discount: float

    @classmethod
    def of(cls, model: MDP) -> "MDPArrays":
        pairs = model.pairs
        moves = pairs.owners(), model.pair_actions, pairs.rows(), pairs.row
        return cls(*moves, pairs.reward, model.pair_durations, model.discount)

    @property
    def kind(self) -> str:
        return DISCOUNTED if self.discount < 1 and self.durations is None else GENERAL

    def build(self, shuffle: Shuffle = None) -> MDP:
        return self.renumbered(shuffle)[0]

    def renumbered(
        self, shuffle: Shuffle, costs: bool = False, start: int | None = None
    ) -> tuple[MDP, NDArray[np.int64]]:
        """The model, and each state's new number."""
        states = _numbering(self.rows.shape[1], shuffle)
        actions = _numbering(int(self.actions.max()) + 1, shuffle)
        model = MDP.from_pairs(
            states[self.states],
            actions[self.actions],
            self.rows[:, np.argsort(states)].sorted_indices()[self.row],
            0.0 - self.rewards if costs else self.rewards,
            self.discount,
            durations=self.durations,
            start=None if start is None else int(states[start]),
            costs=costs,
        )
        return model, states

    def small(self) -> MDP:
        return Family("grid", 6, 0, self.discount).build()

    def describe(self) -> dict[str, object]:
        # Stored digests are of rows that are all distinct, which a model's own need not be.
        everywhere, nowhere = np.ones(len(self.row), bool), np.zeros(self.rows.shape[1], bool)
        pairs = self.states, np.zeros_like(self.row), self.row
        stored = store_rows([self.rows], pairs, everywhere, nowhere, np.inf, share_all=True)
        rows = stored.first_entry, stored.successor, stored.probability
        arrays = self.states, self.actions, *rows, stored.row, self.rewards, self.durations
        return {"discount": self.discount, "digest": digest_of(*arrays)}


@dataclass(frozen=True)
class Family:
    name: str
    size: int
    seed: int
    discount: float | None = None

    @property
    def kind(self) -> str:
        return GENERAL if self.discount == 1 else DISCOUNTED

    def build(self, shuffle: Shuffle = None) -> MDP:
        problem = FAMILIES[self.name](size=self.size, seed=self.seed)
        if shuffle is not None:
            problem = problem.shuffled(int(shuffle.integers(2**32)), actions=True)
        discount = problem.discount if self.discount is None else self.discount
        return MDP(problem.transitions, problem.rewards, discount)

    def small(self) -> MDP:
        return Family(self.name, min(self.size, 12), self.seed, self.discount).build()

    def describe(self) -> dict[str, object]:
        given = {} if self.discount is None else {"discount": self.discount}
        return {"family": self.name, "size": self.size, "seed": self.seed, **given}

    def require_room(self) -> None:
        """Refuse a size that is too large. Each family's transitions grow as size or size²."""
        if self.size <= 128:
            return
        some, more = (
            sum(matrix.nnz for matrix in FAMILIES[self.name](size=size).transitions)
            for size in (64, 128)
        )
        transitions = more * self.size ** (power := round(math.log2(more / some))) // 128**power
        what = f"{self.name} of size {self.size:,}"
        if transitions > MAX_TRANSITIONS:
            raise InputError(
                f"{what} has about {transitions:,} transitions, over the limit of "
                f"{MAX_TRANSITIONS:,}; give a smaller size"
            )
        require_memory(transitions * _BYTES_PER_TRANSITION, what, "give a smaller size")


@dataclass(frozen=True)
class POMDPArrays:
    """A POMDP, maximising and without names."""

    transitions: tuple[sparse.csr_array, ...]
    observations: tuple[sparse.csr_array, ...]
    rewards: Values
    start: Values
    discount: float
    costs: bool

    kind = PARTIAL

    @classmethod
    def of(cls, model: POMDP) -> "POMDPArrays":
        model = with_opening(model)
        arrays = model.transitions, model.observations, model.rewards, model.start
        return cls(*arrays, model.discount, model.costs)

    def build(self, shuffle: Shuffle = None) -> POMDP:
        states, actions = (_numbering(count, shuffle) for count in self.rewards.shape)
        seen = _numbering(self.observations[0].shape[1], shuffle)
        return POMDP(
            [self.transitions[action][states][:, states] for action in actions],
            [self.observations[action][states][:, seen] for action in actions],
            self.rewards[np.ix_(states, actions)],
            discount=self.discount,
            start=self.start[states],
        )

    def small(self) -> POMDP:
        return toy_model()

    def describe(self) -> dict[str, object]:
        arrays = *self.transitions, *self.observations, self.rewards, self.start
        return {"discount": self.discount, "digest": digest_of(*arrays)}


@dataclass(frozen=True)
class WorldModel:
    """A world's implicit meta-level model. It has no matrix whose states could be renumbered."""

    model: MetaModel
    world: WorldMaker
    settings: dict[str, object]
    """All of the world's, as JSON values."""
    discount: float | None = None

    kind = META

    def build(self, shuffle: Shuffle = None, threads: int = 1) -> TableOperator:
        world, discount = (
            make_world(self.world, self.settings),
            self.discount or self.model.discount,
        )
        return cast(TableOperator, self.model.build(world, discount, threads))

    def small(self) -> TableOperator:
        return replace(self, settings=self.settings | {SIZE_SETTING: 3}, discount=0.5).build()

    def describe(self) -> dict[str, object]:
        name = world_name(self.world)
        given = {"world": name != DEFAULT_WORLD and name, "discount": self.discount}
        settings = without(self.settings, later_defaults(settings_class(self.world)))
        return {"model": self.model.name, **settings} | {k: v for k, v in given.items() if v}


Model = MDP | POMDP | TableOperator


class Source(Protocol):
    @property
    def kind(self) -> str: ...

    def build(self, shuffle: Shuffle = None) -> Model:
        """With `shuffle`, its states and actions are numbered at random."""

    def small(self) -> Model:
        """A small model that needs the same kernels."""

    def describe(self) -> dict[str, object]:
        """What tells it from other models, as JSON."""


def _numbering(count: int, shuffle: Shuffle) -> NDArray[np.int64]:
    return np.arange(count) if shuffle is None else shuffle.permutation(count)


def digest_of(*parts: sparse.csr_array | None) -> str:
    """The parts may also be dense arrays."""
    digest = hashlib.sha256()
    for part in (part for part in parts if part is not None):
        for array in (part.indptr, part.indices, part.data) if sparse.issparse(part) else (part,):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
