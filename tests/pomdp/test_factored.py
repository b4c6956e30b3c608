"""Solving factored models: starts that are seen, models with no matrices, and SARSOP's policies."""

import pickle
import re
import warnings
from importlib.resources import files

import numpy as np
import pytest

import bdi_pomdp as bp

ROVER = (files("bdi_pomdp") / "examples/rover.pomdpx").read_text()
AT_BASE = "<Instance>base</Instance><ProbTable>1<"
EITHER = "<Instance>-</Instance><ProbTable>0.25 0.75 0<"
# Drilling pays 100, driving can fail, and a check can spoil the sample.
RICH = (
    ROVER.replace("10 -10", "100 -100")
    .replace(">1 0 0<", ">0.7 0.3 0<")
    .replace(
        '"check"><SubDAG type="template" idref="untouched"',
        '"check"><SubDAG type="uniform" var="sample_1"',
    )
)


@pytest.fixture
def read(tmp_path):
    def call(text=RICH, start=AT_BASE, **options):
        (tmp_path / "rover.pomdpx").write_text(text.replace(AT_BASE, start))
        return bp.read_model(tmp_path / "rover.pomdpx", **options)

    return call


@pytest.fixture
def unlisted(monkeypatch):
    """From the call on, every model that is read counts as too large to list."""
    return lambda: monkeypatch.setattr("bdi_pomdp.models.factored.listing.MAX_LISTED_PAIRS", 0)


def assert_earns(model, policy, value, steps=80):
    returns = model.simulate(policy, trials=2000, steps=steps)
    assert returns.mean() == pytest.approx(value, abs=4 * returns.std() / 2000**0.5 + 1e-2)


@pytest.mark.parametrize(
    ("solver", "horizon", "discount"),
    [
        ("search", None, 0.9),
        ("search", 4, 1),
        ("exact", 4, 0.9),
        ("auto", None, 0),
        ("auto", None, 0.01),
    ],
)
def test_a_seen_start_is_worth_the_mean_of_its_cases(read, solver, horizon, discount):
    model = read(start=EITHER, discount=discount)
    solution = bp.solve(model, solver, horizon=horizon)
    cases = {
        place: bp.solve(
            read(start=AT_BASE.replace("base", place), discount=discount), horizon=horizon
        ).lower
        for place in ("rock", "base")
    }
    assert solution.converged and solution.policy.horizon == horizon
    assert solution.lower == pytest.approx(0.25 * cases["rock"] + 0.75 * cases["base"], abs=2e-3)
    for place, value in cases.items():
        belief = model.start_given({"rover": place})
        assert solution.policy.value(belief) == pytest.approx(value, abs=1e-2)
    assert_earns(model, solution, solution.lower, horizon or 80)


def test_a_controller_says_that_it_cannot_use_a_seen_start(read, tmp_path):
    model = read(start=EITHER)
    solution = bp.solve(model)
    with pytest.warns(bp.Note, match="cannot use what is seen at the start"):
        controller = solution.controller()
    assert controller.value < solution.lower
    assert_earns(model, controller, controller.value)
    with pytest.warns(bp.Note) as notes:
        bp.write_model(model, tmp_path / "flat.pomdp")
    assert "no observation before the first action" in str(notes[0].message)
    flat = bp.solve(bp.read_model(tmp_path / "flat.pomdp"))
    assert controller.value == pytest.approx(flat.lower, abs=3e-3)


@pytest.mark.parametrize("start", [AT_BASE, EITHER])
def test_the_search_without_matrices_agrees_with_the_search_on_them(read, unlisted, start):
    listed = read(start=start)
    value = bp.solve(listed).lower
    unlisted()
    model = read(start=start)

    def enough(now):
        if now.lower > 0.995 * value:
            raise StopIteration

    with pytest.warns(bp.ConvergenceWarning, match="interrupted"):
        solution = pickle.loads(pickle.dumps(bp.solve(model, progress=enough)))
    assert 0.995 * value < solution.lower <= value + 1e-3 < solution.upper
    assert listed.simulate(solution, trials=2000, steps=100).mean() > 0.9 * value
    if start == AT_BASE:
        assert_earns(model, solution.controller(), solution.lower)
    with pytest.raises(bp.InputError, match="solve it with the solver search and no horizon"):
        bp.solve(model, "exact")


