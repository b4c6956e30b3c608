import itertools
import json
import math
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

import bdi_pomdp as bp
from bdi_pomdp.compiler.solving import compile_table
from bdi_pomdp.policies.age_table import AgeTable, Layer
from bdi_pomdp.policies.file import read_policy_file, write_policy_file
from bdi_pomdp.policies.pace import Arrivals, PaceEstimator
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.tileworld import engine, programs, survival
from bdi_pomdp.worlds.tileworld.age_aware_dynamics import arrivals_for
from bdi_pomdp.worlds.tileworld.age_aware_geometry import triangles
from bdi_pomdp.worlds.tileworld.age_aware_model import AgeAwareModel
from bdi_pomdp.worlds.tileworld.geometry import distance, on_route, route
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

FAST = {"grid": 7, "dynamism": 160, "planning_cost": 1}
cells = st.tuples(st.integers(0, 8), st.integers(0, 8))
ages = st.none() | st.just(math.inf) | st.integers(0, 1200)


@pytest.fixture(scope="module")
def table():
    return bp.compile(model="age-aware", **FAST)


def random_table(seed):
    """Two layers with unlike bins, so that any slip in a look-up shows."""
    layers = [Layer(20, 8, 1.0, 5, 200.0, 2, 1), Layer(50, 3, 1.7, 4, 130.0, 1, 3)]
    size = sum(math.prod(layer.shape) for layer in layers)
    bits = np.random.default_rng(seed).random(size) < 0.4
    return AgeTable(9, Arrivals(150, 8, 240), layers, np.packbits(bits, bitorder="little"))


def written_out(model):
    """Each action's rewards and discounted transitions, read off the operator's linear parts."""
    (layer,) = model._layers

    def action_values(values):
        found = np.empty((2, *layer.shape))
        for part, act, deliberate in layer.action_values(values.reshape(layer.shape)):
            found[0][part], found[1][part] = act, deliberate
        return found.reshape(2, -1)

    rewards = action_values(np.zeros(model.size))
    available, finite = np.isfinite(rewards), np.nan_to_num(rewards, neginf=0)
    columns = [np.where(available, action_values(unit), 0) - finite for unit in np.eye(model.size)]
    return rewards, np.stack(columns, axis=2)


@pytest.mark.parametrize("more", [{}, {"sensing_cost": 1, "determinism": 0.8}])
def test_the_operator_is_a_semi_markov_model_and_its_bound_holds(more, monkeypatch):
    monkeypatch.setattr("bdi_pomdp.worlds.tileworld.age_aware_dynamics._AGE_INTERVALS", (2, 2))
    chosen = TileworldSettings(grid=3, dynamism=90, planning_cost=1, **more)
    model = AgeAwareModel(chosen, [90], 0.8)
    rewards, weights = written_out(model)
    sums, (least, greatest) = weights.sum(axis=2)[np.isfinite(rewards)], model.discounts
    assert weights.min() > -1e-12
    assert least - 1e-12 <= sums.min() <= sums.max() <= greatest + 1e-12

    policy, states = rewards.argmax(axis=0), np.arange(model.size)
    for _ in range(10):
        system = np.eye(model.size) - weights[policy, states]
        exact = np.linalg.solve(system, rewards[policy, states])
        policy = (rewards + weights @ exact).argmax(axis=0)
    for solver in ("modified-policy-iteration", "gauss-seidel"):
        _, solution = compile_table(model, solver, 1e-3)
        assert abs(solution.values - exact).max() <= solution.error_bound <= 1e-3


def test_a_lone_hole_is_worth_its_chance_to_last():
    chosen = TileworldSettings(grid=9, dynamism=80, planning_cost=2, gestation=10**9)
    model = AgeAwareModel(chosen, [80], 0.999999)
    values = np.zeros(model.size)
    for _ in range(2):
        model.sweep(values)
    dynamics = model._layers[0].dynamics
    # The goal's ring and age, with no other hole. Ages lie on knots a step apart.
    worth = values.reshape(dynamics.layer.shape)[:, -1, 1, :, 0] + dynamics.salvage
    for away, age in [(1, 0), (5, 0), (8, 2), (3, 6), (8, 5)]:
        alive = np.interp([80 * age, 80 * (age + away)], [239.5, 960.5], [1, 0])
        assert worth[away, age] == pytest.approx(alive[1] / alive[0], abs=1e-4)


