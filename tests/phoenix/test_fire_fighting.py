"""Bulldozers, the boss and whole trials."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import bdi_pomdp as bp
from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.worlds.phoenix import strategies
from bdi_pomdp.worlds.phoenix.beliefs import Attack, BossBeliefs, Report, Work
from bdi_pomdp.worlds.phoenix.fire import Weather
from bdi_pomdp.worlds.phoenix.rings import STEPS_PER_HECTARE, cheapest_ring, cost_of
from bdi_pomdp.worlds.phoenix.world import Phoenix
from tests.phoenix.scenes import caught, do, lit, marked, meadow, run

few = settings(max_examples=6, deadline=None, derandomize=True)
WEST_WIND = {"wind_speed": 15, "wind_from": "W"}


def reported(world):
    return {world.terrain.place(cell) for cell, _ in world.look("boss").reports}


def test_work_takes_what_the_ground_asks():
    map = meadow(20, 2, (0, 0), roads=marked((2, 20), (3, 0), (4, 0)))
    map["cover"][0, 2] = "forest"
    world = lit(map, 19, 0)
    assert do(world, "cut", 0, 0) == pytest.approx(4)
    assert do(world, "drive", 1, 1) == pytest.approx(1.2 * math.sqrt(2))
    assert do(world, "drive", 2, 0) == pytest.approx(1.8 * math.sqrt(2))
    assert [do(world, "cut", 2, 0) for _ in range(2)] == pytest.approx([5, 5])
    assert world.measures()["line_cut"] == 0.1
    assert do(world, "cut", 2, 0) == pytest.approx(5)
    assert world.measures()["line_cut"] == 0.2
    assert [do(world, "drive", x, 0) for x in (3, 4)] == pytest.approx([1.575, 0.75])
    with pytest.raises(bp.InputError, match="cannot drive"):
        do(world, "drive", 9, 0)


def test_a_gradient_of_a_half_halves_the_rate_of_work():
    world = lit(meadow(20, 1, (5, 0), elevation=50 * np.arange(20)[None]), 19, 0)
    assert do(world, "drive", 6, 0) == pytest.approx(2.4)


def test_a_bulldozer_with_an_empty_tank_does_nothing_until_it_refuels():
    world = lit(meadow(20, 1, (0, 0)), 19, 0, fuel_hours=5 / 60)
    assert do(world, "cut", 0, 0)
    assert do(world, "drive", 1, 0) is None
    assert do(world, "refuel", 0, 0) == 15
    assert do(world, "drive", 1, 0)


def test_a_line_that_outlasts_the_tank_is_finished_after_refuelling():
    world = lit(meadow(21, station=(10, 11)), 10, 10, fuel_hours=0.3, moisture=30, hours=4)
    assert run(world)["contained"] == 1
    # Four cuts of 4 minutes and the drives between them take more than the tank's 18.
    assert len(world.fire.cleared) >= 4


def test_a_bulldozer_is_lost_after_ten_minutes_in_flames_unless_it_flees():
    world = lit(meadow(9, station=(4, 4)), 4, 4, hours=1)
    world.advance(2)
    assert world.is_active("bulldozer_1")
    world.advance(3)
    assert not world.is_active("bulldozer_1")
    assert not world.look("boss").crew
    assert run(world, "idle")["bulldozers_lost"] == 1
    assert run(world, "breach")["bulldozers_lost"] == 0


def test_the_boss_knows_only_what_is_reported():
    unseen = lit(meadow(15, station=(0, 0)), 3, 0, watchtowers=0)
    unseen.advance(7)
    assert not reported(unseen)
    # The fire comes within 200 m after 40 minutes.
    unseen.advance(9)
    assert reported(unseen) == {(2, 0)}

    watched = lit(meadow(15, station=(0, 0)), 11, 7, tower_sight=400)
    watched.advance(1.9)
    assert not reported(watched)
    watched.advance(2)
    assert reported(watched) == {(11, 7)}
    watched.advance(10.5)
    assert caught(watched, 12, 7) == 40
    assert reported(watched) == {(11, 7), (10, 7)}

    far = lit(meadow(15, station=(0, 0)), 12, 12, watchtowers=0, hours=2)
    assert run(far, "cautious")["deliberations"] == 0


@pytest.mark.parametrize(("planning_cost", "saved"), [(1, 4), (4, 3)])
def test_a_fire_in_a_corridor_is_stopped_as_worked_out_on_paper(planning_cost, saved):
    """The tower reports after 10 minutes, and the orders go out after planning and 1 more.

    The bulldozer hears at its next look, thinks for a tenth of the boss's time, drives at 1.2
    minutes a cell and cuts for 4. The fire reaches the next cell at minute 40, and in 3 hours 4.
    """
    cover = np.full((3, 9), "water")
    cover[1, 1:8] = "grass"
    map = {"cover": cover, "stations": marked((3, 9), (7, 1))}
    map["buildings"] = 2 * marked((3, 9), (5, 1))
    measures = run(lit(map, 1, 1, planning_cost=planning_cost, hours=3))
    drive = 1.2 * (saved + 1)
    assert measures["time_to_contain"] == pytest.approx(15 + 5.5 * planning_cost + drive + 4)
    assert (measures["area_saved"], measures["buildings_saved"]) == (saved, 2)
    assert measures["effectiveness"] == pytest.approx((saved + 20) / 25)
    assert measures["line_cut"] == 0.1


@settings(few, max_examples=15)
@given(st.integers(0, 2**32))
def test_the_ring_is_the_cheapest_of_all_that_shut_the_fire_in(seed):
    random, shape = np.random.default_rng(seed), (3, 3)
    cover, buildings = random.integers(0, 4, shape), random.poisson(0.2, shape)
    cover[1, 1] = cover[0, 0] = 0
    terrain = lit({"cover": cover, "buildings": buildings}, 0, 0).terrain
    fuel = [(x, y) for y, x in np.argwhere(cover < 3).tolist()][1:]

    def cost(line):
        patches, _ = ndimage.label((cover < 3) & ~marked(shape, *line))
        lost = (1 + 10 * buildings)[patches == patches[0, 0]].sum()
        return sum(terrain.cut[terrain.cell(*place)] for place in line) + STEPS_PER_HECTARE * lost

    lines = (line for size in range(3) for line in itertools.combinations(fuel, size))
    ring = cheapest_ring(terrain, [terrain.cell(0, 0)], lambda cell: False)
    assert cost_of(terrain, ring, ()) == pytest.approx(cost(list(map(terrain.place, ring.line))))
    assert cost_of(terrain, ring, ()) <= min(map(cost, lines)) + 0.01


def test_a_boss_that_thinks_again_keeps_a_line_that_will_hold():
    world = lit(meadow(25, station=(2, 12)), 8, 12, WEST_WIND, bulldozers=4, hours=3)
    steady = run(world, "breach")
    assert run(world, ["cautious", *["breach"] * 4])["area_burnt"] <= steady["area_burnt"]
    assert steady["contained"] == 1


def test_after_a_shift_of_wind_the_envelope_saves_more_than_boldness():
    shift = {25: {"wind_from": "N"}}
    world = lit(meadow(31, station=(2, 8)), 8, 8, WEST_WIND, shift, bulldozers=4, hours=5)
    assert run(world, "envelope:10")["area_burnt"] < run(world, "bold")["area_burnt"]


def test_the_signs_that_rules_go_by():
    attack = Attack(Weather(15, 350, 8), 0, 0, 1, due={1: 4, 2: 6}, expected={5: 9})
    beliefs = BossBeliefs(7, Weather(10, 20, 8), {}, [Report(5, 6)], cleared={2: 5})
    intention = Intention(attack, ["monitor"], age=7)
    assert strategies.features(beliefs, intention) == {
        "role": "boss",
        "alarm": False,
        "crew_lag": 5,
        "fire_lead": 15,
        "wind_turn": 30,
        "wind_rise": -5,
        "age": 35,
        "work_left": 1,
    }
    rules = strategies.Envelope, strategies.Wind, strategies.Period
    for rule, below, above in zip(rules, (14, 29, 35), (15, 30, 36), strict=True):
        assert rule(below).reconsider(beliefs, intention)
        assert not rule(above).reconsider(beliefs, intention)
    beliefs.time = 3
    assert strategies.crew_lag(beliefs, attack) == -5
    beliefs.reports.append(Report(1, 3))
    assert strategies.Breach().reconsider(beliefs, intention)


def test_with_the_defaults_most_fires_are_contained():
    world = Phoenix()
    trials = [run(world, "breach", seed) for seed in range(8)]
    assert np.mean([each["contained"] for each in trials]) > 0.75
    assert np.mean([each["effectiveness"] for each in trials]) > 0.7
    assert world.reward == pytest.approx(trials[-1]["effectiveness"] - 1)
    assert run(world, "idle", 7)["effectiveness"] == 0


@few
@given(st.integers(0, 2**40), st.sampled_from(["bold", "cautious", "envelope:10"]), st.randoms())
def test_a_seed_repeats_whatever_the_order_of_the_agents(seed, agent, random):
    world, shuffled = (Phoenix(grid=24, hours=2, bulldozers=3) for _ in range(2))
    run(shuffled, "bold", seed + 1)
    random.shuffle(shuffled.members)
    assert run(world, agent, seed) == pytest.approx(run(shuffled, agent, seed), nan_ok=True)
    assert (world.fire.burnt, world.fire.cleared) == (shuffled.fire.burnt, shuffled.fire.cleared)
    assert world.crew.machines == shuffled.crew.machines


@few
@given(st.integers(0, 2**40), st.floats(0.5, 3))
def test_fighting_never_makes_a_cell_burn_sooner_and_no_line_burns(seed, dynamism):
    world = Phoenix(grid=24, hours=4, dynamism=dynamism)
    run(world, "idle", seed)
    unfought = world.fire.burnt
    measures = run(world, "wind:30", seed)
    assert all(time >= unfought[cell] - 1e-9 for cell, time in world.fire.burnt.items())
    assert not world.fire.burnt.keys() & world.fire.cleared.keys()
    assert measures["area_saved"] == len(unfought) - len(world.fire.burnt)


@pytest.mark.parametrize("agent", ["bold", "cautious", "envelope:10"])
@pytest.mark.parametrize("wall", ["water", "fire"])
def test_a_bulldozer_that_is_walled_in_hangs_no_trial(wall, agent):
    around = [(x, y) for x in (1, 2, 3) for y in (1, 2, 3) if (x, y) != (2, 2)]
    map = meadow(12, station=(2, 2), rivers=marked((12, 12), *around * (wall == "water")))
    map["cover"][2, 2] = "rock"
    fires = {1: [{"x": x, "y": y} for x, y in around]} if wall == "fire" else {}
    world = lit(map, 8, 8, later=fires, hours=0.5, planning_cost=0)
    assert run(world, agent)["line_cut"] == 0
    assert world.time == 6


def test_a_bulldozer_crosses_a_river_by_the_bridge():
    rivers = np.zeros((15, 15))
    rivers[:, 4] = 1
    map = meadow(15, 15, (0, 12), rivers=rivers, roads=marked((15, 15), (4, 0)))
    world = lit(map, 10, 10, moisture=20, hours=4)
    simulation, visited = Simulation(world, strategies.Breach()), set()
    for agent in simulation.decisions():
        visited.add(world.terrain.place(world.crew.machines["bulldozer_1"].cell))
        agent.decide()
    assert {(x, y) for x, y in visited if x == 4} == {(4, 0)}
    assert simulation.measures()["contained"] == 1


def test_the_boss_cannot_drive():
    with pytest.raises(bp.InputError, match="no action for boss"):
        lit(meadow(3), 1, 1).begin("boss", Work("drive", 0))
