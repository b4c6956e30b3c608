"""What `learn` found, on one HTML page."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.learning.estimation import trees
from bdi_pomdp.learning.estimation.decisions import Column, Decisions, Floats, Rows, Tree
from bdi_pomdp.learning.verdict import LEARNED, Learned
from bdi_pomdp.policies.base import HAS_PLAN
from bdi_pomdp.policies.rules import percent, summarize
from bdi_pomdp.reports import style
from bdi_pomdp.reports.charts import short, words
from bdi_pomdp.reports.pages import write_page

_TEMPLATE = Path(__file__).with_name("report.html.j2")
_BINS = 12
_CHOICES = {"act": style.SKY, "deliberate": style.RED}


class _Picture(NamedTuple):
    svg: bytes
    caption: str


def write_report(learned: Learned, path: PathLike) -> None:
    """Write the verdict, the rules, the gain, the learning curve and where the table re-plans."""
    made_by, gain = learned.policy.made_by, learned.gain
    world = str(made_by.get("world", "")).rpartition(":")[2]
    summary = summarize(learned.policy)
    write_page(
        path,
        _TEMPLATE,
        title=f"When to re-plan, learned {f'in {world}' if world else 'from logs'}",
        learned=learned,
        summary=summary,
        percent=percent,
        gain=gain if math.isfinite(gain.low) else None,
        scores=_scores(learned),
        curve=_curve(learned),
        where=_where(learned),
        settings=list(made_by.get("settings", {}).items()),
    )


def _scores(learned: Learned) -> list[list[str]]:
    scores = dict(learned.scores)
    if learned._threshold is not None:
        when, threshold = learned._threshold
        scores[f"deliberate when {when}"] = threshold
    rows = []
    for name, (score, gain) in sorted(scores.items(), key=lambda item: -item[1].effectiveness):
        mean, low, high = map(gain.shown, gain)
        interval = f"{low} to {high}" if math.isfinite(gain.high) else "too few trials"
        compared = ["", ""] if gain.low == gain.high == 0 else [mean, interval]
        rows.append(
            ["the table" if name == LEARNED else name, learned.gain.shown(score), *compared]
        )
    return rows


def _curve(learned: Learned) -> _Picture | None:
    points = np.array(learned._curve, float).reshape(-1, 4)
    decisions, mean, low, high = points[np.isfinite(points).all(axis=1)].T
    if not len(decisions):
        return None
    logged = learned.coverage is not None
    with style.drawing(6.5, 2.6) as figure:
        axes = figure.subplots()
        axes.axhline(0, color=style.GREY, linewidth=1)
        axes.errorbar(decisions, mean, (mean - low, high - mean), marker="o", capsize=3)
        axes.set_xlim(0, 1.05 * decisions.max())
        axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
        axes.set_xlabel(f"decisions {'logged' if logged else 'simulated'}")
        axes.set_ylabel("estimated gain" if logged else "gain")
    caption = (
        "The gain of a table that is learned from the first rows alone, with 95% intervals."
        if logged
        else "The leader's gain over the best rule after each round, with 95% intervals. The same "
        "trials picked the leader, so they flatter it; the verdict comes from fresh ones."
    )
    return _Picture(style.render(figure, "svg"), caption)


class _Scale(NamedTuple):
    """A feature as a few bins of equal width on the page, which meet at the table's own cuts."""

    name: str
    bins: Rows
    size: int
    ticks: Sequence[float]
    labels: Sequence[str]

    @classmethod
    def of(cls, name: str, column: Column, tree: Tree) -> "_Scale":
        tests = [test for test in trees.tests(tree) if test["feature"] == name]
        values, places, counts = np.unique(column.values, return_inverse=True, return_counts=True)
        if column.labels is not None:
            names = [column.labels[int(value)] for value in values]
            tested = np.array([any(each == test["is"] for test in tests) for each in names])
            shown = np.sort(np.lexsort((-counts, ~tested))[:_BINS])
            bins = np.full(len(values), len(shown))
            bins[shown] = range(len(shown))
            labels = [short(str(names[each]), 16) for each in shown]
            labels += ["(others)"] * (len(shown) < len(values))
            return cls(name, bins[places], len(labels), range(len(labels)), labels)
        if len(values) <= 1.5 * _BINS:
            return cls(name, places, len(values), range(len(values)), list(map(_number, values)))
        cuts = _cuts(column.values, [test["below"] for test in tests])
        bins = np.searchsorted(cuts, column.values, side="right")
        between = [place + 0.5 for place in range(len(cuts))]
        return cls(name, bins, len(cuts) + 1, between, list(map(_number, cuts)))

    def label(self, axis: Axis) -> None:
        crowded = isinstance(axis, XAxis) and max(map(len, self.labels)) * self.size > 75
        axis.set_ticks(self.ticks, self.labels, rotation=40 * crowded)
        axis.set_label_text(words(self.name))


