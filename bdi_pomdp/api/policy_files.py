"""Read and write a policy in the format that a file's suffix names.

Other formats' code is imported on use, so that loading our own file needs only numpy.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.formats.text import format_suffix, write_pieces
from bdi_pomdp.policies.base import Policy, unwrapped
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.loading import read_policy

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP

# The kind of policy that each format holds. Our own holds any.
FORMATS = {
    ".npz": None,
    ".alpha": "alpha-vectors",
    ".policy": "alpha-vectors",
    ".pg": "controller",
    ".dot": "controller",
}


def load_policy(path: PathLike, model: "POMDP | None" = None) -> Any:
    """Read a table, a controller or alpha vectors from a `.npz`, `.alpha`, `.policy` or `.pg` file.

    With its `model`, a POMDP's policy is checked against it and takes its names. A `.pg` file
    stores no start: it starts at the node that is best for the model's start, or else at node 0.
    """
    suffix = format_suffix(path)
    if suffix == ".dot":
        raise InputError(f"{path} is a drawing; give a .npz, .alpha, .policy or .pg file")
    if model is None and FORMATS.get(suffix) is None:
        return read_policy(path)

    from bdi_pomdp.formats.policies import pomdp_solve, sarsop
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.models.simulation import fitting_policy

    if not isinstance(model, POMDP | None):
        raise InputError(f"model must be a POMDP, not a {type(model).__name__}")
    if suffix == ".alpha":
        return pomdp_solve.read_alpha(path, model)
    if suffix == ".policy":
        return sarsop.read_sarsop_policy(path, model)
    if suffix == ".pg":
        controller = pomdp_solve.read_policy_graph(path, model)
        return _started_well(controller, model) if model and model.discount < 1 else controller
    assert model is not None
    return fitting_policy(model, read_policy(path))


def as_policy(given: Any) -> Any:
    """The policy that is meant by a policy, a result that holds one, or a path."""
    policy = load_policy(given) if isinstance(given, str | os.PathLike) else unwrapped(given)
    if not isinstance(policy, Policy):
        raise InputError(f"policy should be a policy or its file, not a {type(given).__name__}")
    return policy


def write_policy(policy: Any, path: PathLike) -> None:
    """Write `.npz` (any policy), `.alpha` or `.policy` (vectors), `.pg` or `.dot` (controller)."""
    from bdi_pomdp.formats.policies import pomdp_solve, sarsop
    from bdi_pomdp.reports.controller import controller_dot

    suffix = policy_format(path)
    if FORMATS[suffix] not in (None, policy.kind):
        fitting = [each for each, kind in FORMATS.items() if kind in (None, policy.kind)]
        raise InputError(
            f"a {suffix} file cannot hold a policy of kind {policy.kind!r}; "
            f"end the name in {' or '.join(fitting)}"
        )
    if suffix == ".alpha":
        pomdp_solve.write_alpha(path, policy)
    elif suffix == ".policy":
        sarsop.write_sarsop_policy(path, policy)
    elif suffix == ".pg":
        pomdp_solve.write_policy_graph(path, policy)
    elif suffix == ".dot":
        write_pieces(path, controller_dot(policy))
    else:
        policy.save(path)


def policy_format(path: PathLike) -> str:
    """The format that a path asks for. Call it early, to refuse a bad path before long work."""
    suffix = format_suffix(path)
    if suffix not in FORMATS or Path(path).name.lower().endswith(".npz.gz"):
        raise InputError(f"cannot write a policy as {path}; end the name in {', '.join(FORMATS)}")
    require_writable(path)
    return suffix


def _started_well(controller: Controller, model: "POMDP") -> Controller:
    from bdi_pomdp.solvers.pomdp.controllers import node_vectors

    vectors = node_vectors(model, controller)
    return Controller(
        controller.actions,
        controller.observations,
        controller.node_actions,
        controller.successors,
        vectors.best(model.start),
        value=vectors.value(model.start),
    )
