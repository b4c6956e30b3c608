"""Run whatever trials of an experiment the store still lacks."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.progress import ShowProgress, or_silence
from bdi_pomdp.experiments.sweeps.batches import Batch, job_for
from bdi_pomdp.experiments.sweeps.design import DesignCell, Experiment
from bdi_pomdp.experiments.sweeps.store import MAX_CHUNK, Store
from bdi_pomdp.trials.running import trial_seeds
from bdi_pomdp.trials.statistics import Moments
from bdi_pomdp.trials.workers import Workers, Workload


class _Work(NamedTuple):
    cell: DesignCell
    job: Workload[Batch]
    submit: Callable[[range, float], Future[Batch]]
    trials: range


class SweepRunner:
    """Hands out trials in short tasks. A row depends on its cell and seed alone, so neither the
    tasks' sizes nor their order can change it.
    """

    def __init__(
        self, experiment: Experiment, store: Store, workers: Workers, progress: ShowProgress | None
    ) -> None:
        self._experiment, self.store, self._workers = experiment, store, workers
        self._progress = or_silence(progress)
        self._rows = experiment.rows
        self._trial_seconds: dict[tuple[str, str], float] = {}
        self.tuning_cells: list[DesignCell] = []
        self.cells: list[DesignCell] = []
        """By sweep, then condition, then agent."""
        self.reused = self.ran = 0
        self.missing_in_tuning = 0
        """The tuning trials in which the measure has no value."""

    def run(self) -> None:
        experiment = self._experiment
        tuning_seeds = experiment.tuning_seed, experiment.tuning_trials
        self.tuning_cells = [
            DesignCell(sweep, condition, each.label, each, *tuning_seeds)
            for sweep in experiment.sweeps
            for condition in sweep.conditions
            for each in sweep.candidates
        ]
        self._fill(self.tuning_cells)
        tuning = iter(self.tuning_cells)
        for sweep in experiment.sweeps:
            for condition in sweep.conditions:
                place, seeds = (sweep, condition), (experiment.seed, experiment.trials)
                self.cells += [
                    DesignCell(*place, each.label, each, *seeds) for each in sweep.agents
                ]
                for label, group in sweep.tuned.items():
                    self.cells.append(self._tuned(label, [next(tuning) for _ in group]))
        self._fill(self.cells)

    def _tuned(self, label: str, candidates: Sequence[DesignCell]) -> DesignCell:
        """The best candidate's cell on the reporting seeds. The first wins a tie."""
        experiment, means = self._experiment, np.array([*map(self._mean, candidates)])
        best = int(experiment.best(means))
        seed, trials = experiment.seed, experiment.trials
        return replace(
            candidates[best], label=label, seed=seed, trials=trials, tuning_mean=means[best]
        )

    def _mean(self, cell: DesignCell) -> float:
        moments = Moments()
        for start in range(0, cell.trials, MAX_CHUNK):
            trials = range(start, min(start + MAX_CHUNK, cell.trials))
            moments.add(self.store.read([cell], trials, [self._experiment.measure]).ravel())
        mean, _, counted = moments.estimate()
        self.missing_in_tuning += cell.trials - counted
        return mean

    def _fill(self, cells: Sequence[DesignCell]) -> None:
        # Two cells share a key where a tuned agent turns out to be one that also runs by name.
        gaps = [(cell, self.store.missing(cell)) for cell in {c.key: c for c in cells}.values()]
        self.reused += sum(cell.trials for cell in cells)
        self.reused -= sum(len(gap) for _, missing in gaps for gap in missing)
        self.store.commit()
        waiting = deque(entry for entry in gaps if entry[1])
        ready: deque[_Work] = deque()
        running: dict[Future[Batch], _Work] = {}
        failure: InputError | None = None

        while running or ((waiting or ready) and not failure):
            idle = len(running) < 2 * self._workers.count() and not failure
            if idle and ready:
                work = self._next_task(ready)
                seeds = trial_seeds(work.cell.seed, work.trials.start, work.trials.stop)
                running[work.submit(seeds, 2 * self._workers.task_seconds)] = work
            elif idle and waiting:
                cell, missing = waiting.popleft()
                self._progress((self.reused + self.ran) / self._rows, str(cell))
                job = job_for(cell, self._experiment.max_decisions)
                submit = self._workers.prepare(job)
                ready.extend(_Work(cell, job, submit, gap) for gap in missing)
            elif not wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                self.store.commit()
            for future in [each for each in running if each.done()]:
                failure = self._collect(running.pop(future), future, ready) or failure
        self.store.commit()
        if failure:
            raise failure
        self._check_measure(self.store.measures(cells) if cells else [self._experiment.measure])

    def _next_task(self, ready: deque[_Work]) -> _Work:
        """Take a task's worth off the queue, judged by the same agent's last task."""
        work = ready.popleft()
        guess = self._trial_seconds.get((work.cell.sweep.world, work.cell.agent.label), np.inf)
        size = int(min(max(self._workers.task_seconds / guess, 1), MAX_CHUNK))
        if len(work.trials) > size:
            ready.appendleft(work._replace(trials=work.trials[size:]))
        return work._replace(trials=work.trials[:size])

    def _collect(
        self, work: _Work, future: Future[Batch], ready: deque[_Work]
    ) -> InputError | None:
        """Store what a task finished, queue what it did not, and return its failure, if any."""
        cell = work.cell
        try:
            batch = self._workers.result(work.job, future)
        except InputError as error:
            return error
        if batch.trials:
            self.store.add(cell, work.trials.start, batch.measures)
            pace = max(batch.seconds / batch.trials, 1e-9)
            self._trial_seconds[cell.sweep.world, cell.agent.label] = pace
            self.ran += batch.trials
            self._progress((self.reused + self.ran) / self._rows, str(cell))
            if self.ran == batch.trials and len(self._experiment.sweeps) == 1:
                self._check_measure(list(batch.measures))
        if batch.failure:
            failure = batch.failure.within(cell)
            failure.__cause__ = batch.failure.__cause__
            return failure
        if rest := work.trials[batch.trials :]:
            ready.appendleft(work._replace(trials=rest))
        return None

    def _check_measure(self, known: Sequence[str]) -> None:
        # Only a trial can tell what a world measures.
        if self._experiment.measure not in known:
            raise InputError(unknown("measure", self._experiment.measure, known))
