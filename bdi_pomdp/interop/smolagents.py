"""A trigger in place of smolagents' `planning_interval`. See docs/how-to/llm-agents.md."""

from collections.abc import Callable, Mapping

from bdi_pomdp.common.errors import InputError, missing_extra
from bdi_pomdp.interop.trigger import Trigger, require_trigger
from bdi_pomdp.policies.base import HAS_PLAN

try:
    from smolagents import ActionStep, AgentMaxStepsError, MultiStepAgent, PlanningStep
except ImportError as error:
    raise missing_extra("smolagents", "smolagents") from error

__all__ = ["plan_when"]

_Features = Callable[[ActionStep], Mapping[str, object]]
_Reward = Callable[[ActionStep], float]
_ONLY_AT_FIRST = 10**9


def plan_when(
    agent: MultiStepAgent,
    trigger: Trigger,
    features: _Features,
    *,
    reward: _Reward | None = None,
    planning_reward: Callable[[PlanningStep], float] | None = None,
) -> None:
    """Make an agent plan before its first step, and after that when the trigger says so.

    Each run is an episode. Agents may share a trigger, also across threads. A second call takes
    the place of the first.

    Args:
        agent: a `ToolCallingAgent` or a `CodeAgent`.
        trigger: a `bp.Trigger`.
        features: from the last `ActionStep`, what to decide by.
        reward: what an `ActionStep` earned, for the log. A cost is negative.
        planning_reward: the same for a `PlanningStep`, where the cost of plans varies.

    Example:
        >>> import smolagents
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.smolagents import plan_when
        >>> agent = smolagents.ToolCallingAgent([], smolagents.Model())
        >>> plan_when(agent, bp.Trigger(interval=3), lambda step: {"failed": bool(step.error)})
    """
    if not isinstance(agent, MultiStepAgent):
        raise InputError(f"agent should be a smolagents agent, not a {type(agent).__name__}")
    require_trigger(trigger, features=features, reward=reward, planning_reward=planning_reward)
    # It stands for this agent's current run, and unlike the agent holds no memory.
    episode = object()

    def reconsider() -> bool:
        last = next(each for each in reversed(agent.memory.steps) if isinstance(each, ActionStep))
        return trigger.reconsider({HAS_PLAN: True, **features(last)}, episode=episode)

    def after_plan(step: PlanningStep) -> None:
        if agent.step_number == 1:
            # The last run may have been interrupted, or have crashed.
            trigger.end_episode(episode=episode)
        elif planning_reward and trigger.is_open(episode):
            trigger.add(reward=planning_reward(step), episode=episode)

    def after_action(step: ActionStep) -> None:
        # A step whose model call raised has no output, and the run ends with that error.
        finished = step.error is not None or step.model_output_message is not None
        if reward and finished and trigger.is_open(episode):
            trigger.add(reward=reward(step), episode=episode)
        if step.is_final_answer or isinstance(step.error, AgentMaxStepsError) or not finished:
            trigger.end_episode(episode=episode)

    interval = _Interval(agent.planning_interval or _ONLY_AT_FIRST)
    interval.reconsider = reconsider
    agent.planning_interval = interval
    agent.step_callbacks.register(PlanningStep, after_plan)
    agent.step_callbacks.register(ActionStep, after_action)


class _Interval(int):
    """smolagents has no hook before a step, but plans if `steps_done % planning_interval == 0`.

    Answering that remainder decides at the right moment, and only if another step does follow. As
    a number, it is what a saved agent gets.
    """

    reconsider: Callable[[], bool]

    def __rmod__(self, steps_done: int) -> int:
        return 0 if self.reconsider() else 1
