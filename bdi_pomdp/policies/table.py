"""A policy that holds one action for each state."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.csv_cells import TRUTH_PAIRS
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies import rules, tree
from bdi_pomdp.policies.base import BASELINE, HAS_PLAN, META_ACTIONS, MOVES, Description, Policy
from bdi_pomdp.policies.counter import Counter
from bdi_pomdp.policies.features import Binned, Category
from bdi_pomdp.policies.file import Arrays, Header
from bdi_pomdp.policies.reference import Reference
from bdi_pomdp.policies.space import StateSpace

# Callers may pass these beside a world's own features, whether a learned table tests them or not.
_AGENT_FEATURES = (HAS_PLAN, MOVES, BASELINE)


class Table(Policy):
    """Named features in, a named action out, for one look-up.

    `entries` holds each state's action number: one bit a state (lowest bit first) where there are
    two actions, and otherwise one unsigned integer.

    A learned table also has `visits`, how often each state was met, and `fallback`, its baseline as
    a decision tree, which answers when a category has a value that was never seen. If it was
    learned from more features than it tests, `inputs` names them all; the others may be left out.
    Its `reference` is what `drift` compares with.

    Example:
        >>> import bdi_pomdp as bp
        >>> table = bp.compile(grid=3)
        >>> table.kind, table.actions, table.made_by["model"]
        ('table', ('act', 'deliberate'), 'cost-aware')
    """

    kind = "table"
    reference: Reference | None = None

    def __init__(
        self,
        space: StateSpace,
        actions: Sequence[Any],
        entries: NDArray[np.unsignedinteger],
        made_by: Mapping[str, Any] | None = None,
        *,
        fallback: tree.Tree | None = None,
        visits: NDArray[np.int64] | None = None,
        inputs: Sequence[str] | None = None,
    ) -> None:
        super().__init__(actions, made_by)
        self.space = space
        self._packed = len(self.actions) == 2
        self.reconsiders = self.actions == META_ACTIONS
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
        self.inputs = None if inputs is None else tuple(inputs)
        if not set(space.names) <= set(self.features):
            raise InputError("its inputs lack a feature that it tests")
        accepted = () if inputs is None else (*inputs, *_AGENT_FEATURES)
        self._ignored = frozenset(accepted) - set(space.names)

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
            flat = np.packbits(flat, bitorder="little")
        return cls(space, actions, flat.astype(_entry_type(len(actions))), made_by, **learned)

    @property
    def features(self) -> tuple[str, ...]:
        """The names that `action` and `reconsider` take.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.compile(grid=3).features
            ('intention', 'agent', 'closest')
        """
        return self.space.names if self.inputs is None else self.inputs

    def choices(self) -> NDArray[np.unsignedinteger]:
        """Every state's action number, in an array of the space's shape."""
        if not self._packed:
            return self.entries.reshape(self.space.shape)
        bits = np.unpackbits(self.entries, count=self.space.size, bitorder="little")
        return bits.reshape(self.space.shape)

    def action(self, /, **state: object) -> Any:
        """Look up a state's action.

        Args:
            **state: each feature's value, by the feature's name.

        Returns:
            The action's name.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.compile(grid=3).action(agent=(0, 0), intention=(0, 1), closest=(0, 1))
            'act'
        """
        return self.actions[self._choice(state)]

    def reconsider(self, /, **state: object) -> bool:
        """Look up whether to deliberate, in a table whose actions are act and deliberate.

        Args:
            **state: each feature's value, by the feature's name.

        Returns:
            True to deliberate, and False to go on with the plan.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.compile(grid=3).reconsider(agent=(0, 0), intention=None, closest=(0, 1))
            True
        """
        if not self.reconsiders:
            raise InputError("this table's actions are not act and deliberate; call `action`")
        return self._choice(state) == 1

    def counter(self, *files: PathLike) -> Counter:
        """Something to ask in this learned table's place, which counts the states for `bp.drift`.

        Args:
            *files: counts that were saved earlier, or by other processes, to add up and go on from.

        Returns:
            A counter, with `reconsider`, `end_episode` and `save`.

        Example:
            >>> import bdi_pomdp as bp
            >>> counter = bp.learn(logs=log).policy.counter()
            >>> counter.reconsider(stale=False)
            False
            >>> counter.save("counts.json")
        """
        return Counter(self, *files)

    def entry(self, number: int) -> int:
        """The action's number in the state of this number."""
        if self._packed:
            return self.entries.item(number >> 3) >> (number & 7) & 1
        return self.entries.item(number)

    def _choice(self, state: Mapping[str, object]) -> int:
        if self._ignored:
            state = {name: value for name, value in state.items() if name not in self._ignored}
        try:
            number = self.space.index(state)
        except InputError:
            if self.fallback is None:
                raise
            return self._fall_back(self.fallback, state)
        return self.entry(number)

    def _fall_back(self, fallback: tree.Tree, state: Mapping[str, object]) -> int:
        """Forgive a category's new value, but no other fault in the state."""
        categories = [f for f in self.space.features if isinstance(f, Category) and f.name in state]
        self.space.index({**state, **{each.name: each.value(0) for each in categories}})
        # The tree compares values with ==, so each must be in the form that the table lists.
        listed = dict(state)
        for feature in self.space.features:
            value = state[feature.name]
            if isinstance(feature, Binned):
                listed[feature.name] = feature.number(value)
            elif isinstance(feature, Category):
                with suppress(InputError):
                    listed[feature.name] = feature.value(feature.index(value))
        return tree.answer(fallback, listed)

    def describe(self) -> Description:
        space, summary = self.space, rules.summarize(self)
        opening = f"A table of {space.size:,} states over {', '.join(space.names)}."
        if not space.names:
            opening = "A table that tests no feature."
        return Description([opening, str(summary)], {"states": space.size, **summary.describe()})

    def measure(self) -> tuple[int, str]:
        return self.space.size, "states"

    def _exported(self) -> tuple[Header, Arrays]:
        space = self.space
        header = space.describe() | {"shape": space.shape, "fallback": self.fallback}
        if self.inputs is not None:
            header |= {"inputs": self.inputs, "ignored": sorted(self._ignored)}
        if any(isinstance(each, Category) and each.truths for each in space.features):
            header["truth_pairs"] = TRUTH_PAIRS
        if space.symmetric:
            parts = ("turns", "ranks", "images")
            header["symmetry"] = {name: getattr(space.symmetry, name).tolist() for name in parts}
        return header, {"choices": self.choices().reshape(-1)}

    def _pack(self) -> tuple[Header, Arrays]:
        header, arrays = self.space.describe(), {"entries": self.entries}
        if self.fallback is not None:
            header["fallback"] = self.fallback
        if self.inputs is not None:
            header["inputs"] = self.inputs
        if self.visits is not None:
            arrays["visits"] = self.visits
        return header, arrays

    def _stored(self) -> tuple[Header, Arrays]:
        header, arrays = self._pack()
        if self.reference is None:
            return header, arrays
        header["reference"] = self.reference.describe()
        return header, {**arrays, "reference": self.reference.cells}

    @classmethod
    def _unpack(cls, header: Header, arrays: Arrays) -> Self:
        table = cls(
            StateSpace.read(header),
            header["actions"],
            arrays["entries"],
            header["made_by"],
            fallback=header.get("fallback"),
            visits=arrays.get("visits"),
            inputs=header.get("inputs"),
        )
        table.reference = Reference.read(header, arrays)
        return table

    def __repr__(self) -> str:
        names = ", ".join(self.space.names) or "no feature"
        return f"<Table over {names}: {self.space.size:,} states>"


def _entry_type(actions: int) -> np.dtype[np.unsignedinteger]:
    return np.min_scalar_type(max(actions - 1, 0))
