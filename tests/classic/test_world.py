import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdi_pomdp import Agent
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.classic.board import EMPTY, HOLE, MOVES, OBSTACLE, TILE, ScoredHole
from bdi_pomdp.worlds.classic.world import ClassicTileworld

RIGHT, DOWN, LEFT, UP = MOVES

seeds = st.integers(0, 2**62)
walks = st.lists(st.sampled_from(MOVES), min_size=30, max_size=120)
small_worlds = st.fixed_dictionaries(
    {
        "grid": st.integers(3, 8),
        "ticks": st.just(400),
        "dynamism": st.integers(2, 12),
        "gestation": st.sampled_from(["1-3", "10-40"]),
        "life": st.just("20-150"),
        "decay": st.sampled_from([0, 0.5]),
        "tile_density": st.sampled_from([0, 0.2, 0.45]),
        "tile_life": st.just("20-200"),
        "obstacle_density": st.sampled_from([0, 0.1, 0.45]),
        "obstacle_life": st.just("20-200"),
        "deliberator": st.sampled_from(["likely-value", "highest-score"]),
        "reasoning": st.sampled_from(["before", "during"]),
        "planning_cost": st.integers(0, 4),
        "search_cost": st.sampled_from([0, 10]),
    }
)
agents = st.sampled_from(["bold", "cautious", "every:3", "target-gone", "filter:0", "better-hole"])


def play(world, moves):
    for move in moves:
        world.act(move)
    return world


@pytest.mark.parametrize(
    ("picture", "agent", "tiles"),
    [
        ("A..", (1, 0), []),
        ("A#.", (0, 0), []),
        ("..A", (2, 0), []),
        ("A1.", (1, 0), []),
        ("AT.", (1, 0), [(2, 0)]),
        ("AT#", (0, 0), [(1, 0)]),
        (".AT", (1, 0), [(2, 0)]),
        ("ATT.", (0, 0), [(1, 0), (2, 0)]),
        ("AT2", (1, 0), []),
    ],
)
def test_one_move_to_the_right(staged, picture, agent, tiles):
    world = play(staged(picture), [RIGHT])
    assert (world.board.agent, world.board.tiles, world.time) == (agent, tiles, 1)


def test_a_hole_pays_only_when_its_last_tile_falls_in(staged):
    world = play(staged("AT2.. ..... ..T.. .....", scores=[70]), [RIGHT])
    assert (world.reward, world.board.holes) == (0, {(2, 0): ScoredHole(0, 70, 1)})
    play(world, [DOWN, DOWN, DOWN, RIGHT, UP, UP])
    assert (world.reward, world.board.holes, world.board.tiles) == (70, {}, [])


@pytest.mark.parametrize(("decay", "won"), [(0, 70), (0.5, 55), (3, 0)])
def test_a_score_decays_until_the_last_push_begins(staged, decay, won):
    world = staged("A..T.1", scores=[70], decay=decay, dynamism=10)
    assert play(world, [RIGHT] * 4).reward == won


def test_a_pushed_tile_vanishes_on_time_from_where_it_then_is(staged):
    world = staged("A....")
    world.add((1, 0), TILE, until=3)
    assert play(world, [RIGHT, RIGHT]).board.tiles == [(3, 0)]
    world.wait(1)
    assert world.board.tiles == []


def test_the_end_of_a_filled_hole_does_not_take_its_successor(staged):
    world = staged("AT.")
    world.add((2, 0), ScoredHole(0, 5, 1), until=3)
    play(world, [RIGHT]).add((2, 0), ScoredHole(1, 9, 1), until=50)
    world.wait(10)
    assert world.board.holes == {(2, 0): ScoredHole(1, 9, 1)}


