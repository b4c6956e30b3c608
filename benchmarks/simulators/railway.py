"""flatland-rl: trains that break down, and a dispatcher who can order a new schedule.

The network is fixed, and each trial has its own services and breakdowns. The reward is minus the
knock-on delay, which is the steps that sound trains lose in waiting or on detours, and minus a
price for each schedule.
"""

from typing import NamedTuple

import numpy as np
from flatland.core.env_observation_builder import DummyObservationBuilder
from flatland.envs.line_generators import sparse_line_generator
from flatland.envs.malfunction_generators import (
    Malfunction,
    MalfunctionParameters,
    ParamMalfunctionGen,
)
from flatland.envs.rail_env import RailEnv
from flatland.envs.rail_env_action import RailEnvActions
from flatland.envs.rail_generators import sparse_rail_generator
from flatland.envs.rewards import DefaultRewards
from flatland.envs.step_utils.states import TrainState
from flatland.envs.timetable_utils import Timetable
from scipy.sparse import csgraph

import bdi_pomdp as bp

from . import routing

PRICE = 3.0
SIZE, CITIES, TRAINS, NETWORK_SEED = 30, 3, 5, 1
BREAKDOWNS = MalfunctionParameters(malfunction_rate=1 / 100, min_duration=5, max_duration=25)
LAST_DEPARTURE, STEPS = 20, 200
MOVES = RailEnvActions.MOVE_FORWARD, RailEnvActions.MOVE_LEFT, RailEnvActions.MOVE_RIGHT


class Breakdowns(ParamMalfunctionGen):
    """Draws from the trial's generator. flatland's own keeps its draws from trial to trial."""

    def generate(self, np_random):
        if np_random.random() < self._malfunction_prob:
            return Malfunction(np_random.randint(self.MFP.min_duration, self.MFP.max_duration + 1))
        return None


class NoRewards(DefaultRewards):
    """flatland's own rewards come on arrival, and cost a search of the network in every trial."""

    def step_reward(self, *_, **__):
        return 0

    end_of_episode_reward = step_reward


def timetable(trains, distances, hints, dice):
    departures = dice.randint(1, LAST_DEPARTURE + 1, len(trains)).tolist()
    return Timetable([[each, None] for each in departures], [[None, STEPS]] * len(trains), STEPS)


class Network:
    """A node is a cell and a heading. The last two stand for "not yet left" and "arrived"."""

    def __init__(self, rail):
        tracks = [
            ((row, column), heading)
            for row, column, heading in np.ndindex(SIZE, SIZE, 4)
            if any(rail.get_transitions(((row, column), heading)))
        ]
        self.nodes = {track: node for node, track in enumerate(tracks)}
        self.depot, self.arrived = len(tracks), len(tracks) + 1
        self.cells = np.array([row * SIZE + column for (row, column), _ in tracks] + [-1, -1])
        self.successors = np.full((len(self.cells), len(MOVES)), -1)
        self.moves, links = {}, np.zeros((len(tracks), len(tracks)))
        for track, node in self.nodes.items():
            for way, move in enumerate(MOVES):
                if outcome := rail.apply_action_independent(move, track):
                    self.successors[node, way] = new = self.nodes[outcome[0]]
                    self.moves.setdefault((node, new), move)
                    links[node, new] = 1
        self.distances = csgraph.shortest_path(links, unweighted=True)


class Service:
    """One train's view of the network: where it may go, and how far it has left from each node."""

    def __init__(self, network, train):
        origin = network.nodes[train.initial_configuration]
        targets = [network.nodes[each] for each in train.targets]
        self.successors = network.successors.copy()
        self.successors[targets] = network.arrived, -1, -1
        self.successors[network.depot, 0] = origin
        left = network.distances[:, targets].min(axis=1)
        self.left = [*left.tolist(), left[origin] + 1, 0]

    def __deepcopy__(self, memo):
        return self


class Traffic(NamedTuple):
    """What the dispatcher sees."""

    services: list[Service]
    schedule: np.ndarray
    places: np.ndarray
    halts: np.ndarray  # the steps until each train is mended, or due to leave
    repair: int
    held: int
    running: int


