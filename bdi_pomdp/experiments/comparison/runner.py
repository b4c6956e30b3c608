"""Run solvers on models. The runs are forked from one fresh process, which also checks the answers.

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

import cloudpickle
import numpy as np
import psutil

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.experiments.comparison.design import Comparison, Instance
from bdi_pomdp.experiments.comparison.isolation import Caps, attempt
from bdi_pomdp.experiments.comparison.solving import task_for, warm_up
from bdi_pomdp.experiments.comparison.verification import Row, Verifier, verifier_for
from bdi_pomdp.trials.workers import die_with_parent, life_of

_THREAD_SETTINGS = ("NUMBA", "OMP", "OPENBLAS", "MKL")


def run_instances(
    comparison: Comparison, instances: Sequence[Instance]
) -> Generator[str | list[Row], None, None]:
    """Yield a few words as each run starts, and each instance's rows when they are complete.

    Closing the generator, as an exception in the caller's `with closing(...)` does, ends every
    process. They also end by themselves if the caller is killed.
    """
    if not instances:
        return
    threads = max(
        config.threads for each in instances for config in comparison.configurations(each)
    )
    environment = {
        **os.environ,
        **{f"{library}_NUM_THREADS": str(threads) for library in _THREAD_SETTINGS},
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            # Ctrl-C is for the caller alone. Each system reads one of these two.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        ) as runner,
    ):
        assert runner.stdin and runner.stdout
        try:
            # If it has died, its status says why. Windows has no BrokenPipeError for that.
            with suppress(OSError), runner.stdin:
                cloudpickle.dump((comparison, instances, os.getpid()), runner.stdin)
            for line in runner.stdout:
                if isinstance(message := json.loads(line), dict):
                    raise InputError(message["error"])
                yield message
            if runner.wait():
                log.seek(0)
                said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise InputError(
                    f"the comparison's process ended with status {runner.returncode}: "
                    f"{said or 'it was killed, perhaps for lack of memory'}"
                )
        finally:
            _end(runner)


def _end(runner: subprocess.Popen[bytes]) -> None:
    family = []
    if runner.poll() is None:
        with suppress(psutil.Error):
            # Once suspended, it cannot start a run between the listing and the kill.
            (process := psutil.Process(runner.pid)).suspend()
            family = process.children(recursive=True)
    for member in family:
        with suppress(psutil.Error):
            member.kill()
    runner.kill()
    runner.wait()


def serve() -> None:
    die_with_parent()
    # Whatever a solver prints must stay out of the messages.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    warnings.simplefilter("ignore")
    comparison, instances, caller = pickle.load(sys.stdin.buffer)
    server = _Server(comparison, caller)

    def send(message: object) -> None:
        print(json.dumps(message), file=channel, flush=True)

    for instance in instances:
        try:
            send(server.rows(instance, send))
        except (InputError, MemoryError) as error:
            send({"error": f"{instance.name}: {str(error) or 'out of memory'}"})
            return


class _Server:
    def __init__(self, comparison: Comparison, caller: int) -> None:
        self._lineup, self._caller_is_alive = comparison, life_of(caller)
        # Loaded once for all runs. The BLAS threads that start here are safe to fork.
        import_module("scipy.optimize")
        self._own_threads = psutil.Process().num_threads()

    def rows(self, instance: Instance, announce: Callable[[str], None]) -> list[Row]:
        """Every run on one instance, in the line-up's order."""
        configurations = self._lineup.configurations(instance)
        verifier = verifier_for(instance.source, self._lineup.conditions)
        rows = list(self._runs(instance, verifier, announce))
        verifier.conclude(rows)
        names = [config.name for config in configurations]
        return sorted(rows, key=lambda row: (names.index(row["solver"]), row["repeat"]))

    def _runs(
        self, instance: Instance, verifier: Verifier, announce: Callable[[str], None]
    ) -> Iterator[Row]:
        conditions, configurations = self._lineup.conditions, self._lineup.configurations(instance)
        caps = Caps(conditions.time_limit, conditions.memory_limit * 1e9)
        for repeat in range(conditions.repeats):
            random = np.random.default_rng([conditions.seed, repeat])
            gc.collect()
            model = instance.source.build(random if repeat else None)
            seed = int(random.integers(2**31))
            # In random order, so that a drift in the machine's speed favours no solver.
            for config in (
                configurations[place] for place in random.permutation(len(configurations))
            ):
                announce(f"{instance.name}, {config.name}")
                # HiGHS would leave threads here, which a fork does not survive.
                if config.solver != "linear-program":
                    warm_up(instance.source, config)
                # The run's garbage collections then skip the objects that it inherits.
                gc.freeze()
                made = attempt(
                    task_for(instance.source, model, config, caps.seconds, seed),
                    caps,
                    fork=psutil.Process().num_threads() <= self._own_threads,
                    abandoned=lambda: not self._caller_is_alive(),
                )
                gc.unfreeze()
                names = {
                    "model": instance.name,
                    "kind": instance.source.kind,
                    "solver": config.name,
                }
                yield {**names, "repeat": repeat, **verifier.row(model, made, config.tolerance)}