def test_the_triangles_are_those_of_the_grid():
    grid, away = list(np.ndindex(5, 5)), 3
    counts = np.zeros((6, 4, 6))
    for agent, goal, hole in itertools.permutations(grid, 3):
        if distance(agent, goal) == away:
            path = [tuple(cell) for cell in np.cumsum([agent, *route(agent, goal)], axis=0)]
            near = distance(agent, hole)
            slack = distance(goal, hole) - abs(away - near)
            detour = 0 if hole in path else 1 + 3 * slack // (2 * min(near, away) + 1)
            counts[near, detour, distance(path[1], hole)] += 1
    found = triangles(away, 4, 5)
    joint = found.detours[:, :, None] * found.moves.sum(axis=3)
    expected = counts[1:5] / counts[1:5].sum(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(joint[1:5], expected, atol=1e-8)


@given(cells, cells)
def test_on_route_holds_for_the_route_s_cells_alone(start, goal):
    path = {tuple(cell) for cell in np.cumsum([start, *route(start, goal)], axis=0)}
    assert {cell for cell in np.ndindex(9, 9) if on_route(start, goal, cell)} == path


def test_it_weighs_ages_and_may_wait(table):
    idle = {"closest": (2, 0), "agent": (0, 0), "intention": None}
    assert table.reconsider(**idle)
    assert not table.reconsider(**idle, closest_age=700)
    busy = {"closest": (3, 5), "agent": (3, 3), "intention": (3, 0), "closest_age": 0}
    assert table.reconsider(**busy, intention_age=math.inf)
    assert not table.reconsider(**busy | {"closest_age": 700}, intention_age=0)
    assert table.made_by["converged"]


def test_it_beats_the_rules_that_know_no_ages(table):
    world = bp.Tileworld(**FAST)
    ours, rule = (
        run_trials(world, strategy_for(agent, world), range(2000))["effectiveness"].mean()
        for agent in (table, "nearer-hole")
    )
    assert ours > 1.05 * rule


worlds = st.fixed_dictionaries(
    {
        "ticks": st.integers(1, 2500),
        "dynamism": st.integers(10, 90),
        "gestation": st.sampled_from(["60-240", "5-20"]),
        "planning_cost": st.integers(0, 3),
        "accessibility": st.sampled_from([1, 0.4]),
        "determinism": st.sampled_from([1, 0.6]),
        "noise": st.sampled_from([0, 0.3]),
        "sensing_cost": st.integers(0, 1),
        "spell": st.sampled_from([0, 1, 400]),
    }
)


@settings(max_examples=60)
@given(worlds, st.integers(0, 2**62))
def test_the_compiled_engine_equals_the_plain_cycle(chosen, seed):
    world = bp.Tileworld(grid=9, dynamism_range="10-90", **chosen)

    class Untuned(survival.Survival):
        weights = survival.weights_for(world.settings, 0.2, 0.1, -0.1)

    rule = programs.RuleProgram(programs.SURVIVAL, weights=Untuned.weights)
    policy, seeds = random_table(seed), [seed, seed + 1]
    for make, compiled in [
        (lambda: Untuned(world.settings), engine.run(world.settings, rule, seeds)),
        (lambda: policy, world.run_compiled(strategy_for(policy, world), seeds)),
    ]:
        for trial, each in enumerate(seeds):
            plain = bp.Agent(world, make(), seed=each).run()
            np.testing.assert_equal({name: x[trial] for name, x in compiled.items()}, plain)


def test_survival_is_tuned_for_the_settings(monkeypatch):
    monkeypatch.setattr(survival, "_TUNING_HOLES", 10_000)
    world = bp.Tileworld(dynamism=80, planning_cost=4, ticks=15_001)
    found = run_trials(world, strategy_for("survival", world), range(2000))["effectiveness"]
    # A separate implementation, tuned for these settings, scored 0.067.
    assert found.mean() == pytest.approx(0.067, abs=0.003)


def test_spells_change_the_pace_but_not_the_holes():
    steady, changing = bp.Tileworld(), bp.Tileworld(spell=3000, dynamism_range="10-40")
    paces = {}
    while not changing.done:
        before = changing._tick
        changing.wait(1)
        paces.setdefault(before // 3000, set()).add(changing._tick - before)
    steady.wait(10**6)
    assert changing.appeared == steady.appeared
    assert [len(paces[spell]) for spell in range(4)] == [1] * 4
    assert paces[0] == {20}
    assert 3 <= len({max(each) for each in paces.values()} & set(range(10, 41))) <= 5


@pytest.mark.parametrize(("dynamism", "more"), [(8, {}), (70, {}), (30, {"accessibility": 0.6})])
def test_the_agent_estimates_the_pace_from_its_own_steps(dynamism, more):
    world = bp.Tileworld(grid=9, dynamism=dynamism, ticks=20_000, **more)
    layers = [Layer(round(5 * 2 ** (k / 2)), 1, 1.0, 1, 1.0, 0, 1) for k in range(9)]
    always = AgeTable(9, arrivals_for(world.settings), layers, np.full(54, 255, np.uint8))
    strategy, estimates = strategy_for(always, world), []
    agent = bp.Agent(world, lambda *state: strategy.reconsider(*state))
    while not world.done:
        agent.step()
        estimates.append(strategy._pace.dynamism)
    assert np.median(estimates) == pytest.approx(dynamism, rel=0.15)


def test_a_long_silence_lowers_the_estimate_at_once():
    pace = PaceEstimator([10, 20, 40, 80], Arrivals(150, 8, 240))
    for _ in range(30):
        pace.observe(1, 2)
    assert pace.dynamism == pytest.approx(80, rel=0.01)
    pace.observe(0, 12)
    assert pace.dynamism == 240 / 12
    with pytest.raises(bp.InputError, match="must be numbers, 0 or more"):
        pace.observe(1, -1)


def test_adaptive_holds_the_table_of_each_pace(table):
    settings = FAST | {"dynamism_range": "160-320"}
    adaptive = bp.compile(model="adaptive", **settings)
    assert adaptive.dynamisms == (160, 226, 320)
    assert "dynamism" not in adaptive.made_by["settings"]
    for closest, age in itertools.product(np.ndindex(7, 7), (0, 400)):
        state = {"closest": closest, "agent": (1, 1), "intention": None, "closest_age": age}
        assert adaptive.reconsider(**state, dynamism=170) == table.reconsider(**state)
    with pytest.raises(bp.InputError, match=r"needs dynamism=.*pace_estimator"):
        adaptive.reconsider(**state)
    assert adaptive.reconsider(**state, dynamism=adaptive.pace_estimator().dynamism) is False


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path, policy = tmp_path_factory.mktemp("export") / "policy.py", random_table(1)
    bp.export(policy, path)
    return policy, runpy.run_path(str(path))


@settings(max_examples=400)
@given(st.none() | cells, cells, st.none() | cells, ages, ages, st.integers(1, 99))
def test_the_exported_module_gives_the_same_answers(exported, a, b, c, age, other_age, pace):
    policy, module = exported
    state = {"closest": a, "agent": b, "intention": c, "dynamism": pace}
    state |= {"closest_age": age, "intention_age": other_age}
    assert module["action"](**state) == policy.action(**state)
    assert module["should_look"](b[0], pace) == policy.should_look(b[0], pace)
    ours, theirs = policy.pace_estimator(), module["pace_estimator"]()
    for estimator, (holes, steps) in itertools.product((ours, theirs), [b, (0, pace), (1, 3)]):
        estimator.observe(holes, steps)
    assert ours.dynamism == pytest.approx(theirs.dynamism)


def test_the_commands_take_it(cli):
    flags = ["--grid", "4", "--dynamism", "240"]
    assert "an age-table" in cli("compile", "--model", "age-aware", *flags, "-o", "a.npz").out
    explained = cli("explain", "a.npz", "-o", "a.png", "--json").json
    assert explained["habits"][0]["goes_up_to"][-1] == 0
    assert "off the 4×4 grid" in cli("explain", "a.npz", "--agent", "9,9", "--intention", "1,1").err
    assert cli("export", "a.npz", "-o", "a.json").status == 0
    entries = json.loads(Path("a.json").read_text())["entries"]
    assert entries == bp.load_policy("a.npz").entries.tolist()
    assert cli("watch", *flags, "--agents", "age-aware,a.npz", "-o", "a.html").status == 0
    assert "made for grid 4" in cli("watch", "--agents", "a.npz", "-o", "b.html").err


def test_compare_checks_and_simulates_it():
    options = {"repeats": 1, "trials": 20, "tolerance": 1e-3, "dynamism": 240}
    runs = bp.compare(models=["age-aware:3"], solvers=["policy-iteration"], **options)
    assert list(runs["outcome"]) == ["solved"]
    assert runs["simulated"].item() > 0


def test_it_loads_with_numpy_alone(table, tmp_path, root):
    table.save(tmp_path / "a.npz")
    code = (
        "import sys, bdi_pomdp as bp; policy = bp.load_policy(sys.argv[1]);"
        "print(policy.reconsider(closest=(1, 0), agent=(0, 0), intention=None),"
        "{'scipy', 'numba', 'pydantic'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tmp_path / "a.npz"]
    assert subprocess.check_output(command, cwd=root, text=True) == "True set()\n"


def test_compile_falls_back_on_it_only_if_no_model_is_named():
    large = {"grid": 1000, "dynamism": 480}
    with pytest.warns(bp.Note, match="cost-aware model for grid 1000 needs .* the age-aware model"):
        assert bp.compile(**large).made_by["model"] == "age-aware"
    with pytest.raises(bp.InputError, match="use the age-aware model"):
        bp.compile(model="cost-aware", **large)
    assert bp.compile(grid=3).made_by["model"] == "cost-aware"


@pytest.mark.parametrize(
    "chosen",
    [
        {"dynamism": 10**6},
        {"planning_cost": 10**6},
        {"sensing_cost": 10**6},
        {"accessibility": 0},
        {"determinism": 0},
        {"life": 1, "gestation": 1},
        {"life": 10**9, "gestation": 1},
        {"life": 10**9, "gestation": 10**9, "dynamism": 1},
    ],
)
def test_extreme_worlds_still_compile(chosen):
    assert bp.compile(model="age-aware", grid=2, **chosen).made_by["converged"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"closest_age": -1}, "closest_age must be a number of ticks, 0 or more, not -1"),
        ({"intention_age": math.nan}, "intention_age must be a number .* not nan"),
        ({"closest": None, "closest_age": "old"}, "closest_age must be a number .* not 'old'"),
        ({"agent": (7, 0)}, "off the 7×7 grid"),
        ({"intention": (-1, 0)}, "off the 7×7 grid"),
        ({"closest": (0.5, 0)}, "closest must be a pair of whole numbers"),
        ({"agent": None}, "agent must be a pair"),
        ({"closest_ag": 3}, "did you mean 'closest_age'"),
        ({"dynamism": -2}, "dynamism must be a number"),
    ],
)
def test_a_bad_state_is_named(table, change, message):
    with pytest.raises(bp.InputError, match=message):
        table.reconsider(**{"closest": (1, 1), "agent": (0, 0), "intention": (3, 0)} | change)


