"""A policy that holds one action for each state."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies import tree
from bdi_pomdp.policies.base import META_ACTIONS, Policy
from bdi_pomdp.policies.features import Category
from bdi_pomdp.policies.file import Arrays, Header
from bdi_pomdp.policies.space import StateSpace


class Table(Policy):
    """Named features in, a named action out, for one look-up.

    `entries` holds each state's action number: one bit a state (lowest bit first) where there are
    two actions, and otherwise one unsigned integer.

    A learned table also has `visits`, how often each state was met, and `fallback`, its baseline as
    a decision tree, which answers when a category has a value that was never seen.
    """

    kind = "table"

    def __init__(
        self,
        space: StateSpace,
        actions: Sequence[Any],
        entries: NDArray[Any],
        made_by: Mapping[str, Any] | None = None,
        *,
        fallback: tree.Tree | None = None,
        visits: NDArray[np.int64] | None = None,
    ) -> None:
        super().__init__(actions, made_by)
        self.space = space
        self._packed = len(self.actions) == 2
        self._reconsiders = self.actions == META_ACTIONS
        length = (space.size + 7) // 8 if self._packed else space.size
        if entries.shape != (length,) or entries.dtype != _entry_type(len(self.actions)):
            raise InputError(f"its entries do not fit its {space.size:,} states")
        if not self._packed and entries.max(initial=0) >= len(self.actions):
            raise InputError(f"an entry names none of its {len(self.actions)} actions")
        self.entries = np.ascontiguousarray(entries).view()
        self.entries.flags.writeable = False
        if fallback is not None:
            tree.validate(fallback, space, len(self.actions))
        if visits is not None and (visits.shape != (space.size,) or visits.min() < 0):
            raise InputError(f"its visits do not fit its {space.size:,} states")
        self.fallback, self.visits = fallback, visits

    @classmethod
    def from_choices(
        cls,
        space: StateSpace,
        actions: Sequence[Any],
        choices: ArrayLike,
        made_by: Mapping[str, Any] | None = None,
        **learned: Any,
    ) -> Self:
        """Build a table from one action number for each state."""
        flat = np.asarray(choices).reshape(-1)
        if len(actions) == 2:
            return cls(space, actions, np.packbits(flat, bitorder="little"), made_by, **learned)
        return cls(space, actions, flat.astype(_entry_type(len(actions))), made_by, **learned)

    @property
    def features(self) -> tuple[str, ...]:
        """The names that `action` and `reconsider` take."""
        return tuple(self.space.names)

    def choices(self) -> NDArray[Any]:
        """Every state's action number, in an array of the space's shape."""
        if not self._packed:
            return self.entries.reshape(self.space.shape)
        bits = np.unpackbits(self.entries, count=self.space.size, bitorder="little")
        return bits.reshape(self.space.shape)

    def action(self, /, **state: Any) -> Any:
        """The action for the state in which each feature has the value given by its name."""
        return self.actions[self._choice(state)]

    def reconsider(self, /, **state: Any) -> bool:
        """Whether to deliberate in this state."""
        if not self._reconsiders:
            raise InputError("this table's actions are not act and deliberate; call `action`")
        return self._choice(state) == 1

    def _choice(self, state: Mapping[str, Any]) -> int:
        try:
            number = self.space.index(state)
        except InputError:
            if self.fallback is None:
                raise
            return self._fall_back(self.fallback, state)
        if self._packed:
            return self.entries.item(number >> 3) >> (number & 7) & 1
        return self.entries.item(number)

    def _fall_back(self, fallback: tree.Tree, state: Mapping[str, Any]) -> int:
        """Forgive a category's new value, but no other fault in the state."""
        known = {
            feature.name: feature.value(0)
            for feature in self.space.features
            if isinstance(feature, Category) and feature.name in state
        }
        self.space.index({**state, **known})
        return tree.answer(fallback, state)

    def _pack(self) -> tuple[Header, Arrays]:
        header, arrays = self.space.describe(), {"entries": self.entries}
        if self.fallback is not None:
            header["fallback"] = self.fallback
        if self.visits is not None:
            arrays["visits"] = self.visits
        return header, arrays

    @classmethod
    def _unpack(cls, header: Header, arrays: Arrays) -> Self:
        return cls(
            StateSpace.read(header),
            header["actions"],
            arrays["entries"],
            header["made_by"],
            fallback=header.get("fallback"),
            visits=arrays.get("visits"),
        )

    def __repr__(self) -> str:
        return f"<Table over {', '.join(self.space.names)}: {self.space.size:,} states>"


def _entry_type(actions: int) -> np.dtype[Any]:
    return np.min_scalar_type(max(actions - 1, 0))
