"""Several agents in one world, each with its own beliefs, strategy and planning time."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold, Cautious, Every
from bdi_pomdp.agents.teams import Team


class Walker(bp.Planner):
    def __init__(self, planning_cost):
        self.planning_cost = planning_cost

    def options(self, beliefs, intention):
        return ["on"]

    def plan(self, beliefs, goal):
        return ["step"] * 4


class Lanes:
    """Walkers that never meet, unless the lane is narrow: then steps taken together all fail."""

    def __init__(self, first_cost=1.0, second_cost=3.0, narrow=False):
        self.costs, self.narrow = {"first": first_cost, "second": second_cost}, narrow
        self.members = list(self.costs)

    def reset(self, seed):
        self.time, self.reward, self.done = 0, 0, False
        self.steps, self.begun = {member: [] for member in self.members}, []

    def planner(self, member):
        return Walker(self.costs[member])

    def look(self, member):
        return member, len(self.steps[member])

    def begin(self, member, action):
        self.begun.append(member)
        return 1

    def advance(self, time):
        begun, self.begun = self.begun, []
        collided = self.narrow and len(begun) > 1
        for member in [] if collided else begun:
            self.steps[member].append(self.time)
            self.reward += 1
        self.time, self.done = time, time >= 20
        return begun if collided else []


class Lane:
    """One walker of `Lanes`, alone."""

    def __init__(self, cost):
        self.cost = cost

    done = property(lambda self: self.time >= 20)

    def reset(self, seed):
        self.time, self.reward, self.steps = 0, 0, []

    def planner(self):
        return Walker(self.cost)

    def look(self):
        return None

    def act(self, action):
        self.steps.append(self.time)
        self.time += 1

    def wait(self, duration):
        self.time += duration


def test_each_agent_thinks_for_its_own_time_while_the_other_moves():
    simulation = Simulation(world := Lanes(), Team((Bold(), Cautious())))
    assert simulation.run()
    assert world.steps["first"] == [time for time in range(20) if time % 5]
    assert world.steps["second"] == [3, 7, 11, 15, 19]
    assert [agent.beliefs for agent in simulation.agents] == [("first", 15), ("second", 4)]
    assert simulation.measures()["deliberations"] == 4 + 5


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.5, 1, 2.25]), st.integers(1, 5)), min_size=2, max_size=2
    )
)
def test_agents_that_never_meet_do_what_each_would_alone(walkers):
    costs, intervals = zip(*walkers, strict=True)
    Simulation(world := Lanes(*costs), Team(tuple(map(Every, intervals)))).run()
    for member, (cost, interval) in zip(world.members, walkers, strict=True):
        bp.Agent(alone := Lane(cost), Every(interval)).run()
        assert world.steps[member] == alone.steps


def test_actions_begun_together_meet_and_a_failure_ends_the_intention():
    simulation = Simulation(world := Lanes(1, 1, narrow=True), Bold())
    simulation.run()
    assert world.reward == 0
    assert [agent.deliberations for agent in simulation.agents] == [10, 10]


def test_a_shared_strategy_is_copied_for_each_agent():
    class Counting:
        asked = 0

        def reconsider(self, beliefs, intention):
            self.asked += 1
            return not intention.plan

    simulation = Simulation(Lanes(), Counting())
    simulation.run()
    assert [agent.strategy.asked for agent in simulation.agents] == [16, 11]


def test_the_cap_stops_a_trial_which_can_then_go_on():
    simulation = Simulation(world := Lanes(), Bold())
    assert not simulation.run(cap=5)
    assert simulation.run()
    assert world.reward == 16 + 11


def test_the_verbs_take_a_shared_world(cli, monkeypatch):
    bp.check_world(Lanes)
    agents = {"bold": "bold", "mixed": ["bold", "cautious"]}
    rows = bp.evaluate(world=Lanes, agents=agents, trials=2, jobs=1)
    assert list(rows.effectiveness) == [27, 27, 21, 21]
    with pytest.raises(bp.InputError, match="team of 1 does not fit a world with 2 members"):
        bp.evaluate(world=Lanes, agents={"few": ["bold"]}, jobs=1)
    monkeypatch.syspath_prepend(__file__.rpartition("test_")[0])
    watched = cli("watch", "--world", "test_shared_worlds:Lanes", "--agents", "bold", "--json")
    assert watched.json["agents"]["bold"]["effectiveness"] == 27
