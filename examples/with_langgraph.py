"""A LangGraph agent goes from planning every second step to a learned policy.

The nodes are scripts, and tracing is off, so nothing leaves this machine.
"""

import random
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langsmith import tracing_context

import bdi_pomdp as bp
from bdi_pomdp.interop.langgraph import replan_edge

dice = random.Random(0)


class State(TypedDict):
    left: int
    failed: bool
    calls: int


def plan(state):
    return {"failed": False, "calls": state["calls"] + 1}


def act(state):
    """A plan goes stale now and then, and actions fail until the next one."""
    failed = state["failed"] or dice.random() < 0.08
    return {"failed": failed, "left": state["left"] - (not failed), "calls": state["calls"] + 1}


def run(trigger, tasks):
    edge = replan_edge(
        trigger,
        lambda state: {"failed": state["failed"], "left": state["left"]},
        done=lambda state: state["left"] == 0,
        reward=lambda state: -1 if state["failed"] else 0,
    )
    builder = StateGraph(State).add_node(plan).add_node(act)
    builder.add_edge(START, "plan").add_edge("plan", "act").add_conditional_edges("act", edge)
    graph, calls = builder.compile(), 0
    for task in range(tasks):
        config = {"configurable": {"thread_id": f"task {task}"}, "recursion_limit": 200}
        with tracing_context(enabled=False):
            calls += graph.invoke({"left": 15, "failed": False, "calls": 0}, config)["calls"]
    return calls / tasks


with bp.Trigger(interval=2, log="graph.csv", exploration=0.1, seed=0, planning_price=1) as trigger:
    run(trigger, 40)
print(bp.learn(logs="graph.csv", ends="goal", output="graph.npz").verdict)
guessed, learned = run(bp.Trigger(interval=2), 5), run(bp.Trigger("graph.npz"), 5)
print(f"Calls of the model for a task: {guessed:.0f} by the interval, {learned:.0f} by the policy")
assert learned < 0.9 * guessed
