"""The names of a model's states or actions, and their numbers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral
from typing import Any, SupportsIndex

import numpy as np

from bdi_pomdp.common.errors import InputError, unknown

NameList = Iterable[Hashable] | None


class Names(Sequence[Hashable]):
    """A sequence of distinct names. Where none are given, the numbers stand in for them."""

    def __init__(self, kind: str, count: int, names: NameList = None) -> None:
        self.kind = kind
        self.given = names is not None
        self._names: Sequence[Hashable] = range(count)
        self._aliases: Sequence[Hashable] = ()
        if names is None:
            return
        try:
            self._names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
            distinct = len(self._numbers)
        except TypeError as error:
            raise InputError(
                f"{kind}s must be a list of names such as strings or tuples ({error})"
            ) from None
        if len(self._names) != count:
            raise InputError(
                f"{kind}s has {len(self._names)} names, but the model has {count} {kind}s; "
                "give one name for each"
            )
        if distinct != count:
            repeated = Counter(self._names).most_common(1)[0][0]
            raise InputError(f"two {kind}s are named {repeated!r}; give each its own name")

    @classmethod
    def numbered(cls, kind: str, aliases: Sequence[Hashable]) -> "Names":
        """Numbers, each of which can also be looked up by an alias."""
        names = cls(kind, len(aliases))
        names._aliases = aliases
        return names

    @classmethod
    def on_demand(cls, kind: str, texts: Sequence[str]) -> "Names":
        """Distinct names that are too many to spell out before one is asked for."""
        names = cls(kind, len(texts))
        names.given, names._names = True, texts
        return names

    def answer_to(self, values: Iterable[Hashable]) -> None:
        """Let the values whose texts are the first names be looked up too."""
        self._numbers.update((value, at) for at, value in enumerate(values))

    @property
    def has_keys(self) -> bool:
        return self.given or bool(self._aliases)

    def keys(self) -> Sequence[Hashable]:
        """What can be looked up: the aliases, or else the names."""
        return self._aliases or self._names

    def number(self, name: object) -> int:
        """The position of a name. A number stands for itself unless some name is a number."""
        if isinstance(name, Integral) and not (self.given and isinstance(self[0], Integral)):
            # Names made on demand are all text, so there is no need to make them.
            if isinstance(self._names, tuple) and int(name) in self._numbers:
                return self._numbers[int(name)]
            if 0 <= int(name) < len(self):
                return int(name)
        elif isinstance(name, Hashable) and name in self._numbers:
            return self._numbers[name]
        elif self.has_keys:
            raise InputError(unknown(self.kind, name, self.keys()))
        raise InputError(f"there is no {self.kind} {name!r}; they run from 0 to {len(self) - 1}")

    def find(self, label: Hashable) -> int | None:
        """The position of the name that a label is or spells, as a CSV header's "2" spells 2."""
        if label in self._numbers:
            return self._numbers[label]
        if self.given:
            return self._numbers_by_text.get(str(label))
        text = str(label)
        return int(text) if text.isascii() and text.isdigit() and int(text) < len(self) else None

    @cached_property
    def _numbers(self) -> dict[Hashable, int]:
        return {name: at for at, name in enumerate(self._names if self.given else self._aliases)}

    @cached_property
    def _numbers_by_text(self) -> dict[str, int]:
        return {str(name): at for at, name in enumerate(self._names)}

    def __contains__(self, name: object) -> bool:
        if isinstance(self._names, tuple):
            with suppress(TypeError):
                return name in self._numbers
        return super().__contains__(name)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, number: SupportsIndex | slice) -> Any:
        return self._names[number]  # type: ignore[index]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._names)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return repr(self._names)
