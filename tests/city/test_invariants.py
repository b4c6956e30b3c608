import copy
import math
import pickle
import shutil
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp import Agent
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.city.beliefs import CityBeliefs, CityPercept, Stop
from bdi_pomdp.worlds.city.routing import best_order, quickest_routes
from bdi_pomdp.worlds.city.traffic import CLOSED, Incident, TrafficReport, mean_waits
from bdi_pomdp.worlds.city.world import City

pytestmark = pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.Note")

MISSIONS = ["delivery", "taxi", "ambulance"]
seeds = st.integers(0, 2**62)
agents = st.sampled_from(["bold", "cautious", "blocked", "period:90", "distance:500", "delay:20"])
cities = st.fixed_dictionaries(
    {
        "mission": st.sampled_from(MISSIONS),
        "grid": st.integers(2, 9),
        "ticks": st.just(3000),
        "dynamism": st.sampled_from([10, 25]),
        "planning_cost": st.sampled_from([0, 0.5, 4]),
        "gestation": st.sampled_from(["40-120", "200-600"]),
        "closures": st.sampled_from([0, 10, 100]),
        "jams": st.sampled_from([0, 10]),
        "sight": st.integers(0, 2),
        "report_delay": st.sampled_from([0, 120, 10**9]),
    }
)


class Audited(City):
    """Checks each action against accounts of its own."""

    def reset(self, seed):
        super().reset(seed)
        self.loaded, self.dropped, self.driven = set(), set(), 0

    def act(self, action):
        time, junction, roads = self.time, self.junction, self.roads
        jobs = {job.number: job for job in self.jobs}
        incidents = self.traffic.now.incidents.values()
        closed = any(action in each.roads and each.slowdown == CLOSED for each in incidents)
        done = super().act(action)
        assert self.time > time
        if not isinstance(action, Stop):
            assert done != closed
            assert self.junction == (roads.end[action] if done else junction)
            assert self.done or closed or 10 * (self.time - time) > roads.seconds[action] - 1e-6
            self.driven += done * roads.length[action]
        elif done and action.pick_up:
            assert action.job not in self.loaded and junction == jobs[action.job].origin
            self.loaded.add(action.job)
        elif done:
            assert action.job in self.loaded - self.dropped
            assert junction == jobs[action.job].destination
            self.dropped.add(action.job)
        assert not self.mission.passengers or len(self.loaded - self.dropped) <= 1
        return done


@settings(max_examples=80)
@given(cities, agents, seeds)
def test_closed_roads_are_never_driven_and_jobs_are_conserved(city, name, seed):
    world = Audited(**city)
    agent = Agent(world, strategy_for(name, world), seed=seed)
    while not world.done:
        agent.step()
        assert world.offered == world.finished + world.missed + len(world.jobs)
    assert world.finished <= len(world.dropped)
    assert world.odometer == world.driven
    assert world.time == pytest.approx(city["ticks"] / city["dynamism"])


@settings(max_examples=25)
@given(cities, agents, seeds)
def test_a_seed_repeats_and_every_driver_meets_the_same_city(city, name, seed):
    world = City(**city)
    first = Agent(world, strategy_for(name, world), seed=seed).run()
    np.testing.assert_equal(Agent(world, strategy_for(name, world), seed=seed).run(), first)
    parked = City(**city)
    parked.reset(seed)
    parked.wait(10**6)
    assert parked.offered == world.offered
    assert parked.traffic.now.incidents == world.traffic.now.incidents


@settings(max_examples=15)
@given(cities, seeds)
def test_a_copy_made_on_the_way_ends_the_same(city, seed):
    world = City(**city)
    agent = Agent(world, strategy_for("delay:20", world), seed=seed)
    while world.time < 60:
        agent.step()
    twin = copy.deepcopy(agent)
    assert twin.world.roads is world.roads
    np.testing.assert_equal(twin.run(), agent.run())


