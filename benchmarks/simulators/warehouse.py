"""rware: robots fetch shelves, under a planner that hands out errands and routes them.

The fleet stands still while it is planned for. A robot that has done its errand idles until the
next plan, and now and then one stalls and holds up the others. The reward is the deliveries.
"""

import functools
from typing import NamedTuple

import numpy as np
from rware import warehouse
from rware.warehouse import Action, Direction

import bdi_pomdp as bp

from . import routing

PLANNING_COST = 2
ROBOTS, STEPS, HORIZON = 3, 500, 100
STALL_CHANCE, SHORTEST_STALL, LONGEST_STALL = 0.01, 5, 15
ROWS, COLUMNS = 11, 10  # rware's "tiny" layout

# A node is the stage of a robot's errand, its row and column, and its heading.
FETCHING, DELIVERING, RETURNING, IDLE = range(4)
HEADINGS = [Direction.UP, Direction.RIGHT, Direction.DOWN, Direction.LEFT]
AHEAD = [(-1, 0), (0, 1), (1, 0), (0, -1)]
NODES = np.arange(4 * ROWS * COLUMNS * 4).reshape(4, ROWS, COLUMNS, 4)
PARTS = list(np.ndindex(NODES.shape))
CELLS = NODES.ravel() // 4 % (ROWS * COLUMNS)
ENDS = NODES.ravel() >= NODES[IDLE].min()


class Floor(warehouse.Warehouse):
    """The planner reads positions, so the robots' own sensors are not worked out."""

    def __init__(self):
        super().__init__(
            3, 8, 1, ROBOTS, 0, 1, ROBOTS, None, STEPS, warehouse.RewardType.INDIVIDUAL
        )

    def _make_obs(self, agent):
        return None


@functools.cache
def errand(slot):
    """The successors of each node for a robot that takes the shelf at `slot` out and back."""
    floor, successors = Floor(), np.full((NODES.size, 4), -1)
    for node, (stage, row, column, heading) in enumerate(PARTS[: NODES[IDLE].min()]):
        successors[node, 1:3] = NODES[stage, row, column, [heading - 1, (heading + 1) % 4]]
        ahead = row + AHEAD[heading][0], column + AHEAD[heading][1]
        inside = 0 <= ahead[0] < ROWS and 0 <= ahead[1] < COLUMNS
        if inside and (stage == FETCHING or floor.highways[ahead] or ahead == slot):
            delivers = stage == DELIVERING and ahead[::-1] in floor.goals
            successors[node, 0] = NODES[stage + delivers, *ahead, heading]
        if (row, column) == slot and stage != DELIVERING:
            successors[node, 3] = NODES[stage + 1, row, column, heading]
    return successors


def order(node, new):
    """The action that takes a robot from one node to the next."""
    if CELLS[node] != CELLS[new]:
        return Action.FORWARD
    turn = (new - node) % 4
    if turn:
        return Action.RIGHT if turn == 1 else Action.LEFT
    return Action.NOOP if node == new else Action.TOGGLE_LOAD


class Orders(NamedTuple):
    schedule: np.ndarray
    slots: list  # of the shelf that each robot was last sent for


class Fleet(NamedTuple):
    """What the planner sees."""

    orders: Orders
    places: np.ndarray
    stalls: np.ndarray
    requests: list  # the slots of the shelves that are wanted
    held: int


class FleetPlanner(bp.Planner):
    """Re-routes each robot round the others, and sends idle ones for the nearest free request."""

    planning_cost = PLANNING_COST

    def options(self, beliefs, intention):
        return ["deliver"]

    def plan(self, beliefs, goal):
        halts, slots = np.maximum(beliefs.stalls - PLANNING_COST, 0), list(beliefs.orders.slots)
        schedule = routing.retimed(beliefs.orders.schedule, CELLS, beliefs.places, halts)
        for robot in np.argsort(ENDS[schedule[:, 0]], kind="stable"):
            stage, row, column, heading = PARTS[schedule[robot, 0]]
            choices = [slots[robot]]
            if stage == IDLE:
                busy = [slot for slot, at in zip(slots, schedule, strict=True) if not ENDS[at[0]]]
                stage, choices = FETCHING, [each for each in beliefs.requests if each not in busy]
                choices.sort(key=lambda slot: abs(slot[0] - row) + abs(slot[1] - column))
            start = NODES[stage, row, column, heading]
            for slot in choices:
                if routing.reroute(schedule, CELLS, robot, start, halts[robot], errand(slot), ENDS):
                    slots[robot] = slot
                    break
        return [Orders(schedule, slots)] * STEPS


class Warehouse:
    """An action is the fleet's orders, of which the robots carry out one step."""

    def __init__(self):
        self._floor = Floor()

    def reset(self, seed):
        self._floor.reset(seed=seed)
        self._slots = {shelf.id: (int(shelf.y), int(shelf.x)) for shelf in self._floor.shelfs}
        dice, shape = np.random.default_rng([seed, 1]), (STEPS, ROBOTS)
        lengths = dice.integers(SHORTEST_STALL, LONGEST_STALL + 1, shape)
        self._new_stalls = lengths * (dice.random(shape) < STALL_CHANCE)
        nodes = [NODES[IDLE, r.y, r.x, HEADINGS.index(r.dir)] for r in self._floor.agents]
        self._orders = Orders(np.repeat(np.array(nodes)[:, None], HORIZON, 1), [None] * ROBOTS)
        self._places, self._stalls = np.zeros(ROBOTS, int), np.zeros(ROBOTS, int)
        self.time, self.reward, self._held = 0, 0.0, 0
        self.done = self.truncated = False

    def look(self):
        requests = [self._slots[shelf.id] for shelf in self._floor.request_queue]
        return Fleet(self._orders, self._places, self._stalls, requests, self._held)

    def act(self, orders):
        if orders is not self._orders:
            self._orders, self._places = orders, np.zeros(ROBOTS, int)
        after = routing.advance(orders.schedule, CELLS, self._places, self._stalls)
        nodes, new = (orders.schedule[range(ROBOTS), each] for each in (self._places, after))
        self._held = int(np.sum((nodes == new) & ~ENDS[nodes] & (self._stalls == 0)))
        self._places = after
        self._step(list(map(order, nodes, new)))
        assert [r.y * COLUMNS + r.x for r in self._floor.agents] == CELLS[new].tolist()

    def wait(self, duration):
        for _ in range(int(duration)):
            if not self.done:
                self._step([Action.NOOP] * ROBOTS)

    def _step(self, actions):
        _, rewards, self.done, _, _ = self._floor.step(actions)
        self._stalls = np.maximum(self._stalls - 1, self._new_stalls[self.time])
        self.time += 1
        self.reward += float(sum(rewards))
        self.truncated = self.done

    def planner(self):
        return FleetPlanner()

    def features(self, beliefs, intention):
        schedule, places = beliefs.orders.schedule, beliefs.places
        busy = ~ENDS[schedule]
        # The moves that each robot has left to make.
        left = [
            np.count_nonzero(np.diff(row[place:]))
            for row, place in zip(schedule, places, strict=True)
        ]
        return {
            "idle": ROBOTS - int(busy[range(ROBOTS), places].sum()),
            "next_idle": int(min(filter(None, left), default=0)),
            "held": beliefs.held,
            "lag": int(routing.lags(schedule, places, beliefs.stalls, intention.moves).max()),
            "moves": intention.moves,
        }


world = Warehouse
