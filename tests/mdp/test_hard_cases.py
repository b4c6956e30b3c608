"""Small cases of the kinds that break solvers, with answers in closed form."""

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import bdi_pomdp as bp
from bdi_pomdp import MDP
from bdi_pomdp.common.errors import Note
from bdi_pomdp.models.families import FAMILIES, garnet, grid
from bdi_pomdp.solvers.table import MDP_SOLVERS as SOLVERS

SWAP, STAY = [[0, 1], [1, 0]], [[1, 0], [0, 1]]
FIRST, SECOND = [[1, 0], [1, 0]], [[0, 1], [0, 1]]
MIXING = [[[0.6, 0.4], [0.4, 0.6]]]
SLOW = ([STAY, SECOND], [[1, -500], [2, 2]], 0.999)
PAYING = ([FIRST, SWAP], [[1, 0], [3, 3]], 1)
TABLE = {
    0: {0: [(0.25, 0, 0, False), (0.25, 0, 0, False), (0.5, 1, 1, True)]},
    1: {0: [(1, 0, 0, False)]},
}
CASES = {
    "span": (lambda: MDP(MIXING, [[1], [3]], 0.9), [770 / 41, 870 / 41], None),
    "pairs": (lambda: MDP.from_pairs([1, 0], [0, 0], STAY, [2, 2], 0.5), [4, 4], None),
    "slow": (lambda: MDP(*SLOW), [1498, 2000], [1, 0]),
    "equal rewards": (lambda: MDP([SWAP], [[2], [2]], 0.5), [4, 4], None),
    "per transition": (
        lambda: MDP(
            [sparse.csr_matrix(SWAP)],
            transition_rewards=sparse.csr_matrix([[0, 4], [2, 0]]),
            discount=0.5,
        ),
        [20 / 3, 16 / 3],
        None,
    ),
    "unavailable": (lambda: MDP([SECOND, FIRST], [[-1, -np.inf], [-2, -1]], 0.5), [-2, -2], [0, 1]),
    "goal": (lambda: MDP([STAY, [[0.5, 0.5], [0, 1]]], [[-1, -2], [0, 0]]), [-4, 0], [1, 0]),
    "terminal": (lambda: MDP([SECOND], [1, 5], 0.9, terminal=[1]), [1, 0], None),
    "gymnasium": (lambda: MDP.from_gymnasium(TABLE, 0.9), [10 / 11, 9 / 11], None),
    "no future": (lambda: MDP([STAY, SWAP], [[1, 2], [4, 3]], 0), [2, 4], [1, 0]),
    "float32": (lambda: MDP(np.float32(MIXING), [1, 1], 0.99), [100, 100], None),
    "costs": (lambda: MDP([STAY, SWAP], [[1, 2], [4, 3]], 0.5, costs=True), [2, 4], [0, 1]),
    "durations": (lambda: MDP([STAY], [3, 3], 0.5, durations=[1, 2]), [6, 4], None),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", CASES)
def test_closed_forms(case, solver):
    build, values, policy = CASES[case]
    solution = bp.solve(build(), solver)
    assert np.abs(solution.values - values).max() <= solution.error_bound <= 1e-6
    assert policy is None or solution.policy.tolist() == policy
    assert bp.check_solution(build(), solution).ok
    assert not bp.check_solution(build(), solution.values + 1e-4).ok


@pytest.mark.parametrize("solver", SOLVERS)
def test_sparse_input_stays_sparse_and_ties_end(solver):
    assert bp.solve(MDP([sparse.identity(100_000)], 1, 0.5), solver).values == pytest.approx(2)
    model = grid(6).model()
    assert bp.check_solution(model, bp.solve(model, solver)).ok


def interrupt(_):
    raise StopIteration


@pytest.mark.parametrize(
    "limit", [{"max_iterations": 1}, {"time_limit": 0}, {"progress": interrupt}]
)
def test_a_stop_warns_and_keeps_its_bound(limit):
    with pytest.warns(bp.ConvergenceWarning):
        solution = bp.solve(MDP(*SLOW), **limit)
    assert not solution.converged
    assert np.abs(solution.values - [1498, 2000]).max() <= solution.error_bound


def test_an_endless_total_points_to_average_reward():
    with pytest.raises(bp.InputError, match=r"state 1, action 0.*average"):
        bp.solve(MDP(*PAYING))
    assert bp.solve(MDP(*PAYING), objective="average").values == pytest.approx(1.5)


def test_a_dead_end_is_worth_minus_infinity():
    with pytest.warns(Note, match="-inf"):
        assert bp.solve(MDP([STAY], [-1, 0])).values.tolist() == [-np.inf, 0]


def test_names_horizons_and_given_policies():
    def successors(state):
        return {"wait": [(1, "far", -1)], "go": [(1, "home", -3)]} if state == "far" else {}

    model = MDP.from_function(successors, ["far"])
    solution = bp.solve(model)
    assert (solution.action("far"), solution.value("far")) == ("go", pytest.approx(-3))
    assert bp.solve(model, initial=solution).iterations == 1
    short = bp.solve(model, horizon=2)
    assert (short.action("far", 1), short.value("far")) == ("wait", -2)
    assert bp.check_solution(model, short).ok
    assert bp.evaluate_policy(model, {"far": "go"}).value("far") == pytest.approx(-3)
    assert bp.evaluate_policy(model, [[0.5, 0.5], [1, 0]]).value("far") == pytest.approx(-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_shuffled_families(family):
    size = {"grid": 40, "tandem": 40, "lake": 30, "savings": 30, "dense": 60}.get(family, 700)
    model = FAMILIES[family](size).shuffled().model()
    assert bp.check_solution(model, bp.solve(model)).ok


def test_threads_change_no_bit():
    model = garnet(20_000).model()
    assert np.array_equal(bp.solve(model, threads=1).values, bp.solve(model, threads=2).values)


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: MDP([[[0.5, 0.4], [0, 1]]], 1), "state 0, action 0 sum to 0.9"),
        (lambda: MDP([[[1, 0], [1.5, -0.5]]], 1), "state 1, action 0.*-0.5"),
        (lambda: MDP([[[np.nan, 1], [0, 1]]], 1), "state 0, action 0.*nan"),
        (lambda: MDP([[[1, 1], [0, 0]]], 1), "transpose"),
        (lambda: MDP([STAY], [1, np.nan]), "state 1, action 0.*nan"),
        (lambda: MDP([STAY], [np.inf, 1]), "state 0, action 0.*inf"),
        (lambda: MDP([STAY], [[1, 2]]), "transpose"),
        (lambda: MDP([STAY], [1, -np.inf]), "state 1 has no available action"),
        (lambda: MDP([STAY], 1, 95), "0.95"),
        (lambda: MDP([STAY], 1, durations=0), "duration 0"),
        (lambda: MDP.from_pairs([0, 0], [1, 1], STAY, 1), "state 0, action 1 is given twice"),
        (lambda: bp.solve(MDP(*SLOW), "gaus-seidel"), "gauss-seidel"),
        (lambda: bp.evaluate_policy(MDP(*SLOW), [0, 2]), "action 2 in state 1"),
    ],
)
def test_bad_input_is_named(build, words):
    with pytest.raises(bp.InputError, match=words):
        build()


@pytest.mark.parametrize(("back", "words"), [(-1, "pays for ever"), (-2, "cancel"), (-3, None)])
def test_cycles_of_gains_and_losses(back, words):
    around, out = np.eye(3)[[1, 0, 2]], np.eye(3)[[2, 2, 2]]
    model = MDP([around, out], [[2, 0], [back, -0.5], [0, 0]])
    if words is None:
        assert bp.solve(model).values == pytest.approx([1.5, -0.5, 0])
        return
    with pytest.raises(bp.InputError, match=words):
        bp.solve(model)


@pytest.mark.parametrize("solver", ["value-iteration", "gauss-seidel"])
def test_ctrl_c_stops_a_solve_that_would_not_end(solver):
    timer = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        bp.solve(
            MDP([np.eye(4)[[1, 0, 3, 2]]], [0, 1, 5, 9], 1 - 1e-9),
            solver,
            1e4,
            time_limit=60,
            progress=lambda report: report.iterations == 2 and timer.start(),
        )


def test_solves_may_run_side_by_side():
    model = garnet(20_000).model()
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: bp.solve(model, threads=2).values, range(3))
    assert all(np.array_equal(first, other) for other in others)
