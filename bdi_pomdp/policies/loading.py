"""Open a policy file of any kind."""

from importlib import import_module
from typing import Any

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.file import read_policy_file

_KINDS = {
    "table": ("table", "Table"),
    "controller": ("controller", "Controller"),
    "alpha-vectors": ("alpha_vectors", "AlphaVectors"),
}


def read_policy(path: PathLike) -> Any:
    """Read a table, a controller or a set of alpha vectors; its `kind` says which."""
    header, arrays = read_policy_file(path)
    kind = str(header.get("kind"))
    if kind not in _KINDS:
        raise InputError(f"{path} holds a policy of unknown kind {kind!r}; upgrade bdi-pomdp")
    module, name = _KINDS[kind]
    try:
        return getattr(import_module(f"{__package__}.{module}"), name)._unpack(header, arrays)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a valid {kind} policy: {reason}") from error
