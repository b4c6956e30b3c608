"""Both directions, on the real package."""

import copy
import pickle
import random

import numpy as np
import pytest
from formats.model_texts import dense

import bdi_pomdp as bp

pomdp_py = pytest.importorskip("pomdp_py")
tiger = pytest.importorskip("pomdp_py.problems.tiger.tiger_problem")
bridge = pytest.importorskip("bdi_pomdp.interop.pomdp_py")


@pytest.fixture(scope="module")
def solved():
    model = bridge.from_agent(tiger.TigerProblem.create().agent, 0.95)
    return model, bp.solve(model)


def test_its_tiger_has_the_known_value(solved):
    model, solution = solved
    assert list(model.action_names) == ["listen", "open-left", "open-right"]
    assert solution.lower - 1e-5 <= 19.371368 <= solution.upper + 1e-5
    assert bp.solve(model, horizon=3).lower == pytest.approx(2.3098)


@pytest.mark.parametrize("loop", ["controller", "vectors", "vectors and its own update"])
def test_our_planner_drives_its_agent(solved, loop):
    model, solution = solved
    policy = solution.controller() if loop == "controller" else solution
    planner = bridge.to_planner(model, policy)
    assert isinstance(planner, pomdp_py.Planner)
    for side, door in (("tiger-left", "open-right"), ("tiger-right", "open-left")):
        agent, heard, taken = tiger.TigerProblem.create().agent, tiger.TigerObservation(side), []
        for _ in range(4):
            taken.append(planner.plan(agent))
            planner.update(agent, taken[-1], heard)
            if loop.endswith("update"):
                models = agent.observation_model, agent.transition_model
                agent.set_belief(
                    pomdp_py.update_histogram_belief(agent.belief, taken[-1], heard, *models)
                )
        assert taken == [tiger.TigerAction(name) for name in ("listen", "listen", door, "listen")]


def test_a_planner_takes_a_belief_that_is_set_for_it(solved):
    planner, agent = bridge.to_planner(*solved), tiger.TigerProblem.create().agent
    assert planner.plan(agent).name == "listen"
    agent.set_belief(pomdp_py.Particles([tiger.TigerState("tiger-left")] * 5))
    assert planner.plan(agent).name == "open-right"


def test_a_controller_cannot_be_overruled(solved):
    planner = bridge.to_planner(solved[0], solved[1].controller())
    step = tiger.TigerAction("open-left"), tiger.TigerObservation("tiger-left")
    with pytest.raises(bp.InputError, match="chose listen"):
        planner.update(tiger.TigerProblem.create().agent, *step)


def test_a_model_survives_the_round_trip(pump):
    agent = bridge.to_agent(pump)
    names = {"states": agent.all_states, "observations": agent.all_observations}
    back = bridge.from_agent(agent, pump.discount, actions=agent.all_actions, **names)
    assert list(back.state_names) == list(pump.state_names)
    assert np.array_equal(dense(back.transitions), dense(pump.transitions))
    assert np.array_equal(dense(back.observations), dense(pump.observations))
    np.testing.assert_allclose(back.rewards, pump.rewards)
    assert np.array_equal(back.start, pump.start)


def test_its_belief_update_and_value_agree_with_ours(replan):
    agent = bridge.to_agent(replan)
    step = pomdp_py.SimpleAction("act"), pomdp_py.SimpleObservation("alarm")
    models = agent.observation_model, agent.transition_model
    belief = pomdp_py.update_histogram_belief(agent.belief, *step, *models)
    expected = replan.update(replan.start, "act", "alarm")
    np.testing.assert_allclose([belief[state] for state in agent.all_states], expected)
    spaces = agent.all_states, agent.all_actions, agent.all_observations
    value = pomdp_py.value(
        agent.belief, *spaces, *models[::-1], agent.reward_model, 0.95, horizon=4
    )
    assert value == pytest.approx(bp.solve(replan, horizon=4).lower)


def test_its_pomcp_runs_on_our_model(replan):
    random.seed(0)  # pomdp-py draws its particles from the global generator.
    agent, world = bridge.to_agent(replan, particles=200), bridge.to_environment(replan)
    planner = pomdp_py.POMCP(
        max_depth=3, num_sims=500, discount_factor=0.95, rollout_policy=agent.policy_model
    )
    action = planner.plan(agent)
    observation, reward = world.execute(action, agent.observation_model)
    agent.update_history(action, observation)
    planner.update(agent, action, observation)
    assert (action.name, reward) == ("act", 1)
    assert planner.plan(agent) in agent.all_actions


