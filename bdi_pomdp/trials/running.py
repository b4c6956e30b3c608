"""Run trials. A trial depends on its seed alone, so agents that share seeds are paired."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import SupportsFloat

import numpy as np

from bdi_pomdp.agents.capabilities import Measures, is_accelerated
from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld, Simulation
from bdi_pomdp.agents.teams import Team
from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.blame import users_frame
from bdi_pomdp.common.errors import Give, InputError

MAX_SEED = 2**31 - 1
TRIALS_PER_SEED = 2**32
# For one trial in plain Python: some seconds in the simplest world that never ends.
MAX_DECISIONS = 5_000_000


class TrialError(InputError):
    """A user's strategy, planner or world failed. The exception that it raised is the cause."""


def trial_seeds(seed: int, start: int, stop: int) -> range:
    """The seeds of trials start to stop − 1. No two (seed, trial) pairs share one."""
    seed = whole_number("seed", seed, 0, MAX_SEED)
    return range(seed * TRIALS_PER_SEED + start, seed * TRIALS_PER_SEED + stop)


def run_trials(world: AnyWorld, strategy: StrategyLike | Team, seeds: Sequence[int]) -> Measures:
    """Each measure, with one entry a seed; by the world's compiled engine where it has one."""
    measures = run_compiled(world, strategy, seeds)
    return measures or as_columns([run_trial(world, strategy, seed) for seed in seeds])


def run_compiled(
    world: AnyWorld, strategy: StrategyLike | Team, seeds: Sequence[int]
) -> Measures | None:
    """The measures from the world's compiled engine, or None if it has none for this strategy."""
    if is_accelerated(world) and not isinstance(strategy, Team):
        return world.run_compiled(strategy, seeds)
    return None


def is_compiled(world: AnyWorld, strategy: StrategyLike | Team) -> bool:
    return run_compiled(world, strategy, ()) is not None


def as_columns(rows: Sequence[Mapping[str, float]]) -> Measures:
    """Turn trials into arrays. A measure that a trial lacks is NaN there."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, math.nan) for row in rows]) for name in names}


def run_trial(
    world: AnyWorld, strategy: StrategyLike | Team, seed: int, max_decisions: int = MAX_DECISIONS
) -> dict[str, float]:
    """One trial in plain Python."""
    try:
        simulation = Simulation(world, strategy, seed)
        if not simulation.run(max_decisions):
            remedies = "let the world set `done`", Give("max_decisions", "N", "to allow more")
            raise InputError(
                f"it was not done after {max_decisions:,} decisions", remedies=remedies
            )
        measures = simulation.measures()
        return {str(name): _number(name, value) for name, value in measures.items()}
    except (Exception, SystemExit) as error:
        raise trial_error(seed, error) from error


def trial_error(seed: int, error: BaseException) -> TrialError:
    """The failure on one line, with the trial and the place in the user's code."""
    base, trial = divmod(seed, TRIALS_PER_SEED)
    frame = users_frame(error)
    place = f" ({Path(frame.filename).name}, line {frame.lineno})" if frame else ""
    if isinstance(error, InputError):
        cause, remedies = error.cause, error.remedies
    else:
        cause, remedies = f"{type(error).__name__}: {' '.join(str(error).split())}", ()
    return TrialError(f"trial {trial} of seed {base} failed: {cause}{place}", remedies=remedies)


def _number(name: str, value: float | None) -> float:
    if value is None:
        return math.nan
    if np.ndim(value) or isinstance(value, str) or not isinstance(value, SupportsFloat):
        raise InputError(f"the measure {name} should be a number, not {value!r:.80}")
    return value
