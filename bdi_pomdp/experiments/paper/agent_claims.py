"""What sections 3 and 4 of the paper say about its two flexible agents, and what we say of ours."""

import numpy as np

from bdi_pomdp.experiments.paper import theory
from bdi_pomdp.experiments.paper.evidence import (
    CLOSE,
    SAME,
    Claim,
    Tests,
    above,
    ahead,
    every,
    fact,
    in_section,
    within,
)
from bdi_pomdp.experiments.paper.scores import MEASURES, Results, Scores
from bdi_pomdp.experiments.paper.studies import FIXED
from bdi_pomdp.policies.table import Table

OURS = "ours"
_SAMPLED_STATES = 10_000


def agent_claims(results: Results, paper_table: Table, seed: int) -> list[Claim]:
    scores, commitment, actions = (results["agents"].at(measure=name) for name in MEASURES)
    compiled = results["compiled"].at(measure="effectiveness", agent="compiled")
    return [
        *in_section("3.4.2", _scheduling(scores, commitment, actions)),
        *in_section("3.4.1", _fixed(commitment)),
        *in_section("4.2.3", _rule(paper_table, seed), _pomdp(scores, commitment, actions)),
        *in_section(OURS, _compiled(compiled, scores)),
    ]


def _rule(paper_table: Table, seed: int) -> Tests:
    wrong = theory.rule_disagreements(paper_table, _SAMPLED_STATES, seed)
    yield (
        "The solved policy deliberates when the target is gone or a closer hole is off the route.",
        "The `paper` table deliberates unless the closest hole lies on the route.",
        fact(wrong == 0, f"it differs in {wrong:,} of {_SAMPLED_STATES:,} random states"),
    )


def _lead(scores: Scores, first: str, second: str) -> Scores:
    return scores.at(agent=first) - scores.at(agent=second)


def _scheduling(scores: Scores, commitment: Scores, actions: Scores) -> Tests:
    free = scores.at(planning_cost=0)
    yield (
        "With free planning, bold beats cautious below about dynamism 28.",
        "Bold is ahead over dynamism 1–24.",
        ahead(_lead(free, "bold", "cautious").at(dynamism=lambda level: level < 25)),
    )
    yield (
        "With free planning, cautious beats bold above about dynamism 28.",
        "Cautious is ahead over dynamism 32–80.",
        ahead(_lead(free, "cautious", "bold").at(dynamism=lambda level: level > 31)),
    )
    for rival in FIXED:
        yield (
            f"With free planning, `dds` beats {rival} at any dynamism.",
            "It is ahead over dynamism 1–80.",
            ahead(_lead(free, "dds", rival)),
        )
    yield (
        "When planning is dear, `dds` scores about as bold does.",
        f"At cost 4, averaged over dynamism, they are within {SAME}.",
        within(_lead(scores, "dds", "bold").at(planning_cost=4).mean(), SAME, "lead"),
    )
    dear = actions.at(planning_cost=4)
    saved = _lead(dear, "bold", "dds") / dear.at(agent="bold")
    yield (
        "When planning is dear, `dds` makes far fewer moves than bold.",
        "At cost 4, averaged over dynamism, it saves over a tenth of them.",
        above(saved.mean(), 0.1, "share saved"),
    )
    loss = (free - scores.at(planning_cost=4)).mean("dynamism")
    yield (
        "Cautious suffers most from dear planning.",
        "Averaged over dynamism, it loses more from cost 0 to cost 4 than bold or `dds`.",
        every(above(_lead(loss, "cautious", x), name=f"beyond {x}") for x in ("bold", "dds")),
    )
    dds = commitment.at(agent="dds")
    by_cost = dds.mean("dynamism")
    yield (
        "The commitment of `dds` falls as planning cost rises.",
        "Averaged over dynamism, it falls at each step from cost 0 to cost 4.",
        above(_falls(by_cost, "planning_cost"), name="fall"),
    )
    yield (
        "The commitment of `dds` falls as dynamism rises.",
        "At each cost, it falls at each step through dynamism 1, 20, 40 and 80.",
        above(_falls(dds.at(dynamism=[1, 20, 40, 80]), "dynamism"), name="fall"),
    )


def _fixed(commitment: Scores) -> Tests:
    bold, cautious = (commitment.at(agent=agent).values for agent in FIXED)
    least, most = np.nanmin(bold), np.nanmax(cautious)
    yield (
        "Commitment is always 1 for bold and 0 for cautious.",
        "It is so in every trial.",
        fact(least == 1 and most == 0, f"bold's least {least:g}; cautious's greatest {most:g}"),
    )


def _pomdp(scores: Scores, commitment: Scores, actions: Scores) -> Tests:
    overall = scores.mean("dynamism", "planning_cost")
    yield (
        "Overall, the `paper` agent beats bold and cautious.",
        "It leads both, averaged over dynamism and planning cost.",
        every(above(_lead(overall, "paper", rival), name=f"over {rival}") for rival in FIXED),
    )
    yield (
        "The `paper` policy is optimal, so a fixed strategy never beats it.",
        "It is ahead of bold over dynamism 1–80 and every planning cost.",
        ahead(_lead(scores, "paper", "bold")),
    )
    yield (
        "It beats Kinny and Georgeff's best strategy (figure 13).",
        "At costs 1 and 2, averaged over dynamism, it leads `nearer-hole`, which is our reading "
        "of that strategy. The paper's curves for it come from another simulator.",
        above(
            _lead(scores, "paper", "nearer-hole").at(planning_cost=[1, 2]).mean("dynamism"),
            name="lead",
        ),
    )
    yield (
        "It is generally more effective than `dds`.",
        "Averaged over dynamism, it leads at every planning cost.",
        above(_lead(scores, "paper", "dds").mean("dynamism"), name="lead"),
    )
    yield (
        "`dds` makes fewer moves than it does.",
        "Averaged over dynamism and planning cost, `paper` makes more.",
        above(_lead(actions, "paper", "dds").mean(), name="extra moves of `paper`"),
    )
    swing = commitment.at(dynamism=1) - commitment.at(dynamism=80)
    yield (
        "Its commitment follows the environment.",
        f"At each cost, it falls by over {CLOSE} from dynamism 1 to 80.",
        above(swing.at(agent="paper"), CLOSE, "fall"),
    )
    yield (
        "Its commitment is more constant than that of `dds`.",
        "Averaged over planning cost, it falls less from dynamism 1 to 80.",
        above(_lead(swing, "dds", "paper").mean(), name="extra fall of `dds`"),
    )


def _compiled(compiled: Scores, others: Scores) -> Tests:
    others = others.at(**compiled.axes)
    leads = Scores(others.axes, compiled.values[..., None, :] - others.values)
    yield (
        "`compiled` is as good as any other agent here, at every planning cost.",
        "Averaged over its dynamism values, it is no more than 0.005 behind any.",
        above(leads.mean("dynamism"), -0.005, "lead"),
    )
    dear = leads.at(agent="paper", planning_cost=4, dynamism=lambda level: 10 <= level <= 20)
    yield (
        "`compiled` beats `paper` where planning is dear and the world is calm.",
        "At cost 4, averaged over its dynamism values from 10 to 20, it leads.",
        above(dear.mean(), name="lead"),
    )


def _falls(scores: Scores, name: str) -> Scores:
    """The fall into each level of an axis from the one before."""
    axis = list(scores.axes).index(name)
    return Scores({**scores.axes, name: scores.axes[name][1:]}, -np.diff(scores.values, axis=axis))
