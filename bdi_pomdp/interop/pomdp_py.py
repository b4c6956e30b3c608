"""Exchange models and policies with pomdp-py. docs/pomdp-py.md shows both directions.

A model made by `from_agent` remembers that agent's own states, actions and observations, and they
come back out as they went in. Those of any other model become `SimpleState`, `SimpleAction` and
`SimpleObservation`.
"""

import random
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError, import_extra
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.models.simulation import fitting_policy
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller

if TYPE_CHECKING:
    import pomdp_py

    from bdi_pomdp.solvers.pomdp.solution import POMDPSolution
else:
    pomdp_py = import_extra("pomdp_py", "pomdp-py")

__all__ = ["from_agent", "to_agent", "to_environment", "to_planner"]

MAX_CALLS = 1_000_000_000

_REWARD_SAMPLES = 4


class _AgentModel(POMDP):
    objects: tuple[list[Hashable], list[Hashable], list[Hashable]]


def from_agent(
    agent: pomdp_py.Agent,
    discount: float,
    *,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    observations: Iterable[Hashable] | None = None,
) -> POMDP:
    """The model of a pomdp-py `Agent`, which starts from the agent's present belief.

    Args:
        agent: an `Agent` whose models give probabilities, or a pomdp-py `POMDP` that holds one.
        discount: from 0 to 1. pomdp-py keeps it in the planner, and not in the model.
        states: all of them, where the agent's models do not list them.
        actions: likewise.
        observations: likewise.

    Returns:
        A POMDP that remembers the agent's own objects, which `to_planner` gives back.

    Example:
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.pomdp_py import from_agent
        >>> from pomdp_py.problems.tiger.tiger_problem import TigerProblem
        >>> model = from_agent(TigerProblem.create().agent, discount=0.95)
        >>> round(bp.solve(model).lower, 1)
        19.4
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


def to_agent(model: POMDP, *, particles: int | None = None, seed: int = 0) -> pomdp_py.Agent:
    """A pomdp-py `Agent` at the model's start. Its belief is exact, or `particles` for POMCP.

    Its `policy_model` also serves as a rollout policy. Costs become negative rewards.

    Args:
        model: the POMDP.
        particles: the number of states to draw as its belief. By default it is a `Histogram`.
        seed: for those draws, and for its models' `sample`.

    Returns:
        An agent that any pomdp-py planner can drive.

    Example:
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.pomdp_py import to_agent
        >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5, start=0)
        >>> len(to_agent(model, particles=100).belief)
        100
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
        _RandomPolicy(spaces, generator),
        _TransitionModel(spaces, generator),
        _ObservationModel(spaces, generator),
        _RewardModel(spaces),
    )


def to_environment(model: POMDP, *, seed: int = 0) -> pomdp_py.Environment:
    """A pomdp-py `Environment`, in a state drawn from the model's start.

    Args:
        model: the POMDP.
        seed: for that draw, and for its transitions.

    Returns:
        An environment whose states and actions equal those of `to_agent`.

    Example:
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.pomdp_py import to_agent, to_environment
        >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5, start=0)
        >>> (action,) = to_agent(model).all_actions
        >>> to_environment(model).state_transition(action, execute=True)
        1.0
    """
    spaces, generator = _Spaces(model), random.Random(f"environment {seed}")
    (state,) = spaces.draw_starts(generator, 1)
    return pomdp_py.Environment(state, _TransitionModel(spaces, generator), _RewardModel(spaces))


def to_planner(
    model: POMDP, policy: "POMDPSolution | AlphaVectors | Controller"
) -> pomdp_py.Planner:
    """A pomdp-py `Planner` that follows a policy.

    Args:
        model: the POMDP that the policy was made for.
        policy: its solution, its alpha vectors or its controller.

    Returns:
        A planner with `plan(agent)`, `update(agent, action, observation)` and `reset()`.

    Example:
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.pomdp_py import to_agent, to_planner
        >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5, start=0)
        >>> to_planner(model, bp.solve(model)).plan(to_agent(model)).name
        '0'
    """
    spaces = _Spaces(model)
    chosen = fitting_policy(model, policy)
    return (_ControllerPlanner if isinstance(chosen, Controller) else _VectorPlanner)(
        spaces, chosen
    )


