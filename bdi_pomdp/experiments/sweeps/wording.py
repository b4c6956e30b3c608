"""An analysis in words and in tables of text, the same for the terminal and the report."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bdi_pomdp.experiments.sweeps.analysis import Analysis, Contrast
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.reports.labels import describe, show
from bdi_pomdp.trials.statistics import Estimate


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    left: int
    """How many columns hold names, and not numbers."""


def finding(experiment: Experiment, analyses: Sequence[Analysis]) -> str:
    """What the experiment found, in a sentence for each world."""
    places = [f"In {each.sweep.world}, " * (len(analyses) > 1) for each in analyses]
    return " ".join(
        f"{place}{_claim(experiment, each)}.{_caveat(experiment, each)}"
        for place, each in zip(places, analyses, strict=True)
    )


def _caveat(experiment: Experiment, analysis: Analysis) -> str:
    missing = _missing(experiment, analysis, experiment.measure)
    seeds = ", and a seed counts only if it has a value in every condition"
    return f" That leaves out {missing}{seeds * bool(analysis.sweep.swept)}." * bool(missing)


def missing_values(
    experiment: Experiment, analyses: Sequence[Analysis], in_tuning: int
) -> Iterator[str]:
    """A note for each measure whose means leave trials out."""
    for analysis in analyses:
        for measure, estimate in analysis.means.items():
            # Commitment has no value where no plan ended, which is no fault.
            expected = measure == "commitment" or not estimate.trials.any()
            missing = _missing(experiment, analysis, measure)
            if missing and (measure == experiment.measure or not expected):
                yield f"the means leave out {missing}, and cover {trial_count(estimate)} each"
    if in_tuning:
        yield f"tuning leaves out {in_tuning:,} trials whose {experiment.measure} is NaN or absent"


def _missing(experiment: Experiment, analysis: Analysis, measure: str) -> str:
    """Words for the trials that lack a measure; empty if there is none."""
    lacking = experiment.trials - analysis.means[measure].trials.ravel()
    if not lacking.any():
        return ""
    worst = f"{lacking.max():,} of {experiment.trials:,} for {analysis.cells[lacking.argmax()]}"
    total = f"{lacking.sum():,} of {experiment.trials * len(lacking):,} trials"
    return f"{total} whose {measure} is NaN or absent" + f" ({worst})" * (len(lacking) > 1)


def trial_count(estimate: Estimate) -> str:
    """How many trials the means are over."""
    least, most = np.min(estimate.trials), np.max(estimate.trials)
    return f"{least:,} to " * bool(least < most) + f"{most:,} trial" + "s" * bool(most != 1)


def _claim(experiment: Experiment, analysis: Analysis) -> str:
    labels, measure = analysis.sweep.labels, experiment.measure
    means = analysis.overall_mean.mean[0]
    merits = experiment.merit(means)
    if not np.isfinite(merits).all():
        return f"{measure} has no finite value in some conditions, so the agents cannot be ranked"
    conditions = len(analysis.sweep.conditions)
    over = f" over the {conditions:,} conditions" * (conditions > 1)
    if len(labels) == 1:
        mean = with_margin(means[0], analysis.overall_mean.margin()[0, 0])
        return f"{labels[0]} has a mean {measure} of {mean}{over}"

    reference = int(analysis.overall.reference[0])
    rival = next(agent for agent in np.argsort(-merits, kind="stable") if agent != reference)
    first, second = (reference, rival) if merits[reference] >= merits[rival] else (rival, reference)
    top = "lowest" if experiment.minimize else "highest"
    claim = f"{labels[first]} has the {top} mean {measure}{over} ({number(means[first])})"
    if (pairs := analysis.overall.difference.trials[0, rival]) < 2:
        paired = "one trial" if pairs else "trials on different seeds"
        return f"{claim}, but {paired} cannot tell that from chance"
    rival_lead = float(experiment.merit(analysis.overall.difference.mean)[0, rival])
    gap = abs(rival_lead)
    gap_text = with_margin(gap, analysis.overall.margin[0, rival], _places(means))
    # Where trials are left out, the means and the pairs cover other seeds, and may disagree.
    if _missing(experiment, analysis, measure) and gap and (rival_lead > 0) != (first == rival):
        claim += f", but {labels[second]} leads by {gap_text} on the seeds that both have"
    elif analysis.overall.significant[0, rival]:
        claim += f", ahead of {labels[second]} by {gap_text}"
    elif gap == 0:
        claim += f", level with {labels[second]}"
    else:
        claim += f", but its lead over {labels[second]}, {gap_text}, may be chance"
    return claim + _exception(experiment, analysis, int(first)) if conditions > 1 else claim


def _exception(experiment: Experiment, analysis: Analysis, leader: int) -> str:
    """Where the overall leader is beaten most, among the pairs that were tested."""
    contrast, sweep = analysis.contrast, analysis.sweep
    ahead = np.where(contrast.significant, experiment.merit(contrast.difference.mean), 0)
    leads = np.zeros_like(ahead)
    leads[np.arange(len(leads)), contrast.reference] = -ahead[:, leader]
    leads = np.where((contrast.reference == leader)[:, None], ahead, leads)
    if not (beaten := np.count_nonzero(leads.max(axis=1) > 0)):
        return "; in no condition is it shown to be behind" * (experiment.baseline is None)
    condition, winner = np.unravel_index(leads.argmax(), leads.shape)
    place = describe({name: sweep.conditions[condition][name] for name in sweep.swept})
    lead = number(leads.max(), _places(analysis.overall_mean.mean))
    return (
        f"; it is behind in {beaten:,} of them, most of all at {place}, "
        f"where {sweep.labels[winner]} leads by {lead}"
    )


def results_table(experiment: Experiment, analysis: Analysis) -> TextTable:
    """A row for each cell."""
    sweep, measure = analysis.sweep, experiment.measure
    estimate = analysis.means[measure]
    margins, places = estimate.margin(), _places(estimate.mean)
    others = {name: each.mean for name, each in analysis.means.items() if name != measure}
    other_places = [_places(means) for means in others.values()]
    compared = [f"vs {experiment.baseline or 'best'}", "p"] * (len(sweep.labels) > 1)
    # Where trials are left out, each row says how many remain.
    counted = ["trials"] * bool(np.any(estimate.trials < experiment.trials))
    rows = []
    for index, cell in zip(np.ndindex(*margins.shape), analysis.cells, strict=True):
        chosen = f" = {cell.agent.label}" * (cell.label != cell.agent.label)
        rows.append(
            [
                *(show(cell.condition[name]) for name in sweep.swept),
                cell.label + chosen,
                with_margin(estimate.mean[index], margins[index], places),
                *[f"{estimate.trials[index]:,}"] * len(counted),
                *_comparison(experiment, analysis.contrast, index, places)[: len(compared)],
                *map(number, (means[index] for means in others.values()), other_places),
            ]
        )
    return TextTable(
        [*sweep.swept, "agent", measure, *counted, *compared, *others], rows, len(sweep.shape)
    )


def overall_table(experiment: Experiment, analysis: Analysis) -> TextTable:
    """A row for each agent, averaged over the conditions."""
    means, margins = analysis.overall_mean.mean[0], analysis.overall_mean.margin()[0]
    places = _places(means)
    rows = [
        [
            label,
            with_margin(means[agent], margins[agent], places),
            *_comparison(experiment, analysis.overall, (0, agent), places),
        ]
        for agent, label in enumerate(analysis.sweep.labels)
    ]
    return TextTable(
        ["agent", experiment.measure, f"vs {experiment.baseline or 'best'}", "p"], rows, 1
    )


def tuning_table(experiment: Experiment, analysis: Analysis) -> TextTable:
    """Each tuned agent's choice, with its score where it was picked and where it was not."""
    swept, estimate = analysis.sweep.swept, analysis.means[experiment.measure]
    places = _places(estimate.mean)
    scores = zip(analysis.cells, estimate.mean.flat, estimate.margin().flat, strict=True)
    rows = [
        [
            *(show(cell.condition[name]) for name in swept),
            *(cell.label, cell.agent.label, number(cell.tuning_mean, places)),
            with_margin(mean, margin, places),
        ]
        for cell, mean, margin in scores
        if cell.tuning_mean is not None
    ]
    header = [*swept, "agent", "chosen", "on tuning seeds", "on fresh seeds"]
    return TextTable(header, rows, len(swept) + 2)


