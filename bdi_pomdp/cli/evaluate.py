"""`bdi-pomdp evaluate`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bdi_pomdp.cli.flags import (
    JobsFlag,
    JsonFlag,
    OverwriteFlag,
    SchedulerFlag,
    TypedSettings,
    WorldFlag,
    option,
)
from bdi_pomdp.cli.output import print_json, print_table, progress_bar, resumable
from bdi_pomdp.common.arguments import split_names

if TYPE_CHECKING:
    from bdi_pomdp.experiments.sweeps.analysis import Analysis
    from bdi_pomdp.experiments.sweeps.design import Experiment

MAX_ROWS = 500


def command(
    experiment: Annotated[
        Path | None, Argument(metavar="[EXPERIMENT.toml]", help="Flags replace its keys.")
    ] = None,
    agents: Annotated[
        str | None,
        option(
            "A,B",
            "Rules, compiled, paper, policy files, module:Name, or a team as A+B+A. "
            "Default: bold,cautious.",
        ),
    ] = None,
    world: WorldFlag = None,
    trials: Annotated[
        int | None, option("N", "Trials of each agent in each condition. Default: 50.")
    ] = None,
    seed: Annotated[int | None, option("N", "Picks the set of trials. Default: 0.")] = None,
    output: Annotated[
        Path | None, option("DIR", "Keep the trials, and write a report.", "--output", "-o")
    ] = None,
    measure: Annotated[
        str | None, option("NAME", "What to compare. Default: effectiveness.")
    ] = None,
    minimize: Annotated[
        bool | None, Option("--minimize/--maximize", help="Whether less of it is better.")
    ] = None,
    baseline: Annotated[
        str | None, option("AGENT", "Compare with this agent, not the best.")
    ] = None,
    tune: Annotated[
        str | None, option("RULE:1,2,4", "Add the rule, with its number picked on other seeds.")
    ] = None,
    tuning_trials: Annotated[
        int | None, option("N", "Trials for picking. Default: as --trials.")
    ] = None,
    title: Annotated[str | None, option("TEXT", "The report's title.")] = None,
    max_decisions: Annotated[
        int | None, option("N", "Stop at a trial that takes more. Default: 5,000,000.")
    ] = None,
    jobs: JobsFlag = None,
    scheduler: SchedulerFlag = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
    settings: TypedSettings = None,
) -> None:
    """Compare agents in paired trials. A list such as --dynamism 10,20,40 sweeps a setting.

    The same command carries on after an interruption, and runs only the trials that are new.
    """
    options = dict(locals())
    from bdi_pomdp.experiments.sweeps.analysis import anova_rows, summary_rows
    from bdi_pomdp.experiments.sweeps.evaluating import evaluate_experiment
    from bdi_pomdp.experiments.sweeps.planning import plan_experiment
    from bdi_pomdp.experiments.sweeps.wording import finding

    sweeps = {name: _values(text) for name, text in (settings or {}).items()}
    plan = plan_experiment(experiment, world, options, sweeps)
    with resumable(output), progress_bar("Evaluating") as show:
        analyses, ran, reused, _ = evaluate_experiment(
            plan, output, overwrite, jobs, scheduler, show
        )

    if as_json:
        counts = {"ran": ran, "reused": reused, "output": output}
        tables = {"summary": summary_rows(plan, analyses), "anova": anova_rows(analyses)}
        print_json({"finding": finding(plan, analyses), **counts, **tables})
        return
    for analysis in analyses:
        _print_results(plan, analysis)
    print(
        textwrap.fill(finding(plan, analyses), 100, break_long_words=False, break_on_hyphens=False)
    )
    print(f"\nRan {ran:,} trials" + f", reused {reused:,}" * bool(reused), end=". ")
    if output is None:
        print("Add -o DIR to keep them, with a report.")
    else:
        print(f"In {output}: report.html, trials.csv, summary.csv, figures/")


def _values(text: str) -> str | list[str]:
    words = split_names(text.strip().strip("[]"))
    return text if len(words) == 1 and "," not in text and "[" not in text else words


def _print_results(experiment: "Experiment", analysis: "Analysis") -> None:
    from bdi_pomdp.experiments.sweeps.wording import overall_table, results_table, trial_count

    if len(experiment.sweeps) > 1:
        print(f"World: {analysis.sweep.world}")
    if len(analysis.cells) > MAX_ROWS:
        print(f"Averages over {len(analysis.sweep.conditions):,} conditions; summary.csv has each.")
        print_table(*overall_table(experiment, analysis))
    else:
        print_table(*results_table(experiment, analysis))
    corrected = " Differences are paired, and corrected for their number."
    print(
        f"± is a 95% interval over {trial_count(analysis.means[experiment.measure])}."
        + corrected * (len(analysis.sweep.labels) > 1),
        end="\n\n",
    )
