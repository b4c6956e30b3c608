"""Open a policy file of any kind."""

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.file import read_policy_file
from bdi_pomdp.policies.table import Table

AnyPolicy = Table | AgeTable | Controller | AlphaVectors
_KINDS: dict[str, type[AnyPolicy]] = {
    each.kind: each for each in (Table, AgeTable, Controller, AlphaVectors)
}


def read_policy(path: PathLike) -> AnyPolicy:
    """Read a table, a controller or a set of alpha vectors; its `kind` says which."""
    header, arrays = read_policy_file(path)
    if (kind := str(header.get("kind"))) not in _KINDS:
        raise InputError(f"{path} holds a policy of unknown kind {kind!r}; upgrade bdi-pomdp")
    try:
        return _KINDS[kind]._unpack(header, arrays)
    except (KeyError, IndexError, TypeError, ValueError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a valid {kind} policy: {reason}") from error
