"""A LangGraph edge that leads to the planner when a trigger says so.

See docs/how-to/llm-agents.md.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from typing import Literal, TypeVar

from bdi_pomdp.common.errors import InputError, missing_extra
from bdi_pomdp.interop.trigger import MAX_OPEN_EPISODES, Trigger, require_trigger
from bdi_pomdp.policies.base import HAS_PLAN

try:
    from langchain_core.runnables import RunnableConfig
    from langgraph.constants import END
except ImportError as error:
    raise missing_extra("langgraph", "langgraph") from error

__all__ = ["replan_edge"]

_State = TypeVar("_State")


def replan_edge(
    trigger: Trigger,
    features: Callable[[_State], Mapping[str, object]],
    *,
    plan: str = "plan",
    act: str = "act",
    done: Callable[[_State], bool] | None = None,
    reward: Callable[[_State], float] | None = None,
) -> Callable[[_State, RunnableConfig], str]:
    """A conditional edge to take after each action, in a graph that begins by planning.

    Each run needs a `thread_id` in its config, which keeps runs at the same time apart.

    Args:
        trigger: a `bp.Trigger`, which no other edge uses.
        features: from the graph's state, what to decide by.
        plan: the node that plans.
        act: the node that goes on with the plan.
        done: whether the run is over. The edge then leads to END. If runs end elsewhere, call
            `trigger.end_episode(episode=thread_id)` after each.
        reward: what the last action earned, for the log. A cost is negative.

    Returns:
        The function for `add_conditional_edges`.

    Example:
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.interop.langgraph import replan_edge
        >>> edge = replan_edge(bp.Trigger(interval=2), lambda state: {"failed": state["failed"]})
        >>> [edge({"failed": False}, {"configurable": {"thread_id": "a"}}) for step in range(3)]
        ['act', 'plan', 'act']
    """
    require_trigger(trigger, features=features, done=done, reward=reward)

    @lru_cache(MAX_OPEN_EPISODES)
    def last_step(episode: Hashable) -> list[int]:
        return [-1]

    def replan(state: _State, config: RunnableConfig) -> str:
        episode, step = _episode(config), config.get("metadata", {}).get("langgraph_step")
        if step is not None:
            # A run that crashed was never ended. The next on its thread counts its steps anew.
            if step <= last_step(episode)[0]:
                trigger.end_episode(episode=episode)
            last_step(episode)[0] = step
        if reward and trigger.is_open(episode):
            trigger.add(reward=reward(state), episode=episode)
        if done and done(state):
            trigger.end_episode(episode=episode)
            return END
        deliberate = trigger.reconsider({HAS_PLAN: True, **features(state)}, episode=episode)
        return plan if deliberate else act

    # LangGraph reads the destinations from here, to check the graph and to draw it.
    destinations = (plan, act, END) if done else (plan, act)
    replan.__annotations__["return"] = Literal[destinations]
    return replan


def _episode(config: RunnableConfig) -> Hashable:
    """The thread, and within it the call of a subgraph, since several may run at once."""
    configurable = config.get("configurable", {})
    if (thread := configurable.get("thread_id")) is None:
        raise InputError(
            "the re-planning edge needs a thread_id to tell runs apart; "
            'call graph.invoke(state, {"configurable": {"thread_id": "any name"}})'
        )
    subgraph = configurable.get("checkpoint_ns", "").rpartition("|")[0]
    return (thread, subgraph) if subgraph else thread
