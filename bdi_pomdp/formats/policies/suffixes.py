"""Read and write a policy in the format that a file's suffix names."""

import os
import re
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import FileKind, PathLike, first_bytes, require_writable
from bdi_pomdp.exports.target import Target
from bdi_pomdp.formats.text import format_suffix, write_pieces
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.base import Policy, unwrapped
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.file import POLICY_FILE, is_policy_file
from bdi_pomdp.policies.loading import AnyPolicy, read_policy

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP


class PolicyFormat(NamedTuple):
    """The class of policy that a format holds, and its code.

    Functions are given by name and imported on use, so that our own file loads with numpy alone.
    `writer(policy, *arguments)` gives the text, whole or in pieces. `reader(path, model)` is None
    for a format that is only written. Where other programs' files have the same suffix, ours are
    known by a `mark` near their start, and only those are replaced. A writer of code that is
    `named` after its file is also given the `Target`, which `check(target)` may refuse early.
    """

    holds: type
    writer: str = ""
    reader: str | None = None
    arguments: tuple[str, ...] = ()
    mark: bytes = b""
    named: bool = False
    check: str = ""

    def file_kind(self, suffix: str) -> FileKind:
        def fits(found: str, head: bytes) -> bool:
            return is_policy_file(head) or (self.mark in head if self.mark else found == suffix)

        return FileKind("an exported policy", fits) if self.writer else POLICY_FILE


_POMDP_SOLVE, _SARSOP = f"{__package__}.pomdp_solve", f"{__package__}.sarsop"
_SOURCE_CODE = "bdi_pomdp.exports.source_code:as_source"
_JAVA = "bdi_pomdp.exports.java"
_CODE_MARK = b"exported by bdi-pomdp."
OWN_FORMAT = PolicyFormat(Policy)
FORMATS = {
    ".npz": OWN_FORMAT,
    ".alpha": PolicyFormat(AlphaVectors, f"{_POMDP_SOLVE}:as_alpha", f"{_POMDP_SOLVE}:read_alpha"),
    ".policy": PolicyFormat(AlphaVectors, f"{_SARSOP}:as_sarsop", f"{_SARSOP}:read_sarsop"),
    ".pg": PolicyFormat(Controller, f"{_POMDP_SOLVE}:as_graph", f"{_POMDP_SOLVE}:read_graph"),
    ".dot": PolicyFormat(Controller, f"{__package__}.dot:controller_dot"),
    ".json": PolicyFormat(
        Policy, "bdi_pomdp.exports.json_form:as_json", mark=b'"bdi-pomdp export"'
    ),
    ".py": PolicyFormat(Policy, _SOURCE_CODE, arguments=("python.py.j2",), mark=_CODE_MARK),
    ".hpp": PolicyFormat(Policy, "bdi_pomdp.exports.cpp:as_cpp", mark=_CODE_MARK, named=True),
    ".java": PolicyFormat(
        Policy, f"{_JAVA}:as_java", mark=_CODE_MARK, named=True, check=f"{_JAVA}:check_target"
    ),
}


def read_any_policy(path: PathLike, model: "POMDP | None" = None) -> AnyPolicy:
    """Read a policy. The model gives names to one whose format has none."""
    found = FORMATS.get(format_suffix(path), OWN_FORMAT)
    head = _head(path)
    if head.startswith(b"PK"):
        return read_policy(path)
    # SARSOP.jl names its policy policy.out.
    if not found.reader and re.search(rb"<Policy\b", head):
        found = FORMATS[".policy"]
    if found.writer and head and not found.reader:
        readable = ", ".join(name for name, each in FORMATS.items() if each.reader)
        raise InputError(f"{path} is not a policy file that can be read; give .npz, {readable}")
    return resolve_name(found.reader)(path, model) if found.reader else read_policy(path)


def _head(path: PathLike) -> bytes:
    """A file's first bytes. Why it cannot be read is left for its reader to say."""
    with suppress(OSError):
        if Path(path).is_file():
            return first_bytes(Path(path))
    return b""


def as_policy(given: object) -> AnyPolicy:
    """The policy that is meant by a policy, a result that holds one, or a path."""
    policy = read_any_policy(given) if isinstance(given, str | os.PathLike) else unwrapped(given)
    if not isinstance(policy, AnyPolicy):
        raise InputError(f"policy should be a policy or its file, not a {type(given).__name__}")
    return policy


def policy_format(path: PathLike, target: Target | None = None) -> str:
    """The suffix of an output's format. Call it early, to refuse a bad path before long work."""
    suffix = format_suffix(path)
    if suffix not in FORMATS or Path(path).name.lower().endswith(".npz.gz"):
        raise InputError(f"cannot write a policy as {path}; end the name in {', '.join(FORMATS)}")
    require_writable(path, FORMATS[suffix].file_kind(suffix))
    if check := FORMATS[suffix].check:
        resolve_name(check)(target or Target(Path(path)))
    return suffix


def write_policy(policy: Policy, path: PathLike, target: Target | None = None) -> None:
    """Write a policy in the format that the suffix names. `target` has options for C++ and Java."""
    found = FORMATS[suffix := policy_format(path, target)]
    _require_fit(suffix, type(policy))
    if found is OWN_FORMAT:
        policy.save(path)
    else:
        arguments = [target or Target(Path(path))] if found.named else found.arguments
        text = resolve_name(found.writer)(policy, *arguments)
        write_pieces(path, [text] if isinstance(text, str) else text, found.file_kind(suffix))


def require_output(path: PathLike, *kinds: type[Policy]) -> None:
    """Refuse, before any work, a path that `write_output` could take no such policy to."""
    if _names_an_export(path):
        _require_fit(policy_format(path), *kinds)
    else:
        require_writable(path, POLICY_FILE)


def write_output(policy: Policy, path: PathLike, target: Target | None = None) -> None:
    """Write what `learn` or `compile` made: as `export` would, or under another name as .npz."""
    if _names_an_export(path):
        write_policy(policy, path, target)
    else:
        policy.save(path)


def _names_an_export(path: PathLike) -> bool:
    # Neither verb makes SARSOP's vectors, and agent.policy is a natural name for what they do make.
    return format_suffix(path) in FORMATS.keys() - {".npz", ".policy"}


def _require_fit(suffix: str, *kinds: type[Policy]) -> None:
    fitting = [
        name for name, each in FORMATS.items() if any(issubclass(k, each.holds) for k in kinds)
    ]
    if suffix not in fitting:
        raise InputError(
            f"a {suffix} file cannot hold a policy of kind "
            f"{' or '.join(repr(each.kind) for each in kinds)}; "
            f"end the name in {' or '.join(fitting)}"
        )