def anova_table(analysis: Analysis) -> TextTable:
    rows = [
        [
            " × ".join(effect.factors),
            f"{effect.share:.1%}",
            f"{effect.freedom:,}; {effect.error_freedom:,}",
            f"{effect.f_ratio:,.1f}",
            chance(effect.p_value),
        ]
        for effect in sorted(analysis.effects, key=lambda effect: -effect.share)
    ]
    return TextTable(["effect", "share of variance", "degrees of freedom", "F", "p"], rows, 1)


def _comparison(
    experiment: Experiment, contrast: Contrast, index: tuple[int, ...], places: int
) -> list[str]:
    if contrast.reference[index[0]] == index[1]:
        return ["baseline" if experiment.baseline else "best", ""]
    difference = with_margin(contrast.difference.mean[index], contrast.margin[index], places, "+")
    return [difference, chance(contrast.p_value[index])]


def _places(values: np.ndarray) -> int:
    """Decimal places that give the largest of the values about four digits."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return (
        4 if largest == 0 or 0.01 <= largest <= 1 else max(3 - math.floor(math.log10(largest)), 0)
    )


def number(value: float, places: int | None = None, sign: str = "") -> str:
    places = _places(np.array([value])) if places is None else places
    return "-" if math.isnan(value) else f"{value:{sign}.{places}f}"


def with_margin(mean: float, margin: float, places: int | None = None, sign: str = "") -> str:
    places = min(_places(np.array([mean, margin])), 6) if places is None else places
    return number(mean, places, sign) + f" ± {number(margin, places)}" * math.isfinite(margin)


def chance(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else number(p_value, 3)
