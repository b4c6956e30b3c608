import pytest
from py_trees.behaviours import Running, StatusQueue
from py_trees.blackboard import Blackboard
from py_trees.common import Status
from py_trees.composites import Selector, Sequence

import bdi_pomdp as bp
from bdi_pomdp.interop.py_trees import Replan, ShouldReplan

STATUSES = {"S": Status.SUCCESS, "F": Status.FAILURE, "R": Status.RUNNING}


class Scripted(StatusQueue):
    """Has these statuses, and then succeeds."""

    def __init__(self, letters=""):
        super().__init__("Scripted", [STATUSES[each] for each in letters], Status.SUCCESS)
        self.ticks = 0

    def update(self):
        self.ticks += 1
        return super().update()


@pytest.fixture(autouse=True)
def empty_blackboard():
    yield
    Blackboard.clear()


def ticked(root, planner, ticks):
    """For each tick, the planner's status if it ran, and otherwise a dot."""
    seen = ""
    for _ in range(ticks):
        before = planner.ticks
        root.tick_once()
        seen += planner.status.name[0] if planner.ticks > before else "."
    return seen


@pytest.mark.parametrize("follower", [Running, lambda name: Scripted()])
def test_the_plan_outlasts_a_sequence_that_restarts(follower):
    planner = Scripted()
    node = Replan("Replan", planner, bp.Trigger(interval=3), [])
    assert ticked(Sequence("Root", False, [node, follower("Follow")]), planner, 8) == "S..S..S."
    assert node.status == Status.SUCCESS and node.tip() is node


def test_a_running_planner_is_one_decision_that_lasts_its_ticks(logging):
    (trigger, rows), planner = logging(interval=2), Scripted("RRSRS")
    assert ticked(Replan("Replan", planner, trigger, []), planner, 7) == "RRS.RS."
    assert list(rows().duration) == [3, 1, 2, 1]


def test_a_failed_plan_is_tried_again_at_once():
    planner = Scripted("SFF")
    node = Replan("Replan", planner, bp.Trigger(interval=2), [])
    assert ticked(node, planner, 3) == "S.F" and node.status == Status.FAILURE
    assert ticked(node, planner, 3) == "FS."


def test_an_interrupted_planner_is_stopped_and_starts_again(logging):
    (trigger, rows), planner = logging(interval=9), Scripted("R")
    root = Selector("Root", False, [Scripted("FSFF"), Replan("Replan", planner, trigger, [])])
    assert ticked(root, planner, 2) == "R." and planner.status == Status.INVALID
    assert ticked(root, planner, 2) == "S."
    assert list(rows().has_plan) == [False, False, True]


def test_a_new_episode_plans_anew_even_in_mid_plan(logging):
    (trigger, rows), planner = logging(interval=9), Scripted("SR")
    node = Replan("Replan", planner, trigger, [])
    for expected in ("S.", "R", "S."):
        assert ticked(node, planner, len(expected)) == expected
        trigger.end_episode()
    assert list(rows().episode) == [0, 0, 1, 2, 2]


def test_features_come_from_the_blackboard(when_stale):
    class Path:
        stale = False

    planner, keys = Scripted(), {"stale": "/robot/path.stale", "has_plan": "valid"}
    node = Replan("Replan", planner, bp.Trigger(when_stale), keys)
    with pytest.raises(bp.InputError, match=r"Replan needs '/robot/path\.stale'"):
        node.tick_once()
    Blackboard.set("/robot/path", Path)
    seen = ""
    for Path.stale, valid in [(False, True), (False, True), (True, True), (False, False)]:
        Blackboard.set("valid", valid)
        seen += ticked(node, planner, 1)
    assert seen == "S.SS"
    assert node.blackboards[0].read == {"/robot/path", "/valid"}


def test_the_condition_guards_a_planner(when_stale):
    stale, planner = iter([False, False, True, False]), Scripted("RS")
    condition = ShouldReplan("Time?", bp.Trigger(when_stale), lambda: {"stale": next(stale)})
    root = Selector("Root", False, [Sequence("Plan", True, [condition, planner]), Running("Go")])
    assert ticked(root, planner, 5) == "RS.S."


def test_a_policy_in_place_of_a_trigger_is_refused():
    with pytest.raises(bp.InputError, match=r"give bp\.Trigger\(policy\)"):
        ShouldReplan("Time?", "policy.npz", [])