@pytest.mark.parametrize("span", ["80-5", "", "5-", "0-9", "5-2000000", "slow"])
def test_a_bad_range_gets_one_line(cli, span):
    done = cli("compile", "--model", "adaptive", "--dynamism-range", span)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "dynamism_range should" in done.err


def test_a_range_given_as_the_dynamism_is_sent_to_its_setting(cli):
    command = "compile", "--model", "adaptive", "--grid", 3
    assert "a range goes in dynamism_range" in cli(*command, "--dynamism", "200-300").err
    assert cli(*command, "--dynamism-range", "200-300").status == 0


@pytest.mark.parametrize("change", [{"rings": 99}, {"ring_width": 0}, {"usual_age": -1}])
def test_a_file_whose_bins_do_not_fit_is_refused(table, change, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.save("a.npz")
    header, arrays = read_policy_file("a.npz")
    del header["checksum"]
    header["layers"][0] |= change
    write_policy_file("a.npz", header, arrays)
    with pytest.raises(bp.InputError, match="not a valid age-table policy"):
        bp.load_policy("a.npz")


def test_it_is_solved_on_one_blas_thread():
    seen = set()

    def progress(share, status):
        seen.update(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    bp.compile(model="age-aware", grid=4, progress=progress)
    assert seen == {1}
