"""Rerun the paper's experiments, and test its claims."""

from pathlib import Path

from bdi_pomdp.api.evaluating import connect, plan_experiment, run_experiment
from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.common.progress import ShowProgress, or_silence
from bdi_pomdp.experiments.paper.agent_claims import agent_claims
from bdi_pomdp.experiments.paper.environment_claims import environment_claims
from bdi_pomdp.experiments.paper.evidence import Claim
from bdi_pomdp.experiments.paper.report import write_paper_report
from bdi_pomdp.experiments.paper.scores import MEASURES, Scores, read_scores
from bdi_pomdp.experiments.paper.studies import Study, studies
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.experiments.sweeps.record import STORE, check_folder
from bdi_pomdp.experiments.sweeps.rows import write_table
from bdi_pomdp.trials.running import MAX_SEED
from bdi_pomdp.trials.strategies import strategy_for
from bdi_pomdp.worlds.tileworld.world import Tileworld


def reproduce(
    output: PathLike,
    *,
    quick: bool = False,
    trials: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: ShowProgress | None = None,
) -> list[Claim]:
    """Write the studies, the figures and the report to a folder, and return the verdicts."""
    folder, chosen, show = Path(output), studies(quick), or_silence(progress)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    if trials is not None:
        trials = whole_number("trials", trials, 2)
    plans = {name: _plan(name, study, trials, seed) for name, study in chosen.items()}
    rows = sum(plan.rows for plan in plans.values())
    require_memory(3 * 8 * len(MEASURES) * rows, f"testing {rows:,} trials", "ask for fewer")
    check_folder(folder, overwrite, marker=f"studies/{next(iter(plans))}/{STORE}")

    results: dict[str, Scores] = {}
    with connect(None, overwrite, jobs, scheduler) as workers:
        for name, plan in plans.items():

            def show_study(share: float, status: str) -> None:
                show((len(results) + share) / (len(plans) + 1), status)

            place = folder / "studies" / name
            with run_experiment(plan, workers, place, overwrite, show_study) as run:
                listed = [
                    key for key, value in chosen[name].settings.items() if type(value) is list
                ]
                results[name] = read_scores(run.store, run.runner.cells, listed)

    show(len(plans) / (len(plans) + 1), "drawing")
    table = strategy_for("paper", Tileworld()).table  # type: ignore[union-attr]
    claims = [*environment_claims(results), *agent_claims(results, table, seed)]
    write_table(folder / "claims.csv", [claim._asdict() for claim in claims])
    write_paper_report(folder, results, claims, seed, quick)
    return claims


def _plan(name: str, study: Study, trials: int | None, seed: int) -> Experiment:
    options = {
        "title": name,
        "agents": study.agents,
        "trials": trials or study.trials,
        "seed": (seed + study.seed_shift) % (MAX_SEED + 1),
    }
    return plan_experiment(None, None, options, study.settings)
