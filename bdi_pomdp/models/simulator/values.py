"""Tell a simulator's values apart, and keep them safe from a step that changes them in place."""

import copy
import dataclasses
import random
from collections.abc import Hashable, Mapping, Sequence, Set
from enum import Enum
from typing import TypeVar

import numpy as np

from bdi_pomdp.common.errors import InputError

Value = TypeVar("Value")

_ATOMS = frozenset({int, float, bool, str, bytes, type(None)})
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState


def frozen(value: object) -> Hashable:
    """A dict key that is equal for equal values. Lists and arrays become tuples."""
    if _is_plain(value) or isinstance(value, Enum):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return frozen(value.tolist())
    if isinstance(value, tuple):
        return tuple(map(frozen, value))
    if isinstance(value, Hashable) and type(value).__eq__ is not object.__eq__:
        try:
            hash(value)
        except TypeError:
            pass  # A frozen dataclass may hold a list.
        else:
            return value
    if dataclasses.is_dataclass(value):
        return tuple(frozen(getattr(value, each.name)) for each in dataclasses.fields(value))
    if isinstance(value, Mapping):
        return tuple((name, frozen(value[name])) for name in sorted(value, key=repr))
    if isinstance(value, Set):
        return frozenset(value)
    if isinstance(value, Sequence):
        return tuple(map(frozen, value))
    raise InputError(
        f"there is no telling whether two {type(value).__name__} objects are the same",
        remedies=["make it a dataclass", "for states, give key=, a function that returns a tuple"],
    )


def copied(value: Value) -> Value:
    return value if _is_plain(value) else copy.deepcopy(value)


def require_no_generator(state: object) -> None:
    parts: dict[int, object] = {}
    copy.deepcopy(state, parts)
    if any(isinstance(each, _GENERATORS) for each in parts.values()):
        raise InputError(
            "the state holds a random generator, so every copy of it would take the same step; "
            "keep it out of the state, and write step(state, action, rng)"
        )


def _is_plain(value: object) -> bool:
    return type(value) in _ATOMS or (isinstance(value, tuple) and all(map(_is_plain, value)))
