"""Small scenes, worked out on paper."""

import math

import pytest
from pytest import approx

import bdi_pomdp as bp
from bdi_pomdp.worlds.city.beliefs import Job
from bdi_pomdp.worlds.city.traffic import CLOSED, Incident
from bdi_pomdp.worlds.driving.beliefs import Manoeuvre
from bdi_pomdp.worlds.driving.cars import Car
from bdi_pomdp.worlds.driving.pedestrians import Pedestrian

NO_MORE_JOBS = {"gestation": 10**6, "life": 10**6}


def place(world, along, speed=0, y=-1.75):
    world.streets.vehicle.position, world.streets.vehicle.speed = complex(along, y), speed


def hold(world, seconds, *controls):
    for _ in range(2 * seconds):
        world.control(*controls)


def violations(world):
    return {name: count for name, count in world.streets.violations.items() if count}


def seen(world, kind):
    return [each for each in world.percepts() if each["kind"] == kind]


def way_at(world, address):
    return world.buildings.door(world.buildings.find(address))[0]


def park(world, way, along):
    world.streets.cars.lanes[way.number, 0].cars.append(car := Car(0, way, 0, along, 0, 0))
    return car


def await_signal(world, colour):
    """Stand until the light has just turned to this colour."""
    for wanted in False, True:
        while (world.senses.signal() == colour) != wanted:
            world.control(("brake", 100))


def give_jobs(world, *jobs):
    """Each is an origin, a destination and a deadline. They replace the trial's first job."""
    aboard, find = world.settings.mission == "delivery", world.buildings.find
    world.jobs.offered = len(jobs)
    world.jobs.open = {
        number: Job(number, find(origin), find(destination), 0, deadline, aboard)
        for number, (origin, destination, deadline) in enumerate(jobs)
    }


@pytest.mark.parametrize(
    ("mission", "mass", "height", "brakes"),
    [
        ("delivery", 3000, 2.5, 18_000),
        ("taxi", 1600, 1.5, 12_000),
        ("ambulance", 4200, 2.7, 26_000),
        ("police", 1900, 1.5, 16_000),
        ("joy-ride", 1400, 1.2, 12_600),  # The tyres give no more than 9 m/s².
    ],
)
@pytest.mark.parametrize("percent", [30, 100])
def test_the_braking_distance_is_the_closed_form(
    crossroads, mission, mass, height, brakes, percent
):
    """v dv/dx = −(a + k v²), so x = ln(1 + k v² / a) / 2k."""
    world = crossroads(mission=mission)
    place(world, 0, speed=20)
    hold(world, 12, ("brake", percent))
    a, k = brakes * percent / 100 / mass + 0.1, 1.2 * 0.35 * 1.8 * height / 2 / mass
    assert world.streets.odometer == approx(math.log1p(k * 400 / a) / (2 * k), rel=0.003)
    assert world.streets.vehicle.speed == 0


def test_the_engine_gives_torque_times_gearing_over_mass(crossroads):
    world = crossroads(mass=2000, torque=210)
    hold(world, 2, ("gas", 100))
    assert world.trace().iloc[-1].to_dict() == approx(
        {"seconds": 2, "x": -199.5 + 4, "y": -1.75, "speed": 4, "heading": 0}, abs=0.01
    )


def test_a_steady_wheel_drives_a_circle_of_wheelbase_over_tangent(crossroads):
    world = crossroads()
    hold(world, 2, ("gas", 20), ("steer", 35))
    vehicle, radius = world.streets.vehicle, 2.8 / math.tan(math.radians(35))
    assert abs(vehicle.position - complex(12.5, radius - 1.75)) == approx(radius)
    assert world.trace().heading.iloc[-1] == approx(math.degrees(world.streets.odometer / radius))


def test_controls_hold_until_they_are_set_again(crossroads):
    world = crossroads()

    def after(*controls):
        world.control(*controls)
        return [world.percepts()[0][name] for name in ("throttle", "brake", "wheel_angle")]

    assert after(("gas", 10), ("steer", -2)) == after("cruise") == after() == [10, 0, -2]
    assert after("straighten") == [10, 0, 0]
    assert after(("brake", 60)) == [0, 60, 0]


