import math
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdi_pomdp import Agent
from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.agents.strategies import Bold, Cautious
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.classic import search
from bdi_pomdp.worlds.classic.board import MOVES, OBSTACLE, TILE, ScoredHole

RIGHT, DOWN, LEFT, UP = MOVES


@st.composite
def pictures(draw):
    side, random = draw(st.integers(3, 7)), draw(st.randoms(use_true_random=True))
    marks = random.choices(".T#2", weights=[20, 3, 3, 1], k=side * side)
    agent, hole = random.sample(range(side * side), 2)
    marks[agent], marks[hole] = "A", "1"
    rows = ("".join(marks[start : start + side]) for start in range(0, side * side, side))
    return " ".join(rows), (hole % side, hole // side)


def fetch(board, hole, limit=10**9):
    agent, target = board.place(board.agent), board.place(hole)
    directions, work = search.fetch_tile(board.array(), board.width, agent, target, limit)
    return [MOVES[direction] for direction in directions], work


def fewest_moves(board, hole):
    """Breadth-first search over every (agent, tile) pair, for each tile in turn."""
    grid, least = range(board.width - 2), math.inf
    for origin in board.tiles:
        floor = {(x, y) for x in grid for y in grid} - {*board.obstacles, *board.tiles} | {origin}
        moves, queue = {(board.agent, origin): 0}, deque([(board.agent, origin)])
        while queue:
            (x, y), tile = state = queue.popleft()
            if tile in board.holes:
                least = min(least, moves[state]) if tile == hole else least
                continue
            for across, down in MOVES:
                agent = x + across, y + down
                pushed = (x + 2 * across, y + 2 * down) if agent == tile else tile
                if agent in floor and pushed in floor and (agent, pushed) not in moves:
                    moves[agent, pushed] = moves[state] + 1
                    queue.append((agent, pushed))
    return least


def seen(world, strategy=None):
    agent = Agent(world, strategy or Bold())
    agent.perceive()
    return agent


def time_to_score(world):
    agent = Agent(world, Bold())
    while not world.reward and not world.done:
        agent.step()
    return world.time


@settings(max_examples=400)
@given(pictures())
def test_a_route_is_as_short_as_exhaustive_search_finds(staged, drawn):
    picture, hole = drawn
    board = staged(picture).board
    before = bytes(board.cells)
    route, _ = fetch(board, hole)
    assert board.cells == before
    assert (len(route) or math.inf) == fewest_moves(board, hole)
    assert (hole not in board.after(route).holes) == board.fills(hole, route) == bool(route)


@settings(max_examples=200)
@given(pictures(), st.randoms(use_true_random=True))
def test_foresight_agrees_with_the_world(staged, drawn, random):
    picture, hole = drawn
    world = staged(picture)
    route, _ = fetch(world.board, hole)
    cell = random.randrange(world.settings.grid), random.randrange(world.settings.grid)
    if not world.board.at(cell) and cell != world.board.agent:
        world.add(
            cell,
            random.choice([TILE, OBSTACLE, ScoredHole(0, 1, 1), ScoredHole(0, 1, 2)]),
            math.inf,
        )
    foreseen = world.board.fills(hole, route)
    for move in route:
        world.act(move)
    assert foreseen == (hole not in world.board.holes and not world.bumps)


@pytest.mark.parametrize(
    ("picture", "moves"),
    [
        ("A.T.1", 3),
        # Round the tile in four moves, and two pushes.
        ("1AT. ....", 6),
        # One push, two moves to get above the tile, and one more push.
        ("... AT. ..1", 4),
        # Two pushes away from the hole make room to go round in four moves; then four pushes.
        ("1AT... ###...", 10),
        # One push; five moves to get below the second tile, and two pushes.
        ("AT2.. ..... ..T.. .....", 7),
    ],
)
def test_routes_worked_out_on_paper(staged, picture, moves):
    assert time_to_score(staged(picture, planning_cost=0)) == moves
    assert time_to_score(staged(picture, planning_cost=3)) == moves + 3


def test_the_search_stops_at_its_limit(staged):
    # Tiles in a square of four cannot be moved, so the hole behind them is out of reach.
    rows = ["A" + "." * 29, "..T" * 9 + "...", *["." * 30] * 24]
    rows += ["." * 26 + "TTTT", "." * 26 + "TTTT", "." * 26 + "TT..", "." * 26 + "TT.1"]
    board = staged(" ".join(rows)).board
    route, whole = fetch(board, (29, 29))
    assert (route, whole > 100_000) == ([], True)
    route, work = fetch(board, (29, 29), limit=5000)
    assert (route, 5000 <= work <= 5000 + 900) == ([], True)


@pytest.mark.parametrize("reasoning", ["before", "during"])
@pytest.mark.parametrize("name", ["bold", "cautious", "better-hole"])
def test_an_unreachable_hole_is_passed_over_and_never_hangs_the_agent(staged, name, reasoning):
    world = staged("A.T.1#1 .T...##", scores=[1, 100], planning_cost=0, reasoning=reasoning)
    measures = Agent(world, strategy_for(name, world)).run()
    assert (world.reward, measures["actions"], world.time) == (1, 3, 100)


def test_a_barred_move_ends_even_a_bold_agents_plan(staged):
    world = staged("A....T1 .......", planning_cost=0)
    agent = Agent(world, Bold())
    agent.step()
    world.add((3, 0), OBSTACLE, math.inf)
    agent.step()
    agent.step()
    assert (agent.intention.goal, list(agent.intention.plan)) == (None, [])
    assert agent.measures()["commitment"] == (3 - 1) / (5 - 1)
    # Four moves round the obstacle, and one push.
    measures = agent.run()
    assert (world.reward, measures["actions"], measures["barred_moves"]) == (10, 3 + 5, 1)


def test_a_hole_without_enough_tiles_is_not_begun(staged):
    assert Agent(staged("A.T.2"), Bold()).run()["actions"] == 0


@pytest.mark.parametrize(
    ("deliberator", "goal"), [("highest-score", (0, 0)), ("likely-value", (7, 0))]
)
def test_the_deliberators_weigh_holes_as_the_paper_says(staged, deliberator, goal):
    # Likely values: 90 / (3 + 6) = 10 and 20 / 1 = 20.
    agent = seen(staged("2..T.AT1 ........", scores=[90, 20], deliberator=deliberator))
    assert agent.beliefs.estimate_cost((0, 0))[0] == 9
    assert agent.beliefs.ranked()[0] == goal


def test_a_search_is_charged_by_the_cells_that_it_takes(staged):
    # Five cells for the pushes left, two to walk in, and three and four behind the pushed tile.
    _, work = fetch(staged("A.T..1").board, (5, 0))
    assert work == 5 + 2 + 3 + 4
    world = staged("A.T..1", planning_cost=2, search_cost=500)
    assert time_to_score(world) == 2 + 7 + 4


@pytest.mark.parametrize(("reasoning", "time"), [("before", 7 * 3), ("during", 2 + 7)])
def test_reasoning_during_moves_costs_no_time_but_the_first(staged, reasoning, time):
    world = staged("A......T1", planning_cost=2, reasoning=reasoning)
    agent = Agent(world, Cautious())
    while not world.reward:
        agent.step()
    assert (world.time, agent.actions) == (time, 7)


def test_the_next_hole_is_planned_from_where_the_old_plan_ends(staged):
    world = staged("A.T1.T1", scores=[90, 10], planning_cost=3, reasoning="during")
    agent = seen(world)
    agent.proceed(True)
    agent.perceive()
    agent.proceed(True)
    # The last move overlaps the deliberation, two steps are idle, and one move follows.
    assert (world.reward, world.time, agent.intention.goal) == (90, 8, (6, 0))
    assert list(agent.intention.plan) == [RIGHT, RIGHT]


@pytest.mark.parametrize(
    ("event", "deliberating"),
    [
        (None, ""),
        (((4, 0), OBSTACLE), "plan-broken any-hole filter:20 filter:21 better-hole"),
        (((4, 1), OBSTACLE), ""),
        (((0, 1), ScoredHole(1, 70, 1)), "any-hole filter:20"),
        (((5, 1), ScoredHole(1, 70, 1)), "any-hole filter:20 better-hole"),
        (((0, 1), ScoredHole(0, 99, 1)), ""),
    ],
)
def test_which_rules_answer_an_event(staged, event, deliberating):
    world = staged("A....T1 .......", scores=[50], planning_cost=0)
    agent = seen(world)
    agent.proceed(True)
    if event:
        world.add(*event, math.inf)
    agent.perceive()
    names = ["target-gone", "plan-broken", "any-hole", "filter:20", "filter:21", "better-hole"]
    rules = {name: strategy_for(name, world) for name in names}
    answering = [name for name in names if rules[name].reconsider(agent.beliefs, agent.intention)]
    assert answering == deliberating.split()
    assert rules["target-gone"].reconsider(agent.beliefs, Intention((3, 1), deque([LEFT])))


def test_features_weigh_a_rival_by_worth_steps_and_the_chance_that_it_lasts(staged):
    world = staged("A....T1 .......", scores=[50], planning_cost=0, life="1-20")
    agent = seen(world)
    assert world.features(agent.beliefs, agent.intention) == {"sound": False, "left": 0, "rival": 0}
    agent.proceed(True)
    world.add((5, 1), ScoredHole(1, 90, 1), math.inf)
    agent.perceive()
    # The goal has 19 lives left that it may have, of which 16 outlast the three moves before the
    # last push. The rival is guessed to be five moves away: 16 of 20.
    rival = (90 / 5 * 16 / 20) / (50 / 4 * 16 / 19)
    features = world.features(agent.beliefs, agent.intention)
    assert features == {"sound": True, "left": 4, "rival": pytest.approx(rival)}


def test_a_threshold_must_be_a_number(staged):
    with pytest.raises(InputError, match="V should be a number"):
        strategy_for("filter:nan", staged("A"))


def test_an_agent_that_does_not_look_follows_its_own_pushes(staged):
    class Blind(Bold):
        def should_look(self, beliefs, intention):
            return False

    world = staged("AT.1.T1", scores=[90, 10])
    assert Agent(world, Blind()).run()["holes_filled"] == 2
