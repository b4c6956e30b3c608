"""Our models and policies as subclasses of pomdp-py's own."""

import random
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError, import_extra
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.models.simulator.following import next_belief
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller

if TYPE_CHECKING:
    import pomdp_py

else:
    pomdp_py = import_extra("pomdp_py", "pomdp-py")


def belief_vector(agent: pomdp_py.Agent, states: Sequence[Hashable]) -> NDArray[np.float64]:
    belief = agent.belief
    if isinstance(belief, pomdp_py.WeightedParticles | pomdp_py.Particles):
        # Particles raise an error for a state that none of them is in.
        belief = pomdp_py.Histogram(belief.get_histogram())
    return np.array([belief[state] for state in states], np.float64)


class PomdpPySpaces:
    """A model with its states, actions and observations as pomdp-py objects."""

    def __init__(self, model: POMDP) -> None:
        if not isinstance(model, POMDP):
            raise InputError(f"model must be a bdi_pomdp.POMDP, not a {type(model).__name__}")
        self.model = model
        names = (model.state_names, model.action_names, model.observation_names)
        types = (pomdp_py.SimpleState, pomdp_py.SimpleAction, pomdp_py.SimpleObservation)
        objects = getattr(model, "objects", None) or [
            [simple(str(name)) for name in each] for each, simple in zip(names, types, strict=True)
        ]
        self.states, self.actions, self.observations = (
            Names(each.kind, len(each), own) for each, own in zip(names, objects, strict=True)
        )

    def observation_number(self, observation: Hashable) -> int | None:
        """None for one that an estimate never saw. To an exact model that is an error."""
        if self.model.origin is not None:
            return self.model.origin.observations.get(observation)
        return self.observations.number(observation)

    def draw_starts(self, generator: random.Random, count: int) -> list[Hashable]:
        return generator.choices(self.states, self.model.start.tolist(), k=count)


