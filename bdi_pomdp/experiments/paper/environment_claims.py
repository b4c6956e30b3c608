"""What section 2 of the paper says about dynamism, accessibility, noise and determinism."""

import numpy as np

from bdi_pomdp.experiments.paper import theory
from bdi_pomdp.experiments.paper.evidence import (
    CLOSE,
    ROUGHLY,
    SAME,
    Claim,
    Evidence,
    Tests,
    above,
    ahead,
    between,
    fact,
    in_section,
    within,
)
from bdi_pomdp.experiments.paper.scores import Results, Scores
from bdi_pomdp.experiments.paper.studies import FIXED
from bdi_pomdp.experiments.sweeps.wording import chance
from bdi_pomdp.trials.anova import Anova
from bdi_pomdp.trials.statistics import LEVEL, holm
from bdi_pomdp.worlds.tileworld.geometry import mean_distances

DEAR = [1, 2, 4]


def environment_claims(results: Results) -> list[Claim]:
    scores = {name: each.at(measure="effectiveness") for name, each in results.items()}
    curves = (
        _dynamism(scores["dynamism"]),
        _accessibility(scores["accessibility"]),
        _noise(scores["noise"]),
    )
    slips = _determinism(scores["determinism"], scores["lasting-holes"])
    return in_section("2.2.1", *curves, slips) + in_section("2.2.2", _surfaces(scores))


def _dynamism(scores: Scores) -> Tests:
    bold, cautious = scores.at(agent="bold"), scores.at(agent="cautious")
    yield (
        "At dynamism 1 both agents are perfect.",
        f"Effectiveness is above {1 - SAME} at every planning cost.",
        above(scores.at(dynamism=1), 1 - SAME),
    )
    early, late = _fall(scores, "dynamism", 1, 40), _fall(scores, "dynamism", 40, 80)
    yield (
        "As dynamism rises, effectiveness falls steeply and then gently.",
        "Every curve falls from 40 to 80, and falls more from 1 to 40.",
        above(late, name="late fall") & above(early - late, name="early less late"),
    )
    loss = _fall(scores, "planning_cost", 0, 4).mean("dynamism")
    yield (
        "Planning cost hurts a cautious agent much more than a bold one.",
        f"Averaged over dynamism, it loses over {CLOSE} more from cost 0 to cost 4.",
        above(loss.at(agent="cautious") - loss.at(agent="bold"), CLOSE, "extra loss"),
    )
    yield (
        "With free planning, cautious beats bold above dynamism 7.",
        "Cautious is ahead over dynamism 8–80.",
        ahead((cautious - bold).at(planning_cost=0, dynamism=lambda level: level > 7)),
    )
    yield (
        "When planning costs anything, bold beats cautious at any dynamism.",
        "Bold is ahead over dynamism 1–80 and costs 1, 2 and 4.",
        ahead((bold - cautious).at(planning_cost=DEAR)),
    )
    distance = mean_distances(theory.PAPER.grid).mean()
    yield (
        "The mean distance to a hole is about 9.",
        "The mean over all pairs of cells rounds to 9.",
        fact(round(distance) == theory.MEAN_DISTANCE, f"{distance:.3f}"),
    )
    error = scores - scores.like(theory.theoretical_effectiveness)
    for agent, figure in zip(FIXED, (3, 4), strict=True):
        yield (
            f"The formula of figure {figure} approximates the {agent} agent's curves.",
            f"The simulation is within {ROUGHLY} of it at every point.",
            within(error.at(agent=agent), ROUGHLY, "simulation less formula"),
        )


def _accessibility(scores: Scores) -> Tests:
    yield (
        "With no sight the score is nil, and with full sight it is perfect.",
        f"Effectiveness is within {SAME} of 0 and of 1.",
        within(scores.at(accessibility=0), SAME) & above(scores.at(accessibility=1), 1 - SAME),
    )
    curve = scores.mean("planning_cost", "agent")
    first, second = (_bulge(curve, "accessibility", *half) for half in ((0, 0.5), (0.5, 1)))
    one, two = "height over the first chord", "over the second"
    as_stated = above(first, name=one) & between(-np.inf, second, 0, two)
    reversed_bends = between(-np.inf, first, 0, one) & above(second, name=two)
    yield (
        "The accessibility curve bends one way below 0.5 and the other way above.",
        "The mean curve lies on opposite sides of its chords over the two halves.",
        as_stated | reversed_bends,
    )
    yield (
        "It is concave below 0.5 and convex above.",
        "In the usual sense of the words: it lies above the first chord and below the second.",
        as_stated,
    )
    means = scores.mean("accessibility")
    yield (
        "As accessibility varies, neither the agent nor its planning cost matters much.",
        f"Averaged over accessibility, each curve is within {SAME} of the mean of all eight.",
        within(Scores(means.axes, means.values - means.mean().values), SAME),
    )
    yield (
        "An analysis of variance finds no difference between those curves.",
        "No effect of agent or planning cost is significant at 5% (repeated measures, Holm).",
        _no_effect(scores),
    )
    yield (
        "Effectiveness equals the share of the grid that the agent sees.",
        f"The mean curve is within {CLOSE} of that share at every point.",
        within(curve - curve.like(theory.visibility), CLOSE, "simulation less share"),
    )