def test_the_search_without_matrices_keeps_its_bounds_when_it_has_no_time(read, unlisted):
    value = bp.solve(read()).lower
    unlisted()
    with pytest.warns(bp.ConvergenceWarning, match="time limit"):
        solution = bp.solve(read(), time_limit=0)
    assert solution.lower < value < solution.upper


@pytest.mark.parametrize("text", [RICH, RICH.replace("0 1 0  0 0 1", "0 1 0  0 1 0")])
def test_sarsop_policies_are_written_and_read_by_observed_value(read, tmp_path, monkeypatch, text):
    model, path = read(text, EITHER), tmp_path / "rover.policy"
    policy = bp.solve(model).policy
    policy.save(tmp_path / "rover.npz")
    bp.export(tmp_path / "rover.npz", path)
    written = path.read_text()
    assert f'vectorLength="2" numObsValue="3" numVectors="{written.count("<Vector ")}"' in written
    vectors = re.findall(r'obsValue="1">(\S+) (\S+)', written)
    best = max(np.array(vectors, float).mean(axis=1))
    assert best == pytest.approx(policy.value(model.start_given({"rover": "base"})))
    again = bp.load_policy(path, model)
    assert again.value(model.start_given({"rover": "base"})) == pytest.approx(best)
    in_full = model.simulate(again, trials=50)
    monkeypatch.setattr("bdi_pomdp.models.scoring._MAX_IN_FULL", 0)
    assert (model.simulate(again, trials=50) == in_full).all()
    bp.export(bp.load_policy(path), tmp_path / "alone.policy")
    assert sorted((tmp_path / "alone.policy").read_text().split("\n")) == sorted(
        written.split("\n")
    )
    with pytest.raises(bp.InputError, match="numObsValue is 3, but the model has 2 states"):
        bp.load_policy(path, bp.POMDP([np.eye(2)], [np.eye(2)], [0, 1], 0.5))


def test_values_that_rise_give_the_upper_bound_of_values_that_fall(read, monkeypatch):
    with pytest.warns(bp.ConvergenceWarning):
        falling = bp.solve(read(), "qmdp").upper
        monkeypatch.setattr("bdi_pomdp.solvers.pomdp.relaxations._MANY_PAIRS", 0)
        rising = bp.solve(read(), "qmdp").upper
    assert falling - 1e-4 <= rising <= falling + 2e-4


def test_the_commands_take_a_factored_file(read, cli):
    value = bp.solve(read(start=EITHER)).lower
    solved = cli("solve", "rover.pomdpx", "-o", "rover.policy", "--json")
    assert (solved.status, solved.json["lower"]) == (0, value)


def test_compare_keeps_what_is_seen_at_the_start(read):
    from bdi_pomdp.experiments.comparison.sources import POMDPArrays

    model = read(start=EITHER)
    compared = bp.solve(POMDPArrays.of(model).build())
    assert compared.lower == pytest.approx(bp.solve(model).lower, abs=1e-3)


def test_a_controller_that_runs_out_of_time_has_a_bound_for_its_value(root, monkeypatch):
    solution = bp.solve(bp.read_model(root / "models/pump.pomdp"))
    monkeypatch.setattr("bdi_pomdp.solvers.pomdp.progress.STRIDE", 0)
    with pytest.warns(bp.Note, match="only a bound; give time_limit"):
        hurried = solution.controller(time_limit=0)
    with warnings.catch_warnings(action="error"):
        calm = solution.controller(time_limit=100)
    assert hurried.made_by["exact_value"] is False and "exact_value" not in calm.made_by
    assert hurried.value == pytest.approx(calm.value, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "lower", "upper"), [("Tiger", 19.3711, 19.3721), ("TagAvoid", -5.959, -2.504)]
)
def test_bounds_overlap_those_of_sarsop(shared, name, lower, upper):
    def enough(now):
        if now.lower > lower - 0.1:
            raise StopIteration

    with warnings.catch_warnings(action="ignore", category=bp.ConvergenceWarning):
        solution = bp.solve(bp.read_model(shared / f"pomdp/pomdpx/{name}.pomdpx"), progress=enough)
    assert lower - 0.1 < solution.lower <= upper and solution.upper >= lower
