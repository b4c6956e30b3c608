"""Pursuit and the Tileworld of rivals, with the planner and the rules, in scenes on paper."""

from collections import deque
from dataclasses import replace

import pytest

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold, Cautious
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.mice import Command, Goal, Kind
from bdi_pomdp.worlds.mice.pursuit import Pursuit
from bdi_pomdp.worlds.mice.strategies import RULES
from bdi_pomdp.worlds.mice.tileworld import TileRace


def when_scored(world, strategy):
    """The time at which the team first sees that it has scored."""
    for agent in Simulation(world, strategy).decisions():
        if world.reward:
            return world.time
        agent.decide()
    return None


@pytest.mark.parametrize(
    ("rows", "captors"),
    [
        ((".p.", "pep", ".p."), 4),
        (("ep.", "p..", "..."), 2),
        ((".w.", "wep", ".w."), 1),
        ((".p.", "pep", "..p"), 0),
        (("ew.", "w..", "..p"), 0),
    ],
)
def test_an_evader_is_caught_when_it_cannot_move_and_a_pursuer_is_beside_it(drawn, rows, captors):
    world = drawn(*rows, base=Pursuit)
    world.begin("pursuer_0", Command())
    world.advance(1)
    assert world.measures()["effectiveness"] == bool(captors)
    assert world.measures()["first_score"] == (1 / captors if captors else 0)


def test_an_evader_flees(drawn):
    world = drawn("pe..", "ww..", base=Pursuit)
    world.advance(8)
    assert world.board.present["evader_0"].cell == (1, 0)
    world.advance(9)
    assert world.board.present["evader_0"].cell == (2, 0)


def test_two_pursuers_close_a_corner(drawn):
    # A step to plan, and then two moves each.
    assert when_scored(drawn("e..p", "....", "....", "p...", base=Pursuit), Bold()) == 3


def test_a_pursuer_that_cannot_see_the_evader_comes_when_it_is_told(drawn):
    rows = "ep........", *["." * 10] * 8, "p........."
    times = [
        when_scored(
            drawn(*rows, base=Pursuit, sight=1, dynamism=0.1, **messages), RULES["plan-broken"]
        )
        for messages in ({"message_delay": 0}, {"message_delay": 6}, {"message_range": 0})
    ]
    assert times[0] < times[1] < (times[2] or 200)


def test_two_pairs_join_in_one_hunt(drawn):
    rows = ["." * 12] * 12
    rows[2], rows[9] = ".pep........", "........pep."
    assert when_scored(drawn(*rows, base=Pursuit, dynamism=0.01), RULES["plan-broken"]) < 30


def test_a_carrier_links_carries_and_unlinks(drawn):
    # Plan, 2 moves, link; plan, 3 moves, unlink.
    world = drawn("c.t..h", base=TileRace)
    assert when_scored(world, Bold()) == 9
    assert list(world.board.present) == ["carrier_0"]


def test_a_loaded_carrier_goes_round_another_tile(drawn):
    # Plan, move, link; plan, 4 moves, unlink. It takes the nearer tile, which wins the tie.
    assert when_scored(drawn("ctth", "....", base=TileRace), Bold()) == 9


def test_a_rival_spoils_a_plan_and_the_outlook_says_so(drawn):
    world, outlooks = drawn("c.t....c", base=TileRace, steps=6), []
    for agent in Simulation(world, Bold()).decisions():
        if agent.beliefs.me.name == "carrier_1":
            outlooks.append(tuple(world.features(agent.beliefs, agent.intention).values())[:2])
        agent.decide()
    assert outlooks == [("none", 0), ("sound", 4), ("gone", 3), ("gone", 2), ("gone", 1)]


@pytest.mark.parametrize(
    ("rule", "fires"),
    [
        (RULES["target-gone"], False),
        (RULES["plan-broken"], True),
        (RULES["drift:R"](0.2), True),
        (RULES["drift:R"](0.25), False),
        (RULES["better-goal:S"](2), True),
        (RULES["better-goal:S"](3), False),
    ],
)
def test_the_rules_when_a_target_has_come_a_cell_nearer(drawn, rule, fires):
    world = drawn("a....b")
    agent = next(Simulation(world, Bold()).decisions())
    agent.proceed(True)
    agent.resume()
    agent.intention.plan.popleft()
    world.board.move(world.team["ant_0"], (1, 0))
    world.board.move(world.board.present["box_0"], (4, 0))
    agent.perceive()
    features = world.features(agent.beliefs, agent.intention)
    assert features == {"status": "shifted", "distance": 4, "drift": 1, "saving": 2}
    assert rule.reconsider(agent.beliefs, agent.intention) is fires


