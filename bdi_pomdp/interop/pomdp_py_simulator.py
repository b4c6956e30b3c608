"""A pomdp-py agent's `sample` methods as a simulator."""

from collections.abc import Hashable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.simulator.calls import Simulator, Starts, Terminal

if TYPE_CHECKING:
    import pomdp_py


class AgentSimulator(Simulator):
    """It starts from the agent's present belief, and explores from `states` as well."""

    merge_states = "round the numbers in its states and drop their clocks"

    def __init__(
        self,
        agent: "pomdp_py.Agent",
        states: Iterable[Hashable],
        actions: list[Hashable],
        terminal: Terminal,
    ) -> None:
        if has_models(agent):
            models = agent.transition_model, agent.observation_model, agent.reward_model
            step = partial(_step, *models)
        elif agent.blackbox_model is not None:
            step = partial(_step_black_box, agent.blackbox_model)
        else:
            raise InputError(
                "the agent cannot be simulated; give it transition, observation and reward "
                "models, or a blackbox_model"
            )
        super().__init__(
            step, _starts(agent.belief, states), actions, terminal, None, observed=True
        )

    # pomdp-py's own planners need states that are dict keys, and that no step changes.
    def name(self, state: object) -> Hashable:
        return state

    def copy(self, state: object) -> object:
        return state


def has_models(agent: "pomdp_py.Agent") -> bool:
    models = agent.transition_model, agent.observation_model, agent.reward_model
    return all(model is not None for model in models)


def _starts(belief: "pomdp_py.GenerativeDistribution", others: Iterable[Hashable]) -> Starts:
    if not hasattr(belief, "get_histogram"):
        return belief.random
    histogram = belief.get_histogram()
    weights = {state: histogram[state] for state in histogram}
    weights = dict.fromkeys(others, 0.0) | weights
    # Beliefs are often built from a set, whose order changes from run to run.
    total = sum(sorted(weights.values()))
    return {state: weights[state] / total for state in sorted(weights, key=str)}


def _step(
    transitions: "pomdp_py.TransitionModel",
    observations: "pomdp_py.ObservationModel",
    rewards: "pomdp_py.RewardModel",
    state: Hashable,
    action: Hashable,
) -> tuple[Hashable, Hashable, float]:
    following = transitions.sample(state, action)
    seen = observations.sample(following, action)
    return following, seen, float(rewards.sample(state, action, following))


def _step_black_box(
    model: "pomdp_py.BlackboxModel", state: Hashable, action: Hashable
) -> tuple[Hashable, Hashable, float]:
    # pomdp-py's planners also take a fourth item, the number of steps.
    following, seen, reward, *_ = model.sample(state, action)
    return following, seen, float(reward)
