"""Exchange models and policies with pomdp-py. docs/how-to/pomdp-py.md shows both directions.

A model made by `from_agent` remembers that agent's own states, actions and observations, and they
come back out as they went in. Those of any other model become `SimpleState`, `SimpleAction` and
`SimpleObservation`.
"""

import random
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import InputError, import_extra
from bdi_pomdp.interop.pomdp_py_adapters import (
    ControllerPlanner,
    ObservationAdapter,
    PomdpPySpaces,
    RandomRollouts,
    RewardAdapter,
    TransitionAdapter,
    VectorPlanner,
    belief_vector,
)
from bdi_pomdp.interop.pomdp_py_simulator import AgentSimulator, has_models
from bdi_pomdp.models.base import checked_discount
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.models.pomdp_outcomes import distinct_texts
from bdi_pomdp.models.simulation import fitting_policy
from bdi_pomdp.models.simulator.calls import Terminal, borrowed_randomness, reseed
from bdi_pomdp.models.simulator.estimating import announce, estimate_pomdp
from bdi_pomdp.models.simulator.exploring import Exploration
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


class AgentPOMDP(POMDP):
    objects: tuple[list[Hashable], list[Hashable], list[Hashable]]


def from_agent(
    agent: pomdp_py.Agent,
    discount: float,
    *,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    observations: Iterable[Hashable] | None = None,
    terminal: Terminal = None,
    samples: int | None = None,
    seed: int = 0,
    max_states: int = 100_000,
) -> POMDP:
    """The model of a pomdp-py `Agent`, which starts from the agent's present belief.

    It is exact if the agent lists its states and observations and gives their probabilities.
    Otherwise it is estimated from `sample`, as by `POMDP.from_simulator`, and a note says why.

    Args:
        agent: an `Agent`, or a pomdp-py `POMDP` that holds one.
        discount: from 0 to 1. pomdp-py keeps it in the planner, and not in the model.
        states: all of them, where the agent's models do not list them.
        actions: likewise.
        observations: likewise.
        terminal: the states that end an episode, as a list or a function of a state.
        samples: of each action in each state. If this is given, the model is always estimated.
        seed, max_states: for the estimate.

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
    checked_discount(discount)
    actions = _listed(agent, "actions", actions)
    states = None if states is None else list(states)
    simulator = AgentSimulator(agent, states or [], actions, terminal)
    because = ""
    if samples is None:
        try:
            with borrowed_randomness():
                reseed(whole_number("seed", seed, 0))
                return _exact(agent, discount, states, actions, observations, simulator)
        except InputError as error:
            because = f"{error.cause}, so "
    found = Exploration(simulator, samples, max_states, seed)
    model = estimate_pomdp(AgentPOMDP, found, discount, costs=False)
    own = [state.members[0] if state.members else state.name for state in found.states]
    added = [pomdp_py.SimpleState(name) for name in model.state_names[len(own) :]]
    assert model.origin is not None
    model.objects = ([*own, *added], actions, list(model.origin.observations))
    announce(found, because)
    return model


def _exact(
    agent: pomdp_py.Agent,
    discount: float,
    states: list[Hashable] | None,
    actions: list[Hashable],
    observations: Iterable[Hashable] | None,
    simulator: AgentSimulator,
) -> POMDP:
    """The model by the agent's `probability` methods, or an error that says why there is none."""
    if not has_models(agent):
        raise InputError("the agent is a black box")
    states = _listed(agent, "states", states)
    observations = _listed(agent, "observations", observations)
    calls = len(actions) * len(states) * (len(states) + len(observations))
    if calls > MAX_CALLS:
        raise InputError(
            f"reading this agent takes {calls:,} calls of `probability`, more than the limit of "
            f"{MAX_CALLS:,}"
        )
    moves = [_matrix(agent.transition_model, states, states, action) for action in actions]
    sights = [_matrix(agent.observation_model, states, observations, action) for action in actions]
    rewards = [
        _mean_rewards(agent.reward_model, states, action, matrix)
        for action, matrix in zip(actions, moves, strict=True)
    ]
    model = AgentPOMDP(
        moves,
        sights,
        np.transpose(rewards),
        discount=discount,
        terminal=np.array([simulator.is_terminal(state) for state in states]),
        start=belief_vector(agent, states),
        state_names=distinct_texts(states),
        action_names=distinct_texts(actions),
        observation_names=distinct_texts(observations),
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
    spaces, generator = PomdpPySpaces(model), random.Random(f"agent {seed}")
    if particles is None:
        belief = pomdp_py.Histogram(dict(zip(spaces.states, model.start.tolist(), strict=True)))
    elif isinstance(particles, int | np.integer) and particles > 0:
        belief = pomdp_py.Particles(spaces.draw_starts(generator, particles))
    else:
        raise InputError(f"particles must be a whole number, 1 or more, not {particles!r}")
    return pomdp_py.Agent(
        belief,
        RandomRollouts(spaces, generator),
        TransitionAdapter(spaces, generator),
        ObservationAdapter(spaces, generator),
        RewardAdapter(spaces),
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
    spaces, generator = PomdpPySpaces(model), random.Random(f"environment {seed}")
    (state,) = spaces.draw_starts(generator, 1)
    return pomdp_py.Environment(state, TransitionAdapter(spaces, generator), RewardAdapter(spaces))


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
    spaces = PomdpPySpaces(model)
    chosen = fitting_policy(model, policy)
    return (ControllerPlanner if isinstance(chosen, Controller) else VectorPlanner)(spaces, chosen)


def _listed(agent: pomdp_py.Agent, kind: str, given: Iterable[Hashable] | None) -> list[Hashable]:
    if given is not None:
        return list(given)
    try:
        # pomdp-py's own problems list a set, in an order that changes from run to run.
        return sorted(set(getattr(agent, f"all_{kind}")), key=str)
    except (NotImplementedError, AttributeError, TypeError) as error:
        raise InputError(
            f"the agent does not list its {kind}",
            remedies=[f"define get_all_{kind}", f"give {kind}=[...]"],
        ) from error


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
            raise InputError(f"{type(model).__name__} can only be sampled") from None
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
                f"{max(samples):g})"
            )
        rewards.append(samples.pop())
    return np.bincount(moves.row, moves.data * rewards, len(states)).astype(np.float64)
