import csv
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.agents.simulation import fresh
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds import streams
from bdi_pomdp.worlds.tileworld.geometry import (
    MOVES,
    distance,
    first_move,
    mean_distances,
    route,
    slipped,
)
from bdi_pomdp.worlds.tileworld.planner import Beliefs, SeenHole
from bdi_pomdp.worlds.tileworld.strategies import FollowTable
from bdi_pomdp.worlds.tileworld.world import LiveHole

RULES = ["bold", "cautious", "every:3", "target-gone", "nearer-hole", "any-hole", "dds", "sense:2"]
cells = st.tuples(st.integers(0, 12), st.integers(0, 12))
worlds = st.fixed_dictionaries(
    {
        "grid": st.integers(2, 9),
        "ticks": st.integers(1, 1500),
        "dynamism": st.integers(5, 90),
        "gestation": st.sampled_from(["60-240", "5-20", 30]),
        "planning_cost": st.integers(0, 4),
        "accessibility": st.sampled_from([1, 0.4, 0]),
        "determinism": st.sampled_from([1, 0.6, 0]),
        "noise": st.sampled_from([0, 0.3, 1]),
        "sensing_cost": st.integers(0, 2),
    }
)


def assert_engines_agree(world, strategy, seeds):
    compiled = world.run_compiled(strategy, seeds)
    for trial, seed in enumerate(seeds):
        plain = bp.Agent(world, fresh(strategy), seed=seed).run()
        np.testing.assert_equal({name: column[trial] for name, column in compiled.items()}, plain)


@settings(max_examples=300)
@given(worlds, st.sampled_from(RULES), st.integers(0, 2**63 - 3))
def test_the_compiled_engine_equals_the_plain_cycle(chosen, agent, seed):
    world = bp.Tileworld(**chosen)
    assert_engines_agree(world, strategy_for(agent, world), [seed, seed + 1])


@pytest.mark.parametrize(
    ("agent", "chosen"),
    [
        ("paper", {}),
        ("compiled", {"determinism": 0.8}),
        ("monitor", {"noise": 0.3}),
        ("monitor", {"noise": 0.1, "sensing_cost": 1, "determinism": 0.9}),
    ],
)
def test_the_engines_agree_on_compiled_policies(agent, chosen):
    world = bp.Tileworld(grid=7, dynamism=40, planning_cost=1, **chosen)
    assert_engines_agree(world, strategy_for(agent, world), range(8))


@pytest.mark.parametrize("seed", range(3))
def test_the_engines_agree_on_a_table_of_random_choices(seed):
    world, model = bp.Tileworld(grid=5, determinism=0.8), bp.compile(grid=5)
    choices = np.random.default_rng(seed).random(model.space.size) < 0.2
    table = type(model).from_choices(model.space, model.actions, choices, model.made_by)
    assert_engines_agree(world, FollowTable(table), range(8))


def test_every_row_of_the_reference_is_met(shared):
    with (shared / "tileworld" / "reference.csv").open() as file:
        rows = list(csv.DictReader(file))
    paper = bp.compile(model="paper")
    for row in rows:
        names = ("dynamism", "planning_cost", "accessibility", "determinism", "noise")
        world = bp.Tileworld(**{name: row[name] for name in names})
        strategy = strategy_for(paper if row["agent"] == "paper" else row["agent"], world)
        # Enough trials for a standard error of 0.002, going by the reference's own.
        trials = max(100, math.ceil(4000 * (float(row["standard_error"]) / 0.002) ** 2))
        found = run_trials(world, strategy, range(trials))
        mean = {name: np.nanmean(column) for name, column in found.items()}
        assert mean["effectiveness"] == pytest.approx(float(row["effectiveness"]), abs=0.01), row
        assert mean["commitment"] == pytest.approx(float(row["commitment"]), abs=0.03), row
        assert mean["actions"] == pytest.approx(float(row["actions"]), rel=0.05, abs=2), row


def test_the_streams_are_splitmix64():
    # The first outputs for the seed 1234567, as the generator's reference code gives them.
    expected = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [streams.scramble(1234567, number) for number in range(3)] == expected


def test_every_agent_meets_the_same_holes():
    met = []
    for agent in ("bold", "cautious"):
        world = bp.Tileworld(determinism=0.5, noise=0.2, dynamism=40)
        running, holes = bp.Agent(world, strategy_for(agent, world), seed=5), set()
        while not world.done:
            running.step()
            holes.update(world.holes)
        met.append((world.appeared, holes))
    (count, first), (other_count, second) = met
    assert count == other_count
    # A hole that falls where an agent stands is filled before it can be listed.
    assert len(first | second) <= count <= len(first & second) + 4


