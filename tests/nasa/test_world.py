import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.running import run_trial, run_trials
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.grid import manhattan
from bdi_pomdp.worlds.nasa.planner import ErrandPlanner, NasaBeliefs
from bdi_pomdp.worlds.nasa.world import COMMANDS, Gust, NasaTileworld

RIGHT, DOWN, LEFT, UP = COMMANDS[:4]

chances = st.sampled_from([0, 0.3, 1])
worlds = st.builds(
    NasaTileworld,
    grid=st.integers(3, 5),
    tiles=st.integers(2, 9),
    goal=st.just("XX"),
    steps=st.integers(1, 80),
    dynamism=st.sampled_from([0, 30, 300]),
    grasp_failure=chances,
    move_failure=chances,
    latency=st.integers(0, 4),
    sensing_cost=st.integers(0, 2),
    planning_cost=st.integers(0, 2),
)
seeds = st.integers(0, 2**40)
# A number is a wait.
scripts = st.lists(st.sampled_from([*COMMANDS, "grasp", "look", 1, 3]), min_size=10, max_size=40)
few = settings(max_examples=25)


def play(world, script):
    for step in script:
        if isinstance(step, int):
            yield world.wait(step)
        else:
            yield world.look() if step == "look" else world.act(step)


@few
@given(worlds, seeds, scripts)
def test_tiles_are_conserved_on_the_grid_and_no_command_reports(world, seed, script):
    world.reset(seed)
    for step, answer in zip(script, play(world, script), strict=True):
        # Two tiles on one cell would be one in the set.
        assert len(world.tiles) + world.holding == world.settings.tiles
        assert all(0 <= at < world.settings.grid for at in sum(world.tiles, world.agent))
        assert (answer is None) == (step != "look")
    assert world.time <= world.settings.steps


@few
@given(worlds, seeds, scripts)
def test_commands_run_in_order_after_the_latency_and_before_a_later_look(world, seed, script):
    world.reset(seed)
    posted, ran, run = [], [], world._run
    world._run = lambda command: (ran.append((world.time, command)), run(command))
    for step in script:
        if step in COMMANDS:
            posted.append((world.time + 1 + world.settings.latency, step))
        list(play(world, [step]))
        assert ran == [entry for entry in posted if entry[0] <= world.time]
        assert step != "look" or world.done or ran == posted


@few
@given(worlds, seeds, scripts)
def test_the_winds_do_not_depend_on_what_the_agent_does(world, seed, script):
    world.reset(seed)
    list(play(world, script))
    time, gust = world.time, world.last_gust
    world.reset(seed)
    world.wait(time)
    assert world.last_gust == gust


@few
@given(worlds, seeds, st.sampled_from(["cautious", "interval:3", "check-carry", "doubt:0.3"]))
def test_a_seed_repeats(world, seed, agent):
    first = run_trial(world, strategy_for(agent, world), seed)
    run_trial(world, strategy_for("bold", world), seed + 1)
    np.testing.assert_equal(run_trial(world, strategy_for(agent, world), seed), first)
    assert 0 <= first["complete"] <= first["effectiveness"] <= 1


@few
@given(st.integers(2, 9), st.integers(0, 3), seeds, scripts)
def test_beliefs_without_a_look_are_true_if_nothing_goes_wrong(tiles, latency, seed, script):
    calm = {"dynamism": 0, "grasp_failure": 0, "move_failure": 0}
    world = NasaTileworld(grid=3, tiles=tiles, goal="XX", latency=latency, **calm)
    world.reset(seed)
    beliefs = world.planner().revise(None, world.look())
    for command in (step for step in script if step in COMMANDS):
        world.act(command)
        beliefs = beliefs.after(command)
    assert beliefs[:3] == world.look()


@few
@given(seeds, st.integers(8, 30))
def test_the_plan_is_the_shortest_that_fills_a_gap(seed, tiles):
    world = NasaTileworld(tiles=tiles)
    world.reset(seed)
    beliefs = NasaBeliefs(*world.look(), world.settings)
    errand, length = beliefs.shortest_errand()
    plan, goal = ErrandPlanner(world.settings).plan(beliefs, errand), set(world.settings.pattern)
    moves = min(
        manhattan(world.agent, tile) + manhattan(tile, cell)
        for tile in world.tiles - goal
        for cell in goal - world.tiles
    )
    assert len(plan) == length == moves + 2
    assert beliefs.is_good(plan)
    assert not beliefs.fills_gap(plan[1:])


