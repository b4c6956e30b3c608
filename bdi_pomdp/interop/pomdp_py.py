"""Exchange models and policies with pomdp-py. docs/pomdp-py.md shows both directions.

A model made by `from_agent` remembers that agent's own states, actions and observations, and they
come back out as they went in. Those of any other model become `SimpleState`, `SimpleAction` and
`SimpleObservation`.
"""

import random
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError, import_extra
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.models.simulation import fitting_policy

if TYPE_CHECKING:
    import pomdp_py
else:
    pomdp_py = import_extra("pomdp_py", "pomdp-py")

__all__ = ["from_agent", "to_agent", "to_environment", "to_planner"]

MAX_CALLS = 1_000_000_000

_REWARD_SAMPLES = 4


class _AgentModel(POMDP):
    objects: tuple[list[Any], list[Any], list[Any]]


def from_agent(
    agent: Any,
    discount: float,
    *,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    observations: Iterable[Hashable] | None = None,
) -> POMDP:
    """The model of a pomdp-py `Agent`, which starts from the agent's present belief.

    Give `states`, `actions` or `observations` where the agent's models do not list them.
    """
    agent = getattr(agent, "agent", agent)
    if not isinstance(agent, pomdp_py.Agent):
        raise InputError(f"expected a pomdp_py.Agent, not a {type(agent).__name__}")
    for part in ("transition_model", "observation_model", "reward_model"):
        if getattr(agent, part) is None:
            raise InputError(f"the agent has no {part}; a black box has no probabilities to solve")
    states = _listed(agent, "states", states)
    actions = _listed(agent, "actions", actions)
    observations = _listed(agent, "observations", observations)
    calls = len(actions) * len(states) * (len(states) + len(observations))
    if calls > MAX_CALLS:
        raise InputError(
            f"reading this agent takes {calls:,} calls of `probability`, more than the limit of "
            f"{MAX_CALLS:,}; build the POMDP from sparse matrices instead"
        )
    moves = [_matrix(agent.transition_model, states, states, action) for action in actions]
    sights = [_matrix(agent.observation_model, states, observations, action) for action in actions]
    rewards = [
        _mean_rewards(agent.reward_model, states, action, matrix)
        for action, matrix in zip(actions, moves, strict=True)
    ]
    model = _AgentModel(
        moves,
        sights,
        np.transpose(rewards),
        discount=discount,
        start=_belief_vector(agent, states),
        state_names=_texts(states),
        action_names=_texts(actions),
        observation_names=_texts(observations),
    )
    model.objects = (states, actions, observations)
    return model


def to_agent(model: POMDP, *, particles: int | None = None, seed: int = 0) -> Any:
    """A pomdp-py `Agent` at the model's start. Its belief is exact, or `particles` for POMCP.

    Its `policy_model` also serves as a rollout policy. Costs become negative rewards.
    """
    spaces, generator = _Spaces(model), random.Random(f"agent {seed}")
    if particles is None:
        belief = pomdp_py.Histogram(dict(zip(spaces.states, model.start.tolist(), strict=True)))
    elif isinstance(particles, int | np.integer) and particles > 0:
        belief = pomdp_py.Particles(spaces.draw_starts(generator, particles))
    else:
        raise InputError(f"particles must be a whole number, 1 or more, not {particles!r}")
    return pomdp_py.Agent(
        belief,
        _Actions(spaces, generator),
        _Transitions(spaces, generator),
        _Observations(spaces, generator),
        _Rewards(spaces),
    )


def to_environment(model: POMDP, *, seed: int = 0) -> Any:
    """A pomdp-py `Environment`, in a state drawn from the model's start."""
    spaces, generator = _Spaces(model), random.Random(f"environment {seed}")
    (state,) = spaces.draw_starts(generator, 1)
    return pomdp_py.Environment(state, _Transitions(spaces, generator), _Rewards(spaces))


def to_planner(model: POMDP, policy: Any) -> Any:
    """A pomdp-py `Planner` that follows a solution, its alpha vectors or its controller."""
    spaces = _Spaces(model)
    policy = fitting_policy(model, policy)
    return (_ControllerPlanner if policy.kind == "controller" else _VectorPlanner)(spaces, policy)