@pytest.mark.parametrize(
    ("mission", "colour", "runs"),
    [("taxi", "red", 1), ("taxi", "green", 0), ("ambulance", "red", 0)],
)
def test_a_red_light_run_counts_once_and_not_with_a_siren(crossroads, mission, colour, runs):
    world = crossroads(signal=True, mission=mission)
    await_signal(world, colour)
    place(world, 180, speed=9)
    hold(world, 8, ("gas", 0))
    assert world.streets.way is way_at(world, "100 East Street")
    assert violations(world) == ({"signals_run": 1} if runs else {})


def test_the_stock_driver_waits_at_the_line_for_green(crossroads):
    world = crossroads(signal=True)
    await_signal(world, "red")
    began = world.streets.seconds
    place(world, 150, speed=10)
    assert world.act(Manoeuvre("straight", way_at(world, "100 East Street").number))
    trace = world.trace().query(f"{began + 12} < seconds <= {began + 29}")
    assert set(trace.speed) == {0}
    assert trace.x.tolist() == approx([-12 - 3.5] * len(trace), abs=0.3)
    assert world.trace().x.iloc[-1] > 150 and not violations(world)


def test_each_spell_of_speeding_counts_once_and_is_fined(crossroads):
    world = crossroads()
    for spell in 1, 2:
        place(world, 0, speed=14)
        hold(world, 4, ("gas", 0))
        hold(world, 3, ("brake", 100))
        assert violations(world) == {"speeding": spell}
    assert world.measures()["tickets_received"] == 2
    assert world.reward == approx(world.streets.odometer / 1000 - 0.5)


def test_a_spell_on_the_wrong_side_counts_once(crossroads):
    world = crossroads()
    place(world, 20, speed=5, y=1.75)
    hold(world, 10, "cruise")
    assert violations(world) == {"wrong_side": 1}


def test_a_pedestrian_is_hit_once_even_between_two_periods(crossroads):
    world = crossroads(mission="ambulance")
    world.streets.pedestrians.people.append(Pedestrian(world.streets.way, -1.75, 0, crossing=True))
    place(world, 184, speed=24)
    hold(world, 2, "cruise")
    assert violations(world) == {"pedestrians_hit": 1}
    assert seen(world, "self")[0]["hits"] == 1


@pytest.mark.parametrize(("y", "expected"), [(-1.75, {"collisions": 1}), (-3.6, {})])
def test_a_parked_car_is_hit_once_or_just_missed(crossroads, y, expected):
    world = crossroads()
    park(world, world.streets.way, 60)
    place(world, 20, speed=9, y=y)
    hold(world, 10, "cruise")
    assert violations(world) == expected
    assert (world.streets.vehicle.speed == 0) == bool(expected)


def test_a_building_is_hit_once_and_the_vehicle_is_set_back_in_its_lane(crossroads):
    world = crossroads()
    place(world, 20, speed=5)
    hold(world, 5, ("steer", -15))
    assert violations(world) == {"collisions": 1}
    assert [seen(world, "self")[0][name] for name in ("speed", "offset", "angle")] == [0, 0, 0]


def test_the_stock_driver_stops_behind_a_car_and_short_of_a_pedestrian(crossroads):
    world = crossroads()
    way = world.streets.way
    car = park(world, way, 100)
    world.streets.pedestrians.people.append(Pedestrian(way, 1, 0, crossing=True))
    for stop in 100 - 7, 190 - 4.25:
        world.control(("gas", 50))
        world.wait(3)
        assert world.streets.vehicle.position.real == approx(stop, abs=0.3)
        world.streets.cars.remove(car)
    assert not violations(world)


def test_the_percepts_are_those_of_table_1(crossroads):
    world = crossroads(mission="delivery", signal=True, signal_period=0)
    give_jobs(world, ("100 East Street", "102 East Street", 500))
    place(world, 175)
    park(world, world.streets.way, 195)
    assert seen(world, "street")[0]["name"] == "West Street"
    assert seen(world, "intersection")[0].items() >= {"distance": 25, "signal": None}.items()
    yellow, white = seen(world, "lane-line")[:2]
    assert (yellow["color"], white["color"]) == ("yellow", "white")
    assert (yellow["distance"], white["distance"], white["angle"]) == approx((1.75, -1.75, 0))
    north = next(each for each in seen(world, "segment") if each["street"] == "North Street")
    assert (north["distance"], north["heading"]) == approx((math.hypot(37 + 1.75, 12 + 1.75), 90))
    houses = {(each["address"], each["street"]): each for each in seen(world, "building")}
    corners = [
        houses[101, "West Street"][f"corner{n}_{w}"] for n in "12" for w in ("distance", "angle")
    ]
    assert corners == approx([4.75, -90, math.hypot(25, 4.75), -math.degrees(math.atan(4.75 / 25))])
    assert (seen(world, "car")[0]["distance"], seen(world, "car")[0]["angle"]) == approx((20, 0))
    (package,) = seen(world, "package")
    assert (package["address"], package["street"], package["delivered"]) == (
        102,
        "East Street",
        False,
    )