def test_an_errand_worked_out_on_paper(scene):
    # Look until 2, plan until 4, and post six commands until 10. The last runs in step 11.
    world = scene((0, 0), [(2, 0)], steps=20)
    agent = bp.Agent(world, "sense:9")
    world.agent, world.tiles = (0, 0), {(2, 0)}
    measures = agent.run()
    assert (measures["actions"], measures["deliberations"], world.tiles) == (6, 1, {(4, 0)})
    assert measures["effectiveness"] == measures["complete"] == world.reward == 10 / 20


@pytest.mark.parametrize(
    ("rule", "looks_after"),
    [
        ("interval:4", [4, 8]),
        ("sense:4", [4, 7]),
        ("check-grasp", [3]),
        ("check-results", [3, 7]),
        ("check-carry", [3, 6]),
        # Only a failure that can happen raises a doubt.
        ("doubt:0.1", [7]),
    ],
)
def test_each_rule_looks_where_it_says(scene, rule, looks_after):
    # Two moves, a grasp, three moves and a release; then two moves towards the second tile.
    world = scene((0, 0), [(2, 0), (0, 4)], goal="4,1 4,4")
    agent, found = bp.Agent(world, rule), []
    world.agent, world.tiles = (0, 0), {(2, 0), (0, 4)}
    agent.step()
    for posted in range(1, 9):
        looks = world.looks
        agent.step()
        found += [posted] * (world.looks - looks)
    assert found == looks_after


def test_a_wind_can_take_a_tile_while_its_grasp_is_queued(scene):
    world = scene((1, 0), [(1, 0)], latency=2)
    world.act("grasp")
    world.blow(Gust(0, 1, DOWN, 3))
    assert world.look() == ((1, 0), False, {(1, 3)})


@pytest.mark.parametrize(
    ("gust", "tiles"),
    [
        (Gust(0, 1, RIGHT, 1), {(1, 1), (3, 1), (4, 1), (2, 2)}),
        (Gust(0, 1, RIGHT, 9), {(2, 1), (3, 1), (4, 1), (2, 2)}),
        (Gust(0, 1, LEFT, 2), {(0, 1), (1, 1), (2, 1), (2, 2)}),
        (Gust(0, 2, UP, 2), {(0, 1), (2, 0), (3, 1), (2, 1)}),
    ],
)
def test_a_gust_piles_tiles_against_the_edge(scene, gust, tiles):
    world = scene((0, 0), [(0, 1), (2, 1), (3, 1), (2, 2)])
    world.blow(gust)
    assert world.tiles == tiles


def test_a_held_tile_does_not_blow_and_cannot_go_on_another(scene):
    world = scene((0, 0), [(0, 0), (0, 1)], latency=0)
    world.act("grasp")
    world.blow(Gust(0, 0, RIGHT, 2))
    list(play(world, [DOWN, "release", "grasp"]))
    assert world.look() == ((0, 1), True, {(0, 1)})


def test_a_failed_move_goes_to_each_other_neighbour_alike(scene):
    world, ends = scene((2, 2), [(0, 0)], latency=0, move_failure=0.6), []
    while not world.done:
        world.agent = (2, 2)
        world.act(RIGHT)
        ends.append(world.agent)
    shares = [ends.count(cell) / len(ends) for cell in [(3, 2), (1, 2), (2, 1), (2, 3)]]
    assert shares == pytest.approx([0.4, 0.2, 0.2, 0.2], abs=0.03)
    assert world.failures == len(ends) - ends.count((3, 2))


def test_the_reward_moves_with_the_effectiveness():
    world, rewards, scores = NasaTileworld(steps=600), [], []
    for agent in ("cautious", "sense:2", "check-grasp"):
        for seed in range(4):
            scores.append(run_trial(world, strategy_for(agent, world), seed)["effectiveness"])
            rewards.append(world.reward)
    assert np.corrcoef(rewards, scores)[0, 1] > 0.7


def test_an_agent_that_never_grasps_ends_its_trial():
    world = NasaTileworld(grasp_failure=1, move_failure=1, steps=200)
    assert run_trials(world, strategy_for("check-grasp", world), [0])["failures"] > 0
    world.reset(0)
    world.wait(math.inf)
    assert world.time == 200


@pytest.mark.parametrize("command", [(1, 1), "jump", None, [1, 0]])
def test_an_unknown_command_is_refused(command):
    with pytest.raises(InputError, match="a command is one of"):
        NasaTileworld().act(command)
