"""A small job needs no compiler, a hard one moves on to it, and the answers agree."""

import json
import logging
import math
import os
import subprocess
import sys

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.common.kernels import always_compiled, compiler, dispatch, kernel
from bdi_pomdp.common.kernels.interpreter import interpret
from bdi_pomdp.models import families
from bdi_pomdp.solvers.clock import Clock
from bdi_pomdp.solvers.pomdp.partitioning import _sort


@pytest.fixture
def both_ways(monkeypatch):
    """A job's result with every kernel compiled, and with none. No call may be abandoned."""

    def run(job):
        with always_compiled():
            compiled = job()
        with monkeypatch.context() as patch:
            patch.setattr(dispatch.Kernel, "__call__", lambda k, *given: interpret(k, given, 60))
            return compiled, job()

    return run


def random_pomdp(seed):
    random = np.random.default_rng(seed)
    moves, signals = random.dirichlet([0.3] * 4, (2, 4)), random.dirichlet([0.3] * 3, (2, 4))
    return bp.POMDP(moves, signals, random.normal(size=(4, 2)), 0.7)


@pytest.mark.filterwarnings("ignore::bdi_pomdp.ConvergenceWarning")
@pytest.mark.parametrize(
    ("solver", "horizon"), [("search", None), ("search", 4), ("pbvi", None), ("fib", None)]
)
def test_one_seed_gives_one_pomdp_policy_to_the_bit(both_ways, solver, horizon):
    def job():
        found = bp.solve(random_pomdp(3), solver, 0.01, horizon=horizon, seed=5)
        return found.lower, found.upper, found.iterations, found.policy.vectors.tolist()

    compiled, interpreted = both_ways(job)
    assert compiled == interpreted


def test_exact_answers_and_controllers_agree(both_ways):
    def job():
        model = random_pomdp(1)
        return bp.solve(model, horizon=4).lower, bp.solve(model, tolerance=0.01).controller().value

    compiled, interpreted = both_ways(job)
    assert compiled == pytest.approx(interpreted, abs=1e-12)


@pytest.mark.parametrize(
    ("discount", "options"),
    [
        (0.9, {}),
        (0.9, {"solver": "gauss-seidel"}),
        (0.9, {"solver": "policy-iteration"}),
        (1, {"horizon": 4}),
        (1, {"goal": [15]}),
        (1, {"objective": "average"}),
        (1, {"objective": "probability", "goal": [15], "avoid": [6]}),
        (1, {"objective": "probability", "goal": [15], "cost_bound": 12}),
    ],
)
def test_mdp_values_agree_within_their_bounds(both_ways, discount, options):
    costs = np.random.default_rng(0).integers(1, 4, (16, 4))
    moves = families.grid(4).transitions
    compiled, interpreted = both_ways(
        lambda: bp.solve(bp.MDP(moves, costs, discount, costs=True), **options)
    )
    assert compiled.converged and interpreted.converged
    bound = compiled.error_bound + interpreted.error_bound
    np.testing.assert_allclose(compiled.values, interpreted.values, rtol=0, atol=bound)


@pytest.mark.parametrize("size", [0, 1, 2, 3, 5, 14, 200])
def test_the_kernels_sort(size):
    numbers = np.random.default_rng(size).permutation(size)[::-1].copy()
    interpret(_sort, (numbers,), 60)
    assert numbers.tolist() == list(range(size))


def count(counts, turns, number):
    while turns:
        counts[0] += 1
        turns -= 1
    return math.log(number)


@pytest.fixture
def counter(monkeypatch, tmp_path):
    """A new kernel of a package with a little patience, and an empty cache."""
    monkeypatch.setattr(compiler.numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.delenv(dispatch.MODE)
    monkeypatch.setattr(dispatch, "_patience", {"toys": dispatch.Patience(0.1, 1000)})
    monkeypatch.setattr(count, "__module__", "toys.counting")
    return kernel()(count)


def test_a_long_call_is_made_again_compiled_and_counts_once(counter, caplog):
    compiler._say_compiling.cache_clear()
    counts = np.zeros(1, np.int64)
    with Clock().running():
        counter(counts, 5, 1.0)
        assert (counts[0], counter.compiled.signatures, caplog.records) == (5, [], [])
        counter(counts, 10**9, 1.0)
    assert counts[0] == 10**9 + 5
    assert [(each.levelno, each.message[:17]) for each in caplog.records] == [
        (logging.WARNING, "compiling kernels")
    ]


def test_what_python_refuses_is_left_to_the_compiler(counter):
    counts = np.zeros(1, np.int64)
    assert (counter(counts, 3, 0.0), counts[0]) == (-math.inf, 3)


def test_large_arguments_are_not_interpreted(counter):
    counter(np.zeros(1000, np.int64), 1, 1.0)
    assert counter.compiled.signatures


def test_arguments_overlap_and_divide_as_when_compiled():
    def shift(source, target):
        for index in range(len(target)):
            target[index] = source[index] / (1 - index)

    numbers = np.ones((2, 4))
    interpret(kernel()(shift), (numbers[1, :-1], numbers[1, 1:]), 60)
    assert numbers.tolist() == [[1, 1, 1, 1], [1, 1, math.inf, -math.inf]]


def test_a_stored_kernel_is_loaded_and_not_interpreted(counter):
    arguments = np.zeros(1, np.int64), 1, 1.0
    with always_compiled():
        counter(*arguments)
    dispatch._patience["toys"].seconds, again = 60, kernel()(count)
    again(*arguments)
    assert again.compiled.stats.cache_hits


def test_the_mode_is_checked_and_obeyed(counter, monkeypatch):
    arguments = np.zeros(1, np.int64), 1, 1.0
    monkeypatch.setenv(dispatch.MODE, "fast")
    with pytest.raises(bp.InputError, match="BDI_POMDP_KERNELS should be auto or compiled"):
        counter(*arguments)
    monkeypatch.setenv(dispatch.MODE, "compiled")
    counter(*arguments)
    assert counter.compiled.signatures


def test_a_first_solve_imports_no_compiler(tmp_path):
    bp.write_model(random_pomdp(1), tmp_path / "small.pomdp")
    bp.write_model(families.grid(6).model(), tmp_path / "small.mdp")
    script = """
import sys
from bdi_pomdp.cli.main import run
assert run(["solve", "small.mdp", "--json"]) == run(["solve", "small.pomdp", "--json"]) == 0
assert not {"numba", "llvmlite", "pandas", "scipy.optimize"} & set(sys.modules)
"""
    environment = {**os.environ, dispatch.MODE: "auto", "NUMBA_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert json.loads(output.splitlines()[1])["controller_nodes"] >= 1


def test_after_a_warmup_no_kernel_is_compiled(cli):
    assert list(cli("warmup", "pomdp", "--json").json["seconds"]) == ["pomdp"]
    with compiler.event.install_recorder("numba:compile") as compilations:
        bp.solve(random_pomdp(2), tolerance=0.01).controller()
        bp.solve(random_pomdp(2), horizon=3)
    assert not compilations.buffer
    assert "unknown part 'all'" in cli("warmup", "all").err