def _listed(agent: pomdp_py.Agent, kind: str, given: Iterable[Hashable] | None) -> list[Hashable]:
    if given is not None:
        return list(given)
    try:
        # pomdp-py's own problems list a set, in an order that changes from run to run.
        return sorted(set(getattr(agent, f"all_{kind}")), key=str)
    except (NotImplementedError, AttributeError, TypeError) as error:
        raise InputError(
            f"the agent does not list its {kind}; define get_all_{kind}, or give {kind}=[...]"
        ) from error


def _texts(objects: list[Hashable]) -> list[str]:
    texts = [str(each) for each in objects]
    if len(set(texts)) == len(texts):
        return texts
    return [f"{text}_{number}" for number, text in enumerate(texts)]


def _matrix(
    model: "pomdp_py.TransitionModel | pomdp_py.ObservationModel",
    rows: list[Hashable],
    columns: list[Hashable],
    action: Hashable,
) -> sparse.csr_array:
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
    model: pomdp_py.RewardModel,
    states: list[Hashable],
    action: Hashable,
    transitions: sparse.csr_array,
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


def _belief_vector(agent: pomdp_py.Agent, states: Sequence[Hashable]) -> NDArray[np.float64]:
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

    def draw_starts(self, generator: random.Random, count: int) -> list[Hashable]:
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


class _TransitionModel(_Conditional, pomdp_py.TransitionModel):
    def __init__(self, spaces: _Spaces, generator: random.Random) -> None:
        super().__init__(spaces, spaces.model.transitions, spaces.states, generator)

    def get_all_states(self) -> list[Hashable]:
        return list(self._outcomes)


class _ObservationModel(_Conditional, pomdp_py.ObservationModel):
    def __init__(self, spaces: _Spaces, generator: random.Random) -> None:
        super().__init__(spaces, spaces.model.observations, spaces.observations, generator)

    def get_all_observations(self) -> list[Hashable]:
        return list(self._outcomes)


class _RewardModel(pomdp_py.RewardModel):
    def __init__(self, spaces: _Spaces) -> None:
        self._spaces = spaces

    def sample(self, state: Hashable, action: Hashable, next_state: Hashable) -> float:
        spaces = self._spaces
        return spaces.model.rewards.item(spaces.states.number(state), spaces.actions.number(action))

    argmax = sample


class _RandomPolicy(pomdp_py.RolloutPolicy):
    """Every action everywhere, and rollouts that choose among them at random."""

    def __init__(self, spaces: _Spaces, generator: random.Random) -> None:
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

    def __init__(self, spaces: _Spaces, policy: AlphaVectors | Controller) -> None:
        self._spaces, self._policy = spaces, policy
        self._agent: pomdp_py.Agent | None = None

    def reset(self) -> None:
        self._agent = None

    def _is_new(self, agent: pomdp_py.Agent) -> bool:
        new, self._agent = agent is not self._agent, agent
        return new


class _ControllerPlanner(_Planner):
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
        observation = self._spaces.observations.number(real_observation)
        self._node = self._policy.successors.item(self._node, observation)


class _VectorPlanner(_Planner):
    """Tracks the belief itself, but takes the agent's whenever the caller has changed that.

    pomdp-py's loops differ in who updates the agent's belief, and this is right in all of them.
    """

    _policy: AlphaVectors
    _belief: NDArray[np.float64]
    _last_seen: NDArray[np.float64]

    def plan(self, agent: pomdp_py.Agent) -> Hashable:
        seen = _belief_vector(agent, self._spaces.states)
        if new := self._is_new(agent):
            self._steps_left = self._policy.horizon
        if new or not np.array_equal(seen, self._last_seen):
            self._belief = self._last_seen = seen
        best = self._policy.best(self._belief, self._steps_left)
        return self._spaces.actions[self._policy.vector_actions[best]]

    def update(
        self, agent: pomdp_py.Agent, real_action: Hashable, real_observation: Hashable
    ) -> None:
        if agent is not self._agent:
            self.plan(agent)
        spaces, model = self._spaces, self._spaces.model
        action = model.action_names[spaces.actions.number(real_action)]
        observation = model.observation_names[spaces.observations.number(real_observation)]
        self._belief = model.update(self._belief, action, observation)
        if self._steps_left is not None:
            self._steps_left -= 1
