"""The monitor agent: a finite-state controller that weighs noisy looks before it deliberates.

Each cycle the controller is told how many moves of the plan are left, and what the look showed:
whether the goal was reported, and the closest other report. That one is *near* if switching to it
would save more than a deliberation costs, and comes *again* if the look before had it too.
"""

from typing import Any

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance
from bdi_pomdp.worlds.tileworld.planner import Beliefs

# The blind actions skip the look that would begin the next cycle, unless the plan has ended.
ACTIONS = ("act", "deliberate", "act blind", "deliberate blind")
SIGHTS = (
    *("blind", "goal", "goal+near", "goal+near+again"),
    *("nothing", "near", "near+again", "far", "far+again"),
)
NO_LOOK, GOAL, GOAL_AND_NEAR, _, NOTHING, NEAR, _, FAR, _ = range(len(SIGHTS))
SIGHT_COUNT = len(SIGHTS)


def observation_names(grid: int) -> tuple[str, ...]:
    """The last one stands for the end that discounting implies. No agent ever meets it."""
    return (*(f"{left}:{sight}" for left in range(grid) for sight in SIGHTS), "end")


def sight_of(goal_seen: bool, other: bool, near: bool, again: bool) -> int:
    """The index in SIGHTS of what a look showed."""
    if goal_seen:
        return GOAL_AND_NEAR + again if near else GOAL
    if not other:
        return NOTHING
    return (NEAR if near else FAR) + again


def grid_of(policy: Any) -> int | None:
    """The side of the grid, if the policy is a monitor's controller."""
    if policy.kind != "controller" or policy.actions not in (ACTIONS[:2], ACTIONS):
        return None
    grid = len(policy.observations) // SIGHT_COUNT
    fits = "planning_cost" in policy.made_by.get("settings", {})
    return grid if fits and policy.observations == observation_names(grid) else None


class Monitor:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.planning_cost = int(controller.made_by["settings"]["planning_cost"])
        self._node: int | None = None
        self._looks = True
        self._reported: set[Cell] = set()

    def should_look(self, beliefs: Beliefs, intention: Intention) -> bool:
        return self._looks or not intention.plan

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        controller, left = self.controller, len(intention.plan)
        sight = self._sight(beliefs, intention.goal if left else None, left)
        if self._node is None:
            self._node = controller.start
        else:
            self._node = controller.step(self._node, left * SIGHT_COUNT + sight)
        blind, deliberate = divmod(controller.node_actions.item(self._node), 2)
        self._looks = not blind
        return bool(deliberate)

    def _sight(self, beliefs: Beliefs, goal: Cell | None, left: int) -> int:
        if left and not self._looks:
            return NO_LOOK
        before, self._reported = self._reported, {hole.cell for hole in beliefs.holes}
        others = tuple(hole for hole in beliefs.holes if hole.cell != goal)
        other = Beliefs(beliefs.agent, others).closest()
        near = other is not None and distance(beliefs.agent, other) + self.planning_cost < left
        return sight_of(goal in self._reported, other is not None, near, other in before)