class Dispatcher(bp.Planner):
    """Re-routes each train round the others, twice over, starting from the schedule in force."""

    planning_price = PRICE

    def __init__(self, network):
        self._network = network

    def options(self, beliefs, intention):
        return ["all arrive"]

    def plan(self, beliefs, goal):
        cells, halts = self._network.cells, beliefs.halts
        ends = np.arange(len(cells)) == self._network.arrived
        schedule = routing.retimed(beliefs.schedule, cells, beliefs.places, halts)
        for train in 2 * np.argsort(halts, kind="stable").tolist():
            start, successors = schedule[train, 0], beliefs.services[train].successors
            if not ends[start]:
                routing.reroute(schedule, cells, train, start, halts[train], successors, ends)
        return [schedule] * STEPS


class Railway:
    """An action is a schedule, of which the signals carry out one step."""

    def __init__(self):
        generator = sparse_rail_generator(CITIES, max_rails_between_cities=2)
        self._layout = generator(SIZE, SIZE, TRAINS, 0, np.random.RandomState(NETWORK_SEED))
        self._network = Network(self._layout[0])
        self._environment = RailEnv(
            SIZE,
            SIZE,
            rail_generator=lambda *_: self._layout,
            line_generator=sparse_line_generator(),
            number_of_agents=TRAINS,
            obs_builder_object=DummyObservationBuilder(),
            malfunction_generator=Breakdowns(BREAKDOWNS),
            timetable_generator=timetable,
            rewards=NoRewards(),
        )

    def __reduce__(self):
        return Railway, ()

    def reset(self, seed):
        self._environment.reset(random_seed=seed)
        self._services = [Service(self._network, each) for each in self._environment.agents]
        self._schedule = np.full((TRAINS, STEPS), self._network.depot)
        self._places = np.zeros(TRAINS, int)
        self.time, self.reward, self.done, self.truncated = 0, 0.0, False, False
        self._survey(held=0)

    def look(self):
        return self._traffic

    def act(self, schedule):
        if schedule is not self._schedule:
            self._schedule, self._places = schedule, np.zeros(TRAINS, int)
        network, trains, halts = self._network, self._environment.agents, self._traffic.halts
        after = routing.advance(schedule, network.cells, self._places, halts)
        nodes, wanted = (schedule[range(TRAINS), each].tolist() for each in (self._places, after))
        orders = {
            train: network.moves.get((node, new), RailEnvActions.MOVE_FORWARD)
            if node != new
            else RailEnvActions.DO_NOTHING
            if node == network.depot
            else RailEnvActions.STOP_MOVING
            for train, (node, new) in enumerate(zip(nodes, wanted, strict=True))
        }
        _, _, dones, _ = self._environment.step(orders)
        self._places, held = self._places.copy(), 0
        for number, (train, node, new) in enumerate(zip(trains, nodes, wanted, strict=True)):
            arrived = train.state == TrainState.DONE
            if arrived or network.nodes.get(train.current_configuration) == new:
                self._places[number] = after[number]
            else:
                new = node
            left = self._services[number].left
            if left[node] and not halts[number] and not train.state.is_malfunction_state():
                self.reward -= 1 + left[new] - left[node]
                held += new == node
        self.time += 1
        self.done = dones["__all__"]
        self._survey(held)
        self.truncated = self.done and self._traffic.running > 0

    def _survey(self, held):
        halts, repairs = np.zeros(TRAINS, int), []
        for number, train in enumerate(self._environment.agents):
            if train.state != TrainState.DONE:
                repairs.append(int(train.malfunction_handler.malfunction_down_counter))
                halts[number] = max(repairs[-1], train.earliest_departure - self.time)
        self._traffic = Traffic(
            self._services,
            self._schedule,
            self._places,
            halts,
            max(repairs, default=0),
            held,
            len(repairs),
        )

    def wait(self, duration):
        for _ in range(int(duration)):
            if not self.done:
                self.act(self._schedule)

    def planner(self):
        return Dispatcher(self._network)

    def features(self, beliefs, intention):
        lags = routing.lags(beliefs.schedule, beliefs.places, beliefs.halts, intention.moves)
        return {
            "lag": int(lags.max()),
            "late": int(np.count_nonzero(lags)),
            "held": beliefs.held,
            "repair": beliefs.repair,
            "running": beliefs.running,
            "moves": intention.moves,
        }


world = Railway
