"""Run a world's trials on every core, with results that do not depend on their number."""

import copy
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cloudpickle
import joblib
import numpy as np

from bdi_pomdp.agents.capabilities import is_accelerated
from bdi_pomdp.agents.learned import Follower, Trace, explore
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import Note
from bdi_pomdp.common.threads import map_threads
from bdi_pomdp.learning.estimation.experience import Floats, Steps
from bdi_pomdp.trials.running import TRIALS_PER_SEED, is_compiled, run_compiled, trial_seeds

# `evaluate` counts trials from 0, so learning starts halfway.
FIRST_TRIAL = TRIALS_PER_SEED // 2


def has_engine(world: Any) -> bool:
    return is_compiled(world, Bold())


class Simulator:
    """Hands out seeds, none of them twice, and runs trials in batches.

    A trial of over `most` decisions is stopped, since a table may wait for ever in a world that
    ends only at its goal. `length` is the number of decisions expected of a trial, as last seen.
    """

    def __init__(self, world: Any, seed: int, jobs: int, length: float, most: int) -> None:
        self.world, self.length, self._most = world, length, most
        self._seed, self._next = seed, FIRST_TRIAL
        self._threads = has_engine(world)
        self._jobs = jobs if self._threads or jobs == 1 or _can_be_sent(world) else 1

    def seeds(self, trials: int) -> range:
        self._next += trials
        return trial_seeds(self._seed, self._next - trials, self._next)

    def scores(self, strategies: Sequence[Any], seeds: range) -> Floats:
        """[strategy][trial]: the effectiveness, or NaN where the trial had to be stopped."""
        job = partial(_scores, strategies=strategies, most=self._most)
        return np.hstack(self._map(job, seeds, len(strategies)))

    def explore(self, follower: Follower, chances: Floats, seeds: range) -> Steps:
        job = partial(_explore, follower=follower, chances=chances, most=self._most)
        traces = self._map(job, seeds, 1)
        steps = Steps.from_trace(Trace(*map(np.concatenate, zip(*traces, strict=True))))
        self.length = max(len(steps.pairs) / len(seeds), 1)
        return steps

    def _map(self, job: Callable[[Any, range], Any], seeds: range, runs: int) -> list[Any]:
        # Small enough for Ctrl-C to be prompt, and for the workers to finish together.
        most = (2_000_000 if self._threads else 100_000) / (self.length * runs)
        size = max(1, int(min(most, -(-len(seeds) // (4 * self._jobs)))))
        batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
        if self._threads:
            return map_threads(lambda part: job(copy.copy(self.world), part), batches, self._jobs)
        run = joblib.Parallel(self._jobs, max_nbytes=None)
        return run(joblib.delayed(job)(self.world, batch) for batch in batches)


def _can_be_sent(world: Any) -> bool:
    try:
        cloudpickle.dumps(world)
    except Exception as error:
        message = f"the world cannot be sent to other processes ({error}), so one core is used"
        warnings.warn(message, Note, stacklevel=2)
        return False
    return True


def _scores(world: Any, seeds: range, strategies: Sequence[Any], most: int) -> Floats:
    scores = np.full((len(strategies), len(seeds)), np.nan)
    with blamed("a trial"):
        for row, strategy in zip(scores, strategies, strict=True):
            if (measures := run_compiled(world, strategy, seeds)) is not None:
                row[:] = measures["effectiveness"]
                continue
            for trial, seed in enumerate(seeds):
                simulation = Simulation(world, strategy, seed)
                if not simulation.run(most):
                    row[:] = np.nan
                    break
                row[trial] = simulation.measures()["effectiveness"]
    return scores


def _explore(world: Any, seeds: range, follower: Follower, chances: Floats, most: int) -> Trace:
    with blamed("a trial"):
        trace = world.explore_compiled(follower, chances, seeds) if is_accelerated(world) else None
        return explore(world, follower, chances, seeds, most) if trace is None else trace
