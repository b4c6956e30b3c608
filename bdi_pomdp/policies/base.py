"""What every kind of policy shares: named actions, a record of its making, and the file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.file import Arrays, Header, write_policy_file

META_ACTIONS = ("act", "deliberate")
# The columns of a log of such choices, beside its features.
LOG_ROLES = ("episode", "choice", "reward", "duration")


class Policy(ABC):
    """A policy is immutable data. `made_by` holds, as JSON values, the settings and the solver."""

    kind: ClassVar[str]

    def __init__(self, actions: Sequence[Any], made_by: Mapping[str, Any] | None = None) -> None:
        self.actions = tuple(actions)
        self.made_by = dict(made_by or {})

    def save(self, path: PathLike) -> None:
        """Write the policy file atomically."""
        fields, arrays = self._pack()
        header = {"kind": self.kind, "actions": self.actions, **fields, "made_by": self.made_by}
        write_policy_file(path, header, arrays)

    @abstractmethod
    def _pack(self) -> tuple[Header, Arrays]:
        """This kind's own header fields and arrays."""

    @classmethod
    @abstractmethod
    def _unpack(cls, header: Header, arrays: Arrays) -> Self:
        """The inverse of `save`. It must validate every shape and index that it reads."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


def unwrapped(given: Any) -> Any:
    """The policy in what `learn` or a POMDP's `solve` returns; anything else as it is."""
    is_result = hasattr(given, "verdict") or hasattr(given, "error_bound")
    inside = getattr(given, "policy", None) if is_result else None
    return inside if isinstance(inside, Policy) else given