@pytest.mark.parametrize("mission", MISSIONS)
def test_check_world_passes(mission, root):
    bp.check_world(City, mission=mission, ticks=3000, map=root / "models" / "town.graphml")
    bp.check_world(City, mission=mission, ticks=3000)


def test_reports_tell_how_the_roads_were_a_while_ago():
    late, earlier = (City(closures=10, jams=10, sight=0, report_delay=300) for _ in range(2))
    beliefs = CityBeliefs()
    late.wait(30)
    for _ in range(100):
        beliefs.update(late.look())
        assert beliefs.traffic.slowdown == earlier.traffic.now.slowdown != {}
        late.wait(7), earlier.wait(7)


def test_what_is_in_sight_is_believed_as_it_is():
    world = City(grid=5, closures=30, jams=20, sight=2, report_delay=600)
    assert len(world.look().in_sight) == 4 + 4 * 4
    agent = Agent(world, strategy_for("blocked", world))
    while not world.done:
        agent.perceive()
        for road in world.roads.ahead(world.junction, 2):
            assert agent.beliefs.traffic.slowdown.get(road) == world.traffic.now.slowdown.get(road)
        agent.proceed(not agent.intention.plan)


def test_a_late_report_does_not_revive_what_was_seen_to_be_over():
    closure, beliefs = Incident(0, (3,), CLOSED), CityBeliefs()
    beliefs.update(CityPercept(0, 0, 0, (), (3,), (closure,), ()))
    beliefs.update(CityPercept(1, 0, 0, (), (3,), (), ()))
    beliefs.update(CityPercept(2, 0, 0, (), (), (), (TrafficReport(closure, over=False),)))
    assert beliefs.traffic.slowdown == {}


def test_trials_begin_with_as_many_incidents_as_the_settings_say():
    world, counts = City(grid=10, closures=6, jams=3), []
    for seed in range(400):
        world.reset(seed)
        closed = [each.slowdown == CLOSED for each in world.traffic.now.incidents.values()]
        counts.append((closed.count(True), closed.count(False)))
    assert np.mean(counts, axis=0) == pytest.approx([6, 3], rel=0.08)


def test_signals_and_pedestrians_hold_a_car_up_as_long_as_the_planner_expects():
    world = City(grid=7, pedestrians=0.4)
    roads, traffic, times = world.roads, world.traffic, np.arange(0.05, 60_000, 3.7)
    south, west, *_ = sorted(roads.entering[roads.centre], key=lambda road: roads.start[road] % 7)
    red = np.array([[traffic.red_for(road, time) for time in times] for road in (south, west)])
    assert ((red > 0).sum(axis=0) == 1).all()
    assert red.mean() == pytest.approx(7.5, rel=0.01)
    assert np.mean([traffic.crossing_for(0, time) for time in times]) == pytest.approx(2, rel=0.05)
    assert mean_waits(roads, world.settings)[[south, 0]].tolist() == [9.5, 2]


@pytest.mark.parametrize(("mission", "waits"), [("taxi", True), ("ambulance", False)])
def test_only_an_ambulance_passes_red_lights(mission, waits):
    world, taken = City(grid=7, mission=mission, closures=0, jams=0, pedestrians=0), set()
    road = world.roads.entering[world.roads.centre][0]
    for seed in range(10):
        world.reset(seed)
        world.junction = world.roads.start[road]
        world.act(road)
        taken.add(world.seconds)
    assert min(taken) == pytest.approx(200 / (50 / 3.6))
    assert (len(taken) > 1) == waits


@settings(max_examples=30)
@given(seeds)
def test_routes_agree_with_networkx(root, seed):
    roads, random = City(map=root / "models" / "town.graphml").roads, np.random.default_rng(seed)
    seconds = roads.free_flow * random.choice([1, 1, 3, CLOSED], len(roads.end))
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(zip(roads.start, roads.end, seconds, strict=True))
    places = random.integers(roads.junctions, size=5).astype(np.int32)
    times, last_road = quickest_routes(*roads.arrays, seconds, places, places)
    for (row, column), time in np.ndenumerate(times):
        junction, driven = places[column], 0
        assert time == pytest.approx(
            nx.shortest_path_length(graph, places[row], junction, "weight")
        )
        while time < math.inf and junction != places[row]:
            road = last_road[row, junction]
            junction, driven = roads.start[road], driven + seconds[road]
        assert time == math.inf or driven == pytest.approx(time)


