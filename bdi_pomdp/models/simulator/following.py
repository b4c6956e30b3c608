"""Follow a policy in the real simulator, which can do what its estimate holds impossible."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.simulation import fitting_policy, is_controller
from bdi_pomdp.models.simulator.estimating import Origin

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.policies.alpha_vectors import AlphaVectors
    from bdi_pomdp.policies.controller import Controller

_REMEMBERED_NUMBERS = 2**22


class Follower(Protocol):
    horizon: int | None

    def reset(self) -> None: ...

    def choose(self, state: object, step: int) -> int | None:
        """An action's number, or None in a state that the estimate lacks."""

    def observe(self, observation: Hashable) -> bool:
        """Take in what followed the chosen action, and say whether the estimate allows it."""


class StateFollower:
    """An MDP's solution."""

    def __init__(self, origin: Origin, solution: object) -> None:
        policy, schedule = getattr(solution, "policy", None), getattr(solution, "schedule", None)
        solved = getattr(solution, "_model", None)
        if not isinstance(policy, np.ndarray) or solved is None:
            raise InputError(f"policy must be an MDP's solution, not a {type(solution).__name__}")
        if getattr(solution, "cost_unit", None) is not None:
            raise InputError("a policy under a cost bound cannot be run here; use its `action`")
        # Another estimate of the same simulator may number its states and actions differently.
        self._origin = origin
        self._states = {name: number for number, name in enumerate(solved.state_names)}
        own = {name: number for number, name in enumerate(origin.actions)}
        self._actions = [own.get(name) for name in solved.action_names]
        if not self._states.keys() & origin.states.keys() or set(self._actions) == {None}:
            raise InputError("the solution is of another model; give one of this simulator")
        self._schedule = policy[None] if schedule is None else schedule
        self.horizon = None if schedule is None else len(schedule)
        self._terminal = solved.terminal

    def reset(self) -> None:
        pass

    def choose(self, state: object, step: int) -> int | None:
        number = self._states.get(self._origin.simulator.name(state))
        if number is None or self._terminal[number]:
            return None
        return self._actions[self._schedule.item(step if self.horizon else 0, number)]

    def observe(self, observation: Hashable) -> bool:
        return True


def pomdp_follower(model: "POMDP", origin: Origin, given: object) -> Follower:
    policy = fitting_policy(model, given)
    if is_controller(policy):
        return _NodeFollower(origin, policy)
    return _BeliefFollower(model, origin, policy)


def next_belief(
    model: "POMDP", belief: Values, action: int, seen: int | None
) -> tuple[Values, bool]:
    """Bayes' rule in an episode that goes on, and whether the estimate allows the observation.

    If it does not, the belief starts afresh from the states that can give that observation. If
    there are none, the observation is passed over.
    """
    moves = model.transitions[action]
    predicted = belief @ moves
    going = np.ones(model.n_states)
    going[model.origin.ends if model.origin else []] = 0
    if seen is not None:
        likelihood = model.observations[action] @ (np.arange(model.n_observations) == seen)
        if (joint := predicted * likelihood) @ going > 0:
            return joint / joint.sum(), True
        if (joint := going * likelihood * (going @ moves > 0)).any():
            return joint / joint.sum(), False
    kept = predicted * going if predicted @ going > 0 else belief
    return kept / kept.sum(), False


class _NodeFollower:
    horizon: int | None = None

    def __init__(self, origin: Origin, controller: "Controller") -> None:
        self._observations, self._controller = origin.observations, controller

    def reset(self) -> None:
        self._node = self._controller.start

    def choose(self, state: object, step: int) -> int:
        return self._controller.node_actions.item(self._node)

    def observe(self, observation: Hashable) -> bool:
        if (seen := self._observations.get(observation)) is not None:
            self._node = self._controller.successors.item(self._node, seen)
        return seen is not None


@dataclass(slots=True)
class _Belief:
    weights: Values
    actions: dict[int | None, int] = field(default_factory=dict)
    """By the steps left."""
    successors: dict[tuple[int, int | None], tuple[bytes, bool]] = field(default_factory=dict)


class _BeliefFollower:
    """Alpha vectors. Trials meet the same beliefs often, so each is worked out once."""

    def __init__(self, model: "POMDP", origin: Origin, policy: "AlphaVectors") -> None:
        self._model, self._observations, self._policy = model, origin.observations, policy
        self.horizon = policy.horizon
        self._known: dict[bytes, _Belief] = {}

    def reset(self) -> None:
        self._belief = self._known[self._remember(self._model.start)]

    def choose(self, state: object, step: int) -> int:
        belief, left = self._belief, self.horizon and self.horizon - step
        if left not in belief.actions:
            best = self._policy.best(belief.weights, left)
            belief.actions[left] = self._policy.vector_actions.item(best)
        self._action = belief.actions[left]
        return self._action

    def observe(self, observation: Hashable) -> bool:
        belief, event = self._belief, (self._action, self._observations.get(observation))
        key, allowed = belief.successors.get(event, (b"", True))
        if key not in self._known:
            weights, allowed = next_belief(self._model, belief.weights, *event)
            key = self._remember(weights)
            belief.successors[event] = key, allowed
        self._belief = self._known[key]
        return allowed

    def _remember(self, weights: Values) -> bytes:
        # Single precision, so that beliefs which differ only by rounding are one.
        key = weights.astype(np.float32).tobytes()
        if key not in self._known:
            if len(self._known) * (len(weights) + 100) > _REMEMBERED_NUMBERS:
                self._known.clear()
            self._known[key] = _Belief(weights)
        return key
