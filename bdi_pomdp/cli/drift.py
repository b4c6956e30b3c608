"""`bdi-pomdp drift`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from bdi_pomdp.cli.flags import ColumnsFlag, DecimalFlag, EncodingFlag, JsonFlag, option
from bdi_pomdp.cli.output import print_json
from bdi_pomdp.cli.settings import read_pairs

LEARN_AGAIN = 4


def command(
    policy: Annotated[Path, Argument(help="A learned policy's file.")],
    seen: Annotated[list[Path], Argument(help="Files of counts, or logs. They are added up.")],
    reference: Annotated[
        Path | None, option("LOG", "Compare with this log, and not with the policy's record.")
    ] = None,
    ignore: Annotated[str | None, option("A,B", "Features whose changes do not matter.")] = None,
    columns: ColumnsFlag = None,
    decimal: DecimalFlag = None,
    encoding: EncodingFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Say whether the world has drifted since a policy was learned.

    The exit status is 4 if it is time to learn again, and 0 if not, or if it is too early to tell.
    """
    from bdi_pomdp.api.drifting import drift

    found = drift(
        policy,
        seen,
        reference=reference,
        ignore=ignore or (),
        columns=None if columns is None else read_pairs("--columns", columns.split(",")),
        decimal=decimal,
        encoding=encoding,
    )
    if as_json:
        print_json(found.describe())
    else:
        print(found)
    return LEARN_AGAIN if found.learn_again else 0
