"""Bad input, the Gymnasium environment and the commands."""

import json
import math
import re
import warnings

import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import bdi_pomdp as bp
from bdi_pomdp.worlds.driving.beliefs import Manoeuvre

DRIVING = "--world", "driving", "--grid", 4


@pytest.mark.parametrize(
    ("control", "message"),
    [
        (("gas", 101), "gas takes 0 to 100 percent, not 101"),
        (("brake", -1), "brake takes 0 to 100 percent, not -1"),
        (("steer", 35.5), "steer takes -35 to 35 degrees, not 35.5"),
        (("steer", math.nan), "steer takes -35 to 35 degrees, not nan"),
        (("gas", "40"), "gas takes 0 to 100 percent, not '40'"),
        (("gas", True), "gas takes 0 to 100 percent, not True"),
        ("gas", "gas takes 0 to 100 percent, not nothing"),
        (("cruise", 3), "cruise takes no value, but was given 3"),
        (("break", 5), "unknown control 'break'; did you mean 'brake'?"),
        (40, 'a control is a name or a pair such as ("gas", 40), not 40'),
    ],
)
def test_a_bad_control_gets_one_line_and_changes_nothing(crossroads, control, message):
    world = crossroads()
    before = world.percepts()
    with pytest.raises(bp.InputError) as refusal:
        world.control(("gas", 10), control)
    assert str(refusal.value) == message
    assert (world.time, world.percepts()) == (0, before)


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--start", "100/90", "100/90 is a place with no road; the nearest is 90 m away, at 1"),
        ("--start", "5 Z Street", "a place with no road: unknown street 'Z Street'"),
        ("--start", "999 A Street", "is no building; the nearest is 313 A Street"),
        ("--start", "home", "should be an address such as"),
        ("--brakes", 3000, "brakes of 3000 gives 3000 kg only 1 m/s²"),
        ("--mass", 5, "mass should be greater than or equal to 100"),
        ("--signal-period", 5, "at least 20 seconds"),
        ("--ticks", 10**7, "over the limit of 1,000,000"),
        ("--mission", "race", "joy-ride"),
    ],
)
def test_a_bad_setting_gets_one_line(cli, flag, value, words):
    finished = cli("watch", *DRIVING, flag, value)
    assert (finished.status, finished.err.count("\n")) == (2, 1)
    assert words in finished.err


def test_numpy_s_single_precision_does_not_get_into_the_physics(crossroads):
    one, other = crossroads(), crossroads()
    one.control(("gas", np.float32(20)), ("steer", np.float32(1)))
    other.control(("gas", 20), ("steer", 1))
    assert json.dumps(one.percepts()) == json.dumps(other.percepts())


def test_a_manoeuvre_needs_a_road(crossroads):
    with pytest.raises(bp.InputError, match="the map has no road 99"):
        crossroads().act(Manoeuvre("left", 99))


@pytest.mark.parametrize(
    ("start", "heading"), [("300/-2", 0), ("300, 2", 180), ("206 a street", 0)]
)
def test_a_start_is_a_point_or_an_address(start, heading):
    first = bp.Driving(start=start).trace().iloc[0]
    assert (first.x, abs(first.y), abs(first.heading)) == pytest.approx((300, 1.75, heading))


def test_the_environment_passes_gymnasium_s_checker():
    with warnings.catch_warnings(action="error"):
        check_env(bp.driving_environment(mission="taxi"), skip_render_check=True)


def test_the_environment_steps_the_world_s_own_controls():
    environment, world = (
        bp.driving_environment(mission="joy-ride", ticks=20),
        bp.Driving(mission="joy-ride", ticks=20),
    )
    with pytest.raises(ResetNeeded):
        environment.step([0, 0])
    environment.reset(seed=4)
    world.reset(4)
    total, truncated = 0, False
    while not truncated:
        observation, reward, _, truncated, info = environment.step(np.float32([0.25, -0.125]))
        world.control(("gas", 25), ("steer", -35 / 8))
        total += reward
        assert observation in environment.observation_space
    assert environment.world.trace().equals(world.trace())
    assert total == pytest.approx(world.reward) and info["collisions"] > 0
    assert info["measures"] == pytest.approx(world.measures(), nan_ok=True)


@pytest.mark.parametrize(
    ("action", "message"),
    [([1.5, 0], "the pedal should be from -1 to 1, not 1.5"), ([0, math.nan], "wheel"), (1, "two")],
)
def test_an_action_out_of_range_gets_one_line(action, message):
    environment = bp.driving_environment(grid=2)
    environment.reset(seed=0)
    with pytest.raises(bp.InputError, match=message):
        environment.step(action)


@pytest.mark.filterwarnings("ignore:the means leave out")
def test_evaluate_sweeps_the_missions():
    missions = ["taxi", "police"]
    rows = bp.evaluate(
        world="driving", mission=missions, grid=3, ticks=300, agents=["every:2"], trials=2, jobs=1
    )
    taxi, police = (rows[rows.mission == mission] for mission in missions)
    assert taxi.jobs_done.sum() > 0 and taxi.tickets_issued.sum() == 0
    assert police.tickets_issued.sum() == police.jobs_done.sum() > 0


def test_a_replay_shows_the_street_every_two_seconds_and_changes_nothing(cli, tmp_path):
    flags = "--ticks", 120, "--cars", 20, "--pedestrians", 0.5, "--agents", "bold", "--json"
    assert cli("watch", *DRIVING, *flags).status == 0
    page = (tmp_path / "replay.html").read_text(encoding="utf-8")
    data = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    frames, parts = data["agents"][0]["frames"], data["agents"][0]["parts"]
    assert max(np.diff([frame[0] for frame in frames])) < 0.201
    roles = {shape[0] for shape in parts + data["backdrop"] if isinstance(shape, list)}
    assert {"lane", "centre", "building", "car", "pedestrian", "agent"} <= roles
    plain = bp.Agent(bp.Driving(grid=4, ticks=120, cars=20, pedestrians=0.5), "bold").run()
    assert f"{plain['average_speed']:.3f}" in page


def test_the_world_passes_the_checker():
    assert bp.check_world(bp.Driving(ticks=200)) is None
