import copy
import os
import subprocess
import sys
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold, Cautious
from bdi_pomdp.worlds.grid import FOUR_MOVES, chebyshev, manhattan
from bdi_pomdp.worlds.mice import Command, Kind, Scenario
from bdi_pomdp.worlds.mice.commands import carry_out
from bdi_pomdp.worlds.mice.sight import is_hidden
from bdi_pomdp.worlds.mice.world import Mice

NAMES = "ant", "bee", "cat"
SEEDS = st.integers(0, 2**32)


class Jostle(Scenario):
    """Everyone moves, links and unlinks at random."""

    team, target = "ant", "bee"

    def behave(self, board, agent):
        near = [n for n, other in board.present.items() if manhattan(agent.cell, other.cell) <= 1]
        choices = [(0, 0), *FOUR_MOVES], [None, *near], [None, *near]
        return Command(
            *(each[int(len(each) * board.chance(agent, at))] for at, each in enumerate(choices))
        )

    def interact(self, board):
        for agents in board.cells.values():
            for one, other in combinations(agents, 2):
                assert one.kind.name not in other.kind.blocks
                assert other.kind.name not in one.kind.blocks
        for agent in board.present.values():
            assert board.grid.holds(agent.cell) and agent in board.cells[agent.cell]
            assert all(each.carrier is agent for each in agent.carried)
            carrier = agent
            for _ in board.present:
                carrier = carrier and carrier.carrier
            assert carrier is None, "a ring of links"
            assert not agent.carrier or manhattan(agent.cell, agent.carrier.cell) <= 1


@st.composite
def crowds(draw):
    some = st.lists(st.sampled_from(NAMES), unique=True)
    kinds = [
        Kind(
            name,
            draw(st.integers(1, 5)),
            speed=draw(st.sampled_from([1, 0.5, 2, 0.7])),
            life=None if name == "ant" else draw(st.sampled_from([None, (1, 6)])),
            blocks=draw(st.just(NAMES) | some),
            carries=draw(some),
        )
        for name in NAMES
    ]
    world = Mice(scenario=type("Crowd", (Jostle,), {"kinds": kinds}), grid=4, dynamism=1)
    world.reset(draw(SEEDS))
    return world


def jostle(world, turns):
    for _ in range(turns):
        for member, agent in world.team.items():
            duration = world.begin(member, world.scenario.behave(world.board, agent))
        world.advance(world.time + duration)


def state(board):
    return {
        name: (each.cell, each.carrier and each.carrier.name)
        for name, each in board.present.items()
    }


@settings(max_examples=80)
@given(crowds())
def test_no_two_blocking_agents_share_a_cell_and_links_hold(world):
    jostle(world, 10)
    world.scenario.interact(world.board)


@settings(max_examples=80)
@given(crowds(), st.integers(0, 3), st.randoms(use_true_random=True))
def test_the_order_of_the_commands_changes_nothing(world, turns, dice):
    jostle(world, turns)
    outcomes = []
    for _ in range(2):
        board = copy.deepcopy(world.board)
        agents = dice.sample([*board.present.values()], len(board.present))
        commands = {agent: world.scenario.behave(board, agent) for agent in agents}
        failed = carry_out(board, commands, world.scenario.priority)
        outcomes.append((state(board), {agent.name for agent in failed}))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("by_link", [False, True])
def test_each_of_four_rivals_wins_a_quarter_of_the_lots(drawn, by_link):
    world, wins = drawn(".a.", "aba", ".a."), dict.fromkeys(range(4), 0)
    for seed in range(600):
        world.reset(seed)
        for member, move in zip(world.members, [(0, 1), (1, 0), (-1, 0), (0, -1)], strict=True):
            world.begin(member, Command(link="box_0") if by_link else Command(move))
        (winner,) = {*world.members} - {*world.advance(1)}
        wins[world.members.index(winner)] += 1
    # Chi-squared with three degrees of freedom, at the 0.1% level.
    assert sum((count - 150) ** 2 / 150 for count in wins.values()) < 16.27


@settings(max_examples=20)
@given(SEEDS, st.integers(0, 25))
def test_a_look_finds_what_a_check_of_all_pairs_finds(seed, sight):
    world = Mice(scenario="tileworld", sight=sight)
    world.reset(seed)
    agents = world.board.present.values()
    walls = {agent.cell for agent in agents if agent.kind.opaque}
    for name, eye in world.team.items():
        expected = [
            other.name
            for other in agents
            if other is not eye
            and not other.kind.fixed
            and chebyshev(eye.cell, other.cell) <= sight
            and not is_hidden(other.cell, eye.cell, walls)
        ]
        assert [each.name for each in world.look(name).seen] == sorted(expected)


@settings(max_examples=8)
@given(SEEDS, st.sampled_from(["pursuit", "tileworld"]))
def test_a_seed_repeats_and_brings_the_same_newcomers_to_any_team(seed, scenario):
    world = Mice(scenario=scenario, steps=30, dynamism=8)

    def run(strategy):
        (simulation := Simulation(world, strategy, seed)).run()
        return world.board.appeared, simulation.measures(), state(world.board)

    first, other, again = run(Bold()), run(Cautious()), run(Bold())
    assert first == again != other
    assert first[0] == other[0]


def test_a_seed_repeats_under_any_hash_seed():
    code = """
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.worlds.mice.world import Mice
for scenario in "pursuit", "tileworld":
    world = Mice(scenario=scenario, steps=60)
    Simulation(world, world.rules()["plan-broken"], 5).run()
    print(world.measures(), [agent.cell for agent in world.team.values()])
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in "12"
    )
    assert first == second != b""


@pytest.mark.parametrize(("scenario", "team_size"), [("pursuit", 7), ("tileworld", 1)])
@pytest.mark.parametrize("planning_cost", [0, 2])
def test_a_trial_ends_on_a_full_grid(scenario, team_size, planning_cost):
    crowded = {"grid": 4, "population": 0.25, "targets": 1, "team_size": team_size}
    world = Mice(scenario=scenario, steps=40, dynamism=8, planning_cost=planning_cost, **crowded)
    assert len(world.board.cells) == 16
    assert Simulation(world, Cautious()).run(cap=40 * team_size + 1)
