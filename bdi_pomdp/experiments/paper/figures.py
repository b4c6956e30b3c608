"""The paper's figures, drawn again from our trials."""

from collections.abc import Iterator, Sequence
from itertools import product

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdi_pomdp.experiments.paper import theory
from bdi_pomdp.experiments.paper.scores import Results, Scores
from bdi_pomdp.experiments.paper.studies import FIXED, FLEXIBLE, PLANNING_COSTS
from bdi_pomdp.experiments.sweeps.figures import Drawn
from bdi_pomdp.reports import charts, style
from bdi_pomdp.trials.statistics import estimate

# An agent keeps its colour from figure to figure.
_AGENTS = [*FIXED, *FLEXIBLE, "", "compiled"]
_LOOKS: dict[str, style.Look] = {
    "compiled": {"linestyle": "none", "marker": "o", "markersize": 3, "zorder": 3},
    # Its curve all but covers that of `paper`.
    "nearer-hole": {"linestyle": ":", "marker": "none"},
}


def paper_figures(results: Results) -> Iterator[Drawn]:
    scores = {name: each.at(measure="effectiveness") for name, each in results.items()}
    yield (
        _by_cost(scores, ["dynamism", "accessibility", "determinism"]),
        "figure-2",
        "Figure 2. Effectiveness as one setting varies. The dotted line is the share of the grid "
        "that the agent sees.",
    )
    for agent, number in zip(FIXED, (3, 4), strict=True):
        caption = f"Figure {number}. A {agent} agent: the paper's formula, dashed, and our trials."
        yield _theory(scores["dynamism"].at(agent=agent), agent), f"figure-{number}", caption
    yield _by_cost(scores, ["noise"]), "noise", "The noise experiment, at dynamism 1."
    surfaces = ("dynamism-accessibility", "accessibility-determinism", "dynamism-determinism")
    for number, name in enumerate(surfaces, 5):
        caption = f"Figure {number}. Effectiveness by {name.replace('-', ' and ')}."
        caption += " The steps in dynamism are uneven." * ("dynamism" in name)
        yield _surfaces(scores[name], *name.split("-")), f"figure-{number}", caption
    yield (
        _agents(results, ["bold", "cautious", "dds", "compiled"]),
        "figure-10",
        "Figure 10. Deliberation scheduling (dds), the fixed strategies, and our compiled agent.",
    )
    yield (
        _scheduling(results),
        "figure-11",
        "Figure 11. The commitment of dds, and the cost of acting at planning cost 4.",
    )
    yield (
        _agents(results, ["bold", "paper", "nearer-hole", "compiled"]),
        "figure-13",
        "Figure 13. The paper's table and ours. nearer-hole stands in for Kinny and Georgeff's "
        "best strategy.",
    )
    yield (
        _tables(results),
        "figure-14",
        "Figure 14. Commitment and cost of acting, for the paper's table and for ours.",
    )


def _curve(axes: Axes, scores: Scores, series: int, label: str, **look: object) -> None:
    (levels,) = scores.axes.values()
    means = estimate(scores.values)
    charts.curve(axes, levels, means.mean, means.margin(), series, label, **look)


def _cost_curves(axes: Axes, scores: Scores) -> None:
    for cost in scores.axes["planning_cost"]:
        label = f"planning cost {cost}"
        _curve(axes, scores.at(planning_cost=cost), PLANNING_COSTS.index(cost), label)


def _agent_curves(
    axes: Axes, results: Results, agents: Sequence[str], measure: str, cost: int
) -> None:
    for agent in agents:
        scores = results["compiled" if agent == "compiled" else "agents"]
        if cost not in scores.axes["planning_cost"]:
            continue
        curve = scores.at(measure=measure, agent=agent, planning_cost=cost)
        series = _AGENTS.index(agent)
        if agent == "compiled":
            # It runs at few values, and a line between them would cut the corners.
            means, look = estimate(curve.values), style.series_style(series) | _LOOKS[agent]
            axes.errorbar(curve.axes["dynamism"], means.mean, means.margin(), label=agent, **look)
        else:
            _curve(axes, curve, series, agent, **_LOOKS.get(agent, {}))