class Audited(ClassicTileworld):
    """Checks each move against the board before it."""

    def add(self, cell, content, until):
        assert self.board.at(cell) == EMPTY
        assert cell != self.board.agent
        super().add(cell, content, until)

    def act(self, action):
        self.before, self.action = self.board.after([]), action
        return super().act(action)

    def wait(self, duration):
        if before := vars(self).pop("before", None):
            self.audit(before, self.board)
        super().wait(duration)
        board = self.board
        assert sorted(self._number_at) == sorted([*board.tiles, *board.obstacles, *board.holes])
        assert board.cells.count(HOLE) == len(board.holes)
        assert board.at(board.agent) not in (TILE, OBSTACLE)

    def audit(self, before, after):
        (x, y), (across, down) = before.agent, self.action
        assert after.agent in [(x, y), (x + across, y + down)]
        assert all(0 <= coordinate < self.settings.grid for coordinate in after.agent)
        assert after.obstacles == before.obstacles
        assert after.agent not in before.obstacles
        assert set(after.tiles) - set(before.tiles) <= {(x + 2 * across, y + 2 * down)}

        def surplus(board):
            return len(board.tiles) - sum(hole.needs for hole in board.holes.values())

        assert surplus(after) == surplus(before)


@given(small_worlds, seeds, walks)
def test_no_walk_passes_an_obstacle_or_loses_a_tile(settings, seed, walk):
    world = Audited(**settings)
    world.reset(seed)
    assert 0 <= play(world, walk).reward <= world.offered


@given(small_worlds, seeds, agents)
def test_agents_keep_the_rules_and_a_seed_repeats(settings, seed, name):
    world = Audited(**settings)
    first = Agent(world, strategy_for(name, world), seed=seed).run()
    assert 0 <= first["effectiveness"] <= 1
    np.testing.assert_equal(Agent(world, strategy_for(name, world), seed=seed).run(), first)


@given(small_worlds, seeds, agents)
def test_beliefs_built_from_changes_equal_the_board(settings, seed, name):
    world = ClassicTileworld(**settings)
    strategy = strategy_for(name, world)
    agent = Agent(world, strategy, seed=seed)
    while not world.done:
        agent.perceive()
        beliefs, board = agent.beliefs, world.board
        assert (beliefs.cells, beliefs.holes) == (board.cells, board.holes)
        assert (beliefs.agent, beliefs.tick) == (board.agent, world.tick)
        agent.proceed(strategy.reconsider(beliefs, agent.intention))


@given(small_worlds, seeds)
def test_a_long_wait_is_many_short_ones(settings, seed):
    long, short = ClassicTileworld(**settings), ClassicTileworld(**settings)
    long.reset(seed)
    short.reset(seed)
    long.wait(25)
    for _ in range(25):
        short.wait(1)
    assert long.look() == short.look()


def test_every_agent_meets_the_same_objects():
    class Logged(ClassicTileworld):
        def reset(self, seed):
            self.log = []
            super().reset(seed)

        def add(self, cell, content, until):
            self.log.append(((content, until), cell))
            super().add(cell, content, until)

    world, logs = Logged(), []
    for name in ("bold", "better-hole"):
        Agent(world, strategy_for(name, world), seed=4).run()
        logs.append(dict(world.log))
    assert list(logs[0]) == list(logs[1])
    # An object goes elsewhere only if a pushed tile or the agent is in its way.
    assert np.mean([logs[0][each] == logs[1][each] for each in logs[0]]) > 0.9


@pytest.mark.parametrize("steps", [0, 700])
def test_each_kind_keeps_its_own_density(steps):
    world, counts = ClassicTileworld(tile_density=0.05, obstacle_density=0.2), []
    for seed in range(100):
        world.reset(seed)
        world.wait(steps)
        counts.append([len(world.board.tiles), len(world.board.obstacles), len(world.board.holes)])
    for mean, expected in zip(np.mean(counts, 0), [20, 80, 4 if steps else 0], strict=True):
        assert abs(mean - expected) <= 4 * math.sqrt(expected / 100)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": 2}, "grid should be greater than or equal to 3, not 2"),
        ({"tile_density": 10}, "did you mean 0.1"),
        ({"tile_density": 0.5, "obstacle_density": 0.5}, "at most 0.9, not 1"),
        ({"capacity": "0-3"}, "capacity should run from low to high"),
        ({"capacity": 101}, "capacity should be at most 100, not 101"),
        ({"deliberator": "best"}, "'likely-value' or 'highest-score', not 'best'"),
        ({"ticks": 10**9, "tile_life": 1}, "over the limit"),
        ({"decay": "nan"}, "decay"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        ClassicTileworld(**settings)


def test_a_diagonal_move_is_refused():
    with pytest.raises(InputError, match=r"not \(1, 1\)"):
        ClassicTileworld().act((1, 1))
