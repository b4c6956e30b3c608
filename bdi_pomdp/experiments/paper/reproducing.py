"""Rerun the paper's experiments, and test its claims."""

from typing import cast

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.common.progress import ShowProgress, or_silence
from bdi_pomdp.compiler.cache import cached_policy
from bdi_pomdp.experiments.folder import FolderKind, ResultFolder
from bdi_pomdp.experiments.paper.agent_claims import agent_claims
from bdi_pomdp.experiments.paper.environment_claims import environment_claims
from bdi_pomdp.experiments.paper.evidence import Claim
from bdi_pomdp.experiments.paper.report import write_paper_report
from bdi_pomdp.experiments.paper.scores import MEASURES, Scores, read_scores
from bdi_pomdp.experiments.paper.studies import Study, studies
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.experiments.sweeps.evaluating import run_experiment
from bdi_pomdp.experiments.sweeps.planning import plan_experiment
from bdi_pomdp.experiments.sweeps.record import SWEEP
from bdi_pomdp.policies.table import Table
from bdi_pomdp.trials.running import MAX_SEED
from bdi_pomdp.trials.workers import open_workers
from bdi_pomdp.worlds.meta_model import model_named
from bdi_pomdp.worlds.tileworld.world import Tileworld

CLAIMS = "claims.csv"
# Each study is a sweep with a folder of its own. The first marks the whole as ours.
PAPER = FolderKind("paper", f"studies/dynamism/{SWEEP.store}", (CLAIMS,))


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
    chosen, show = studies(quick), or_silence(progress)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    if trials is not None:
        trials = whole_number("trials", trials, 2)
    plans = {name: _plan(name, study, trials, seed) for name, study in chosen.items()}
    rows = sum(plan.rows for plan in plans.values())
    require_memory(3 * 8 * len(MEASURES) * rows, f"testing {rows:,} trials", "ask for fewer")
    folder = ResultFolder(output, PAPER, overwrite)

    results: dict[str, Scores] = {}
    with open_workers(jobs, scheduler) as workers:
        for name, plan in plans.items():

            def show_study(share: float, status: str) -> None:
                show((len(results) + share) / (len(plans) + 1), status)

            place = ResultFolder(folder.path / "studies" / name, SWEEP, overwrite)
            listed = [key for key, value in chosen[name].settings.items() if type(value) is list]
            with run_experiment(plan, workers, place, show_study) as runner:
                results[name] = read_scores(runner.store, runner.cells, listed)

    show(len(plans) / (len(plans) + 1), "drawing")
    table = cached_policy(model_named(Tileworld, "paper"), Tileworld())
    claims = environment_claims(results) + agent_claims(results, cast(Table, table), seed)
    folder.write_table(CLAIMS, [claim._asdict() for claim in claims])
    write_paper_report(folder.path, results, claims, seed, quick)
    return claims


def _plan(name: str, study: Study, trials: int | None, seed: int) -> Experiment:
    seed = (seed + study.seed_shift) % (MAX_SEED + 1)
    options = {
        "title": name,
        "agents": study.agents,
        "trials": trials or study.trials,
        "seed": seed,
    }
    return plan_experiment(None, None, options, study.settings)
