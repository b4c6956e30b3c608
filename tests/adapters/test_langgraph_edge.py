import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt
from langsmith import tracing_context

import bdi_pomdp as bp
from bdi_pomdp.interop.langgraph import replan_edge


class State(TypedDict):
    left: int
    seen: str


@pytest.fixture(autouse=True)
def no_tracing():
    with tracing_context(enabled=False):
        yield


def act(state):
    return {"left": state["left"] - 1, "seen": state["seen"] + "a"}


def built(trigger, features=lambda state: {"left": state["left"]}, act=act, **options):
    edge = replan_edge(
        trigger,
        features,
        plan="think",
        done=lambda state: not state["left"],
        reward=lambda state: 0 if state["left"] else 5,
    )
    builder = StateGraph(State).add_node("act", act)
    builder.add_node("think", lambda state: {"seen": state["seen"] + "P"})
    builder.add_edge(START, "think").add_edge("think", "act").add_conditional_edges("act", edge)
    return builder.compile(**options)


def task(steps):
    return {"left": steps, "seen": ""}


def thread(name, **more):
    return {"configurable": {"thread_id": name}, **more}


def moves(rows):
    return sorted(list(each) for _, each in rows().groupby("episode").moves)


def test_a_policy_routes_and_the_graph_knows_where_to(when_stale):
    graph = built(bp.Trigger(when_stale), lambda state: {"stale": state["left"] == 2})
    assert graph.invoke(task(5), thread(1))["seen"] == "PaaaPaa"
    targets = {edge.target for edge in graph.get_graph().edges if edge.source == "act"}
    assert targets == {"think", "act", END}


@pytest.mark.parametrize(
    "batch", [lambda g, *a: g.batch(*a), lambda g, *a: asyncio.run(g.abatch(*a))]
)
def test_runs_at_the_same_time_are_kept_apart(batch, logging):
    trigger, rows = logging(interval=3)
    ends = batch(built(trigger), [task(5), task(6), task(7)], [thread(name) for name in "abc"])
    assert [each["seen"] for each in ends] == ["PaaaPaa", "PaaaPaaa", "PaaaPaaaPa"]
    assert moves(rows) == [[1, 2, 3, 1, 2, 3][:steps] for steps in (4, 5, 6)]
    assert list(rows().groupby("episode").reward.last()) == [5, 5, 5]


def test_subgraphs_in_one_thread_are_kept_apart(logging):
    class Outer(TypedDict):
        all: Annotated[list, operator.add]

    trigger, rows = logging(interval=3)
    inner, outer = built(trigger), StateGraph(Outer)
    outer.add_node("work", lambda state: {"all": [inner.invoke(state)["seen"]]})
    outer.add_conditional_edges(START, lambda _: [Send("work", task(n)) for n in (4, 5)])
    assert outer.compile().invoke({"all": []}, thread(1))["all"] == ["PaaaPa", "PaaaPaa"]
    assert moves(rows) == [[1, 2, 3], [1, 2, 3, 1]]


def test_a_run_after_a_crash_is_a_new_episode(logging):
    trigger, rows = logging(interval=3)
    graph = built(trigger)
    with pytest.raises(GraphRecursionError):
        graph.invoke(task(9), thread(1, recursion_limit=3))
    assert graph.invoke(task(4), thread(1))["seen"] == "PaaaPa"
    assert moves(rows) == [[1, 2], [1, 2, 3]]


def test_a_resumed_run_goes_on_and_the_thread_s_next_is_new(logging):
    def asks(state):
        return (state["left"] != 3 or interrupt("May I?")) and act(state)

    trigger, rows = logging(interval=3)
    graph = built(trigger, act=asks, checkpointer=InMemorySaver())
    assert graph.invoke(task(5), thread("a"))["seen"] == "Paa"
    assert graph.invoke(Command(resume=True), thread("a"))["seen"] == "PaaaPaa"
    graph.invoke(task(2), thread("a"))
    assert moves(rows) == [[1], [1, 2, 3, 1]]


@pytest.mark.parametrize("name", [7, "seven"])
@pytest.mark.parametrize("saver", [None, InMemorySaver()])
def test_a_run_that_ends_elsewhere_is_credited_by_its_thread(name, saver, logging):
    trigger, rows = logging(interval=2)
    builder = StateGraph(State).add_node(act)
    builder.add_node("tools", lambda state: {}).add_node("plan", lambda state: {})
    builder.add_edge(START, "plan").add_edge("plan", "act")
    builder.add_conditional_edges("act", lambda state: "tools" if state["left"] else END)
    builder.add_conditional_edges("tools", replan_edge(trigger, lambda state: {}))
    builder.compile(checkpointer=saver).invoke(task(3), thread(name))
    trigger.add(reward=9, episode=name)
    assert list(rows().reward) == [0, 9]


def test_a_run_without_a_thread_is_refused():
    with pytest.raises(bp.InputError, match="needs a thread_id"):
        built(bp.Trigger(interval=2)).invoke(task(3))
