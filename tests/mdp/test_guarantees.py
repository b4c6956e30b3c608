"""Bounds that hold at the edge of floating point, solves that end, and labelled arguments."""

import copy
import math
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from numba.core.compiler_lock import global_compiler_lock

import bdi_pomdp as bp
from bdi_pomdp import MDP
from bdi_pomdp.solvers.table import MDP_SOLVERS

RUN, FIX = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
NAMES = {"state_names": ["new", "worn"], "action_names": ["run", "fix"]}
MACHINE = MDP([RUN, FIX], [[5, -3], [1, -1]], 0.9, **NAMES)


@pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.ConvergenceWarning")
@pytest.mark.parametrize("solver", MDP_SOLVERS)
@pytest.mark.parametrize(("discount", "duration"), [(0.9999, 0.001), (0.999999, 0.37), (0.9, 1e-7)])
def test_the_bound_holds_with_durations(solver, discount, duration):
    model = MDP([[[1.0]]], [[1]], discount, durations=[[duration]])
    truth = -1 / math.expm1(duration * math.log(discount))
    solution = bp.solve(model, solver, max_iterations=200)
    assert abs(solution.value(0) - truth) <= solution.error_bound
    assert bp.check_solution(model, [truth]).ok
    assert not bp.check_solution(model, [truth + 1e-4]).ok


def test_the_bound_holds_for_a_policy_that_mixes_durations():
    model = MDP([[[1.0]]] * 2, [[1, 1]], 0.9999, durations=[[0.001, 0.003]])
    stopping = -np.expm1(np.array([0.001, 0.003]) * math.log(0.9999)).mean()
    solution = bp.evaluate_policy(model, [[0.5, 0.5]])
    assert abs(solution.value(0) - 1 / stopping) <= solution.error_bound


@pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.Note")
@pytest.mark.parametrize("solver", ["auto", "value-iteration", "linear-program"])
@pytest.mark.parametrize("link", [1e-16, 1e-13])
def test_average_reward_stops_where_it_makes_no_headway(solver, link):
    model = MDP([[[1 - link, link], [link, 1 - link]]], [0, 1])
    with pytest.warns(bp.ConvergenceWarning, match="too rarely|rounding"):
        solution = bp.solve(model, solver, objective="average", max_iterations=50_000)
    assert abs(solution.value(0) - 0.5) <= solution.error_bound
    apart = bp.solve(MDP([np.eye(2)], [0, 1]), solver, objective="average")
    assert apart.values == pytest.approx([0, 1])


@pytest.mark.parametrize("solver", MDP_SOLVERS)
def test_a_total_stops_where_it_makes_no_headway(solver):
    model = MDP([[[0, 1, 0], [1, 0, 1e-16], [0, 0, 1]]], [-1, -2, 0])
    with pytest.warns(bp.ConvergenceWarning) as caught:
        bp.solve(model, solver, max_iterations=5000)
    assert "max_iterations" not in str(caught[-1].message)
    assert bp.solve(model, solver="auto", relative=True).value(0) == pytest.approx(-3e16)


def test_compiling_is_not_on_the_clock():
    def compile_something(report):
        if report.iterations == 1:
            with global_compiler_lock:
                time.sleep(0.6)

    assert bp.solve(MACHINE, time_limit=0.5, progress=compile_something).converged


@pytest.mark.parametrize("objective", ["total", "average"])
def test_setting_up_is_on_the_clock(objective):
    model = MDP([[[0, 1], [1, 0]]], [0, 0])
    with pytest.warns(bp.ConvergenceWarning, match="time limit"):
        assert bp.solve(model, objective=objective, time_limit=0).iterations == 0


def test_labelled_arguments_are_matched_by_name():
    best = bp.solve(MACHINE)
    values = pd.Series({"worn": best.value("worn"), "new": best.value("new")})
    policy = pd.Series({"worn": "fix", "new": "run"})
    table = pd.DataFrame({"fix": [1.0, 0.0], "run": [0.0, 1.0]}, index=["worn", "new"])
    assert bp.solve(MACHINE, initial=values).iterations == 1
    for last in (values, values.to_dict()):
        assert bp.solve(MACHINE, horizon=1, terminal_values=last).values == pytest.approx(
            best.values
        )
    for given in (policy, policy.to_frame("action"), table, table.to_dict("index")):
        assert bp.evaluate_policy(MACHINE, given).values == pytest.approx(best.values)
    assert bp.check_solution(MACHINE, values, policy).ok
    assert bp.check_solution(MACHINE, values, [policy], horizon=1, terminal_values=values).ok
    goal = pd.Series({"worn": True, "new": False})
    chances = bp.solve(MACHINE, objective="probability", goal=goal, horizon=1).values
    assert chances == pytest.approx([0.3, 1])
    with pytest.raises(bp.InputError, match="did you mean 'worn'"):
        bp.solve(MACHINE, initial=values.rename({"worn": "wrn"}))
    with pytest.raises(bp.InputError, match="initial lacks state 'new'"):
        bp.solve(MACHINE, initial=values[:1])


def test_results_can_be_copied():
    solution = bp.solve(MACHINE, horizon=3)
    check = bp.check_solution(MACHINE, solution)
    for copied, verdict in (
        pickle.loads(pickle.dumps((solution, check))),
        copy.deepcopy((solution, check)),
    ):
        assert (copied.action("worn", 1), copied.value("new")) == ("fix", solution.value("new"))
        assert verdict.ok
