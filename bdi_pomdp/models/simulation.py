"""Run a policy in a POMDP, many trials at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.scoring import VectorScorer

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.policies.alpha_vectors import AlphaVectors
    from bdi_pomdp.policies.controller import Controller

Indices = NDArray[np.integer]
# From many states and actions to their rewards, next states and observations.
Stepper = Callable[
    [Indices, Indices, np.random.Generator], tuple[NDArray[np.float64], Indices, Indices]
]

# A trial with no set length ends when all later steps together weigh this share of the whole.
NEGLIGIBLE_WEIGHT = 1e-6
_NUMBERS_IN_A_BATCH = 2**22


def simulate(
    model: POMDP, given: object, trials: int, steps: int | None, seed: int
) -> NDArray[np.float64]:
    """Each trial's discounted sum of rewards."""
    policy = fitting_policy(model, given)
    horizon = getattr(policy, "horizon", None)
    steps = (horizon or long_enough(model.discount)) if steps is None else steps
    trials, steps = whole_number("trials", trials), whole_number("steps", steps)
    seed = whole_number("seed", seed, 0)
    if horizon and steps > horizon:
        raise InputError(f"steps must be at most the policy's horizon, {horizon}, not {steps}")
    require_memory(8 * trials, f"simulating {trials:,} trials", "ask for fewer")

    generator = np.random.default_rng(seed)
    starts = _Sampler([sparse.csr_array(model.start[None])])
    take_steps = model._stepper()
    agents = _Nodes(policy) if is_controller(policy) else _Beliefs(model, policy)
    returns = np.zeros(trials)
    for first in range(0, trials, agents.batch):
        batch = returns[first : first + agents.batch]
        states = starts.draw(0, np.zeros(len(batch), int), generator)
        agents.reset(states)
        for step in range(steps):
            actions = agents.choose(step)
            rewards, states, sights = take_steps(states, actions, generator)
            batch += model.discount**step * rewards
            agents.observe(actions, sights)
    return returns


def matrix_stepper(model: POMDP) -> Stepper:
    transitions, observations = _Sampler(model.transitions), _Sampler(model.observations)

    def take_steps(
        states: Indices, actions: Indices, generator: np.random.Generator
    ) -> tuple[NDArray[np.float64], Indices, Indices]:
        following = transitions.draw(actions, states, generator)
        sights = observations.draw(actions, following, generator)
        return model.rewards[states, actions], following, sights

    return take_steps


def is_controller(policy: object) -> TypeIs[Controller]:
    return getattr(policy, "kind", None) == "controller"


def _is_vectors(policy: object) -> TypeIs[AlphaVectors]:
    return getattr(policy, "kind", None) == "alpha-vectors"


def fitting_policy(model: POMDP, policy: object) -> Controller | AlphaVectors:
    """A controller or alpha vectors (or a solution's), checked against the model's names."""
    policy = getattr(policy, "policy", policy)
    if is_controller(policy):
        _require_same("observations", policy.observations, model.observation_names)
    elif _is_vectors(policy):
        _require_same("states", policy.states or range(policy.state_count), model.state_names)
    else:
        raise InputError(
            "policy must be a POMDP's solution, its alpha vectors or its controller, "
            f"not a {type(policy).__name__}"
        )
    # A policy read from a file without names knows only of the actions up to the last it uses.
    known = len(policy.actions) if _numbered(policy.actions) else None
    _require_same("actions", policy.actions, model.action_names[:known])
    return policy


def _numbered(names: Sequence[object]) -> bool:
    return all(str(name) == str(number) for number, name in enumerate(names))


def _require_same(kind: str, own: Sequence[object], names: Sequence[object]) -> None:
    remedy = "give the model that it was made for"
    if len(own) != len(names):
        raise InputError(f"the policy has {len(own):,} {kind}, not {len(names):,}; {remedy}")
    if not _numbered(own) and not _numbered(names):
        for mine, name in zip(own, names, strict=True):
            if str(mine) != str(name):
                raise InputError(f"the policy's {kind} have {mine!r} for {name!r}; {remedy}")


def long_enough(discount: float) -> int:
    if discount == 1:
        raise InputError("with discount 1 a trial never ends; give steps=")
    return math.ceil(math.log(NEGLIGIBLE_WEIGHT, discount)) if discount else 1


class _Sampler:
    """Draws a column from chosen rows of one matrix for each action, by one binary search."""

    def __init__(self, matrices: Sequence[sparse.csr_array]) -> None:
        stacked = sparse.vstack(matrices, format="csr")
        self._rows = matrices[0].shape[0]
        self._bounds, self._columns = stacked.indptr, stacked.indices
        self._totals = np.concatenate([[0], np.cumsum(stacked.data)])

    def draw(
        self, actions: int | Indices, states: Indices, generator: np.random.Generator
    ) -> Indices:
        rows = np.multiply(actions, self._rows, dtype=np.int64) + states
        first, stop = self._bounds[rows], self._bounds[rows + 1]
        points = self._totals[first] + generator.random(len(rows))
        entries = np.searchsorted(self._totals, points, "right") - 1
        return self._columns[np.minimum(entries, stop - 1)]


class _Nodes:
    """Where each trial of a batch stands in a controller."""

    batch = 2**16

    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def reset(self, states: Indices) -> None:
        self._nodes = np.full(len(states), self._controller.start)

    def choose(self, step: int) -> Indices:
        return self._controller.node_actions[self._nodes]

    def observe(self, actions: Indices, observations: Indices) -> None:
        self._nodes = self._controller.successors[self._nodes, observations]


class _Beliefs:
    """The beliefs of a batch of trials, as sparse rows. Trials with one history share a row."""

    def __init__(self, model: POMDP, policy: AlphaVectors) -> None:
        self._model, self._policy = model, policy
        self._likelihoods = [matrix.T.tocsr() for matrix in model.observations]
        self._scorer = VectorScorer(policy)
        self.batch = max(1, _NUMBERS_IN_A_BATCH // self._scorer.width)

    def reset(self, states: Indices) -> None:
        start, seen = self._model.start, self._model._seen_at_start()
        support = np.flatnonzero(start)
        seen = np.zeros(len(start), int) if seen is None else seen
        signals, rows = np.unique(seen[support], return_inverse=True)
        weights = start[support] / np.bincount(rows, start[support])[rows]
        self._beliefs = sparse.csr_array((weights, (rows, support)), (len(signals), len(start)))
        self._rows = np.searchsorted(signals, seen[states])

    def choose(self, step: int) -> Indices:
        policy = self._policy
        due = (
            None
            if policy.horizon is None
            else np.asarray(policy.steps_left) == policy.horizon - step
        )
        best = self._scorer.best(self._beliefs, due)
        return policy.vector_actions[best[self._rows]]

    def observe(self, actions: Indices, observations: Indices) -> None:
        shape = (self._model.n_actions, self._beliefs.shape[0], self._model.n_observations)
        histories = np.ravel_multi_index((actions, self._rows, observations), shape)
        histories, self._rows = np.unique(histories, return_inverse=True)
        taken, rows, seen = np.unravel_index(histories, shape)
        parts = []
        for action in np.unique(taken):
            predicted = self._beliefs[rows[taken == action]] @ self._model.transitions[action]
            parts.append(predicted.multiply(self._likelihoods[action][seen[taken == action]]))
        self._beliefs = beliefs = sparse.vstack(parts, format="csr")
        beliefs.data /= np.repeat(beliefs.sum(axis=1), np.diff(beliefs.indptr))