@pytest.mark.parametrize("strategy", [Bold(), Cautious(), RULES["plan-broken"]])
@pytest.mark.parametrize("planning_cost", [0, 1])
def test_a_walled_in_agent_never_hangs_a_trial(drawn, strategy, planning_cost):
    glass = [replace(kind, opaque=False) for kind in Pursuit.kinds]
    rows = ".w...", "wpw.e", ".w..."
    world = drawn(*rows, base=Pursuit, kinds=glass, planning_cost=planning_cost, steps=30)
    assert Simulation(world, strategy).run(cap=31)
    assert world.team["pursuer_0"].cell == (1, 1)


def test_goals_behind_a_wall_do_not_hide_one_that_can_be_reached(drawn):
    glass = [replace(kind, opaque=False) for kind in TileRace.kinds]
    world = drawn("ttwc.....t", "ttw......h", "ttw", "www", base=TileRace, kinds=glass)
    assert when_scored(world, RULES["plan-broken"]) < 30


def test_a_member_that_is_removed_stops_and_the_rest_go_on(drawn):
    def interact(self, board):
        if doomed := board.present.get("bee_0"):
            board.remove(doomed)

    kinds = Kind("ant", speed=1), Kind("bee", speed=2), Kind("cat")
    methods = {"interact": interact, "team": ("ant", "bee"), "target": "cat"}
    world = drawn("ab..", kinds=kinds, methods=methods, steps=10, planning_cost=0)
    (simulation := Simulation(world, Bold())).run()
    ant, bee = simulation.agents
    assert (ant.actions, bee.actions) == (10, 1)
    assert world.features(ant.beliefs, ant.intention)["kind"] == "ant"


def test_a_member_remembers_what_is_out_of_sight_until_it_sees_it_gone_or_time_passes(drawn):
    world = drawn("ba..", "b...", sight=1)
    planner, ant = world.planner("ant_0"), world.team["ant_0"]

    def known(cell):
        world.board.move(ant, cell)
        return [box.name for box in planner.revise(None, world.look("ant_0")).known("box")]

    assert known((1, 0)) == ["box_0", "box_1"]
    world.board.remove(world.board.present["box_0"])
    assert known((3, 0)) == ["box_0", "box_1"]
    assert known((1, 0)) == ["box_1"]
    world.advance(29)
    assert known((3, 0)) == ["box_1"]
    world.advance(30)
    assert known((3, 0)) == []


def test_a_member_that_never_looks_again_keeps_track_of_its_own_moves(drawn):
    class Blind(Cautious):
        def should_look(self, beliefs, intention):
            return False

    world = drawn("a...b", steps=20)
    Simulation(world, Blind()).run()
    assert (world.team["ant_0"].cell, world.failures) == ((4, 0), 0)


@pytest.mark.parametrize(
    ("goals", "words"),
    [
        (lambda box: None, "should return its goals"),
        (lambda box: [box], "should give Goal"),
        (lambda box: [Goal(box, [0, 1])], "side should be a tuple"),
        (lambda box: [Goal(box, [Command(link=box.name)])], "side should be a tuple"),
        (lambda box: [Goal(box, finish=Command(link=box.name))], "finish should be a list"),
    ],
)
def test_a_slip_in_a_scenarios_goals_is_named(drawn, goals, words):
    world = drawn("a.b", methods={"goals": lambda self, beliefs: goals(*beliefs.known("box"))})
    with pytest.raises(InputError, match=words):
        Simulation(world, Bold()).run(cap=2)


def test_a_drawn_route_ends_at_its_goal_while_a_move_is_under_way(drawn):
    world = drawn("a..b")
    plan = deque([Command((1, 0))] * 3)
    intention = Intention(Goal(*world.look("ant_0").seen), plan)

    def route():
        shapes = world.scene().member_frame("ant_0", None, intention)
        return next(list(shape.points) for shape in shapes if shape.role == "plan")

    assert route() == [(0, 0), (3, 0)]
    world.begin("ant_0", plan[0])
    world.advance(0.5)
    assert route() == [(1, 0), (3, 0)]
