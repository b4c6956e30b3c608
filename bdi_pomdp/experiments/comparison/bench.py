"""Carry out a line-up. The runs are forked from one fresh process, which also checks the answers.

That process starts as `python -c`, so the caller's script is not imported again, and neither its
threads nor its memory are inherited. It reads its orders from standard input and writes a line of
JSON for each run and each finished model.
"""

import gc
import json
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
import psutil

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.experiments.comparison.entrants import task_for, warm_up
from bdi_pomdp.experiments.comparison.isolation import Caps, attempt, die_with_parent
from bdi_pomdp.experiments.comparison.judging import Row, judge_for
from bdi_pomdp.experiments.comparison.lineup import Lineup, Problem

_THREAD_SETTINGS = ("NUMBA", "OMP", "OPENBLAS", "MKL")


def carry_out(
    lineup: Lineup, problems: Sequence[Problem]
) -> Generator[str | list[Row], None, None]:
    """Yield a few words as each run starts, and each problem's rows when they are complete.

    Closing the generator, as an exception in the caller's `with closing(...)` does, ends every
    process. They also end by themselves if the caller is killed.
    """
    threads = max(entrant.threads for each in problems for entrant in lineup.entrants(each))
    environment = {
        **os.environ,
        **{f"{library}_NUM_THREADS": str(threads) for library in _THREAD_SETTINGS},
        "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path))),
    }
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            start_new_session=True,
        ) as bench,
    ):
        assert bench.stdin and bench.stdout
        try:
            with suppress(BrokenPipeError), bench.stdin:
                pickle.dump((lineup, problems, os.getpid()), bench.stdin)
            for line in bench.stdout:
                if isinstance(message := json.loads(line), dict):
                    raise InputError(message["error"])
                yield message
            if bench.wait():
                log.seek(0)
                said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise InputError(
                    f"the comparison's process ended with status {bench.returncode}: "
                    f"{said or 'it was killed, perhaps for lack of memory'}"
                )
        finally:
            _end(bench)


def _end(bench: subprocess.Popen[bytes]) -> None:
    family = []
    if bench.poll() is None:
        with suppress(psutil.Error):
            # Held still, it cannot start a run between the listing and the kill.
            (process := psutil.Process(bench.pid)).suspend()
            family = process.children(recursive=True)
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    bench.kill()
    bench.wait()


def serve() -> None:
    die_with_parent()
    # Whatever a solver prints must stay out of the messages.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    warnings.simplefilter("ignore")
    lineup, problems, caller = pickle.load(sys.stdin.buffer)
    bench = _Bench(lineup, psutil.Process(caller))

    def send(message: Any) -> None:
        print(json.dumps(message), file=channel, flush=True)

    for problem in problems:
        try:
            send(bench.contest(problem, send))
        except (InputError, MemoryError) as error:
            send({"error": f"{problem.name}: {str(error) or 'out of memory'}"})
            return


class _Bench:
    def __init__(self, lineup: Lineup, caller: psutil.Process) -> None:
        self._lineup, self._caller = lineup, caller
        # Loaded once for all runs. The BLAS threads that start here are safe to fork.
        import_module("scipy.optimize")
        self._own_threads = psutil.Process().num_threads()

    def contest(self, problem: Problem, announce: Callable[[str], None]) -> list[Row]:
        """Every run on one problem, in the line-up's order."""
        entrants = self._lineup.entrants(problem)
        judge = judge_for(problem.source, self._lineup.conditions)
        rows = list(self._runs(problem, judge, announce))
        judge.conclude(rows)
        names = [entrant.name for entrant in entrants]
        return sorted(rows, key=lambda row: (names.index(row["solver"]), row["repeat"]))

    def _runs(self, problem: Problem, judge: Any, announce: Callable[[str], None]) -> Iterator[Row]:
        conditions, entrants = self._lineup.conditions, self._lineup.entrants(problem)
        caps = Caps(conditions.time_limit, conditions.memory_limit * 1e9)
        for repeat in range(conditions.repeats):
            random = np.random.default_rng([conditions.seed, repeat])
            gc.collect()
            model = problem.source.build(random if repeat else None)
            seed = int(random.integers(2**31))
            # In random order, so that a drift in the machine's speed favours no solver.
            for entrant in (entrants[place] for place in random.permutation(len(entrants))):
                announce(f"{problem.name}, {entrant.name}")
                # HiGHS would leave threads here, which a fork does not survive.
                if entrant.solver != "linear-program":
                    warm_up(problem.source, entrant)
                # Collections in the run then pass over all that it inherits.
                gc.freeze()
                made = attempt(
                    task_for(problem.source, model, entrant, caps.seconds, seed),
                    caps,
                    fork=psutil.Process().num_threads() <= self._own_threads,
                    abandoned=self._abandoned,
                )
                gc.unfreeze()
                names = {"model": problem.name, "kind": problem.source.kind, "solver": entrant.name}
                yield {**names, "repeat": repeat, **judge.row(model, made, entrant.tolerance)}

    def _abandoned(self) -> bool:
        try:
            return not self._caller.is_running() or self._caller.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True