def test_an_agent_is_sampled_where_it_cannot_be_read(monkeypatch):
    monkeypatch.setattr("bdi_pomdp.models.simulator.exploring.MOST_SAMPLES", 1000)

    class Unlisted(tiger.TransitionModel):
        get_all_states = pomdp_py.TransitionModel.get_all_states
        sample = tiger.TransitionModel().sample

    class Sampled(tiger.TransitionModel):
        probability = pomdp_py.TransitionModel.probability

    class Noisy(pomdp_py.RewardModel):
        def sample(self, *_):
            return random.random()

    class Overfull(tiger.TransitionModel):
        def probability(self, *_):
            return 0.6

    for models, message in [
        ({"transition_model": Overfull()}, "sum to 1.2"),
        ({"transition_model": Unlisted()}, "does not list its states"),
        ({"transition_model": Sampled()}, "Sampled can only be sampled"),
        ({"reward_model": Noisy()}, "is random"),
    ]:
        agent = tiger.TigerProblem.create().agent
        agent.set_models(**models)
        before = random.getstate()
        with pytest.warns(bp.Note, match=f"{message}.*, so the model is estimated from 6,000"):
            model = bridge.from_agent(agent, 0.95)
        heard = model.observation_probabilities("tiger-left", "listen")
        assert heard.max() == pytest.approx(0.85, abs=0.04)
        assert random.getstate() == before


def test_a_black_box_is_sampled_and_its_planner_survives_a_surprise():
    own = tiger.TigerProblem.create().agent

    class Box(pomdp_py.BlackboxModel):
        def sample(self, state, action):
            return pomdp_py.sample_generative_model(own, state, action)

    agent = pomdp_py.Agent(own.belief, own.policy_model, blackbox_model=Box())
    with pytest.warns(bp.Note, match="from 3,000 samples"):
        model = bridge.from_agent(agent, 0.95, samples=500)
    solution = bp.solve(model, tolerance=0.1)
    for policy in (solution, solution.controller()):
        planner, taken = bridge.to_planner(model, policy), []
        for heard in ("tiger-left", "silence", "tiger-left", "tiger-left"):
            taken.append(planner.plan(agent))
            planner.update(agent, taken[-1], tiger.TigerObservation(heard))
        assert [action.name for action in taken] == ["listen"] * 3 + ["open-right"]


@pytest.mark.filterwarnings("ignore:.*the model is estimated")
def test_its_load_unload_has_the_closed_form_value():
    problem = pytest.importorskip("pomdp_py.problems.load_unload.load_unload")
    start = problem.LUState(0, False)
    agent = problem.LoadUnloadProblem(start, pomdp_py.Particles([start])).agent
    model = bridge.from_agent(agent, 0.95, samples=2)
    # Every twentieth step pays 100 in place of -1.
    value = 101 * 0.95**19 / (1 - 0.95**20) - 20
    solution = bp.solve(model)
    assert solution.lower == pytest.approx(value, abs=0.01)
    assert model.evaluate_in_simulator(solution, trials=2).mean == pytest.approx(value, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*the model is estimated")
def test_its_rocksample_is_planned_from_a_state_that_was_listed():
    problem = pytest.importorskip("pomdp_py.problems.rocksample.rocksample_problem")
    bad, good = (problem.State((0, 0), [kind]) for kind in ("bad", "good"))
    agent = problem.RockSampleProblem(1, 1, bad, {(0, 0): 0}, pomdp_py.Particles([bad])).agent
    options = {"terminal": lambda state: state.terminal, "samples": 5}
    narrow, wide = (bridge.from_agent(agent, 0.9, states=s, **options) for s in (None, [good]))
    agent.set_belief(pomdp_py.Particles([good]))
    with pytest.raises(bp.InputError, match="give them to from_agent as states="):
        bridge.to_planner(narrow, bp.solve(narrow)).plan(agent)
    assert bp.solve(wide).lower == pytest.approx(10, abs=0.01)
    assert bridge.to_planner(wide, bp.solve(wide)).plan(agent) in agent.all_actions


def test_an_exact_model_takes_terminal_states():
    agent = tiger.TigerProblem.create().agent
    model = bridge.from_agent(agent, 0.95, terminal=[tiger.TigerState("tiger-left")])
    assert model.samples is None
    assert model.reward_table().tolist() == [[0, 0, 0], [-1, 10, -100]]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_agents_environments_and_planners_can_be_copied(solved, duplicate):
    model, solution = solved

    def episode(agent, environment, planner):
        rewards = []
        for _ in range(30):
            action = planner.plan(agent)
            rewards.append(environment.state_transition(action, execute=True))
            seen = environment.provide_observation(agent.observation_model, action)
            planner.update(agent, action, seen)
        return rewards

    for policy, particles in ((solution, None), (solution.controller(), 50)):
        agent = bridge.to_agent(model, particles=particles)
        parts = agent, bridge.to_environment(model), bridge.to_planner(model, policy)
        episode(*parts)
        twins = duplicate(parts)
        assert episode(*twins) == episode(*parts)
