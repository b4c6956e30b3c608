"""`load_policy`: read a policy in any format that can be read."""

from typing import TYPE_CHECKING

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.policies.suffixes import read_any_policy
from bdi_pomdp.formats.text import format_suffix
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.table import Table

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP


def load_policy(
    path: PathLike, model: "POMDP | None" = None
) -> Table | AgeTable | Controller | AlphaVectors:
    """Read a policy. A .npz file needs only numpy.

    Args:
        path: our own .npz file, pomdp-solve's .alpha or .pg, or SARSOP's .policy.
        model: the POMDP that the policy is for. The policy is checked against it, and takes its
            names if the format has none. A .pg file stores no start: it starts at the node that is
            best for the model's start, or else at node 0.

    Returns:
        A table, a controller or alpha vectors. Its `kind` says which.

    Example:
        >>> import bdi_pomdp as bp
        >>> _ = bp.compile(grid=3, output="policy.npz")
        >>> bp.load_policy("policy.npz").reconsider(agent=(0, 0), intention=None, closest=(0, 1))
        True
    """
    if model is None:
        return read_any_policy(path)

    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.models.simulation import fitting_policy
    from bdi_pomdp.solvers.pomdp.controllers import node_vectors

    if not isinstance(model, POMDP):
        raise InputError(f"model must be a POMDP, not a {type(model).__name__}")
    policy = fitting_policy(model, read_any_policy(path, model))
    if isinstance(policy, Controller) and format_suffix(path) == ".pg" and model.discount < 1:
        vectors = node_vectors(model, policy)
        policy.start, policy.value = vectors.best(model.start), vectors.value(model.start)
    return policy
