"""`export`: a policy for use anywhere, in the format that the file's suffix names."""

import os
from pathlib import Path
from typing import Any

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, require_writable, write_text
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.export import as_json, as_python

_WRITERS = {".json": as_json, ".py": as_python}


def export(policy: Any, path: PathLike) -> None:
    """Write a policy, or the one in a file, as JSON (.json) or as a Python module (.py).

    A POMDP's policy may also be written as .alpha, .policy, .pg or .dot.
    """
    from bdi_pomdp.api.policy_files import FORMATS, load_policy, write_policy
    from bdi_pomdp.formats.text import format_suffix

    writer = _WRITERS.get(Path(path).suffix.lower())
    if writer is None and format_suffix(path) not in FORMATS:
        suffixes = ", ".join([*_WRITERS, *FORMATS])
        raise InputError(f"cannot export to {path}; end the name in one of {suffixes}")
    require_writable(path)
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(policy)
    policy = getattr(policy, "policy", policy)
    if not isinstance(policy, Policy):
        raise InputError(f"export takes a policy and then a path, not a {type(policy).__name__}")
    if writer is None:
        write_policy(policy, path)
    else:
        write_text(path, writer(policy))