def _listed(agent: Any, kind: str, given: Iterable[Hashable] | None) -> list[Any]:
    if given is not None:
        return list(given)
    try:
        # pomdp-py's own problems list a set, in an order that changes from run to run.
        return sorted(set(getattr(agent, f"all_{kind}")), key=str)
    except (NotImplementedError, AttributeError, TypeError) as error:
        raise InputError(
            f"the agent does not list its {kind}; define get_all_{kind}, or give {kind}=[...]"
        ) from error


def _texts(objects: list[Any]) -> list[str]:
    texts = [str(each) for each in objects]
    if len(set(texts)) == len(texts):
        return texts
    return [f"{text}_{number}" for number, text in enumerate(texts)]


def _matrix(model: Any, rows: list[Any], columns: list[Any], action: Any) -> sparse.csr_array:
    indices, probabilities = [], []
    for row in rows:
        try:
            dense = np.array([model.probability(column, row, action) for column in columns], float)
        except NotImplementedError:
            raise InputError(
                f"{type(model).__name__} can only be sampled; define its `probability` method"
            ) from None
        indices.append(np.flatnonzero(dense))
        probabilities.append(dense[indices[-1]])
    if not indices:
        raise InputError("the agent has no states; give states=[...]")
    bounds = np.cumsum([0, *map(len, indices)])
    parts = (np.concatenate(probabilities), np.concatenate(indices), bounds)
    return sparse.csr_array(parts, shape=(len(rows), len(columns)))


def _mean_rewards(
    model: Any, states: list[Any], action: Any, transitions: sparse.csr_array
) -> NDArray[np.float64]:
    moves = transitions.tocoo()
    rewards = []
    for row, column in zip(moves.row.tolist(), moves.col.tolist(), strict=True):
        step = (states[row], action, states[column])
        samples = {float(model.sample(*step)) for _ in range(_REWARD_SAMPLES)}
        if len(samples) > 1 and np.isfinite(list(samples)).all():
            raise InputError(
                f"the reward of {action} in {states[row]} is random ({min(samples):g}, "
                f"{max(samples):g}); give the agent a reward model whose `sample` is the mean"
            )
        rewards.append(samples.pop())
    return np.bincount(moves.row, moves.data * rewards, len(states)).astype(np.float64)


def _belief_vector(agent: Any, states: Sequence[Any]) -> NDArray[np.float64]:
    belief = agent.belief
    if isinstance(belief, pomdp_py.WeightedParticles | pomdp_py.Particles):
        # Particles raise an error for a state that none of them is in.
        belief = pomdp_py.Histogram(belief.get_histogram())
    return np.array([belief[state] for state in states], np.float64)


class _Spaces:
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

    def draw_starts(self, generator: random.Random, count: int) -> list[Any]:
        return generator.choices(self.states, self.model.start.tolist(), k=count)


class _Conditional:
    """A distribution over `outcomes` for each state and action."""

    def __init__(
        self,
        spaces: _Spaces,
        matrices: Sequence[sparse.csr_array],
        outcomes: Names,
        generator: random.Random,
    ) -> None:
        self._spaces, self._matrices, self._outcomes = spaces, matrices, outcomes
        self._generator = generator
        self._rows: dict[tuple[Any, Any], dict[Any, float]] = {}

    def probability(self, outcome: Any, state: Any, action: Any) -> float:
        return self._row(state, action).get(outcome, 0.0)

    def sample(self, state: Any, action: Any) -> Any:
        row = self._row(state, action)
        return self._generator.choices(list(row), list(row.values()))[0]

    def argmax(self, state: Any, action: Any) -> Any:
        row = self._row(state, action)
        return max(row, key=row.__getitem__)

    def get_distribution(self, state: Any, action: Any) -> Any:
        return pomdp_py.Histogram(dict.fromkeys(self._outcomes, 0.0) | self._row(state, action))

    def _row(self, state: Any, action: Any) -> dict[Any, float]:
        if (row := self._rows.get((state, action))) is None:
            matrix = self._matrices[self._spaces.actions.number(action)]
            number = self._spaces.states.number(state)
            part = slice(*matrix.indptr[number : number + 2])
            outcomes = map(self._outcomes.__getitem__, matrix.indices[part].tolist())
            row = dict(zip(outcomes, matrix.data[part].tolist(), strict=True))
            self._rows[state, action] = row
        return row


