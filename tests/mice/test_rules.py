"""Small scenes, each worked out on paper."""

import pytest

from bdi_pomdp.worlds.mice import Command, Kind

RIGHT, DOWN, LEFT, UP = map(Command, [(1, 0), (0, 1), (-1, 0), (0, -1)])
STAY = Command()


def step(world, *commands):
    """The members do these commands at once. Returns the numbers of those that failed."""
    for member, command in zip(world.members, commands, strict=True):
        world.begin(member, command)
    return sorted(world.members.index(each) for each in world.advance(world.time + 1))


def cells(world, kind="ant"):
    return [agent.cell for agent in world.board.agents(kind)]


def seen(world, member="ant_0"):
    return [each.name for each in world.look(member).seen]


def test_a_queue_moves_up_together(drawn):
    world = drawn("aaa.")
    assert step(world, RIGHT, RIGHT, RIGHT) == []
    assert cells(world) == [(1, 0), (2, 0), (3, 0)]


@pytest.mark.parametrize("row", ["aaaw", "aaa"])
def test_a_queue_stops_together_at_a_wall_or_the_edge(drawn, row):
    world = drawn(row)
    assert step(world, RIGHT, RIGHT, RIGHT) == [0, 1, 2]
    assert cells(world) == [(0, 0), (1, 0), (2, 0)]


def test_two_cannot_pass_through_each_other_but_four_can_circle(drawn):
    world = drawn("aa", "aa")
    assert step(world, RIGHT, LEFT, STAY, STAY) == [0, 1]
    assert step(world, RIGHT, DOWN, UP, LEFT) == []
    assert cells(world) == [(1, 0), (1, 1), (0, 0), (0, 1)]


def test_the_loser_of_a_cell_stops_the_one_behind_it(drawn):
    world = drawn("aa.a", methods={"priority": lambda self, board, agent: agent.cell[0]})
    assert step(world, RIGHT, RIGHT, LEFT) == [0, 1]
    assert cells(world) == [(0, 0), (1, 0), (2, 0)]


def test_equal_priorities_stop_both(drawn):
    world = drawn("a.a", methods={"priority": lambda self, board, agent: 0})
    assert step(world, RIGHT, LEFT) == [0, 1]


def test_one_that_cannot_move_anyway_wins_no_cell(drawn):
    world = drawn("a.a", "bw.", methods={"priority": lambda self, board, agent: -agent.cell[0]})
    assert step(world, Command((1, 0), link="box_0"), LEFT) == [0]
    assert cells(world) == [(0, 0), (1, 0)]


def test_a_load_keeps_its_place_beside_its_carrier_until_it_is_let_go(drawn):
    world = drawn("ab..", "....")
    assert step(world, Command((0, 1), link="box_0")) == []
    assert step(world, RIGHT) == []
    assert (cells(world), cells(world, "box")) == ([(1, 1)], [(2, 1)])
    assert step(world, Command((-1, 0), unlink="box_0")) == []
    assert (cells(world), cells(world, "box")) == ([(0, 1)], [(2, 1)])
    assert step(world, Command(unlink="box_0")) == [0]


@pytest.mark.parametrize("name", ["box_0", "wall_0", "ant_0", "nobody"])
def test_a_link_needs_another_agent_that_is_near_and_can_be_carried(drawn, name):
    assert step(drawn("wa.b"), Command(link=name)) == [0]


def test_one_of_two_gets_a_load_and_keeps_it(drawn):
    world, grab = drawn("aba"), Command(link="box_0")
    (loser,) = step(world, grab, grab)
    assert step(world, grab, grab) == [0, 1]
    assert world.board.present["box_0"].carrier.name == f"ant_{1 - loser}"


def test_two_cannot_carry_each_other_and_the_carried_one_can_break_free(drawn):
    world = drawn("aa.", "...")
    assert step(world, Command(link="ant_1"), Command(link="ant_0")) == [0, 1]
    assert step(world, Command((1, 0), link="ant_1"), DOWN) == [1]
    assert step(world, STAY, Command((0, 1), unlink="ant_0")) == []
    assert cells(world) == [(1, 0), (2, 1)]


def test_speeds_set_how_often_agents_act_and_dynamism_spares_the_team(drawn):
    kinds = Kind("ant", speed=0.25), Kind("box", speed=0.25), Kind("cat", speed=1.5)
    methods = {"behave": lambda self, board, agent: RIGHT}
    world = drawn("a" + "." * 39, "b", "c", kinds=kinds, methods=methods, dynamism=2)
    assert world.begin("ant_0", RIGHT) == 4
    world.advance(9)
    # The box moves at 2, 4, 6 and 8. The cat moves every 21/64 of a step: 27 times before 9.
    assert [cells(world, kind.name) for kind in kinds] == [[(1, 0)], [(4, 1)], [(27, 2)]]


def test_walls_hide_what_lies_behind_them(drawn):
    assert seen(drawn("aw.b", "..b.", "b...", "...b")) == ["box_1", "box_2", "box_3"]
    # The line to (2, 1) runs between two cells, and it takes both to block it.
    assert seen(drawn("aw.b", ".wb.", "b...", "...b")) == ["box_2"]


def test_an_agent_senses_only_its_kinds_and_so_far_and_not_through_an_opaque_mover(drawn):
    ant = Kind("ant", speed=1, sight=2, senses="box", opaque=True)
    world = drawn("aab", "...", "c.b", "b..", kinds=(ant, Kind("box"), Kind("cat")))
    assert seen(world) == ["box_1"]
    step(world, STAY, DOWN)
    assert seen(world) == ["box_0"]


def test_a_message_arrives_once_after_its_delay_and_within_range(drawn):
    world = drawn("a.aa", message_range=2, message_delay=3)
    step(world, Command(send="hello"), STAY, STAY)
    heard = []
    for _ in range(4):
        heard.append([world.look(member).messages for member in world.members])
        step(world, STAY, STAY, STAY)
    silence = [[], [], []]
    assert heard == [silence, silence, [[], [("ant_0", "hello")], []], silence]


def test_a_successor_comes_on_time_whatever_became_of_the_last(drawn):
    world = drawn("ab.", kinds=(Kind("ant", speed=1), Kind("box", life=(10, 10))), dynamism=2)
    world.board.remove(world.board.present["box_0"])
    names = []
    for time in (4, 5, 9, 10):
        world.advance(time)
        names.append([box.name for box in world.board.agents("box")])
    assert names == [[], ["box_1"], ["box_1"], ["box_2"]]


def test_an_agent_that_a_scenario_adds_acts_in_its_turn(drawn):
    def spread(self, board, agent):
        self.burning = agent.cell

    def interact(self, board):
        if cell := vars(self).pop("burning", None):
            board.add("box", (cell[0] + 1, cell[1]))

    kinds = Kind("ant", speed=1), Kind("box", speed=1, blocks="box")
    world = drawn("b...", "a", kinds=kinds, methods={"behave": spread, "interact": interact})
    world.advance(3)
    assert cells(world, "box") == [(0, 0), (1, 0), (2, 0)]
    world.advance(9)
    assert len(cells(world, "box")) == 4