class _Conditional:
    """A distribution over `outcomes` for each state and action."""

    def __init__(
        self,
        spaces: PomdpPySpaces,
        matrices: Sequence[sparse.csr_array],
        outcomes: Names,
        generator: random.Random,
    ) -> None:
        self._spaces, self._matrices, self._outcomes = spaces, matrices, outcomes
        self._generator = generator
        self._rows: dict[tuple[Hashable, Hashable], dict[Hashable, float]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        # pomdp-py's own way to be copied fails for a class that has another base before it.
        return type(self), (self._spaces, self._generator)

    def probability(self, outcome: Hashable, state: Hashable, action: Hashable) -> float:
        return self._row(state, action).get(outcome, 0.0)

    def sample(self, state: Hashable, action: Hashable) -> Hashable:
        row = self._row(state, action)
        return self._generator.choices(list(row), list(row.values()))[0]

    def argmax(self, state: Hashable, action: Hashable) -> Hashable:
        row = self._row(state, action)
        return max(row, key=row.__getitem__)

    def get_distribution(self, state: Hashable, action: Hashable) -> pomdp_py.Histogram:
        return pomdp_py.Histogram(dict.fromkeys(self._outcomes, 0.0) | self._row(state, action))

    def _row(self, state: Hashable, action: Hashable) -> dict[Hashable, float]:
        if (row := self._rows.get((state, action))) is None:
            matrix = self._matrices[self._spaces.actions.number(action)]
            number = self._spaces.states.number(state)
            part = slice(*matrix.indptr[number : number + 2])
            outcomes = map(self._outcomes.__getitem__, matrix.indices[part].tolist())
            row = dict(zip(outcomes, matrix.data[part].tolist(), strict=True))
            self._rows[state, action] = row
        return row


class TransitionAdapter(_Conditional, pomdp_py.TransitionModel):
    def __init__(self, spaces: PomdpPySpaces, generator: random.Random) -> None:
        super().__init__(spaces, spaces.model.transitions, spaces.states, generator)

    def get_all_states(self) -> list[Hashable]:
        return list(self._outcomes)


class ObservationAdapter(_Conditional, pomdp_py.ObservationModel):
    def __init__(self, spaces: PomdpPySpaces, generator: random.Random) -> None:
        super().__init__(spaces, spaces.model.observations, spaces.observations, generator)

    def get_all_observations(self) -> list[Hashable]:
        return list(self._outcomes)


class RewardAdapter(pomdp_py.RewardModel):
    def __init__(self, spaces: PomdpPySpaces) -> None:
        self._spaces = spaces

    def sample(self, state: Hashable, action: Hashable, next_state: Hashable) -> float:
        spaces = self._spaces
        return spaces.model.rewards.item(spaces.states.number(state), spaces.actions.number(action))

    argmax = sample


class RandomRollouts(pomdp_py.RolloutPolicy):
    """Every action everywhere, and rollouts that choose among them at random."""

    def __init__(self, spaces: PomdpPySpaces, generator: random.Random) -> None:
        self._actions, self._generator = list(spaces.actions), generator

    def get_all_actions(self, state: Hashable = None, history: object = None) -> list[Hashable]:
        return self._actions

    def probability(self, action: Hashable, state: Hashable) -> float:
        return 1 / len(self._actions)

    def sample(self, state: Hashable) -> Hashable:
        return self._generator.choice(self._actions)

    def rollout(self, state: Hashable, history: object = None) -> Hashable:
        return self.sample(state)


class _Planner(pomdp_py.Planner):
    """Follows a policy through one episode, and starts afresh with another agent or `reset`."""

    def __init__(self, spaces: PomdpPySpaces, policy: AlphaVectors | Controller) -> None:
        self._spaces, self._policy = spaces, policy
        self._agent: pomdp_py.Agent | None = None

    def reset(self) -> None:
        self._agent = None

    def _is_new(self, agent: pomdp_py.Agent) -> bool:
        new, self._agent = agent is not self._agent, agent
        return new


class ControllerPlanner(_Planner):
    _policy: Controller

    def plan(self, agent: pomdp_py.Agent) -> Hashable:
        if self._is_new(agent):
            self._node = self._policy.start
        return self._spaces.actions[self._policy.node_actions[self._node]]

    def update(
        self, agent: pomdp_py.Agent, real_action: Hashable, real_observation: Hashable
    ) -> None:
        if (planned := self.plan(agent)) != real_action:
            raise InputError(
                f"the controller chose {planned}, and cannot go on after {real_action}; "
                "to overrule a planner, make it from the alpha vectors"
            )
        if (seen := self._spaces.observation_number(real_observation)) is not None:
            self._node = self._policy.successors.item(self._node, seen)


class VectorPlanner(_Planner):
    """Tracks the belief itself, but takes the agent's whenever the caller has changed that.

    pomdp-py's loops differ in who updates the agent's belief, and this is right in all of them.
    """

    _policy: AlphaVectors
    _belief: NDArray[np.float64]
    _last_seen: NDArray[np.float64]

    def plan(self, agent: pomdp_py.Agent) -> Hashable:
        seen = belief_vector(agent, self._spaces.states)
        if new := self._is_new(agent):
            self._steps_left = self._policy.horizon
        if new or not np.array_equal(seen, self._last_seen):
            if self._spaces.model.origin is not None and seen.sum() < 1 - 1e-4:
                raise InputError(
                    f"{1 - seen.sum():.2%} of the agent's belief is on states that the estimate "
                    "never reached; give them to from_agent as states=[...]"
                )
            self._belief = self._last_seen = seen
        best = self._policy.best(self._belief, self._steps_left)
        return self._spaces.actions[self._policy.vector_actions[best]]

    def update(
        self, agent: pomdp_py.Agent, real_action: Hashable, real_observation: Hashable
    ) -> None:
        if agent is not self._agent:
            self.plan(agent)
        spaces, model = self._spaces, self._spaces.model
        action, seen = (
            spaces.actions.number(real_action),
            spaces.observation_number(real_observation),
        )
        if model.origin is None and seen is not None:
            names = model.action_names[action], model.observation_names[seen]
            self._belief = model.update(self._belief, *names)
        else:
            self._belief, _ = next_belief(model, self._belief, action, seen)
        if self._steps_left is not None:
            self._steps_left -= 1