class _Transitions(_Conditional, pomdp_py.TransitionModel):
    def __init__(self, spaces: _Spaces, generator: random.Random) -> None:
        super().__init__(spaces, spaces.model.transitions, spaces.states, generator)

    def get_all_states(self) -> list[Any]:
        return list(self._outcomes)


class _Observations(_Conditional, pomdp_py.ObservationModel):
    def __init__(self, spaces: _Spaces, generator: random.Random) -> None:
        super().__init__(spaces, spaces.model.observations, spaces.observations, generator)

    def get_all_observations(self) -> list[Any]:
        return list(self._outcomes)


class _Rewards(pomdp_py.RewardModel):
    def __init__(self, spaces: _Spaces) -> None:
        self._spaces = spaces

    def sample(self, state: Any, action: Any, next_state: Any) -> float:
        spaces = self._spaces
        return spaces.model.rewards.item(spaces.states.number(state), spaces.actions.number(action))

    argmax = sample


class _Actions(pomdp_py.RolloutPolicy):
    """Every action everywhere, and rollouts that choose among them at random."""

    def __init__(self, spaces: _Spaces, generator: random.Random) -> None:
        self._actions, self._generator = list(spaces.actions), generator

    def get_all_actions(self, state: Any = None, history: Any = None) -> list[Any]:
        return self._actions

    def probability(self, action: Any, state: Any) -> float:
        return 1 / len(self._actions)

    def sample(self, state: Any) -> Any:
        return self._generator.choice(self._actions)

    def rollout(self, state: Any, history: Any = None) -> Any:
        return self.sample(state)


class _Planner(pomdp_py.Planner):
    """Follows a policy through one episode, and starts afresh with another agent or `reset`."""

    def __init__(self, spaces: _Spaces, policy: Any) -> None:
        self._spaces, self._policy = spaces, policy
        self._agent: Any = None

    def reset(self) -> None:
        self._agent = None

    def _is_new(self, agent: Any) -> bool:
        new, self._agent = agent is not self._agent, agent
        return new


class _ControllerPlanner(_Planner):
    def plan(self, agent: Any) -> Any:
        if self._is_new(agent):
            self._node = self._policy.start
        return self._spaces.actions[self._policy.node_actions[self._node]]

    def update(self, agent: Any, real_action: Any, real_observation: Any) -> None:
        if (planned := self.plan(agent)) != real_action:
            raise InputError(
                f"the controller chose {planned}, and cannot go on after {real_action}; "
                "to overrule a planner, make it from the alpha vectors"
            )
        observation = self._spaces.observations.number(real_observation)
        self._node = self._policy.successors.item(self._node, observation)


class _VectorPlanner(_Planner):
    """Tracks the belief itself, but takes the agent's whenever the caller has changed that.

    pomdp-py's loops differ in who updates the agent's belief, and this is right in all of them.
    """

    _belief: NDArray[np.float64]
    _last_seen: NDArray[np.float64]

    def plan(self, agent: Any) -> Any:
        seen = _belief_vector(agent, self._spaces.states)
        if new := self._is_new(agent):
            self._steps_left = self._policy.horizon
        if new or not np.array_equal(seen, self._last_seen):
            self._belief = self._last_seen = seen
        best = self._policy.best(self._belief, self._steps_left)
        return self._spaces.actions[self._policy.vector_actions[best]]

    def update(self, agent: Any, real_action: Any, real_observation: Any) -> None:
        if agent is not self._agent:
            self.plan(agent)
        spaces, model = self._spaces, self._spaces.model
        action = model.action_names[spaces.actions.number(real_action)]
        observation = model.observation_names[spaces.observations.number(real_observation)]
        self._belief = model.update(self._belief, action, observation)
        if self._steps_left is not None:
            self._steps_left -= 1
