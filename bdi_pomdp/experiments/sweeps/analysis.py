"""Means, paired differences and analysis of variance, in memory that does not grow with trials."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.experiments.sweeps.design import DesignCell, Experiment, Sweep
from bdi_pomdp.experiments.sweeps.rows import Columns
from bdi_pomdp.experiments.sweeps.store import Store
from bdi_pomdp.models.operator import Values
from bdi_pomdp.trials.anova import Anova, Effect
from bdi_pomdp.trials.statistics import LEVEL, Estimate, Moments, holm

_BLOCK_VALUES = 2**17
_SUMMARY_COLUMNS = "trials", "reference", "difference", "p_value"


@dataclass
class Contrast:
    """Each agent against a reference, on the same seeds. Arrays are [condition, agent]."""

    reference: NDArray[np.intp]
    """For each condition, the baseline or else the best agent."""
    difference: Estimate
    margin: Values
    """Of intervals that all cover at once (Bonferroni)."""
    p_value: Values
    """Holm's; NaN for the reference itself."""

    @property
    def significant(self) -> NDArray[np.bool_]:
        return self.p_value < 1 - LEVEL


@dataclass
class Analysis:
    """One world's results. Arrays are [condition, agent]."""

    sweep: Sweep
    cells: Sequence[DesignCell]
    means: dict[str, Estimate]
    contrast: Contrast
    overall_mean: Estimate
    overall: Contrast
    """Of each seed's average over the conditions, as if that were the one condition."""
    effects: list[Effect]
    """Their p-values are Holm's."""


def analyse(experiment: Experiment, store: Store, cells: Sequence[DesignCell]) -> list[Analysis]:
    """Analyse each world. The corrections count every comparison of the whole experiment."""
    groups = [list(group) for _, group in itertools.groupby(cells, lambda cell: cell.sweep.world)]
    analyses = [_analyse_world(experiment, store, group) for group in groups]
    _correct([each.contrast for each in analyses], experiment.baseline is None)
    _correct([each.overall for each in analyses], experiment.baseline is None)
    return analyses


def _analyse_world(experiment: Experiment, store: Store, cells: Sequence[DesignCell]) -> Analysis:
    sweep = cells[0].sweep
    measures = list(dict.fromkeys([experiment.measure, *store.measures(cells)]))
    moments, overall = Moments(), Moments()
    anova = Anova([*sweep.swept, "agent"], sweep.shape)
    for block in _blocks(store, cells, measures):
        moments.add(block)
        overall.add(block[0].mean(axis=0, keepdims=True))
        anova.add(block[0].reshape(*sweep.shape, -1))
    means = dict(
        zip(measures, map(Estimate._make, zip(*moments.estimate(), strict=True)), strict=True)
    )

    reference = _reference(experiment, sweep, means[experiment.measure].mean)
    overall_reference = _reference(experiment, sweep, overall.estimate().mean)
    differences, overall_differences = Moments(), Moments()
    for (block,) in _blocks(store, cells, measures[:1]):
        differences.add(_from_reference(block, reference))
        overall_differences.add(_from_reference(block.mean(axis=0)[None], overall_reference))

    effects = anova.effects()
    adjusted = holm([effect.p_value for effect in effects])
    return Analysis(
        sweep,
        cells,
        means,
        _contrast(reference, differences.estimate()),
        overall.estimate(),
        _contrast(overall_reference, overall_differences.estimate()),
        [each._replace(p_value=float(p)) for each, p in zip(effects, adjusted, strict=True)],
    )


def _blocks(store: Store, cells: Sequence[DesignCell], measures: Sequence[str]) -> Iterator[Values]:
    """values[measure, condition, agent, trial], some trials at a time."""
    # Each block costs a query a cell, so it is never short.
    size = max(_BLOCK_VALUES // len(cells), 64)
    for start in range(0, cells[0].trials, size):
        trials = range(start, min(start + size, cells[0].trials))
        values = store.read(cells, trials, measures)
        yield values.reshape(len(measures), -1, len(cells[0].sweep.labels), len(trials))


def _reference(experiment: Experiment, sweep: Sweep, means: Values) -> NDArray[np.intp]:
    if experiment.baseline is not None:
        return np.full(len(means), sweep.labels.index(experiment.baseline))
    return experiment.best(means)


@np.errstate(invalid="ignore")
def _from_reference(block: Values, reference: NDArray[np.intp]) -> Values:
    return block - block[np.arange(len(block)), reference][:, None]


def _contrast(reference: NDArray[np.intp], difference: Estimate) -> Contrast:
    p_value = difference.p_value()
    p_value[np.arange(len(reference)), reference] = np.nan
    return Contrast(reference, difference, difference.margin(), p_value)


def _correct(contrasts: Sequence[Contrast], from_best: bool) -> None:
    # The best is picked by the same trials, so any pair of agents might have been compared.
    shapes = [each.p_value.shape for each in contrasts]
    family = sum(
        rows * (math.comb(agents, 2) if from_best else agents - 1) for rows, agents in shapes
    )
    adjusted = holm(np.concatenate([each.p_value.ravel() for each in contrasts]), family)
    for each in contrasts:
        own, adjusted = np.split(adjusted, [each.p_value.size])
        each.p_value = own.reshape(each.p_value.shape)
        each.margin = each.difference.margin(family=family)


def summary_rows(experiment: Experiment, analyses: Sequence[Analysis]) -> list[dict[str, object]]:
    """A row for each cell: its means with their intervals, and its paired difference.

    `trials` counts those in which the compared measure has a value.
    """
    columns = Columns([cell for each in analyses for cell in each.cells], _SUMMARY_COLUMNS)
    measures = dict.fromkeys(name for each in analyses for name in each.means)
    rows = []
    for analysis in analyses:
        contrast, labels = analysis.contrast, analysis.sweep.labels
        arrays: dict[str, ArrayLike] = {"trials": analysis.means[experiment.measure].trials}
        for measure in measures:
            estimate = analysis.means.get(measure, Estimate(np.nan, np.nan, 0))
            arrays |= _with_interval(
                columns.measure_name(measure), estimate.mean, estimate.margin()
            )
        arrays["reference"] = np.array(labels, object)[contrast.reference, None]
        arrays |= _with_interval("difference", contrast.difference.mean, contrast.margin)
        arrays["p_value"] = contrast.p_value
        lists = (
            np.broadcast_to(x, contrast.margin.shape).ravel().tolist() for x in arrays.values()
        )
        names = [*columns.names, *arrays]
        for cell, *values in zip(analysis.cells, *lists, strict=True):
            rows.append(dict(zip(names, [*columns.of(cell), *values], strict=True)))
    return rows


def anova_rows(analyses: Sequence[Analysis]) -> list[dict[str, object]]:
    return [
        {"world": analysis.sweep.world, **effect._asdict(), "factors": " x ".join(effect.factors)}
        for analysis in analyses
        for effect in analysis.effects
    ]


def _with_interval(name: str, mean: Values, margin: Values) -> dict[str, Values]:
    return {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