@settings(max_examples=60)
@given(seeds, st.integers(1, 3), st.integers(1, 3))
def test_the_order_of_stops_is_the_best_of_all_orders(seed, jobs, seats):
    random = np.random.default_rng(seed)
    times = random.choice([*range(1, 30), math.inf], (2 * jobs + 1, 2 * jobs + 1))
    due, aboard = random.uniform(10, 120, 2 * jobs), random.random(jobs) < 0.3

    def worth(order):
        status, clock, place = aboard.astype(int).tolist(), 0, -1
        for stop in order:
            job, dropping = divmod(stop, 2)
            clock, place = clock + times[place, stop], stop
            if status[job] != dropping or clock > due[stop]:
                return -1, 0
            if not dropping and status.count(1) >= seats:
                return -1, 0
            status[job] += 1
            clock += 5
        return status.count(2), -clock

    orders = (each for size in range(2 * jobs + 1) for each in permutations(range(2 * jobs), size))
    assert worth(best_order(times, due, aboard, seats, 5.0)) == max(map(worth, orders))


def test_a_world_carries_its_map_and_notices_when_the_file_changes(root, tmp_path):
    path = shutil.copy(root / "models" / "town.graphml", tmp_path)
    world = City(map=path, ticks=3000)
    assert City(map=path, mission="taxi").roads is world.roads
    packed, text = pickle.dumps(world), (tmp_path / "town.graphml").read_text()
    (tmp_path / "town.graphml").write_text(text.replace("\n", "\r\n"))
    assert City(map=path).fingerprint() == world.fingerprint()
    (tmp_path / "town.graphml").write_text(text.replace("20 mph", "25 mph"))
    assert City(map=path).fingerprint() != world.fingerprint()
    (tmp_path / "town.graphml").unlink()
    bold = strategy_for("bold", world)
    np.testing.assert_equal(Agent(pickle.loads(packed), bold).run(), Agent(world, bold).run())


def test_ten_thousand_junctions():
    world = City(grid=100, ticks=4000, life=4000)
    assert Agent(world, strategy_for("new-job", world)).run()["effectiveness"] > 0
    assert world.roads.address(26) == "100 AA Street"


def test_each_mission_has_its_own_defaults():
    assert City(mission="Taxi").mission.life == (300, 900)
    given = City(mission="taxi", life=500)
    assert given.mission[:2] == ((180, 720), (500, 500))
    recorded = given.settings.model_dump()
    assert (recorded["gestation"], recorded["life"]) == ("usual", "500-500")
    assert City(**recorded).settings == City(**dict(given.settings)).settings == given.settings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"mission": "police"}, "mission should be 'delivery', 'taxi' or 'ambulance'"),
        ({"pedestrians": 10}, "did you mean 0.1"),
        ({"life": "soon"}, "life should be a whole number or a range"),
        ({"gestation": 1}, "2,701 jobs at once"),
        ({"grid": 501}, "grid should be less than or equal to 500"),
        ({"jams": 100, "jam_life": 1, "ticks": 10**6}, "closures and jams, over the limit"),
        ({"map": "nowhere.graphml"}, "cannot read nowhere.graphml: No such file"),
    ],
)
def test_bad_settings(given, message):
    with pytest.raises(InputError, match=message):
        City(**given)


@pytest.mark.parametrize("name", ["period:0", "distance:-5", "delay:nan"])
def test_bad_rules(name):
    with pytest.raises(InputError, match="should be above 0"):
        strategy_for(name, City())
