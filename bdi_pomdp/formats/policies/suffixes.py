"""Read and write a policy in the format that a file's suffix names."""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.formats.text import format_suffix, write_pieces
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.base import Policy, unwrapped
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.loading import AnyPolicy, read_policy

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP


class PolicyFormat(NamedTuple):
    """The class of policy that a format holds, and its code.

    Functions are given by name and imported on use, so that our own file loads with numpy alone.
    `writer(policy, *arguments)` gives the text, whole or in pieces. `reader(path, model)` is None
    for a format that is only written.
    """

    holds: type
    writer: str = ""
    reader: str | None = None
    arguments: tuple[str, ...] = ()


_POMDP_SOLVE, _SARSOP = f"{__package__}.pomdp_solve", f"{__package__}.sarsop"
_SOURCE_CODE = "bdi_pomdp.exports.source_code:as_source"
OWN_FORMAT = PolicyFormat(Policy)
FORMATS = {
    ".npz": OWN_FORMAT,
    ".alpha": PolicyFormat(AlphaVectors, f"{_POMDP_SOLVE}:as_alpha", f"{_POMDP_SOLVE}:read_alpha"),
    ".policy": PolicyFormat(AlphaVectors, f"{_SARSOP}:as_sarsop", f"{_SARSOP}:read_sarsop"),
    ".pg": PolicyFormat(Controller, f"{_POMDP_SOLVE}:as_graph", f"{_POMDP_SOLVE}:read_graph"),
    ".dot": PolicyFormat(Controller, f"{__package__}.dot:controller_dot"),
    ".json": PolicyFormat(Policy, "bdi_pomdp.exports.json_form:as_json"),
    ".py": PolicyFormat(Policy, _SOURCE_CODE, arguments=("python.py.j2",)),
}


def read_any_policy(path: PathLike, model: "POMDP | None" = None) -> AnyPolicy:
    """Read a policy. The model gives names to one whose format has none."""
    found = FORMATS.get(format_suffix(path), OWN_FORMAT)
    return resolve_name(found.reader)(path, model) if found.reader else read_policy(path)


def as_policy(given: object) -> AnyPolicy:
    """The policy that is meant by a policy, a result that holds one, or a path."""
    policy = read_any_policy(given) if isinstance(given, str | os.PathLike) else unwrapped(given)
    if not isinstance(policy, AnyPolicy):
        raise InputError(f"policy should be a policy or its file, not a {type(given).__name__}")
    return policy


def policy_format(path: PathLike) -> str:
    """The suffix of an output's format. Call it early, to refuse a bad path before long work."""
    suffix = format_suffix(path)
    if suffix not in FORMATS or Path(path).name.lower().endswith(".npz.gz"):
        raise InputError(f"cannot write a policy as {path}; end the name in {', '.join(FORMATS)}")
    require_writable(path)
    return suffix


def write_policy(policy: Policy, path: PathLike) -> None:
    """Write a policy in the format that the suffix names."""
    found = FORMATS[suffix := policy_format(path)]
    if not isinstance(policy, found.holds):
        fitting = [name for name, each in FORMATS.items() if isinstance(policy, each.holds)]
        raise InputError(
            f"a {suffix} file cannot hold a policy of kind {policy.kind!r}; "
            f"end the name in {' or '.join(fitting)}"
        )
    if found is OWN_FORMAT:
        policy.save(path)
    else:
        text = resolve_name(found.writer)(policy, *found.arguments)
        write_pieces(path, [text] if isinstance(text, str) else text)
