"""Small scenes on the ladder, with answers worked out on paper."""

import math

import pytest

from bdi_pomdp import Agent
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.city.beliefs import Stop
from bdi_pomdp.worlds.city.traffic import CLOSED, Incident


def driver(world, name):
    return Agent(world, strategy_for(name, world))


def obstruct(world, start, end, slowdown=CLOSED, *, known_to=None):
    roads = world.roads.street(world.road(start, end))
    incident = Incident(100 * start + end, roads, slowdown)
    world.traffic.now.add(incident)
    if known_to:
        known_to.beliefs.traffic.add(incident)
    return incident


def stops(agent):
    return [(each.job, each.pick_up) for each in agent.intention.goal.actions if type(each) is Stop]


def test_one_parcel(ladder):
    # 20 s to think, 10 s to the sender, 60 s to load, 30 s to the door.
    measures = driver(ladder([(1, 4, 500)], planning_cost=2), "bold").run()
    assert measures == measures | {
        "effectiveness": 1,
        "time_per_job": 120,
        "distance": 0.4,
        "missed_jobs": 0,
        "forced_stops": 0,
        "deliberations": 1,
    }


@pytest.mark.parametrize(("deadline", "finished"), [(120, 1), (119, 0)])
def test_a_job_is_tried_only_if_it_can_be_done_in_time(ladder, deadline, finished):
    measures = driver(ladder([(1, 4, deadline)], planning_cost=2), "bold").run()
    assert (measures["effectiveness"], measures["missed_jobs"]) == (finished, 1 - finished)
    assert (measures["distance"], measures["deliberations"]) == (0.4 * finished, 1)


def test_parcels_share_the_van_and_passengers_ride_alone(ladder):
    jobs = [(1, 4, 800), (2, 3, 800)]
    van, taxi = driver(ladder(jobs), "bold"), driver(ladder(jobs, mission="taxi"), "bold")
    van.step(), taxi.step()
    assert stops(van) == [(0, True), (1, True), (1, False), (0, False)]
    assert stops(taxi) == [(0, True), (0, False), (1, True), (1, False)]
    # The van arrives at 150 s and 220 s; the taxi at 60 s and 130 s.
    assert (van.run()["time_per_job"], taxi.run()["time_per_job"]) == (185, 95)


def test_a_deadline_reorders_the_stops(ladder):
    agent = driver(ladder([(1, 2, 800), (4, 3, 110)]), "bold")
    agent.step()
    assert stops(agent) == [(1, True), (1, False), (0, True), (0, False)]


def test_a_taxi_is_due_at_the_pick_up_and_an_ambulance_at_the_hospital(ladder):
    assert driver(ladder([(1, 4, 10)], mission="taxi"), "bold").run()["effectiveness"] == 1
    assert driver(ladder([(1, 4, 159)], mission="ambulance"), "bold").run()["effectiveness"] == 0
    assert driver(ladder([(1, 4, 160)], mission="ambulance"), "bold").run()["effectiveness"] == 1


def test_a_late_patient_is_still_brought_in(ladder):
    agent = driver(world := ladder([(1, 4, 160)], mission="ambulance"), "cautious")
    agent.step(), agent.step()
    world.wait(10)
    measures = agent.run()
    assert (world.junction, world.jobs, measures["missed_jobs"]) == (4, (), 1)


@pytest.mark.parametrize(("name", "seconds", "forced"), [("bold", 130, 1), ("blocked", 110, 0)])
def test_a_closure_in_sight(ladder, name, seconds, forced):
    # The way round by the upper rail adds 10 s, and a forced stop 20 s.
    agent = driver(world := ladder([(0, 4, 800)]), name)
    obstruct(world, 2, 3)
    measures = agent.run()
    assert (measures["time_per_job"], measures["forced_stops"]) == (seconds, forced)
    assert measures["distance"] == 0.5


