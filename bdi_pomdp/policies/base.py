"""What every kind of policy shares: named actions, a record of its making, and the file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.file import Arrays, Header, write_policy_file
from bdi_pomdp.policies.wording import listed

META_ACTIONS = ("act", "deliberate")
# The columns of a log of such choices, beside its features.
LOG_ROLES = ("episode", "choice", "reward", "duration")
# The features that every world has. `BASELINE` is what the baseline rule would do now.
HAS_PLAN, MOVES, BASELINE = "has_plan", "moves", "baseline"


class Description(NamedTuple):
    """What a policy does: `lines` for people, and `facts` as JSON values."""

    lines: list[str]
    facts: dict[str, object]


class Policy(ABC):
    """A table, a controller or alpha vectors. It is immutable data.

    Attributes:
        kind: "table", "age-table", "controller" or "alpha-vectors".
        actions: the actions' names, as the user gave them.
        made_by: the settings and the solver that made it, as JSON values.
    """

    kind: ClassVar[str]
    # Whether it is a table whose actions are act and deliberate.
    reconsiders = False

    def __init__(self, actions: Sequence[Any], made_by: Mapping[str, Any] | None = None) -> None:
        self.actions = tuple(actions)
        self.made_by = dict(made_by or {})

    def save(self, path: PathLike) -> None:
        """Write the policy file, whole or not at all. `bp.export` writes the other formats.

        Args:
            path: the file, whose name usually ends in .npz.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.compile(grid=3).save("policy.npz")
            >>> bp.load_policy("policy.npz").kind
            'table'
        """
        fields, arrays = self._stored()
        header = {"kind": self.kind, "actions": self.actions, **fields, "made_by": self.made_by}
        write_policy_file(path, header, arrays)

    def origin(self) -> list[str]:
        """What made the policy, as lines to put after its description."""
        record = dict(self.made_by)
        verdict, settings = record.pop("verdict", None), record.pop("settings", None)
        converged = record.pop("converged", True)
        record.pop("exact_tree", None)
        lines = [f"Made by: {', '.join(listed(record))}."] if record else []
        if isinstance(settings, Mapping) and settings:
            lines.append(f"Made for: {', '.join(listed(settings))}.")
        if not converged:
            lines.append("The solver stopped before it converged.")
        if verdict:
            lines.append(f"Verdict: {verdict}")
        return ["", *lines] if lines else []

    @abstractmethod
    def describe(self) -> Description:
        """What the policy does, in terms that need no knowledge of its world."""

    @abstractmethod
    def measure(self) -> tuple[int, str]:
        """Its size and the unit, as (5, "nodes")."""

    @abstractmethod
    def _exported(self) -> tuple[Header, Arrays]:
        """This kind's own fields and arrays in the JSON form, where nothing is packed."""

    def _exported_size(self) -> int:
        """About how many numbers `_exported` would build."""
        return self.measure()[0]

    @abstractmethod
    def _pack(self) -> tuple[Header, Arrays]:
        """This kind's own fields and arrays in the file. Stored trials know a policy by these."""

    def _stored(self) -> tuple[Header, Arrays]:
        """What `_pack` gives, and whatever else the file holds that no trial depends on."""
        return self._pack()

    @classmethod
    @abstractmethod
    def _unpack(cls, header: Header, arrays: Arrays) -> Self:
        """The inverse of `save`. It must validate every shape and index that it reads."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class HoldsPolicy(Protocol):
    """What `learn` or a POMDP's `solve` returns."""

    @property
    def policy(self) -> Policy: ...


PolicyLike = Policy | HoldsPolicy | PathLike


def unwrapped(given: object) -> Any:
    """The policy in what `learn` or a POMDP's `solve` returns; anything else as it is."""
    is_result = hasattr(given, "verdict") or hasattr(given, "error_bound")
    inside = getattr(given, "policy", None) if is_result else None
    return inside if isinstance(inside, Policy) else given
