"""`bdi-pomdp compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bdi_pomdp.cli import questions
from bdi_pomdp.cli.flags import JsonFlag, OverwriteFlag, TypedSettings, WorldFlag, option
from bdi_pomdp.cli.output import print_json, print_table, progress_bar, resumable
from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import InputError

_USUAL_FOLDER = Path("results/comparison")


def command(
    files: Annotated[
        list[str] | None,
        Argument(help="A line-up (.toml), models, or both.", metavar="[LINEUP.toml] [MODEL]..."),
    ] = None,
    models: Annotated[
        str | None,
        Option(
            help="With commas between: files, folders, families such as garnet:20000, "
            "and the world's meta-level models, such as cost-aware:GRID.",
        ),
    ] = None,
    solvers: Annotated[
        str | None, option("A,B", "Ours, and peers such as quantecon:policy-iteration.")
    ] = None,
    output: Annotated[Path, option("DIR", "The folder.", "--output", "-o")] = _USUAL_FOLDER,
    time_limit: Annotated[float | None, Option(help="Seconds for one run.")] = None,
    memory_limit: Annotated[float | None, Option(help="GB for one run.")] = None,
    repeats: Annotated[int | None, Option(help="Runs of each solver on each model.")] = None,
    tolerance: Annotated[float | None, Option(help="The error that counts as solved.")] = None,
    threads: Annotated[int | None, Option(help="Threads for one run. Default: 1.")] = None,
    trials: Annotated[int | None, Option(help="Simulated trials of a table or policy.")] = None,
    seed: Annotated[int | None, Option(help="For permutations and simulations.")] = None,
    objective: Annotated[str | None, option("NAME", "average, or probability.")] = None,
    goal: questions.GoalFlag = None,
    avoid: questions.AvoidFlag = None,
    minimize: questions.MinimizeFlag = None,
    horizon: Annotated[int | None, Option(help="The number of decisions, if finite.")] = None,
    cost_bound: questions.CostBoundFlag = None,
    relative: questions.RelativeFlag = False,
    constants: questions.ConstantsFlag = None,
    property: questions.PropertyFlag = None,
    world: WorldFlag = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
    settings: TypedSettings = None,
) -> None:
    """Run solvers on models under time and memory caps, check their answers, and write a report.

    With no arguments, our MDP solvers meet generated models and a meta-level model. The world and
    its settings apply to the meta-level models; on their own they select the world's first one.
    """
    from bdi_pomdp.api.comparing import compare
    from bdi_pomdp.experiments.comparison import wording as text
    from bdi_pomdp.experiments.comparison.analysis import contests

    tomls = [name for name in files or [] if name.lower().endswith(".toml")]
    if len(tomls) > 1:
        raise InputError(f"give one line-up, not {' and '.join(tomls)}")
    typed = [name for name in files or [] if name not in tomls] + split_names(models or "")
    with resumable(output), progress_bar("Comparing") as progress:
        runs = compare(
            tomls[0] if tomls else None,
            models=typed if typed or models is not None else None,
            solvers=solvers,
            time_limit=time_limit,
            memory_limit=memory_limit,
            repeats=repeats,
            tolerance=tolerance,
            threads=threads,
            trials=trials,
            seed=seed,
            output=output,
            overwrite=overwrite,
            progress=progress,
            objective=objective,
            goal=goal,
            avoid=avoid,
            minimize=minimize,
            horizon=horizon,
            cost_bound=questions.read_cost_bound(cost_bound),
            relative=relative or None,
            constants=",".join(constants) if constants else None,
            property=property,
            world=world,
            settings=settings,
        )
    held = contests(runs, runs.attrs["plan"]["time_limit"])
    if as_json:
        findings = [text.finding(contest) for contest in held]
        print_json({"output": output, "findings": findings, "runs": runs.to_dict("records")})
        return
    for contest in held:
        print_table(*text.results(contest), left=3)
        for model, solver, outcome, reason, _ in text.troubles(contest)[1]:
            if outcome == "failed":
                print(f"{solver} failed on {model}: {reason}")
        if len(contest.models) > 1:
            print()
            print_table(*text.standings(contest))
        print(f"\n{text.finding(contest)}\n")
    print(f"Wrote {output / 'report.html'} and {output / 'runs.csv'}.")
