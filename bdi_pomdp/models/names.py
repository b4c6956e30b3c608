"""The names of a model's states or actions, and their numbers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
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
        self._numbers: dict[Hashable, int] = {}
        if names is None:
            return
        try:
            self._names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
            self._numbers = {name: number for number, name in enumerate(self._names)}
        except TypeError as error:
            raise InputError(
                f"{kind}s must be a list of names such as strings or tuples ({error})"
            ) from None
        if len(self._names) != count:
            raise InputError(
                f"{kind}s has {len(self._names)} names, but the model has {count} {kind}s; "
                "give one name for each"
            )
        if len(self._numbers) != count:
            repeated = Counter(self._names).most_common(1)[0][0]
            raise InputError(f"two {kind}s are named {repeated!r}; give each its own name")

    def number(self, name: object) -> int:
        """The position of a name. A number stands for itself unless some name is a number."""
        if isinstance(name, Hashable) and name in self._numbers:
            return self._numbers[name]
        if isinstance(name, Integral) and not (self.given and isinstance(self[0], Integral)):
            if 0 <= int(name) < len(self):
                return int(name)
        elif self.given:
            raise InputError(unknown(self.kind, name, self._names))
        raise InputError(f"there is no {self.kind} {name!r}; they run from 0 to {len(self) - 1}")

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
