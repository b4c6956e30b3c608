"""A solver comparison in words and tables, for the terminal and the report alike."""

import math
from collections.abc import Callable

import numpy as np

from bdi_pomdp.experiments.comparison import analysis
from bdi_pomdp.experiments.comparison.analysis import Contest
from bdi_pomdp.experiments.comparison.design import OUTCOMES, SOLVED
from bdi_pomdp.experiments.comparison.sources import META, PARTIAL
from bdi_pomdp.experiments.comparison.verification import Row

TextRows = tuple[list[str], list[list[str]]]

NONE = "–"


def finding(contest: Contest) -> str:
    """Who did best, and how sure that is."""
    first, *others = contest.order
    solved = np.isfinite(contest.times).sum(axis=0)
    count, names = len(contest.models), contest.solvers
    where = f"the {contest.kind} {contest.models[0]}" if count == 1 else f"{count} {contest.kind}s"
    remarks = f" {agreement(contest)}" if contest.kind == META else ""
    if contest.runs.groupby("model")["tolerance"].nunique().max() > 1:
        remarks += " The solvers were not all asked for the same tolerance."
    if not solved[first]:
        return f"No solver solved {'any of ' * (count > 1)}{where} within the caps.{remarks}"
    if not others:
        return f"{names[first]} solved {f'{solved[first]} of ' * (count > 1)}{where}.{remarks}"
    second = others[0]
    if count == 1:
        own, other = contest.times[0, [first, second]]
        if math.isinf(other):
            return f"Only {names[first]} solved {where}.{remarks}"
        lead = f"On {where}, {names[first]} took {_rounded(own)} s"
        lead += f", and the next, {names[second]}, {_rounded(other)} s"
        taken = contest.runs.groupby("solver")["seconds"]
        if taken.size().max() == 1:
            lead += ", in one run each"
        elif taken.max()[names[first]] >= taken.min()[names[second]]:
            lead += "; their repeats overlap, so neither is shown to be faster"
        return f"{lead}.{remarks}"
    lead = f"On {where}, {names[first]} ranks first: it solved {solved[first]}"
    lead += f", and the next, {names[second]}, solved {solved[second]}"
    ratio = analysis.log_ratio(contest.times, second, first)
    if ratio.trials > 2:
        low, high = np.exp(ratio.interval())
        lead += (
            f" and took {_rounded(math.exp(ratio.mean), 2)} times as long on those that both solved"
        )
        lead += f" (95% interval {_rounded(low, 2)} to {_rounded(high, 2)}"
        lead += ", so neither is shown to be faster)" if low <= 1 <= high else ")"
    return f"{lead}.{remarks}"


def agreement(contest: Contest) -> str:
    """Whether the solved runs on each meta-level model gave one table."""
    solved = contest.runs[contest.runs["outcome"] == SOLVED]
    by_model = solved.groupby("model")
    if solved.empty or by_model["solver"].nunique().max() < 2:
        return "Too few were solved to compare tables."
    if by_model["table"].nunique().max() == 1:
        return "The solvers' tables agree in every state."
    worst = solved.loc[(solved["differing"] / solved["states"]).idxmax()]
    shown = (solved["difference"].abs() > solved["difference_margin"]).any()
    return (
        f"The tables differ in up to {worst['differing']:,.0f} of {worst['states']:,} states, "
        f"which {'changes' if shown else 'is not shown to change'} their simulated score."
    )


def results(contest: Contest) -> TextRows:
    """Time, memory and quality of the median run of each solver on each model."""
    columns: dict[str, Callable[[Row], str]] = {
        "seconds": lambda run: _rounded(run["seconds"]),
        "MB": lambda run: _number(run["memory_mb"], ",.1f"),
        "iterations": lambda run: _number(run["iterations"], ",.0f"),
        "gap" if contest.kind == PARTIAL else "bound": lambda run: _small(run["error_bound"]),
    }
    if contest.kind == PARTIAL:
        columns["lower"] = lambda run: _number(run.get("lower"), ".6g")
        columns["upper"] = lambda run: _number(run.get("upper"), ".6g")
        columns["simulated"] = lambda run: _spread(run, "simulated", "margin", ".4g")
    else:
        columns["error"] = lambda run: _small(run["error"])
    if contest.kind == META:
        columns["differing"] = lambda run: _number(run.get("differing"), ",.0f")
        columns["effectiveness"] = lambda run: _spread(run, "simulated", "margin", ".4f")
    elif contest.kind != PARTIAL:
        columns["policy loss"] = lambda run: _small(run["policy_loss"])
    rows = [
        [run["model"], run["solver"], run["outcome"], *(cell(run) for cell in columns.values())]
        for run in contest.medians.to_dict("records")
    ]
    return ["model", "solver", "outcome", *columns], rows


