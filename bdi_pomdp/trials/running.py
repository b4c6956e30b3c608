"""Run trials. A trial depends on its seed alone, so agents that share seeds are paired."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.cycle import Agent
from bdi_pomdp.agents.protocols import World
from bdi_pomdp.common.errors import InputError

MAX_SEED = 2**31 - 1
TRIALS_PER_SEED = 2**32

Measures = dict[str, NDArray[Any]]


class TrialError(InputError):
    """A user's strategy, planner or world failed. The exception that it raised is the cause."""


def trial_seeds(seed: int, start: int, stop: int) -> range:
    """The seeds of trials start to stop − 1. No two (seed, trial) pairs share one."""
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"seed should be from 0 to {MAX_SEED:,}, not {seed}")
    return range(seed * TRIALS_PER_SEED + start, seed * TRIALS_PER_SEED + stop)


def run_trials(world: World, strategy: Any, seeds: Sequence[int]) -> Measures:
    """Each measure, with one entry a seed; by the world's compiled engine where it has one."""
    run_compiled = getattr(world, "run_compiled", None)
    if run_compiled and (measures := run_compiled(strategy, seeds)) is not None:
        return measures
    rows = [_run_trial(world, strategy, seed) for seed in seeds]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} if rows else {}


def fresh(strategy: Any) -> Any:
    """The strategy as one trial gets it: a copy, or a new instance if it is a class."""
    return strategy() if isinstance(strategy, type) else copy.deepcopy(strategy)


def _run_trial(world: World, strategy: Any, seed: int) -> dict[str, float]:
    try:
        return Agent(world, fresh(strategy), seed=seed).run()
    except Exception as error:
        base, trial = divmod(seed, TRIALS_PER_SEED)
        raise TrialError(
            f"trial {trial} of seed {base} failed: {type(error).__name__}: {error}"
        ) from error