def test_a_withdrawn_job_forces_a_stop(ladder):
    agent = driver(world := ladder([(4, 0, 45)], mission="taxi"), "bold")
    obstruct(world, 2, 3, slowdown=3)
    measures = agent.run()
    assert (measures["forced_stops"], measures["missed_jobs"], measures["distance"]) == (1, 1, 0.4)


@pytest.mark.parametrize(("name", "seconds"), [("delay:20", 110), ("delay:21", 120)])
def test_a_jam_is_avoided_if_it_adds_enough(ladder, name, seconds):
    agent = driver(world := ladder([(0, 4, 800)]), name)
    obstruct(world, 2, 3, slowdown=3)
    assert agent.run()["time_per_job"] == seconds


@pytest.mark.parametrize(
    ("name", "deliberations"),
    # The plan is a pick-up of 60 s, four roads of 100 m and 10 s, and a drop-off.
    [("period:20", 4), ("period:70", 2), ("distance:200", 3), ("each-stop", 2), ("new-job", 1)],
)
def test_when_each_rule_plans(ladder, name, deliberations):
    assert driver(ladder([(0, 4, 800)]), name).run()["deliberations"] == deliberations


@pytest.mark.parametrize(("name", "distance"), [("new-job", 0.4), ("blocked", 0.7)])
def test_a_job_on_the_way_is_taken_only_by_reconsidering(ladder, name, distance):
    agent = driver(world := ladder([(0, 4, 800)]), name)
    agent.step()
    world.offer(2, 3, 800)
    assert agent.run()["distance"] == distance


@pytest.mark.parametrize("name", ["bold", "cautious", "blocked"])
def test_an_address_that_is_cut_off_is_given_up(ladder, name):
    agent = driver(world := ladder([(1, 4, 800), (2, 1, 800)]), name)
    obstruct(world, 3, 4), obstruct(world, 9, 4)
    measures = agent.run()
    assert (measures["effectiveness"], measures["missed_jobs"]) == (0.5, 1)
    assert measures["deliberations"] < 20


def test_a_trapped_driver_waits_and_goes_on_when_a_road_opens(ladder):
    agent = driver(world := ladder([(1, 4, 800)]), "bold")
    _, incident = obstruct(world, 0, 5), obstruct(world, 0, 1)
    for _ in range(10):
        agent.step()
    assert (world.junction, world.seconds, agent.deliberations) == (0, 100, 1)
    world.traffic.now.remove(incident)
    assert agent.run()["time_per_job"] == 200


def test_of_many_jobs_the_nearest_are_considered(ladder):
    agent = driver(ladder([(9, 4, 800)] + [(1, 2, 800)] * 7, mission="taxi"), "bold")
    agent.step()
    assert {job for job, _ in stops(agent)} == set(range(1, 8))
    assert agent.run()["effectiveness"] == 1


def test_the_world_refuses_what_cannot_be_done(ladder):
    world = ladder([(0, 4, 800), (0, 3, 800)], mission="taxi")
    attempts = (0, 0, False), (0, 0, True), (0, 0, True), (1, 0, True), (0, 4, False), (7, 0, True)
    assert [world.act(Stop(*each)) for each in attempts] == [False, True] + [False] * 4
    with pytest.raises(InputError, match="at junction 0 is a Stop or one of the roads"):
        world.act(world.road(2, 3))


def test_the_lookout_reads_the_plan(ladder):
    agent = driver(world := ladder([(0, 4, 110)]), "bold")
    agent.step(), agent.perceive()
    features = world.features(agent.beliefs, agent.intention)
    assert list(features.values()) == [False, 10, 0, math.inf, True]
    obstruct(world, 1, 2, slowdown=3, known_to=agent), obstruct(world, 3, 4, known_to=agent)
    # One new job is on the way but cannot be done in time; the other is 50 m to the side.
    world.offer(3, 9, 100), world.offer(5, 9, 800)
    agent.perceive()
    assert world.features(agent.beliefs, agent.intention) == {
        "blocked": True,
        "slack": -10,
        "delay": 20,
        "detour": pytest.approx((50 + math.hypot(400, 50) - 400) / 10 * 4 / math.pi),
        "loaded": True,
    }