def standings(contest: Contest) -> TextRows:
    counts = analysis.count_outcomes(contest.outcomes)
    typical = analysis.typical_seconds(contest.times, contest.cutoff)
    solved = contest.medians[contest.medians["outcome"] == SOLVED].groupby("solver")
    quality = "error_bound" if contest.kind == PARTIAL else "error"
    memory, error = solved["memory_mb"].max(), solved[quality].max()
    rows = [
        [
            name := contest.solvers[place],
            *map(str, [contest.ranks[place], *counts[place]]),
            _rounded(typical[place]),
            _number(memory.get(name), ",.1f"),
            _small(error.get(name)),
        ]
        for place in contest.order
    ]
    worst = "largest gap" if contest.kind == PARTIAL else "largest error"
    return ["solver", "rank", *OUTCOMES, "typical seconds", "most MB", worst], rows


def outcome_test(contest: Contest, seed: int) -> str:
    test = analysis.chi_square(analysis.count_outcomes(contest.outcomes))
    if not test.freedom:
        return "Every solver had the same outcome on every model, so there is nothing to test."
    paired = analysis.paired_p_value(contest.outcomes, seed)
    return (
        f"The outcomes {'depend' if paired < 0.05 else 'are not shown to depend'} on the solver: "
        f"χ² = {test.statistic:.2f} on {test.freedom} degrees of freedom, p = {test.p_value:.2g}. "
        f"That p treats the solvers' outcomes as independent, and its least expected count is "
        f"{test.least_expected:.1f}. Dealing each model's outcomes to the solvers at random "
        f"{analysis.SHUFFLES:,} times needs neither assumption, and gives p = {paired:.2g}, "
        "on which the verdict rests."
    )


def dominance(contest: Contest, size: int, seed: int, by_time: bool) -> TextRows:
    shares = analysis.rank_dominance(contest.times, contest.cutoff, size, seed, by_time)
    numbered = list(enumerate(contest.order, 1))
    rows = [
        [
            f"{number}. {contest.solvers[place]}",
            *(NONE if other == place else f"{shares[place, other]:.0%}" for other in contest.order),
        ]
        for number, place in numbered
    ]
    return ["ranks above", *(str(number) for number, _ in numbered)], rows


def cutoffs(contest: Contest) -> TextRows:
    """Each solver's rank, and the models it had solved, at shorter cut-offs."""
    fastest = contest.times.min()
    shorter = (contest.cutoff * share for share in (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3))
    limits = [*(limit for limit in shorter if limit >= fastest), contest.cutoff]
    columns = [
        (analysis.ranks(contest.times, limit), (contest.times <= limit).sum(axis=0))
        for limit in limits
    ]
    rows = [
        [contest.solvers[place], *(f"{rank[place]} ({count[place]})" for rank, count in columns)]
        for place in contest.order
    ]
    return ["solver", *(f"{limit:g} s" for limit in limits)], rows


def repeats(contest: Contest) -> TextRows:
    """On how many models a solver solved all, some or none of the repeats, and how they varied."""
    runs = contest.runs.assign(solved=contest.runs["outcome"] == SOLVED)
    rows = []
    for place in contest.order:
        own = runs[runs["solver"] == contest.solvers[place]]
        share = own.groupby("model")["solved"].mean()
        solved = own[own["solved"]].groupby("model")[["seconds", "iterations"]]
        widest = (solved.max() / solved.min()).max()
        counts = (share == 1).sum(), share.between(0, 1, "neither").sum(), (share == 0).sum()
        spreads = (_number(ratio, ".2f") for ratio in widest)
        rows.append([contest.solvers[place], *map(str, counts), *spreads])
    return ["solver", "all", "some", "none", "spread of time", "spread of iterations"], rows


def tables(contest: Contest) -> TextRows:
    """Each meta-level table, with its paired difference from that of the most accurate run."""
    rows = [
        [
            run["model"],
            run["solver"],
            run["table"],
            f"{run['differing']:,.0f} of {run['states']:,}",
            _spread(run, "simulated", "margin", ".4f"),
            _spread(run, "difference", "difference_margin", ".4f") if run["differing"] else NONE,
        ]
        for run in contest.medians.to_dict("records")
        if isinstance(run.get("table"), str)
    ]
    return ["model", "solver", "table", "states that differ", "effectiveness", "difference"], rows


def troubles(contest: Contest) -> TextRows:
    """Every run that was not solved, with the reason."""
    unsolved = contest.runs[contest.runs["outcome"] != SOLVED]
    groups = unsolved.groupby(["model", "solver", "outcome"], sort=False)["note"]
    rows = [
        [*names, notes.iloc[0] or "reached the time cap", str(len(notes))]
        for names, notes in groups
    ]
    return ["model", "solver", "outcome", "reason, in the first such run", "runs"], rows


def _rounded(value: float, digits: int = 3) -> str:
    """A positive number to so many significant digits, with no exponent."""
    if not value > 0:
        return NONE
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(value)))}f}"


def _number(value: float | None, style: str) -> str:
    return NONE if value is None or math.isnan(value) else format(value, style)


def _small(value: float | None) -> str:
    return "0" if value == 0 else _number(value, ".1e")


def _spread(run: Row, mean: str, margin: str, style: str) -> str:
    if _number(run.get(mean), style) == NONE:
        return NONE
    return f"{run[mean]:{style}} ± {run[margin]:{style if style.endswith('f') else '.2g'}}"
