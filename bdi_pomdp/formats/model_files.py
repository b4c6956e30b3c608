"""Read and write a model in the format that a file's suffix names.

To add a format, write its reader or writer, and list it here.
"""

from collections.abc import Callable

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.cassandra.reader import read_cassandra
from bdi_pomdp.formats.cassandra.writer import write_cassandra
from bdi_pomdp.formats.text import format_suffix
from bdi_pomdp.models.base import checked_discount
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP

READERS: dict[str, Callable[..., MDP | POMDP]] = {".pomdp": read_cassandra, ".mdp": read_cassandra}
WRITERS = dict.fromkeys((".pomdp", ".mdp", ".txt", ""), write_cassandra)


def read_model(path: PathLike, *, discount: float | None = None) -> MDP | POMDP:
    """Read a model from a file, plain or gzipped.

    Args:
        path: a file in Cassandra's format, usually named `.pomdp` or `.mdp`.
        discount: replaces the file's discount, or stands in for a missing one.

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
    # Files in Cassandra's format go by many names, so it is the default.
    reader = READERS.get(format_suffix(path), read_cassandra)
    return reader(path, None if discount is None else checked_discount(discount))


def write_model(model: MDP | POMDP, path: PathLike) -> None:
    """Write a model in Cassandra's format, with every number to the last bit.

    Args:
        model: a POMDP, or an MDP without durations, unavailable actions or transitions that
            terminate.
        path: ends in `.pomdp` or `.mdp`, and then in `.gz` for a gzipped file. The file is
            replaced whole or not at all.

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
        raise InputError(f"cannot write a model as {path}; end the name in .pomdp or .mdp")
    WRITERS[format_suffix(path)](path, model)
