"""What holds on any map, under any settings and any controls."""

import copy
import math
import pickle
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.worlds.driving.settings import MISSIONS
from bdi_pomdp.worlds.driving.streets import VIOLATIONS

pytestmark = pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")
seeds, missions = st.integers(0, 2**40), st.sampled_from(list(MISSIONS))
pedals = st.tuples(st.sampled_from(["gas", "gas", "brake"]), st.floats(0, 100))
spells = st.lists(
    st.tuples(pedals, st.floats(-35, 35) | st.just(0), st.integers(1, 25)), max_size=8
)


@st.composite
def graphs(draw):
    """A ring with chords: one-way streets, loops, doubled and crossing roads, and no lengths."""
    count, coordinate = draw(st.integers(2, 6)), st.sampled_from([0, 7, 90, 250, 400])
    graph, junction = nx.MultiDiGraph(), st.integers(0, count - 1)
    for node in range(count):
        kind = draw(st.sampled_from(["traffic_signals", "stop"]))
        graph.add_node(node, x=draw(coordinate), y=draw(coordinate), highway=kind)
    ring = [(node, (node + 1) % count) for node in range(count)]
    for start, end in ring + draw(st.lists(st.tuples(junction, junction), max_size=4)):
        road = {"length": draw(coordinate), "maxspeed": draw(st.sampled_from([20, 30, 50, 80]))}
        graph.add_edges_from([(start, end), (end, start)][: draw(st.integers(1, 2))], **road)
    return graph


def built(folder, graph, **settings):
    nx.write_graphml(graph, folder / "map.graphml")
    return bp.Driving(map=folder / "map.graphml", **settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("maps")


@pytest.mark.parametrize("mission", MISSIONS)
@pytest.mark.parametrize("town", [False, True])
def test_in_a_calm_city_the_stock_driver_commits_no_violation(root, mission, town):
    place = root / "models" / "town.graphml" if town else "grid"
    world = bp.Driving(mission=mission, map=place, closures=0, jams=0, ticks=300)
    trials = [bp.Agent(world, "new-job", seed=seed).run() for seed in range(5)]
    assert not any(trial[name] for trial in trials for name in VIOLATIONS)
    assert sum(trial["distance"] for trial in trials) > 3


@settings(max_examples=18)
@given(graphs(), missions, st.sampled_from([5, 40]), st.sampled_from([0.1, 0.5]), seeds)
def test_on_any_map_nobody_collides_and_the_books_balance(
    folder, graph, mission, cars, people, seed
):
    world = built(folder, graph, mission=mission, cars=cars, pedestrians=people, ticks=200)
    agent = bp.Agent(world, "every:2", seed=seed)

    def check():
        for lane in world.streets.cars.lanes.values():
            on_street = [car for car in lane.cars if car.along >= 0]
            assert all(one.along - other.along > 4.5 for one, other in pairwise(on_street))
            assert all(
                0 <= car.speed <= 1.151 * lane.way.limit for car in on_street if not car.turns
            )

    world.on_trace = check
    measures, jobs = agent.run(), world.jobs
    assert not any(measures[name] for name in VIOLATIONS)
    assert jobs.offered == jobs.finished + jobs.errors + len(jobs.open)
    assert world.time == 20 and 0 <= measures["effectiveness"] <= 1.01


@settings(max_examples=18)
@given(graphs(), missions, spells, seeds)
def test_any_controls_keep_the_vehicle_on_a_street(folder, graph, mission, spells, seed):
    world = built(folder, graph, mission=mission, cars=20, pedestrians=0.5, ticks=130)
    agent, streets = bp.Agent(world, "bold", seed=seed), world.streets
    for pedal, angle, periods in spells:
        for _ in range(periods):
            speed, counts = streets.vehicle.speed, dict(streets.violations)
            world.control(pedal, ("steer", angle))
            assert 0 <= streets.vehicle.speed <= speed + 9 * 0.5
            assert all(streets.violations[name] >= counts[name] for name in VIOLATIONS)
            assert streets.inside or abs(streets.vehicle.position.imag) < 2 * 3.5 + 3
        numbers = [v for each in world.percepts() for v in each.values() if isinstance(v, float)]
        assert not np.isnan(numbers).any()
    agent.run()
    assert world.time == 13


@settings(max_examples=5)
@given(missions, seeds)
def test_the_trace_agrees_with_itself_and_the_odometer(mission, seed):
    world = bp.Driving(mission=mission, ticks=200)
    distance = bp.Agent(world, "bold", seed=seed).run()["distance"]
    trace = world.trace()
    assert trace.seconds.tolist() == list(range(0, 201, 2))
    assert np.hypot(trace.x.diff(), trace.y.diff()).sum() / 1000 == pytest.approx(
        distance, rel=0.03
    )
    assert np.trapezoid(trace.speed, trace.seconds) / 1000 == pytest.approx(distance, rel=0.03)
    heading, course = np.radians(trace.heading), np.arctan2(trace.y.diff(), trace.x.diff())
    straight = (np.cos(heading.diff()) > 0.9999) & (trace.speed > 1)
    assert (np.cos(course - heading)[straight] > 0.99).all()


@settings(max_examples=5)
@given(missions, seeds)
def test_chance_does_not_depend_on_the_agent(mission, seed):
    def chances(strategy):
        world = bp.Driving(mission=mission, ticks=300, dynamism=20)
        bp.Agent(world, strategy, seed=seed).run()
        streets, ways = world.streets, list(map(world.layout.way, range(0, 224, 7)))
        cars = [[car.along for car in streets.cars.timetabled(way, 0)] for way in ways]
        lights = list(map(streets.signal, ways))
        return world.jobs.offered, streets.traffic.now.incidents, cars, lights

    assert chances("bold") == chances("cautious")


def test_the_densest_traffic_does_not_lock_up():
    world = bp.Driving(mission="joy-ride", grid=4, cars=40, closures=0, ticks=600)
    bp.Agent(world, "bold", seed=1).run()
    moving = world.trace().query("speed > 0").seconds
    assert max(np.diff([0, *moving, 600])) < 120


def test_a_trial_ends_when_every_street_is_closed():
    measures = bp.Agent(
        bp.Driving(grid=2, closures=100, closure_life=10**4, ticks=300), "bold"
    ).run()
    assert math.isfinite(measures["effectiveness"]) and measures["signals_run"] == 0


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_a_copy_made_in_mid_trial_goes_on_alike(clone):
    agent = bp.Agent(bp.Driving(mission="police", ticks=200), "delay:15", seed=3)
    agent.step()
    twin = clone(agent)
    assert twin.run() == pytest.approx(agent.run(), nan_ok=True)
    assert twin.world.trace().equals(agent.world.trace())


@settings(max_examples=10)
@given(graphs())
def test_every_address_names_one_building(folder, graph):
    world = built(folder, graph)
    ways = map(world.layout.way, range(len(world.layout.roads.end)))
    for building in (each for way in ways for each in world.buildings.along(way)[::3]):
        assert world.buildings.find(world.buildings.address(building).upper()) == building
