"""How fire spreads, against closed forms. In calm, level grass it runs 100 m in 40 minutes."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from bdi_pomdp.worlds.phoenix.fire import Event, Weather
from tests.phoenix.scenes import caught, lit, marked, meadow

few = settings(max_examples=20, deadline=None, derandomize=True)
weathers = st.builds(Weather, st.floats(0, 100), st.floats(0, 360), st.floats(0, 10))


def burnt_out(world):
    world.fire.burn_until(math.inf)
    return world


def test_a_calm_fire_on_level_ground_is_round_within_three_percent():
    world = burnt_out(lit(meadow(31), 15, 15))
    places = [(x, y) for x in range(31) for y in range(31) if (x, y) != (15, 15)]
    late = [caught(world, x, y) / (40 * math.hypot(x - 15, y - 15)) for x, y in places]
    # A square would be 29% early on the diagonals, and a diamond 41% late.
    assert min(late) == pytest.approx(1)
    assert max(late) < 1.03


@pytest.mark.parametrize(("point", "x", "y"), [("W", 1, 0), ("north", 0, 1), (135, -1, -1)])
def test_in_wind_it_is_an_ellipse_that_is_lit_at_the_rear_focus(point, x, y):
    world = burnt_out(lit(meadow(11), 5, 5, {"wind_speed": 20, "wind_from": point}))
    head, eccentricity = 40 * math.hypot(x, y) / 5, math.sqrt(3) / 2
    assert caught(world, 5 + x, 5 + y) == pytest.approx(head)
    assert caught(world, 5 - y, 5 + x) == pytest.approx(head / (1 - eccentricity))
    assert caught(world, 5 - x, 5 - y) == pytest.approx(head / (1 - eccentricity) ** 2 / 4)


@few
@given(st.floats(5, 40), st.floats(0, 360))
def test_it_runs_downwind_from_any_quarter(speed, bearing):
    world = lit(meadow(31), 15, 15, {"wind_speed": speed, "wind_from": bearing})
    cells = world.fire.burn_until(12 * 8 / (1 + speed / 5))
    x, y = np.mean([world.terrain.place(cell) for cell in cells], axis=0) - 15
    assert abs((math.degrees(math.atan2(x, -y)) - bearing) % 360 - 180) < 10


@few
@given(st.floats(0, 35))
def test_ten_degrees_of_slope_double_its_rate_uphill_and_halve_it_downhill(degrees):
    heights = np.arange(7)[None] * 100 * math.tan(math.radians(degrees))
    world = burnt_out(lit(meadow(7, 1, elevation=heights), 3, 0))
    assert caught(world, 6, 0) == pytest.approx(120 / 2 ** (degrees / 10))
    assert caught(world, 0, 0) == pytest.approx(120 * 2 ** (degrees / 10))


def test_fuel_moisture_and_dynamism_set_its_pace():
    map = {"cover": [["grass", "brush", "forest", "rock", "grass"]]}
    world = burnt_out(lit(map, 0, 0))
    minutes = [caught(world, x, 0) for x in range(5)]
    assert minutes == pytest.approx([0, 20 + 100 / 3, 20 + 400 / 3, np.inf, np.inf])
    assert caught(burnt_out(lit(map, 0, 0, moisture=16)), 1, 0) == pytest.approx(2 * minutes[1])
    assert caught(burnt_out(lit(map, 0, 0, dynamism=4)), 1, 0) == pytest.approx(minutes[1] / 4)


def test_a_step_under_way_goes_on_at_the_new_winds_rate():
    gale = {30: {"wind_speed": 20, "wind_from": "W"}}
    world = burnt_out(lit(meadow(3, 1), 0, 0, later=gale))
    assert [caught(world, x, 0) for x in (1, 2)] == pytest.approx([30 + 10 / 5, 32 + 40 / 5])


@settings(few, max_examples=60)
@given(st.integers(0, 2**32), weathers, weathers, st.floats(0.1, 0.5))
def test_it_burns_just_what_lines_and_water_leave_joined_to_it(seed, first, second, density):
    random, shape = np.random.default_rng(seed), (12, 12)
    barred = (random.random(shape) < density) & ~marked(shape, (6, 6))
    line = barred & (random.random(shape) < 0.7)
    map = meadow(12, rivers=barred & ~line, elevation=random.random(shape) * 80)
    world = lit(map, 6, 6, first._asdict())
    world.fire.events.append(Event(1, second))
    # The first steps are under way when the line is finished.
    world.fire.burn_until(0)
    for y, x in np.argwhere(line).tolist():
        world.fire.clear(world.terrain.cell(x, y))
    patches, _ = ndimage.label(~barred)
    burnt = marked(shape, *map_places(burnt_out(world)))
    assert np.array_equal(burnt, patches == patches[6, 6])
    is_shut_in = not (burnt[[0, -1]].any() or burnt[:, [0, -1]].any())
    assert (world.fire.contained_at(world.terrain.cell(6, 6)) is not None) == is_shut_in


def map_places(world):
    return map(world.terrain.place, world.fire.burnt)


def test_a_bridge_carries_no_fire_but_a_road_does():
    road = np.ones((1, 4))
    world = burnt_out(lit(meadow(4, 1, roads=road, rivers=[[0, 0, 1, 0]]), 0, 0))
    assert [caught(world, x, 0) for x in (1, 2, 3)] == pytest.approx([400 / 3, np.inf, np.inf])