def _cuts(values: Floats, own: Sequence[float]) -> Floats:
    """The table's cuts, and round numbers near the quantiles that are not close to them."""
    ordered = np.sort(values)
    taken = np.searchsorted(ordered, own) / len(values)
    cuts = {*own, *[trees.BEYOND] * bool(ordered[-1] == math.inf)}
    for share in np.arange(1, _BINS) / _BINS:
        low, high = (ordered[int((share + side / _BINS) * len(values))] for side in (-0.2, 0.2))
        if low < high and not (np.abs(taken - share) < 0.6 / _BINS).any():
            cuts.add(trees.short(low, high))
    return np.array(sorted(cuts) or [ordered[-1]])


def _number(value: float) -> str:
    return f"{value:g}" if abs(value) < trees.BEYOND else "∞" if value > 0 else "−∞"


def _where(learned: Learned) -> _Picture | None:
    sample, tree = learned._sample, learned.policy.fallback
    if sample is None or tree is None:
        return None
    has_plan = sample.features.get(HAS_PLAN)
    planned = has_plan is not None and has_plan.labels == (False, True)
    if has_plan and planned:
        sample = sample.take(has_plan.values == 1)
    names = [name for name in _by_say(sample, tree) if not (planned and name == HAS_PLAN)]
    if not names or not len(sample):
        return None
    scales = [_Scale.of(name, sample.features[name], tree) for name in names[:2]]
    choices = sample.answers(tree)
    with style.drawing(6.5, 3.8 if len(scales) > 1 else 2.8) as figure:
        (_dots if len(scales) > 1 else _bars)(figure, scales, choices)
    caption = f"The table's choice in {len(sample):,} decisions{' with a plan in hand' * planned}."
    if len(scales) > 1:
        caption += " A dot's area shows how often such states were met."
    if len(names) > 2:
        caption += f" Mixed colours come from {', '.join(names[2:])}, which the table also tests."
    return _Picture(style.render(figure, "svg"), caption)


def _by_say(sample: Decisions, tree: Tree) -> list[str]:
    """The tested features, by how many choices change when each one's values are shuffled."""
    choices, order = sample.answers(tree), np.random.default_rng(0).permutation(len(sample))

    def say(name: str) -> int:
        column = sample.features[name]
        features = {**sample.features, name: column._replace(values=column.values[order])}
        return int(np.sum(replace(sample, features=features).answers(tree) != choices))

    names = dict.fromkeys(test["feature"] for test in trees.tests(tree))
    return sorted(names, key=say, reverse=True)


def _bars(figure: Figure, scales: Sequence[_Scale], choices: Floats) -> None:
    [scale], axes = scales, figure.subplots()
    below = np.zeros(scale.size)
    for choice, (name, colour) in enumerate(_CHOICES.items()):
        shares = np.bincount(scale.bins, choices == choice, scale.size) / len(choices)
        axes.bar(range(scale.size), shares, 0.92, below, color=colour, label=name)
        below = below + shares
    scale.label(axes.xaxis)
    axes.grid(False, axis="x")
    axes.set_ylim(0, 1.05 * below.max())
    axes.set_ylabel("share of the decisions")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=2)


def _dots(figure: Figure, scales: Sequence[_Scale], choices: Floats) -> None:
    (across, up), axes = scales, figure.subplots()
    cells, places, visits = np.unique(
        across.bins * up.size + up.bins, return_inverse=True, return_counts=True
    )
    widest = min(340 / across.size, 220 / up.size, 45)
    dots = axes.scatter(
        *np.divmod(cells, up.size),
        s=6 + 0.8 * widest**2 * visits / visits.max(),
        c=np.bincount(places, choices) / visits,
        cmap=LinearSegmentedColormap.from_list("choices", list(_CHOICES.values())),
        vmin=0,
        vmax=1,
        linewidths=0,
    )
    across.label(axes.xaxis)
    up.label(axes.yaxis)
    axes.set(xlim=(-0.6, across.size - 0.4), ylim=(-0.6, up.size - 0.4))
    figure.colorbar(dots, aspect=30).set_ticks([0, 0.5, 1], labels=["act", "either", "deliberate"])
