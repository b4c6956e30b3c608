"""The monitor as a program for the compiled engine."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.worlds.tileworld.engine import NOWHERE, View, cell_of, inlined
from bdi_pomdp.worlds.tileworld.geometry import distance
from bdi_pomdp.worlds.tileworld.monitor import NO_LOOK, SIGHT_COUNT, Monitor, sight_of

NODE, LOOKS = range(2)

inlined(sight_of)


class MonitorProgram(NamedTuple):
    node_actions: NDArray[np.int32]
    successors: NDArray[np.int32]
    first: int
    planning_cost: int
    state: NDArray[np.int64]
    """The node, which is −1 before the first cycle, and a count of the looks."""
    reported: NDArray[np.int64]
    """[x, y]: the count at the last look that reported the cell."""

    def start(self, seed: np.uint64) -> None:
        self.state[NODE] = -1
        # Skip a number, so that the last trial's reports do not come "again".
        self.state[LOOKS] += 1

    def should_look(self, view: View) -> bool:
        return view.remaining == 0 or self.node_actions[self.state[NODE]] < 2

    def reconsider(self, view: View) -> bool:
        node, sight = self.state[NODE], NO_LOOK
        if view.remaining == 0 or self.node_actions[node] < 2:
            self.state[LOOKS] += 1
            seen, again, least = False, False, 2**30
            goal = view.goal if view.remaining else NOWHERE
            for row in range(view.reported):
                cell = cell_of(view.reports, row)
                if cell == goal:
                    seen = True
                elif distance(view.agent, cell) < least:
                    least = distance(view.agent, cell)
                    again = self.reported[cell] == self.state[LOOKS] - 1
            for row in range(view.reported):
                self.reported[cell_of(view.reports, row)] = self.state[LOOKS]
            near = least + self.planning_cost < view.remaining
            sight = sight_of(seen, least < 2**30, near, again)
        observation = view.remaining * SIGHT_COUNT + sight
        self.state[NODE] = self.first if node < 0 else self.successors[node, observation]
        return self.node_actions[self.state[NODE]] % 2 == 1


def build(monitor: Monitor) -> MonitorProgram:
    controller = monitor.controller
    grid = len(controller.observations) // SIGHT_COUNT
    graph = controller.node_actions.copy(), controller.successors.copy(), controller.start
    memory = np.zeros(2, np.int64), np.zeros((grid, grid), np.int64)
    return MonitorProgram(*graph, monitor.planning_cost, *memory)
