"""`bdi-pomdp reproduce`."""

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Option

from bdi_pomdp.cli.flags import JobsFlag, JsonFlag, OverwriteFlag, SchedulerFlag, option
from bdi_pomdp.cli.output import print_json, progress_bar, resumable


def command(
    output: Annotated[Path, option("DIR", "The folder.", "--output", "-o")] = Path("results/paper"),
    quick: Annotated[bool, Option("--quick", help="Fewer values, trials and tables.")] = False,
    trials: Annotated[int | None, option("N", "Trials a point. Default: 50 and 25.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Picks the set of trials.")] = 0,
    jobs: JobsFlag = None,
    scheduler: SchedulerFlag = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Rerun the experiments of Schut, Wooldridge and Parsons (2004), and test their claims.

    The same command carries on after an interruption.
    """
    from bdi_pomdp.experiments.paper.report import tally
    from bdi_pomdp.experiments.paper.reproducing import reproduce

    with resumable(output), progress_bar("Reproducing") as show:
        claims = reproduce(
            output,
            quick=quick,
            trials=trials,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=show,
        )
    if as_json:
        listed = [claim._asdict() for claim in claims]
        print_json({"finding": tally(claims), "claims": listed, "output": output})
        return
    for claim in claims:
        for start, text in (
            (f"{claim.verdict:15}{claim.section:7}", claim.says),
            ("", claim.numbers),
        ):
            lines = textwrap.wrap(text.replace("`", ""), 78, break_on_hyphens=False)
            print(f"{start:22}" + f"\n{'':22}".join(lines))
    print(f"\n{tally(claims)}\nIn {output}: report.html, claims.csv, figures/, studies/")
