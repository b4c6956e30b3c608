"""Read and write a model in the format that a file's suffix names.

To add a format, write its reader or writer, and list it here.
"""

import inspect
import os
from collections.abc import Mapping
from pkgutil import resolve_name

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.text import format_suffix
from bdi_pomdp.models.base import checked_discount
from bdi_pomdp.models.matching import is_frame
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP

# Functions are imported on use. A reader takes a path, and those options of `read_model` that
# mean something in its format.
_CASSANDRA = "cassandra.reader:read_cassandra"
READERS = {
    **dict.fromkeys((".pomdp", ".mdp"), _CASSANDRA),
    **dict.fromkeys((".csv", ".tsv"), "model_tables:read_table"),
    **dict.fromkeys((".prism", ".nm", ".pm", ".jani"), "storm.reader:read_program"),
    ".drn": "storm.reader:read_drn",
    ".pomdpx": "pomdpx.reader:read_pomdpx",
}
WRITERS = {
    **dict.fromkeys((".pomdp", ".mdp", ".txt", ""), "cassandra.writer:write_cassandra"),
    ".csv": "model_tables:write_table",
}


def read_model(
    path: PathLike,
    *,
    discount: float | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    constants: Mapping[str, object] | str | None = None,
    property: str | None = None,
    properties: PathLike | None = None,
) -> MDP | POMDP:
    """Read a model from a file, plain or gzipped.

    Args:
        path: a table (`.csv`, `.tsv`), a file for Storm to build (`.prism`, `.nm`, `.pm`, `.jani`,
            `.drn`), a factored POMDP (`.pomdpx`), or one in Cassandra's format
            (`.pomdp`, `.mdp`, or any other name).
        discount: replaces the file's discount, or stands in for a missing one.
        encoding: the file's encoding, unless it is UTF-8, UTF-16 or Windows-1252.
        columns, decimal: for a table, as in `MDP.from_table`.
        constants: values for a PRISM or JANI file's open constants, as {"K": 4} or "K=4".
        property: what `solve` is to answer: a property's name, or a formula in PRISM's language.
        properties: the file in which a PRISM or DRN model's properties are named. By default it
            is the `.props` file beside the model.

    Returns:
        A `POMDP` if the file declares observations, and otherwise an `MDP`.

    Example:
        >>> import bdi_pomdp as bp
        >>> with open("coin.mdp", "w") as file:
        ...     print("values: reward states: heads tails actions: toss", file=file)
        ...     print("T: toss uniform  R: toss : heads : * 1", file=file)
        >>> bp.read_model("coin.mdp", discount=0.9)
        <MDP with 2 states, 1 actions, discount 0.9>
    """
    if not isinstance(path, str | os.PathLike):
        hint = "; for a DataFrame, use MDP.from_table" * is_frame(path)
        raise InputError(f"expected the name of a file, not a {type(path).__name__}{hint}")
    options = {
        "discount": None if discount is None else checked_discount(discount),
        "encoding": encoding,
        "columns": columns,
        "decimal": decimal,
        "constants": constants,
        "property": property,
        "properties": properties,
    }
    given = {name: value for name, value in options.items() if value is not None}
    reader = resolve_name(f"{__package__}.{READERS.get(format_suffix(path), _CASSANDRA)}")
    for name in given.keys() - inspect.signature(reader).parameters.keys():
        raise InputError(f"{path} is of a format that has no {name}; leave it out", setting=name)
    return reader(path, **given)


def write_model(model: MDP | POMDP, path: PathLike) -> None:
    """Write a model, with every number to the last bit.

    Args:
        model: an MDP or a POMDP.
        path: ends in `.pomdp` or `.mdp` for Cassandra's format, or in `.csv` for an MDP's table,
            and then in `.gz` for a gzipped file. The file is replaced whole or not at all.

    Example:
        >>> import bdi_pomdp as bp
        >>> bp.write_model(bp.MDP([[[0, 1], [1, 0]]], rewards=[1, 2], discount=0.5), "swap.mdp")
        >>> bp.read_model("swap.mdp").reward_table().tolist()
        [[1.0], [2.0]]
    """
    if not isinstance(model, MDP | POMDP):
        raise InputError(
            f"write_model takes an MDP or a POMDP and then a path, not a {type(model).__name__}"
        )
    if format_suffix(path) not in WRITERS:
        raise InputError(f"cannot write a model as {path}; end the name in .pomdp, .mdp or .csv")
    resolve_name(f"{__package__}.{WRITERS[format_suffix(path)]}")(path, model)
