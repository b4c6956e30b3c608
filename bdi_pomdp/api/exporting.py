"""`export`: a policy for use anywhere, in the format that the file's suffix names."""

from pathlib import Path
from typing import Any

from bdi_pomdp.api.policy_files import FORMATS, as_policy, write_policy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, require_writable, write_text
from bdi_pomdp.formats.text import format_suffix
from bdi_pomdp.policies.export import as_json, as_python

_WRITERS = {".json": as_json, ".py": as_python}


def export(policy: Any, output: PathLike) -> None:
    """Write a policy, or the one in a file, as JSON (.json) or as a Python module (.py).

    A POMDP's policy may also be written as .alpha, .policy, .pg or .dot.
    """
    writer = _WRITERS.get(Path(output).suffix.lower())
    if writer is None and format_suffix(output) not in FORMATS:
        suffixes = ", ".join([*_WRITERS, *FORMATS])
        raise InputError(f"cannot export to {output}; end the name in one of {suffixes}")
    require_writable(output)
    policy = as_policy(policy)
    if writer is None:
        write_policy(policy, output)
    else:
        write_text(output, writer(policy))
