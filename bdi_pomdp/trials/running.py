"""Run trials. A trial depends on its seed alone, so agents that share seeds are paired."""

import copy
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.cycle import Agent
from bdi_pomdp.agents.protocols import World
from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.trials.blame import users_frame

MAX_SEED = 2**31 - 1
TRIALS_PER_SEED = 2**32

Measures = dict[str, NDArray[Any]]


class TrialError(InputError):
    """A user's strategy, planner or world failed. The exception that it raised is the cause."""


def trial_seeds(seed: int, start: int, stop: int) -> range:
    """The seeds of trials start to stop − 1. No two (seed, trial) pairs share one."""
    seed = whole_number("seed", seed, 0, MAX_SEED)
    return range(seed * TRIALS_PER_SEED + start, seed * TRIALS_PER_SEED + stop)


def run_trials(world: World, strategy: Any, seeds: Sequence[int]) -> Measures:
    """Each measure, with one entry a seed; by the world's compiled engine where it has one."""
    run_compiled = getattr(world, "run_compiled", None)
    if run_compiled and (measures := run_compiled(strategy, seeds)) is not None:
        return measures
    return as_columns([run_trial(world, strategy, seed) for seed in seeds])


def is_compiled(world: World, strategy: Any) -> bool:
    """Whether the world's compiled engine, which releases the GIL, runs this strategy."""
    run_compiled = getattr(world, "run_compiled", None)
    return run_compiled is not None and run_compiled(strategy, ()) is not None


def as_columns(rows: Sequence[Mapping[str, float]]) -> Measures:
    """Turn trials into arrays. A measure that a trial lacks is NaN there."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, math.nan) for row in rows]) for name in names}


def fresh(strategy: Any) -> Any:
    """The strategy as one trial gets it: a copy, or a new instance if it is a class."""
    return strategy() if isinstance(strategy, type) else copy.deepcopy(strategy)


def run_trial(world: World, strategy: Any, seed: int) -> dict[str, float]:
    """One trial in plain Python."""
    try:
        measures = Agent(world, fresh(strategy), seed=seed).run()
        return {str(name): _number(name, value) for name, value in measures.items()}
    except Exception as error:
        raise trial_error(seed, error) from error


def trial_error(seed: int, error: Exception) -> TrialError:
    """The failure on one line, with the trial and the place in the user's code."""
    base, trial = divmod(seed, TRIALS_PER_SEED)
    frame = users_frame(error)
    place = f" ({Path(frame.filename).name}, line {frame.lineno})" if frame else ""
    cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return TrialError(f"trial {trial} of seed {base} failed: {cause}{place}")


def _number(name: str, value: Any) -> Any:
    if value is None:
        return math.nan
    if np.ndim(value) or isinstance(value, str) or not hasattr(value, "__float__"):
        raise InputError(f"the measure {name} should be a number, not {value!r:.80}")
    return value
