"""Compare agents in paired trials, over any settings of any world."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.experiments.sweeps.analysis import summary_rows
from bdi_pomdp.experiments.sweeps.evaluating import evaluate_experiment
from bdi_pomdp.experiments.sweeps.planning import plan_experiment
from bdi_pomdp.experiments.sweeps.wording import finding
from bdi_pomdp.worlds.registry import WorldLike

if TYPE_CHECKING:
    from pandas import DataFrame


def evaluate(
    experiment: PathLike | None = None,
    *,
    world: WorldLike | Sequence[WorldLike] | None = None,
    agents: object = None,
    trials: int | None = None,
    seed: int | None = None,
    measure: str | None = None,
    minimize: bool | None = None,
    baseline: str | None = None,
    tune: str | Mapping[str, object] | None = None,
    tuning_trials: int | None = None,
    title: str | None = None,
    max_decisions: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    summary: bool = False,
    progress: ShowProgress | None = None,
    settings: Mapping[str, object] | None = None,
    **keywords: object,
) -> "DataFrame":
    """Run every agent in every combination of the settings, on the same seeds.

    Args:
        experiment: a TOML file. The other arguments replace its keys.
        world: a name, "module:Class" or a class, or a list of them. By default, Tileworld.
        agents: a list, or a mapping from labels, of rules' names, policies or their paths, and
            your own strategies. By default, bold and cautious. In a shared world each is followed
            by all members, unless it is a team: "bold+cautious", or a list with one for each.
        trials: of each agent in each condition; 50 by default.
        seed: picks the set of trials.
        measure: what to compare; "effectiveness" by default.
        minimize: whether less of the measure is better.
        baseline: the agent that differences are taken from. By default, the best.
        tune: "every:1,2,4", or a mapping from a label to its candidates. It adds an agent that is,
            in each condition, the candidate that scores best on other seeds.
        tuning_trials: of each candidate; as `trials` by default.
        title: of the report.
        max_decisions: a trial in Python that has not ended after so many stops the run with an
            error; 5,000,000 by default.
        jobs: how many cores to use; all by default.
        scheduler: the address of a Dask scheduler, to run on its cluster.
        output: a folder that keeps the trials as they come, and gets the report. The same call
            carries on from it, and runs only what is new.
        overwrite: discard what the folder holds.
        summary: return a row for each agent and condition, and not for each trial.
        progress: is told the share done and what runs now.
        settings: the world's settings, also those that share a name with an argument above. A list
            sweeps a setting.
        **keywords: the world's settings, as keywords.

    Returns:
        A row for each trial; with `summary`, the means with their intervals and paired
        differences. `attrs["finding"]` holds the result in a sentence.

    Example:
        >>> import bdi_pomdp as bp
        >>> rows = bp.evaluate(agents=["bold", "cautious"], planning_cost=[0, 4], summary=True)
        >>> best = rows[rows.agent == rows.reference]
        >>> dict(zip(best.planning_cost, best.agent))
        {0: 'cautious', 4: 'bold'}
    """
    arguments = dict(locals())
    import pandas

    plan = plan_experiment(experiment, world, arguments, settings, keywords)
    done = evaluate_experiment(plan, output, overwrite, jobs, scheduler, progress, not summary)
    frame = pandas.DataFrame(summary_rows(plan, done.analyses) if summary else done.trials)
    frame.attrs["finding"] = finding(plan, done.analyses)
    return frame
