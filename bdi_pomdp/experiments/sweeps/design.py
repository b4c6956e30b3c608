"""What an experiment is: agents, crossed with settings, in one or more worlds, on shared seeds."""

import functools
import itertools
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.agents.teams import Team
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.experiments.folder import without
from bdi_pomdp.reports.labels import describe
from bdi_pomdp.trials.running import MAX_DECISIONS, MAX_SEED
from bdi_pomdp.trials.strategies import AgentLike

MAX_CELLS = 200_000
MAX_ROWS = 200_000_000

Condition = dict[str, object]


@dataclass(frozen=True)
class NamedAgent:
    """An agent under the name that the results give it."""

    label: str
    given: AgentLike
    fingerprint: str


@dataclass(frozen=True)
class Sweep:
    """One world's part of an experiment."""

    world: str
    fingerprint: str
    settings: dict[str, list[object]]
    """Every setting's values, as JSON values. Conditions are all their combinations, in order."""
    agents: list[NamedAgent]
    build: Callable[[Condition, AgentLike], tuple[AnyWorld, StrategyLike | Team]]
    """Makes the world for a condition, and an agent's strategy there."""
    tuned: dict[str, list[NamedAgent]] = field(default_factory=dict)
    """Agents that are, in each condition, the best of these candidates on the tuning seeds."""
    later_defaults: Condition = field(default_factory=dict)

    @functools.cached_property
    def conditions(self) -> list[Condition]:
        combinations = itertools.product(*self.settings.values())
        return [dict(zip(self.settings, values, strict=True)) for values in combinations]

    @property
    def swept(self) -> dict[str, list[object]]:
        return {name: values for name, values in self.settings.items() if len(values) > 1}

    @property
    def labels(self) -> list[str]:
        return [*(each.label for each in self.agents), *self.tuned]

    @property
    def candidates(self) -> list[NamedAgent]:
        return [each for group in self.tuned.values() for each in group]

    @property
    def shape(self) -> tuple[int, ...]:
        """The levels of each swept setting, and then the agents."""
        return *map(len, self.swept.values()), len(self.labels)


@dataclass(frozen=True)
class Experiment:
    sweeps: list[Sweep]
    trials: int
    seed: int
    title: str
    measure: str = "effectiveness"
    minimize: bool = False
    baseline: str | None = None
    """Differences are from this agent; with None, from the best in each condition."""
    tuning_trials: int = 0
    max_decisions: int = MAX_DECISIONS

    def merit(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The measure, turned so that more is better and a missing value is the worst."""
        return np.where(np.isnan(values), -np.inf, -values if self.minimize else values)

    def best(self, means: NDArray[np.float64]) -> NDArray[np.intp]:
        """The place of the best mean along the last axis."""
        return self.merit(means).argmax(axis=-1)

    @property
    def tuning_seed(self) -> int:
        return (self.seed + 1) % (MAX_SEED + 1)

    @property
    def rows(self) -> int:
        """The trials that it takes, those for tuning included."""
        return sum(
            len(sweep.conditions)
            * (len(sweep.labels) * self.trials + len(sweep.candidates) * self.tuning_trials)
            for sweep in self.sweeps
        )


@dataclass(frozen=True, eq=False, slots=True)
class DesignCell:
    """One agent in one condition: trials 0 to `trials` − 1 of a seed."""

    sweep: Sweep
    condition: Condition
    label: str
    agent: NamedAgent
    """Who runs: for a tuned agent, the chosen candidate."""
    seed: int
    trials: int
    tuning_mean: float | None = None
    """What a tuned agent's chosen candidate scored on the tuning seeds."""

    @property
    def key(self) -> str:
        """All that decides the rows."""
        sweep, agent = self.sweep, self.agent
        condition = without(self.condition, sweep.later_defaults)
        parts = sweep.world, sweep.fingerprint, condition, agent.label, agent.fingerprint
        return json.dumps([*parts, self.seed], sort_keys=True)

    def __str__(self) -> str:
        place = describe({name: self.condition[name] for name in self.sweep.swept})
        return self.agent.label + (f" at {place}" if place else "")


def check_size(parts: Iterable[tuple[Iterable[int], int, int]]) -> None:
    """Refuse too large a sweep. A part is its settings' lengths, its agents and its trials."""
    counts = [(math.prod(lengths) * agents, trials) for lengths, agents, trials in parts]
    cells, rows = sum(cells for cells, _ in counts), sum(map(math.prod, counts))
    if cells > MAX_CELLS:
        raise InputError(
            f"this sweep has {cells:,} combinations of settings and agents ({rows:,} trials), "
            f"over the limit of {MAX_CELLS:,}; sweep fewer values"
        )
    if rows > MAX_ROWS:
        raise InputError(
            f"this sweep has {rows:,} trials in all, over the limit of {MAX_ROWS:,}; "
            "ask for fewer trials or values"
        )