def _by_cost(scores: Results, settings: Sequence[str]) -> Figure:
    with style.drawing(7, 0.7 + 2.2 * len(settings)) as figure:
        grid = charts.panels(figure, 2 * len(settings), 2, sharex="row")
        for axes, (name, agent) in zip(grid, product(settings, FIXED), strict=True):
            _cost_curves(axes, scores[name].at(agent=agent))
            axes.set(title=agent, xlabel=name, ylabel="effectiveness" * (agent == FIXED[0]))
            if name == "accessibility":
                levels = scores[name].axes[name]
                axes.plot(levels, [*map(theory.visibility, levels)], ":", color=style.BLACK)
        charts.legend(figure, grid)
    return figure


def _theory(scores: Scores, agent: str) -> Figure:
    with style.drawing(7, 3.2) as figure:
        axes, levels = figure.subplots(), range(1, max(scores.axes["dynamism"]) + 1)
        _cost_curves(axes, scores)
        for cost, colour in zip(PLANNING_COSTS, style.COLOURS, strict=False):
            formula = [theory.theoretical_effectiveness(agent, level, cost) for level in levels]
            axes.plot(levels, formula, "--", color=colour, linewidth=1)
        axes.set(xlabel="dynamism", ylabel=f"effectiveness, {agent}")
        charts.legend(figure, [axes])
    return figure


def _surfaces(scores: Scores, across: str, up: str) -> Figure:
    with style.drawing(7, 4.8) as figure:
        grid = charts.panels(figure, 4, 2)
        for axes, (agent, cost) in zip(
            grid, product(FIXED, scores.axes["planning_cost"]), strict=True
        ):
            means = scores.at(agent=agent, planning_cost=cost).values.mean(axis=-1)
            image = charts.heat_map(axes, scores.axes[across], scores.axes[up], means, (0, 1))
            axes.set_title(f"{agent}, planning cost {cost}")
        charts.label_edges(grid, 2, across, up)
        figure.colorbar(image, ax=grid, label="effectiveness", aspect=30)
    return figure


def _agents(results: Results, agents: Sequence[str]) -> Figure:
    with style.drawing(7, 5) as figure:
        grid = charts.panels(figure, 4, 2)
        for axes, cost in zip(grid, PLANNING_COSTS, strict=True):
            _agent_curves(axes, results, agents, "effectiveness", cost)
            axes.set_title(f"planning cost {cost}")
        charts.label_edges(grid, 2, "dynamism", "effectiveness")
        charts.legend(figure, grid)
    return figure


def _scheduling(results: Results) -> Figure:
    with style.drawing(7, 3) as figure:
        left, right = figure.subplots(1, 2)
        _cost_curves(left, results["agents"].at(measure="commitment", agent="dds"))
        _agent_curves(right, results, ["bold", "cautious", "dds", "compiled"], "actions", 4)
        for axes, label in ((left, "commitment of dds"), (right, "moves made")):
            axes.set(xlabel="dynamism", ylabel=label)
            axes.legend(fontsize=8)
    return figure


def _tables(results: Results) -> Figure:
    with style.drawing(7, 5) as figure:
        grid = charts.panels(figure, 4, 2, sharey="row")
        charts.label_edges(grid, 2, "dynamism", "")
        for axes, (measure, agent) in zip(
            grid, product(("commitment", "actions"), ("paper", "compiled")), strict=True
        ):
            study = "compiled" if agent == "compiled" else "agents"
            _cost_curves(axes, results[study].at(measure=measure, agent=agent))
            axes.set_title(agent)
        grid[0].set_ylabel("commitment")
        grid[2].set_ylabel("moves made")
        charts.legend(figure, grid)
    return figure
