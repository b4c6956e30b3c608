"""The solvers against SARSOP's and pomdp-solve's values for public models."""

import json

import pytest

import bdi_pomdp as bp
from bdi_pomdp.solvers.pomdp.solving import solve_pomdp

pytestmark = pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.ConvergenceWarning")


def references(shared, key):
    index = json.loads((shared / "pomdp/index.json").read_text())
    for name, entry in index.items():
        if key in entry:
            yield name, bp.read_model(shared / "pomdp/files" / name), entry[key]


def stop_after(backups):
    def progress(now):
        if now.iterations > backups:
            raise KeyboardInterrupt

    return progress


def test_bounds_overlap_sarsop_and_converge_where_it_did(shared):
    for name, model, sarsop in references(shared, "sarsop"):
        solution = solve_pomdp(model, progress=stop_after(10**6 if sarsop["converged"] else 500))
        printing = 1e-5 * abs(sarsop["upper"])
        assert solution.lower <= sarsop["upper"] + printing, name
        assert solution.upper >= sarsop["lower"] - printing, name
        assert solution.converged or not sarsop["converged"], name


def test_bounds_hold_the_exact_value(shared):
    for name, model, exact in references(shared, "exact"):
        solution = solve_pomdp(model)
        # pomdp-solve does not renormalise rows such as three times 0.333333.
        assert solution.lower - 2e-6 <= exact["value"] <= solution.upper + 2e-6, name


@pytest.mark.parametrize(
    ("solver", "tolerance"), [("auto", None), ("exact", None), ("search", 1e-7)]
)
def test_horizon_five(shared, solver, tolerance):
    for name, model, reference in references(shared, "horizon5"):
        solution = solve_pomdp(model, solver, tolerance, horizon=5)
        expected = pytest.approx(reference["value"], rel=1e-6, abs=1e-6)
        assert (solution.lower, solution.upper) == (expected, expected), name


@pytest.mark.parametrize("name", ["4x3.95", "RockSample_4_4", "hallway"])
def test_simulated_returns_agree(shared, name):
    model = bp.read_model(shared / f"pomdp/files/{name}.pomdp")
    solution = solve_pomdp(model, progress=stop_after(1000 if name == "hallway" else 10**6))
    controller = solution.controller()
    for policy, lower, upper in (
        (solution.policy, solution.lower, solution.upper),
        (controller, controller.value, controller.value),
    ):
        returns = model.simulate(policy, trials=400, steps=160)
        error = 4 * returns.std() / len(returns) ** 0.5
        assert lower - error <= returns.mean() <= upper + error