@given(cells, cells)
def test_a_route_is_shortest_and_goes_straight_first(start, goal):
    moves, cell = route(start, goal), start
    for move in moves:
        assert move == first_move(cell, goal)
        cell = cell[0] + move[0], cell[1] + move[1]
    assert (cell, len(moves)) == (goal, distance(start, goal))
    diagonal = [all(move) for move in moves]
    assert diagonal == sorted(diagonal)


def test_the_route_of_section_3_3():
    assert route((2, 0), (1, 3)) == [(0, 1), (0, 1), (-1, 1)]


def test_a_slip_takes_each_other_way():
    for move in MOVES:
        assert {slipped(move, (way + 0.5) / 7) for way in range(7)} == set(MOVES) - {move}


def test_mean_distances_match_brute_force():
    grid = list(np.ndindex(7, 7))
    expected = [np.mean([distance(cell, other) for other in grid]) for cell in grid]
    np.testing.assert_allclose(mean_distances(7).ravel(), expected)


def test_the_intended_hole_wins_a_tie_and_then_the_oldest():
    beliefs = Beliefs((0, 0), (SeenHole((5, 5), 90), SeenHole((2, 0), 60), SeenHole((0, 2), 30)))
    assert beliefs.closest() == beliefs.closest((5, 5)) == (2, 0)
    assert beliefs.closest((0, 2)) == (0, 2)


@pytest.mark.parametrize(("dies", "filled"), [(51, 2), (50, 0)])
def test_a_hole_must_outlast_the_planning_and_the_walk(dies, filled):
    world = bp.Tileworld(dynamism=10, planning_cost=2, gestation=10_000)
    agent = bp.Agent(world, strategy_for("bold", world))
    world.agent, world.holes = (0, 0), [LiveHole((3, 1), 0, dies), LiveHole((3, 1), 0, dies)]
    for _ in range(3):
        agent.step()
    assert (world.time, world.agent, world.reward) == (5, (3, 1), 10 * filled)
    assert (agent.actions, agent.deliberations) == (3, 1)


def test_the_edge_cancels_a_whole_move():
    world = bp.Tileworld()
    world.agent = (0, 5)
    world.act((-1, 1))
    assert (world.agent, world.time) == ((0, 5), 1)


def test_a_plain_python_strategy_is_asked_on_every_cycle():
    asked = []

    def like_every_3(beliefs, intention):
        asked.append(bool(intention.plan))
        return not intention.plan or intention.moves >= 3

    world = bp.Tileworld(planning_cost=0)
    mine = run_trials(world, like_every_3, [7])
    np.testing.assert_equal(mine, run_trials(world, strategy_for("every:3", world), [7]))
    assert len(asked) == 750
    assert set(asked) == {True, False}


def test_a_strategy_s_state_lasts_one_trial():
    class Tiring:
        cycles = 0

        def reconsider(self, beliefs, intention):
            self.cycles += 1
            return not intention.plan and self.cycles < 100

    world = bp.Tileworld()
    for strategy in (Tiring, Tiring()):
        first, second = run_trials(world, strategy, [3, 3])["deliberations"]
        assert first == second > 0


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"determinism": 40}, "determinism .* not 40; did you mean 0.4"),
        ({"dynamism": 0}, "dynamism should be greater than or equal to 1, not 0"),
        ({"dynamism": 2.5}, "dynamism should be a whole number, not 2.5"),
        ({"grid": True}, "grid should be a number"),
        ({"noise": "nan"}, "noise should be"),
        ({"life": "960-240"}, "life should run from low to high"),
        ({"gestation": "often"}, "gestation should be a whole number or a range"),
        ({"dynamsim": 3}, "did you mean 'dynamism'"),
        ({"life": 10**7, "ticks": 10**7, "gestation": 1}, "holes at once, over the limit"),
    ],
)
def test_a_bad_setting_is_named(chosen, message):
    with pytest.raises(bp.InputError, match=message):
        bp.Tileworld(**chosen)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("cautous", "did you mean 'cautious'"),
        ("every", "write it as every:K"),
        ("every:0", "whole number from 1"),
        ("bold:3", "takes no number"),
        ("missing.npz", "cannot read missing.npz"),
    ],
)
def test_a_bad_agent_is_named(agent, message):
    with pytest.raises(bp.InputError, match=message):
        strategy_for(agent, bp.Tileworld())