def _noise(scores: Scores) -> Tests:
    levels, axis = scores.axes["noise"], list(scores.axes).index("noise")
    line = np.vander(levels, 2)
    residuals = np.tensordot(
        np.eye(len(levels)) - line @ np.linalg.pinv(line), scores.values, (1, axis)
    )
    yield (
        "Effectiveness is linear in sensor noise.",
        f"At dynamism 1, every curve is within {ROUGHLY} of its least-squares line.",
        within(Scores(scores.axes, np.moveaxis(residuals, 0, axis)), ROUGHLY, "residual"),
    )


def _determinism(scores: Scores, lasting: Scores) -> Tests:
    bold, cautious = scores.at(agent="bold"), scores.at(agent="cautious")
    yield (
        "At determinism 0 the agent still scores by accident.",
        "Effectiveness is above 0.",
        above(scores.at(determinism=0)),
    )
    steeper = _fall(scores, "determinism", 0.2, 0.1) - _fall(scores, "determinism", 0.1, 0)
    yield (
        "The determinism curve rises slowly at first, and then steeply.",
        "Every curve rises more from 0.1 to 0.2 than from 0 to 0.1.",
        above(steeper, name="extra rise"),
    )
    steady = scores.at(determinism=lambda level: level > 0.4)
    yield (
        "Above determinism 0.4 the score is about perfect.",
        f"It is above {1 - CLOSE}, except for cautious at cost 4, which section 2.2.2 sets apart.",
        above(steady.at(agent="bold"), 1 - CLOSE, "bold")
        & above(steady.at(agent="cautious", planning_cost=[0, 1, 2]), 1 - CLOSE, "cautious"),
    )
    loss = _fall(scores, "planning_cost", 0, 4).mean("determinism")
    yield (
        "Under slips, planning cost lowers a bold agent's score only slightly.",
        f"Averaged over determinism, it loses between 0 and {CLOSE} from cost 0 to cost 4.",
        between(0, loss.at(agent="bold"), CLOSE, "loss"),
    )
    yield (
        "Under slips, planning cost matters greatly to a cautious agent.",
        f"Averaged over determinism, it loses over {CLOSE} from cost 0 to cost 4.",
        above(loss.at(agent="cautious"), CLOSE, "loss"),
    )
    lead = (bold - cautious).mean("determinism")
    yield (
        "Under slips, bold beats cautious when planning costs anything.",
        "Averaged over determinism, bold leads at costs 1, 2 and 4.",
        above(lead.at(planning_cost=DEAR), name="lead"),
    )
    yield (
        "Under slips, cautious beats bold when planning is free.",
        "Averaged over determinism, cautious leads.",
        above((cautious - bold).at(planning_cost=0).mean(), name="lead"),
    )
    yield (
        "If holes never vanish, the score is perfect even at very low determinism.",
        f"At determinism 0.2, effectiveness is above {1 - CLOSE}.",
        above(lasting, 1 - CLOSE),
    )


def _surfaces(scores: Results) -> Tests:
    pairs = [
        ("dynamism", "accessibility"),
        ("accessibility", "determinism"),
        ("dynamism", "determinism"),
    ]
    # Each of the three settings is at its kindest at 1.
    edges = {
        (first, second, name): scores[f"{first}-{second}"].at(**{other: 1})
        for first, second in pairs
        for name, other in ((first, second), (second, first))
    }
    gaps = np.array(
        [(edge - scores[name].at(**edge.axes)).mean().values for (*_, name), edge in edges.items()]
    )
    names = [f"{name} in {first} × {second}" for first, second, name in edges]
    yield (
        "The surfaces agree with the single curves.",
        f"On other seeds, each edge of a surface is on average within {SAME} of its curve.",
        within(Scores({"edge": names}, gaps), SAME),
    )
    for first, second in pairs:
        stronger, weaker = (_area(edges[first, second, name], name) for name in (first, second))
        yield (
            f"{first.capitalize()} matters more than {second}.",
            f"From the best corner, more is lost on average along {first} than along {second}.",
            above(weaker - stronger, name="extra loss"),
        )


def _fall(scores: Scores, name: str, start: float, end: float) -> Scores:
    return scores.at(**{name: start}) - scores.at(**{name: end})


def _area(scores: Scores, name: str) -> Scores:
    """The mean height of the curves along an axis whose levels may be uneven."""
    levels = scores.axes[name]
    return scores.reduce(
        lambda values, axis: np.trapezoid(values, levels, axis=axis[0]) / np.ptp(levels), name
    )


def _bulge(curve: Scores, name: str, start: float, end: float) -> Scores:
    """How far the curve lies, on average, above the straight line between two of its points."""
    part = curve.at(**{name: lambda level: start <= level <= end})
    return _area(part, name) - curve.at(**{name: [start, end]}).mean(name)


def _no_effect(scores: Scores) -> Evidence:
    anova = Anova(list(scores.axes), scores.values.shape[:-1])
    anova.add(scores.values)
    effects = [each for each in anova.effects() if each.factors != ("accessibility",)]
    p_values = holm([each.p_value for each in effects])
    strongest = effects[int(np.argmin([each.p_value for each in effects]))]
    name = " × ".join(strongest.factors).replace("_", " ")
    test = f"F = {strongest.f_ratio:.1f}, p {chance(p_values.min())}"
    return fact(p_values.min() >= 1 - LEVEL, f"{name}: {test}, {strongest.share:.3%} of variance")
