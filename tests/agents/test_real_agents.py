"""A price for each plan, and an agent that keeps moving while it plans."""

import pytest

import bdi_pomdp as bp


class Track:
    """Each action names the place that it was planned for, and earns 1 if the agent is there."""

    def __init__(self, length=12, **planner):
        self.length, self.settings = length, planner

    done = property(lambda self: self.time >= self.length)

    def reset(self, seed):
        self.time = self.reward = self.place = 0
        self.done_actions = []

    def look(self):
        return self.place

    def act(self, action):
        self.done_actions.append(action)
        self.reward += action[1] == self.place
        self.time, self.place = self.time + 1, self.place + 1

    def wait(self, duration):
        self.time += duration

    def planner(self):
        planner = Stepper()
        vars(planner).update(self.settings)
        return planner

    def features(self, place, intention):
        return {"left": len(intention.plan)}


class Stepper(bp.Planner):
    plans, steps = 0, 6

    def predict(self, place, action):
        return place + (action is not None)

    def options(self, place, intention):
        return ["the end"]

    def plan(self, place, goal):
        self.plans += 1
        return [(self.plans, place + step) for step in range(self.steps)]


@pytest.mark.parametrize(("rule", "plans"), [("bold", 2), ("every:3", 4), ("cautious", 12)])
def test_the_price_comes_off_the_effectiveness(rule, plans):
    world = Track(planning_price=0.25)
    assert bp.Agent(world, rule).run()["effectiveness"] == 12 - plans / 4
    world.measures = lambda: {"effectiveness": 100}
    assert bp.Agent(world, rule).run()["effectiveness"] == 100 - plans / 4


@pytest.mark.parametrize("price", [-1, float("nan")])
def test_a_price_is_not_a_negative_reward(price):
    with pytest.raises(bp.InputError, match="planning_price should be 0 or more"):
        bp.check_world(Track(planning_price=price))


def test_an_environment_charges_the_price():
    pytest.importorskip("gymnasium")
    environment = bp.as_gymnasium(Track(planning_price=0.25))
    environment.reset()
    assert [environment.step(action)[1] for action in (1, 0, 1)] == [0.75, 1, 0.75]


def test_the_old_plan_is_followed_and_the_new_one_starts_where_it_leads():
    world = Track(planning_cost=2, follows_old_plan=True)
    measures = bp.Agent(world, "every:2").run()
    # With no plan to follow, the first deliberation is spent waiting.
    assert [plan for plan, _ in world.done_actions] == [1] * 4 + [2] * 4 + [3] * 2
    assert (measures["effectiveness"], measures["commitment"]) == (10, 3 / 5)
    assert bp.Agent(Track(planning_cost=2), "every:2").run()["effectiveness"] == 6


def test_an_old_plan_that_runs_out_leaves_the_agent_waiting():
    world = Track(11, planning_cost=3.5, follows_old_plan=True, steps=3)
    agent = bp.Agent(world, "every:2")
    for _ in range(3):
        agent.step()
    assert world.done_actions == [(1, 0), (1, 1), (1, 2), (2, 3)]
    assert world.time == 3.5 + 2 + 3.5 + 1


def test_a_planner_that_does_not_predict_plans_for_where_the_agent_was():
    world = Track(planning_cost=2, follows_old_plan=True, predict=lambda place, action: place)
    bp.Agent(world, "every:2").run()
    assert world.done_actions[3:5] == [(1, 3), (2, 2)]
