"""Error rates and weather against their settings, each within four standard errors."""

import math
import random
from statistics import fmean, stdev

import pytest

from bdi_pomdp.worlds.truckworld import Truckworld, events
from bdi_pomdp.worlds.truckworld.settings import hour_of

DRAWS = 2000


def has_rate(outcomes, chance):
    error = math.sqrt(chance * (1 - chance) / len(outcomes))
    return fmean(outcomes) == pytest.approx(chance, abs=4 * error)


def readings(world, sensor, target=None):
    read = world.truck.devices[sensor].read
    return [read(world.truck, world, target) for _ in range(DRAWS)]


@pytest.mark.parametrize("minute, noise", [(839, 0.1), (840, 0.3), (1439, 0.3), (1440, 0.1)])
def test_the_camera_errs_more_at_night_and_by_a_close_colour(yard, minute, noise):
    world = yard("drum", camera_noise=0.1, night_noise=0.3, minutes=2000)
    world.advance(minute)
    pictures = readings(world, "camera")
    colours = [picture.things[0].colour for picture in pictures]
    assert set(colours) == {"purple", "red", "orange"}
    assert has_rate([colour != "red" for colour in colours], noise)
    assert has_rate([picture.muddy["B"] for picture in pictures], noise)
    world.storm("A")
    assert has_rate([picture.muddy["B"] for picture in readings(world, "camera")], 1 - noise)


def test_the_sonar_invents_objects_and_misses_none(yard):
    world = yard(at_b=["drum"], sonar_noise=0.2)
    assert has_rate(readings(world, "sonar"), 0.2)
    assert all(readings(world, "sonar", "B"))
    assert world.sense("sonar", "B") is True
    assert not world.do("use", "sonar", "C")


def test_the_scale_weighs_a_held_thing_with_its_contents(yard):
    world = yard({"kind": "box", "holds": ["drum"]}, scale_noise=3)
    assert not world.do("use", "scale", "box 1")
    world.do("grasp", "left", "box 1")
    weights = readings(world, "scale", "box 1")
    assert fmean(weights) == pytest.approx(10 + 10 + 40, abs=4 * 3 / math.sqrt(DRAWS))
    assert stdev(weights) == pytest.approx(3, abs=4 * 3 / math.sqrt(2 * DRAWS))


def test_the_xray_mistakes_kinds(yard):
    world = yard({"kind": "box", "holds": ["drum"]}, xray_noise=0.25)
    assert has_rate([kinds != ("drum",) for kinds in readings(world, "xray", "box 1")], 0.25)


def test_mud_stops_trucks_at_the_set_rate(yard):
    world, stuck = yard(sticking=0.3), []
    for seed in range(400):
        world.reset(seed)
        world.storm("A")
        stuck.append(not world.do("drive", "B"))
    assert has_rate(stuck, 0.3)


def test_storms_depend_on_the_place_and_the_hour():
    world = Truckworld(minutes=1)
    days = 300
    settings = world.settings.model_copy(update={"minutes": 1440 * days, "dynamism": 2})
    storms = list(events.storms(world.map, settings, random.Random(0)))
    for name, place in world.map.places.items():
        expected = 0.5 * place.rain * days * 2
        count = sum(storm.place == name for storm in storms)
        assert count == pytest.approx(expected, abs=4 * math.sqrt(expected))
    # The mean of 1 + 0.8 cos over the half day around the peak is 1 + 1.6 / pi.
    assert has_rate([10 <= hour_of(storm.begins) < 22 for storm in storms], 0.5 + 0.8 / math.pi)
