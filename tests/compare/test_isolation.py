import os
import sys
import time
from functools import partial

import numba
import numpy as np
import psutil
import pytest

from bdi_pomdp.experiments.comparison.isolation import Caps, Task, attempt

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the tasks here are forked"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]


def run(solve, seconds=60, memory=1e9):
    before = psutil.Process().children()
    task = Task(int, lambda: solve)
    made = attempt(task, Caps(seconds, memory), fork=True, abandoned=bool)
    assert psutil.Process().children() == before
    return made


def test_a_run_has_its_own_process_and_its_peak_memory_is_measured():
    made = run(lambda: (os.getpid(), np.ones(10_000_000).sum()))
    assert made.answer[0] != os.getpid()
    assert made.memory == pytest.approx(80e6, rel=0.15)


def test_a_run_that_never_ends_is_stopped():
    made = run(lambda: time.sleep(600), seconds=0.01)
    assert (made.answer, made.late, made.trouble) == (None, True, "stopped while solving")


@pytest.mark.parametrize("numbers", [10**7, 10**9])
def test_the_memory_cap_holds(numbers):
    made = run(lambda: np.ones(numbers).sum(), memory=30e6)
    assert (made.answer, made.late, made.trouble) == (None, False, "over the memory cap")


def test_errors_and_crashes_are_reported():
    assert run(lambda: 1 / 0).trouble == "ZeroDivisionError: division by zero"
    assert run(lambda: os._exit(7)).trouble == "its process ended with status 7"


def test_a_run_that_compiles_a_kernel_is_done_again():
    kernel, calls = numba.njit(lambda number: number + 1), []
    assert run(lambda: calls.append(kernel(1)) or len(calls)).answer == 2


def test_a_run_can_be_spawned_where_it_cannot_be_forked():
    task = Task(int, partial(partial, os.getpid))
    made = attempt(task, Caps(60, 1e9), fork=False, abandoned=bool)
    assert made.answer not in (None, os.getpid())