def test_standing_at_the_door_for_20_seconds_delivers(crossroads):
    world = crossroads(mission="delivery", **NO_MORE_JOBS)
    give_jobs(world, ("100 East Street", "115 West Street", 500))
    hold(world, 19)
    assert world.reward == 0
    hold(world, 1)
    assert world.reward == 1 and seen(world, "package")[0]["delivered"]


def test_a_taxi_ride_takes_the_time_on_paper(crossroads):
    """175 m at 10 m/s, 10 / (2 × 3.03) s lost to start, 10 / (2 × 2.5) to stop, and 10 s there."""
    world = crossroads(mission="taxi", ticks=100, **NO_MORE_JOBS)
    agent = bp.Agent(world, "bold")
    give_jobs(world, ("115 West Street", "101 West Street", 50))
    measures = agent.run()
    assert (measures["effectiveness"], measures["jobs_done"], measures["errors"]) == (1, 1, 0)
    assert measures["job_time"] == approx(17.5 + 1.65 + 2 + 10, abs=1)
    assert measures["distance"] == approx(0.175, abs=0.001)


def test_a_patient_who_is_late_is_still_brought_in_as_an_error(crossroads):
    world = crossroads(mission="ambulance", ticks=300, **NO_MORE_JOBS)
    agent = bp.Agent(world, "bold")
    give_jobs(world, ("113 West Street", "115 West Street", 290))
    agent.step()
    world.jobs.open[0] = world.jobs.open[0]._replace(deadline=40)
    measures = agent.run()
    assert (measures["jobs_done"], measures["errors"]) == (0, 1)
    assert measures["job_time"] > 40


def test_a_suspect_pulls_over_and_is_ticketed_when_overtaken(crossroads):
    """The gap of 87.5 m closes at 15 − 11.5 m/s to the siren's 70 m, and then at 15 m/s."""
    world = crossroads(mission="police", ticks=30, **NO_MORE_JOBS)
    agent = bp.Agent(world, "bold")
    place(world, 0, speed=15)
    world.jobs.suspects[0] = Car(0, world.streets.way, 0, 87.5, 11.5, 1.15)
    measures = agent.run()
    assert (measures["tickets_issued"], measures["collisions"]) == (1, 0)
    assert measures["job_time"] == approx(17.5 / 3.5 + (70 - 4.5) / 15, abs=1)


@pytest.mark.parametrize(("strategy", "forced_stops"), [("bold", 1), ("blocked", 0)])
def test_a_closure_forces_a_stop_unless_the_agent_replans(strategy, forced_stops):
    world = bp.Driving(closures=0, jams=0, ticks=400, start="102 A Street", **NO_MORE_JOBS)
    agent = bp.Agent(world, strategy)
    give_jobs(world, ("100 A Street", "504 A Street", 400))
    agent.step()
    assert [each.kind for each in agent.intention.plan] == ["straight"] * 3
    world.streets.traffic.now.add(Incident(-2, (agent.intention.plan[0].road,), CLOSED))
    measures = agent.run()
    assert (measures["jobs_done"], measures["forced_stops"]) == (1, forced_stops)
    assert measures["distance"] == approx(1.2, abs=0.03) and not violations(world)


def test_entering_a_closed_street_is_a_signal_run(crossroads):
    world = crossroads()
    world.streets.traffic.now.add(Incident(-2, (way_at(world, "100 East Street").number,), CLOSED))
    world.act(Manoeuvre("u-turn", world.streets.way.twin))
    world.act(Manoeuvre("u-turn", world.streets.way.twin))
    place(world, 190, speed=8)
    hold(world, 6, ("gas", 0), "straighten")
    assert violations(world) == {"signals_run": 1}
