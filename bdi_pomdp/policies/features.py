"""Named state variables. Each maps its values to 0, 1, ... size − 1, and back."""

import math
import operator
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

from bdi_pomdp.common.csv_cells import TRUTH_PAIRS, TRUTHS
from bdi_pomdp.common.errors import InputError, unknown


class Feature(ABC):
    type: ClassVar[str]
    # The constructor's arguments after the name, which are also attributes.
    _stored: ClassVar[tuple[str, ...]]
    name: str
    size: int

    @abstractmethod
    def index(self, value: Any) -> int:
        """The number of a value. Raises `InputError` if the feature cannot take it."""

    @abstractmethod
    def value(self, index: int) -> Any:
        """A value that has this number."""

    def describe(self) -> dict[str, object]:
        """The feature as the policy file's header holds it."""
        stored = {name: getattr(self, name) for name in self._stored}
        lists = {name: list(each) for name, each in stored.items() if isinstance(each, tuple)}
        return {"name": self.name, "type": self.type, **stored, **lists}


class GridCell(Feature):
    """A cell (x, y) of a square grid, numbered x·grid + y. If optional, None is numbered grid²."""

    type, _stored = "cell", ("grid", "optional")

    def __init__(self, name: str, grid: int, optional: bool = False) -> None:
        self.name, self.grid, self.optional = name, operator.index(grid), bool(optional)
        self.size = grid * grid + self.optional

    def index(self, value: Any) -> int:
        grid = self.grid
        if value is None and self.optional:
            return grid * grid
        try:
            x, y = value
            x, y = operator.index(x), operator.index(y)
        except (TypeError, ValueError):
            forms = "a pair of whole numbers (x, y)" + (" or None" if self.optional else "")
            raise InputError(f"{self.name} must be {forms}, not {value!r}") from None
        if 0 <= x < grid and 0 <= y < grid:
            return x * grid + y
        raise InputError(
            f"{self.name}=({x}, {y}) is off the {grid}×{grid} grid; "
            f"coordinates run from 0 to {grid - 1}"
        )

    def value(self, index: int) -> tuple[int, int] | None:
        return divmod(index, self.grid) if index < self.grid**2 else None


class Category(Feature):
    """One of a list of strings, numbers or booleans, numbered in the list's order.

    A CSV file does not say whether 3 was a number or text, nor whether "yes" was a word or a
    boolean. So a value that is not listed finds the listed one that a file would spell the same.
    """

    type, _stored = "category", ("values",)

    def __init__(self, name: str, values: Iterable[Any]) -> None:
        self.name, self.values = name, tuple(values)
        self.size = len(self.values)
        self._indices = {value: index for index, value in enumerate(self.values)}
        if len(self._indices) < self.size:
            raise InputError(f"feature {name!r} lists a value twice")

    def index(self, value: Any) -> int:
        if (index := self.find(value)) is None:
            raise InputError(unknown(self.name, value, self.values))
        return index

    def find(self, value: Any) -> int | None:
        """The number of a value, or None if it is not listed."""
        try:
            return self._indices[value]
        except (KeyError, TypeError):
            text = _spelling(value).strip()
        if text in self._spellings:
            return self._spellings[text]
        index = self.truths.get(TRUTHS.get(text.casefold()))
        # One word does not stand for another, since "n" and "f" need not both mean false.
        if index is None or (isinstance(value, str) and isinstance(self.values[index], str)):
            return None
        return index

    @cached_property
    def truths(self) -> dict[bool | None, int]:
        """The numbers of false and true, if the values are such a pair: no and yes, say."""
        words = {str(v).casefold(): at for at, v in enumerate(self.values) if v is not None}
        is_pair = any(words.keys() <= set(pair) for pair in TRUTH_PAIRS)
        return {TRUTHS[word]: at for word, at in words.items()} if is_pair else {}

    @cached_property
    def _spellings(self) -> dict[str, int]:
        return {_spelling(value): index for index, value in enumerate(self.values)}

    def value(self, index: int) -> Any:
        return self.values[index]


class Count(Feature):
    """A whole number from 0 to size − 1."""

    type, _stored = "count", ("size",)

    def __init__(self, name: str, size: int) -> None:
        self.name, self.size = name, operator.index(size)

    def index(self, value: Any) -> int:
        if hasattr(value, "__index__") and 0 <= value < self.size:
            return operator.index(value)
        raise InputError(
            f"{self.name} must be a whole number from 0 to {self.size - 1}, not {value!r}"
        )

    def value(self, index: int) -> int:
        return index


class Binned(Feature):
    """A number. Its index is the count of edges that are at or below it."""

    type, _stored = "binned", ("edges",)

    def __init__(self, name: str, edges: Iterable[float]) -> None:
        self.name, self.edges = name, tuple(float(edge) for edge in edges)
        self.size = len(self.edges) + 1
        if not all(low < high for low, high in pairwise([-math.inf, *self.edges, math.inf])):
            raise InputError(f"the edges of {name!r} must be finite and rising, not {self.edges}")

    def index(self, value: Any) -> int:
        try:
            if not math.isnan(value):
                return bisect_right(self.edges, value)
        except TypeError:
            if isinstance(value, str):
                with suppress(ValueError):
                    return self.index(self.number(value))
        except OverflowError:
            return bisect_right(self.edges, value)
        raise InputError(f"{self.name} must be a number, not {value!r}")

    @staticmethod
    def number(value: Any) -> float:
        """A value as a number. It may be text, as it is in a log."""
        return float(value.replace(",", ".")) if isinstance(value, str) else value

    def value(self, index: int) -> float:
        return self.edges[index - 1] if index else -math.inf


def _spelling(value: object) -> str:
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


_TYPES: dict[str, Any] = {each.type: each for each in (GridCell, Category, Count, Binned)}


def read_feature(description: Mapping[str, Any]) -> Feature:
    """The inverse of `Feature.describe`."""
    arguments = dict(description)
    if (kind := arguments.pop("type")) not in _TYPES:
        raise InputError(unknown("feature type", kind, _TYPES))
    return _TYPES[kind](**arguments)
