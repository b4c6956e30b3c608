"""What a worker does in one call: some trials of one cell of the design."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from bdi_pomdp.agents.capabilities import Measures
from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.agents.teams import Team
from bdi_pomdp.experiments.sweeps.design import DesignCell
from bdi_pomdp.trials.running import TrialError, as_columns, is_compiled, run_trial, run_trials
from bdi_pomdp.trials.workers import Workload


class Batch(NamedTuple):
    measures: Measures
    """Of the first so many of the seeds; the caller hands out the rest again."""
    seconds: float
    failure: TrialError | None = None

    @property
    def trials(self) -> int:
        return len(next(iter(self.measures.values()), ()))


def job_for(cell: DesignCell, max_decisions: int) -> Workload[Batch]:
    """Its function takes seeds and seconds, and runs trials until either is used up."""
    world, strategy = cell.sweep.build(cell.condition, cell.agent.given)
    compiled = is_compiled(world, strategy)
    run = _run_compiled if compiled else partial(_run_python, max_decisions=max_decisions)
    return Workload(
        partial(run, world, strategy), str(cell), (type(world), cell.agent.given), compiled
    )


def _run_compiled(
    world: AnyWorld, strategy: StrategyLike | Team, seeds: range, seconds: float
) -> Batch:
    began, parts, done, size = time.perf_counter(), [], 0, 4
    while done < len(seeds) and size > 0:
        parts.append(run_trials(world, strategy, seeds[done : done + size]))
        done += size
        spent = time.perf_counter() - began
        size = int(done * (seconds - spent) / max(spent, 1e-6))
    measures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Batch(measures, time.perf_counter() - began)


def _run_python(
    world: AnyWorld, strategy: StrategyLike | Team, seeds: range, seconds: float, max_decisions: int
) -> Batch:
    began, rows, failure = time.perf_counter(), [], None
    try:
        for seed in seeds:
            rows.append(run_trial(world, strategy, seed, max_decisions=max_decisions))
            if time.perf_counter() - began > seconds:
                break
    except TrialError as error:
        failure = error
    return Batch(as_columns(rows), time.perf_counter() - began, failure)
