"""Read and write models as `.pomdp` and `.mdp` files."""

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.model_reader import read_model_file
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP


def read_model(path: PathLike, *, discount: float | None = None) -> MDP | POMDP:
    """Read a file in Cassandra's format, plain or gzipped.

    The result is a `POMDP` if the file declares observations, and otherwise an `MDP`.
    A `discount` that is given replaces the file's, or stands in for a missing one.
    """
    return read_model_file(path, discount)
