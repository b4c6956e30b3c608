import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.experiments.comparison.design import Conditions, Configuration
from bdi_pomdp.experiments.comparison.isolation import Attempt
from bdi_pomdp.experiments.comparison.request import ChosenWorld, read_instance
from bdi_pomdp.experiments.comparison.solving import task_for
from bdi_pomdp.experiments.comparison.verification import verifier_for

WORLD = ChosenWorld(bp.Tileworld, {})


def solved(model, solver, tolerance):
    """A true answer, and a function that judges it after some changes."""
    source = read_instance(model, {}, WORLD).source
    built, verifier = source.build(), verifier_for(source, Conditions(trials=200))
    answer = task_for(source, built, Configuration("x", solver, tolerance, 1), 60, 0).prepare()()

    def verdict(late=False, **changes):
        made = Attempt(answer._replace(**changes), 1.0, 0, late=late)
        return {"solver": solver, **verifier.row(built, made, tolerance)}

    assert verdict()["outcome"] == "solved"
    return answer, verdict, verifier


def is_wrong(row):
    return row["outcome"] == "failed" and row["note"].startswith("wrong answer")


def test_wrong_values_and_a_wrong_policy_fail():
    answer, verdict, _ = solved("garnet:30", "auto", 1e-6)
    shifted = verdict(values=answer.values + 1e-3)
    assert is_wrong(shifted)
    assert shifted["error"] == pytest.approx(1e-3, rel=0.01)
    assert is_wrong(verdict(policy=(answer.policy + 1) % 4))
    assert is_wrong(verdict(values=answer.values * np.nan))


def test_an_unconverged_answer_is_never_solved_and_is_held_to_its_bound():
    answer, verdict, _ = solved("garnet:30", "auto", 1e-6)
    rough = {"values": answer.values + 0.1, "converged": False}
    assert verdict(late=True, error_bound=0.2, **rough)["outcome"] == "timed out"
    assert verdict(error_bound=0.2, **rough)["note"].startswith("gave up")
    assert is_wrong(verdict(late=True, error_bound=0.01, **rough))
    assert verdict(late=True)["outcome"] == "timed out"


def test_false_pomdp_bounds_fail(root):
    answer, verdict, verifier = solved(root / "models/pump.pomdp", "search", 0.1)
    bounds = np.array(answer.values)
    assert is_wrong(verdict(values=bounds + 1000))
    assert is_wrong(verdict(values=bounds - 1000))
    rows = [verdict(), verdict(values=bounds + 0.11)]
    verifier.conclude(rows)
    assert all("exclude each other" in row["note"] for row in rows)


def test_a_wrong_table_fails_and_its_differences_are_counted():
    answer, verdict, verifier = solved("cost-aware:5", "gauss-seidel", 1e-4)
    assert is_wrong(verdict(values=answer.values + 1e-3))
    rows = [verdict(), verdict(policy=np.zeros_like(answer.policy))]
    verifier.conclude(rows)
    assert is_wrong(rows[1])
    assert [row["differing"] for row in rows] == [0, answer.policy.sum()]


@pytest.mark.parametrize("durations", [None, [[1, 2], [3, 1], [1, 1]]])
def test_renumbering_an_mdp_keeps_its_values(durations):
    random = np.random.default_rng(0)
    rewards = [[1, -np.inf], [0, 2], [5, 3]]
    model = bp.MDP(random.dirichlet(np.ones(3), (2, 3)), rewards, 0.9, durations=durations)
    source, values = read_instance(model, {}, WORLD).source, bp.solve(model).values
    found = np.array([bp.solve(source.build(random)).values for _ in range(6)])
    assert np.allclose(np.sort(found), np.sort(values), atol=1e-5)
    assert not np.allclose(found, values, atol=1e-5)
