"""Read and write models as `.pomdp` and `.mdp` files."""

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.cassandra.reader import read_model_file
from bdi_pomdp.formats.cassandra.writer import write_model_file
from bdi_pomdp.formats.text import format_suffix
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import checked_discount
from bdi_pomdp.models.pomdp import POMDP


def read_model(path: PathLike, *, discount: float | None = None) -> MDP | POMDP:
    """Read a file in Cassandra's format, plain or gzipped.

    The result is a `POMDP` if the file declares observations, and otherwise an `MDP`.
    A `discount` that is given replaces the file's, or stands in for a missing one.
    """
    return read_model_file(path, None if discount is None else checked_discount(discount))


def write_model(model: MDP | POMDP, path: PathLike) -> None:
    """Write a model in Cassandra's format, atomically, and gzipped if the name ends in `.gz`."""
    if not isinstance(model, MDP | POMDP):
        raise InputError(
            f"write_model takes an MDP or a POMDP and then a path, not a {type(model).__name__}"
        )
    if format_suffix(path) not in (".pomdp", ".mdp", ".txt", ""):
        raise InputError(f"cannot write a model as {path}; end the name in .pomdp or .mdp")
    write_model_file(path, model)
