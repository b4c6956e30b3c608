"""The work that a thread, a process or a remote worker does: some trials of one cell."""

import time
from collections.abc import Iterable
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.trials.running import Measures, TrialError, as_columns, is_compiled, run_trial


class Outcome(NamedTuple):
    measures: Measures
    """Of the first so many of the seeds; the caller hands out the rest again."""
    seconds: float
    failure: TrialError | None = None

    @property
    def trials(self) -> int:
        return len(next(iter(self.measures.values()), ()))


def run_compiled(world: Any, strategy: Any, seeds: range, seconds: float) -> Outcome:
    """Run trials in the world's compiled engine until they or the time are used up."""
    began, parts, done, size = time.perf_counter(), [], 0, 4
    while done < len(seeds) and size > 0:
        parts.append(world.run_compiled(strategy, seeds[done : done + size]))
        done += size
        spent = time.perf_counter() - began
        size = int(done * (seconds - spent) / max(spent, 1e-6))
    measures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Outcome(measures, time.perf_counter() - began)


def run_interpreted(world: Any, strategy: Any, seeds: range, seconds: float) -> Outcome:
    """Run trials in Python until they or the time are used up, or one fails."""
    began, rows, failure = time.perf_counter(), [], None
    try:
        for seed in seeds:
            rows.append(run_trial(world, strategy, seed))
            if time.perf_counter() - began > seconds:
                break
    except TrialError as error:
        failure = error
    return Outcome(as_columns(rows), time.perf_counter() - began, failure)


def pack(world: Any, strategy: Any, modules: Iterable[ModuleType]) -> bytes:
    """All that a worker with no shared disk needs: tables, maps, and the code of these modules."""
    registered = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in registered]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps((world, strategy))
    except Exception as error:
        raise InputError(f"it cannot be sent to a worker: {error}") from error
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def run_packed(version: str, packed: bytes, seeds: range, seconds: float) -> Outcome:
    """Run what `pack` made in the process that started the experiment."""
    if version != VERSION:
        raise InputError(f"it has bdi-pomdp {VERSION}, not {version}; install the same one there")
    world, strategy = cloudpickle.loads(packed)
    run = run_compiled if is_compiled(world, strategy) else run_interpreted
    return run(world, strategy, seeds, seconds)
