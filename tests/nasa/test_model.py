import math
from collections import Counter

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.statistics import paired_difference
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.nasa.controller import ACT, DELIBERATE, LOOK, STAGES, ControllerFollower
from bdi_pomdp.worlds.nasa.errand_model import ANY_FAULT, ErrandEvents, ErrandState
from bdi_pomdp.worlds.nasa.planner import CARRY, DONE, FETCH, Errand, Stage
from bdi_pomdp.worlds.nasa.world import NasaTileworld


def pushed(events, belief, actions):
    """The model's chance of each state after the actions, and the tiles placed on the way."""
    placed = 0
    for action in actions:
        before, belief = belief, Counter()
        for state, first in before.items():
            for (following, places), second in events.outcomes(state, action).items():
                belief[following] += first * second
                placed += first * second * places
    return belief, placed


def test_the_chance_that_a_blind_errand_works_is_as_on_paper():
    events = ErrandEvents(NasaTileworld(dynamism=20, latency=2).settings)
    start = {ErrandState(Stage(FETCH, 3), carry=2, seen=True): 1}
    # Five moves and a grasp, and no gust in the two steps of latency and four of commands.
    assert pushed(events, start, [ACT] * 7)[1] == pytest.approx(0.95**5 * 0.8 * math.exp(-0.02 * 6))


@pytest.mark.parametrize(
    "settings", [{}, {"dynamism": 40, "latency": 3}, {"grasp_failure": 0.4, "move_failure": 0.1}]
)
@pytest.mark.parametrize("commands", [2, 4, 6])
def test_the_model_gives_the_simulators_frequency_of_a_plan_that_still_works(settings, commands):
    world, works = NasaTileworld(tiles=1, goal="6,6", **settings), []
    planner = world.planner()
    for seed in range(600):
        world.reset(seed)
        world.agent, world.tiles = (2, 4), {(5, 4)}
        beliefs = planner.revise(None, (world.agent, False, frozenset(world.tiles)))
        plan = planner.plan(beliefs, Errand((5, 4), (6, 6)))
        for command in plan[:commands]:
            world.act(command)
        works.append(planner.revise(beliefs, world.look()).fills_gap(plan[commands:]))
    start = {ErrandState(Stage(FETCH, 3), carry=3, seen=True): 1}
    belief, _ = pushed(ErrandEvents(world.settings), start, [*[ACT] * commands, LOOK])
    good = sum(chance for state, chance in belief.items() if state.on_course) / (1 - ANY_FAULT)
    # Three standard errors.
    assert good == pytest.approx(np.mean(works), abs=0.06)


def test_the_model_gives_the_simulators_lengths_of_legs():
    world, fetches, carries = NasaTileworld(), [], []
    for seed in range(4):
        for agent in Simulation(world, strategy_for("check-results", world), seed).decisions():
            errand, length = agent.beliefs.shortest_errand()
            old = agent.intention
            if errand and old.goal and not old.plan and old.goal.cell in world.tiles:
                fetches.append(Stage.of(agent.planner.plan(agent.beliefs, errand)).left)
                carries.append(length - 2 - fetches[-1])
            agent.decide()
    lengths = ErrandEvents(world.settings).lengths
    mean = np.dot(lengths, range(len(lengths)))
    assert [np.mean(fetches), np.mean(carries)] == pytest.approx([mean, mean], rel=0.2)


def test_only_a_look_lets_a_deliberation_mend_a_plan():
    events = ErrandEvents(NasaTileworld(dynamism=0, move_failure=0).settings)
    for seen, mended in ((False, 0), (True, 1)):
        start = {ErrandState(Stage(CARRY, 2), astray=True, seen=seen): 1}
        belief, _ = pushed(events, start, [DELIBERATE])
        on_course = sum(chance for state, chance in belief.items() if state.on_course)
        assert on_course == pytest.approx(mended, abs=0.01)


def test_the_controller_drops_a_plan_that_it_sees_has_failed_at_the_grasp(controller):
    follower = ControllerFollower(controller)
    assert controller.made_by["converged"]
    assert controller.action(controller.start) == DELIBERATE
    assert [follower.looks_at(Stage(FETCH, left)) for left in (2, 1, 0)] == [False] * 3
    assert follower.looks_at(Stage(CARRY, 3))
    assert follower.observe(Stage(CARRY, 3), "bad") == DELIBERATE


def test_the_controller_looks_again_whatever_its_errands_are(controller):
    for first in STAGES:
        errand = [Stage(first.leg, left) for left in range(first.left, -1, -1)]
        errand += [Stage(CARRY, 1), Stage(CARRY, 0)] * (first.leg == FETCH) + [Stage(DONE)]
        # The shortest errands are over before a look would pay, so mix in some usual ones.
        usual = [*STAGES[2::-1], Stage(CARRY, 2), Stage(CARRY, 1), Stage(CARRY, 0), Stage(DONE)]
        assert any(map(ControllerFollower(controller).looks_at, errand + usual)), first


def test_the_controller_beats_a_good_fixed_interval(controller):
    world = NasaTileworld(steps=1000)
    ours, theirs = (
        run_trials(world, strategy_for(agent, world), range(25))["effectiveness"]
        for agent in (controller, "sense:6")
    )
    assert paired_difference(ours, theirs).mean > 0


def test_where_looks_are_free_it_takes_them_all():
    free = {"latency": 0, "sensing_cost": 0, "dynamism": 0, "grasp_failure": 0}
    policy = bp.compile(world="nasa", tolerance=0.05, threads=1, **free)
    measures = bp.Agent(NasaTileworld(steps=300, **free), policy).run()
    assert policy.actions == (ACT, DELIBERATE)
    assert measures["looks"] >= measures["actions"]
    assert measures["complete"] > 0.4
    assert "Looks are free" in bp.explain(policy).text


def test_a_hard_model_stops_at_its_own_time_limit_and_says_so(monkeypatch):
    monkeypatch.setattr(NasaTileworld.meta_models[0], "time_limit", 0.05)
    with pytest.warns(Warning) as caught:
        policy = bp.compile(world="nasa", dynamism=0, grid=25, sensing_cost=50, threads=1)
    assert "time limit" in str(caught[0].message)
    assert not policy.made_by["converged"]


@pytest.mark.parametrize("certain", [{"move_failure": 1}, {"dynamism": 1000, "sensing_cost": 40}])
def test_a_look_may_show_a_good_plan_even_where_mishaps_are_certain(certain):
    events = ErrandEvents(NasaTileworld(**certain).settings)
    belief, _ = pushed(events, {ErrandState(Stage(FETCH, 3), seen=True): 1}, [ACT, LOOK])
    assert "fetch:2:good" in {state.observation for state in belief}
