"""The report of `reproduce`: the verdicts, and the paper's figures."""

from collections.abc import Sequence
from pathlib import Path

from bdi_pomdp.experiments.folder import REPORT
from bdi_pomdp.experiments.paper import evidence
from bdi_pomdp.experiments.paper.agent_claims import OURS
from bdi_pomdp.experiments.paper.evidence import Claim
from bdi_pomdp.experiments.paper.figures import paper_figures
from bdi_pomdp.experiments.paper.scores import Results, Scores
from bdi_pomdp.reports.charts import publish
from bdi_pomdp.reports.labels import show
from bdi_pomdp.reports.pages import write_page


def tally(claims: Sequence[Claim]) -> str:
    verdicts = [claim.verdict for claim in claims if claim.section != OURS]
    holds, inconclusive, fails = map(verdicts.count, evidence.VERDICTS)
    return (
        f"Of the paper's {len(verdicts)} claims, {holds} hold in this simulator, {fails} do not, "
        f"and {inconclusive} would take more trials to decide."
    )


def write_paper_report(
    folder: Path, results: Results, claims: Sequence[Claim], seed: int, quick: bool
) -> None:
    write_page(
        folder / REPORT,
        Path(__file__).with_suffix(".html.j2"),
        title="The theory and practice of intention reconsideration, run again",
        finding=tally(claims),
        claims=claims,
        pictures=[publish(figure, folder, *rest) for figure, *rest in paper_figures(results)],
        studies=[_study_row(name, scores) for name, scores in results.items()],
        seed=seed,
        quick=quick,
        same=evidence.SAME,
    )


def _study_row(name: str, scores: Scores) -> list[str]:
    settings = (
        f"{setting} {show(levels[0])}–{show(levels[-1])} ({len(levels)} values)"
        if len(levels) > 9
        else f"{setting} {', '.join(map(show, levels))}"
        for setting, levels in scores.axes.items()
        if setting not in ("measure", "agent")
    )
    return [
        name,
        ", ".join(map(show, scores.axes["agent"])),
        "; ".join(settings),
        f"{scores.values.shape[-1]:,}",
    ]
