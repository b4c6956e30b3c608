"""The names of joint values, such as "s3 good bad", spelled only when they are asked for."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import overload

import numpy as np

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.models.factored.factors import Numbers, Variable
from bdi_pomdp.models.names import Names

_BATCH = 2**14
# The one observation of a model that observes nothing.
_NOTHING = "none"


class _Spellings(Sequence[str]):
    def __init__(self, variables: Sequence[Variable], codes: Numbers) -> None:
        self._values = [np.array(each.values, object) for each in variables]
        self._values, self._codes = self._values or [np.array([_NOTHING], object)], codes

    def __len__(self) -> int:
        return len(self._codes)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[str, ...]: ...
    def __getitem__(self, index: int | slice) -> str | tuple[str, ...]:
        codes, columns = np.atleast_1d(self._codes[index]), []
        for values in reversed(self._values):
            codes, digits = np.divmod(codes, len(values))
            columns.append(values[digits].tolist())
        names = tuple(map(" ".join, zip(*reversed(columns), strict=True)))
        return names if isinstance(index, slice) else names[0]

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _BATCH):
            yield from self[first : first + _BATCH]

    def __repr__(self) -> str:
        return repr(self[:20]) if len(self) <= 20 else f"({self[0]!r}, ..., {self[-1]!r})"


class JointNames(Names):
    """Names that can also be given as a dict by variable. `aliases` are variables' other names."""

    def __init__(
        self, kind: str, variables: Sequence[Variable], codes: Numbers, aliases: Mapping[str, str]
    ) -> None:
        super().__init__(kind, len(codes))
        self.given, self._names = True, _Spellings(variables, codes)
        self.variables, self.codes = dict(variables), codes
        self._other_names = aliases

    def number(self, name: object) -> int:
        if isinstance(name, str) and len(words := name.split()) == len(self.variables) > 1:
            name = dict(zip(self.variables, words, strict=True))
        if not isinstance(name, Mapping):
            if isinstance(name, Integral) or len(self.variables) <= 1:
                return super().number(name)
            raise InputError(
                f"there is no {self.kind} {name!r}; give a value for each of "
                f"{', '.join(self.variables)}"
            )
        digits, code = self.digits(name), 0
        for variable, values in self.variables.items():
            if variable not in digits:
                raise InputError(f"the {self.kind} needs a value for {variable}; add one")
            code = code * len(values) + digits[variable]
        number = int(np.searchsorted(self.codes, self.codes.dtype.type(code)))
        if number == len(self) or self.codes[number] != code:
            raise InputError(f"the {self.kind} {dict(name)} cannot be reached from the start")
        return number

    def digits(self, given: Mapping[str, object]) -> dict[str, int]:
        """The position of each value that is given, by its variable's own name."""
        digits = {}
        for key, value in given.items():
            name = self._other_names.get(key, key)
            if name not in self.variables:
                raise InputError(unknown(f"{self.kind} variable", key, self.variables))
            if name in digits:
                raise InputError(f"{name} is given twice, once as {key}; give it once")
            if value not in self.variables[name]:
                raise InputError(f"{key}: {unknown('value', value, self.variables[name])}")
            digits[name] = self.variables[name].index(value)
        return digits

    def columns(self, numbers: Numbers) -> Iterator[tuple[str, Numbers]]:
        """Each variable, with the position of its value in each of these names."""
        codes = self.codes[numbers]
        stride = int(np.prod([len(values) for values in self.variables.values()]))
        for name, values in self.variables.items():
            stride //= len(values)
            yield name, codes // stride % len(values)

    def values(self, name: Hashable | Mapping[str, str]) -> dict[str, str]:
        """One name as a dict by variable."""
        return dict(zip(self.variables, self[self.number(name)].split(), strict=False))
