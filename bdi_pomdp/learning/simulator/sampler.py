"""Run trials within a budget, with results that do not depend on the number of workers."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.capabilities import Accelerated, FeatureValue, Learnable
from bdi_pomdp.agents.learned import Explorer, Trace, explore
from bdi_pomdp.agents.protocols import StrategyLike
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.learning.estimation.decisions import GOES_ON, Column, Decisions, Floats, ordered
from bdi_pomdp.learning.simulator.budget import Budget, OutOfTime
from bdi_pomdp.learning.simulator.experience import (
    MAX_TRIALS,
    Batch,
    Contender,
    Experience,
    Race,
    Record,
)
from bdi_pomdp.trials.checking import MAX_DECISIONS, kind_of
from bdi_pomdp.trials.running import is_compiled, trial_seeds
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.trials.workers import Workers, Workload

# Of a contender that does not explore, about this many decisions of each race are kept.
_KEPT_DECISIONS = 20_000


def has_engine(world: AnyWorld) -> bool:
    """Whether the world has an engine that can both explore and run trials."""
    return hasattr(world, "explore_compiled") and is_compiled(world, Bold())


class Task(NamedTuple):
    contender: Contender
    seeds: range
    cap: int
    record: bool
    seconds: float = math.inf


class Results(NamedTuple):
    scores: Floats
    lengths: NDArray[np.int64]
    firings: int
    decisions: Decisions | None
    seconds: float


class Sampler:
    """Runs races in waves, and adds what happens to the experience at once, so Ctrl-C loses little.

    A wave's trials are capped so that together they cannot pass the budget's overrun.
    """

    def __init__(
        self, worlds: Sequence[AnyWorld], workers: Workers, budget: Budget, experience: Experience
    ) -> None:
        self._workers, self._budget, self._experience = workers, budget, experience
        self._job = Workload(
            partial(run_task, worlds), "the world", worlds[:1], has_engine(worlds[0])
        )
        self.after_task: Callable[[], object] = lambda: None
        self.speed = 0.0
        """Decisions in a second on one worker, with nothing for starting it or sending to it."""

    def run(
        self,
        race: Race,
        contenders: Sequence[Contender],
        share: float,
        *,
        trials: int = MAX_TRIALS,
        explores: bool = False,
    ) -> None:
        """Add paired trials until the share of the budget is used, or each contender has so many.

        One that had to be stopped drops out: it may wait for ever in a world that ends at a goal.
        """
        budget, experience = self._budget, self._experience
        while running := [each for each in contenders if race.finishes(each)]:
            done, *ahead = sorted({len(race[each].scores) for each in running})
            behind = [each for each in running if len(race[each].scores) == done]
            cost = sum(self._length(race[each]) for each in behind)
            # Waves grow, so that a contender's cost is known before much is spent on it.
            wanted = min(
                round(budget.room(share) / cost), 3 * done + 1, min([trials, *ahead]) - done
            )
            safe = budget.most_left // (2 * experience.longest_trial or budget.most_left or 1)
            if wanted < 1 or budget.most_left < max(experience.longest_trial, 1):
                return
            count = max(min(wanted, safe // len(behind)), 1)
            self._wave(race, behind[: max(safe, 1)], range(done, done + count), explores)

    def _length(self, record: Record) -> float:
        own = record.decisions / len(record.scores) if len(record.scores) else 0
        return max(own or self._experience.mean_trial, 1)

    def _wave(self, race: Race, contenders: list[Contender], trials: range, explores: bool) -> None:
        budget, experience = self._budget, self._experience
        longest = experience.longest_trial
        endless = max(10 * longest, min(budget.decisions // 25, 100 * longest + 10_000), 500)
        cap = budget.most_left // (len(contenders) * len(trials))
        cap = min(cap, endless if longest else MAX_DECISIONS)
        seeds = trial_seeds(experience.seed, race.first + trials.start, race.first + trials.stop)
        experience.next_trial = max(experience.next_trial, race.first + trials.stop)
        length = max(experience.mean_trial, 1)
        record = explores or not trials.start or trials.stop * length <= _KEPT_DECISIONS
        workers = self._workers.count()
        size = 3 * self._workers.task_seconds * budget.speed / workers / length
        size = max(int(min(size, len(seeds) * len(contenders) / 2 / workers)), 1)
        for each in contenders:
            race.records.setdefault(each, Record())
        plan = [
            Task(each, seeds[start : start + size], cap, record)
            for start in range(0, len(seeds), size)
            for each in contenders
        ]
        tasks = (task._replace(seconds=budget.seconds_left) for task in plan)
        began, spent = time.monotonic(), budget.spent
        for task, results in zip(plan, self._workers.map(self._job, tasks), strict=True):
            self._add(race, task, results, explores)
            if len(results.scores) < len(task.seeds) or budget.seconds_left < 0:
                raise OutOfTime
            self.after_task()
        budget.note_speed(budget.spent - spent, time.monotonic() - began)
        mean = (budget.spent - spent) / len(seeds) / len(contenders)
        weight = len(seeds) * len(contenders) / (len(seeds) * len(contenders) + 5 * bool(longest))
        experience.mean_trial += weight * (mean - experience.mean_trial)

    def _add(self, race: Race, task: Task, results: Results, explores: bool) -> None:
        experience, record = self._experience, race.records[task.contender]
        if results.decisions is not None:
            order = race.first, list(race.records).index(task.contender), len(record.scores)
            experience.batches.append(Batch(order, task.contender, explores, results.decisions))
        record.scores = np.append(record.scores, results.scores)
        record.decisions += int(results.lengths.sum())
        self.speed = max(self.speed, results.lengths.sum() / max(results.seconds, 1e-9))
        record.firings += results.firings
        self._budget.spent += int(results.lengths.sum())
        longest = results.lengths[~np.isnan(results.scores)].max(initial=0)
        experience.longest_trial = max(experience.longest_trial, int(longest))


def run_task(worlds: Sequence[AnyWorld], task: Task) -> Results:
    """Trials take turns among the worlds, by their seeds."""
    began, seeds = time.monotonic(), task.seeds
    deadline = began + task.seconds
    traces = []
    with blamed("a trial"):
        for part in [seeds] if len(worlds) == 1 else [range(seed, seed + 1) for seed in seeds]:
            world = worlds[part.start % len(worlds)]
            traces.append(_trace(world, task._replace(seeds=part), deadline - time.monotonic()))
            if len(traces[-1].scores) < len(part):
                break
    recorded = [_decisions(trace) for trace in traces if len(trace.choices)]
    return Results(
        np.concatenate([trace.scores for trace in traces]),
        np.concatenate([trace.lengths for trace in traces]),
        sum(int(trace.firings.sum()) for trace in traces),
        Decisions.join(recorded) if recorded else None,
        time.monotonic() - began,
    )


def _trace(world: AnyWorld, task: Task, seconds: float) -> Trace:
    rule = cast(StrategyLike, strategy_for(task.contender.rule, world))
    explorer = Explorer(task.contender.tree, cast(Learnable, world).features, rule)
    if has_engine(world):
        engine = cast(Accelerated, world)
        if trace := engine.explore_compiled(explorer, task.seeds, task.cap, task.record):
            return trace
        # Threads share the world.
        world = copy.copy(world)
    return explore(world, explorer, task.seeds, task.cap, task.record, seconds)


def _decisions(trace: Trace) -> Decisions:
    ends = np.full(len(trace.choices), GOES_ON, np.int8)
    last = np.cumsum(trace.episodes[trace.episodes > 0]) - 1
    ends[last] = np.repeat(trace.ends, trace.lengths)[last]
    features = {name: _column(name, values) for name, values in trace.features.items()}
    return Decisions(features, trace.choices, trace.rewards, trace.durations, ends, trace.chances)


def _column(name: str, values: Sequence[FeatureValue] | NDArray) -> Column:
    if isinstance(values, np.ndarray):
        return Column.of_flags(values) if values.dtype == bool else Column(values)
    kinds = {kind_of(name, value) for value in {type(each): each for each in values}.values()}
    if len(kinds) > 1:
        raise InputError(f"the feature {name!r} is now a number and now not; keep to one kind")
    if kinds == {"number"}:
        numbers = np.array(values, float)
        kind_of(name, float(numbers.min()))
        return Column(numbers)
    met: set[Any] = set(values)
    labels = ordered(each.item() if isinstance(each, np.generic) else each for each in met)
    places: dict[object, int] = {label: place for place, label in enumerate(labels)}
    return Column(np.array([places[value] for value in values], float), labels)
