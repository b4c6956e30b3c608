"""Arrays as an interpreted kernel sees them.

An element of a memoryview is a Python number. It is read several times faster than a numpy scalar,
and is widened in arithmetic, as numba widens it.
"""

from collections.abc import Callable, Iterator
from dataclasses import make_dataclass
from functools import cache
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

Array = np.ndarray[Any, Any]


class Unsuitable(Exception):
    """These arguments are for a compiled kernel."""


class Rows(tuple[object, ...]):
    """An array of several dimensions, as the views of its rows."""

    array: Array
    shape: tuple[int, ...]


class Record:
    """One element of a structured array. A subclass has a slot for each field."""

    __slots__: ClassVar[tuple[str, ...]] = ()
    __init__: Callable[..., None]

    fields: Callable[[], tuple[object, ...]]


class Records(dict[int, Record]):
    """A structured array, or a slice of one. An element becomes a `Record` when first read."""

    __slots__ = ("array", "places", "whole")

    def __init__(self, array: Array, places: range, whole: "Records | None" = None) -> None:
        self.array, self.places, self.whole = array, places, whole

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __missing__(self, index: int) -> Record:
        if self.whole is not None:
            return self.whole[self.places[index]]
        if index < 0:
            return self[self.places[index]]
        return self.setdefault(index, _record_class(self.array.dtype)(*self.array.item(index)))

    def __setitem__(self, index: int, source: Record) -> None:
        target = self[index]
        for name, value in zip(source.__slots__, source.fields(), strict=True):
            setattr(target, name, value.copy() if isinstance(value, list) else value)

    def flush(self) -> None:
        self.array[list(self.keys())] = [record.fields() for record in self.values()]


def sliced(thing: Any, start: int | None, stop: int | None, step: int | None) -> object:
    if type(thing) is memoryview:
        return thing[start:stop:step]
    if type(thing) is Records:
        whole = thing if thing.whole is None else thing.whole
        return Records(thing.array, thing.places[start:stop:step], whole)
    return viewed(plain(thing)[start:stop:step])


@cache
def _record_class(dtype: np.dtype[np.void]) -> type[Record]:
    names = dtype.names or ()
    nested = [name for name in names if dtype[name].shape]

    def unpack(record: Record) -> None:
        for name in nested:
            setattr(record, name, getattr(record, name).tolist())

    read = attrgetter(*names, names[0])
    namespace = {"__post_init__": unpack, "fields": lambda record: read(record)[:-1]}
    return make_dataclass(
        "Record", names, bases=(Record,), namespace=namespace, slots=True, repr=False, eq=False
    )


def viewed(thing: object) -> object:
    """What numpy returned, as a kernel sees it."""
    if isinstance(thing, np.ndarray):
        if thing.dtype.names:
            raise Unsuitable
        if thing.ndim == 1:
            return thing.data
        rows = Rows(map(viewed, thing))
        rows.array, rows.shape = thing, thing.shape
        return rows
    if isinstance(thing, np.generic) and not isinstance(thing, np.uint64):
        return thing.item()
    return thing


def plain(thing: Any) -> Any:
    """What a kernel holds, as numpy sees it. It shares its memory."""
    if isinstance(thing, memoryview):
        return np.asarray(thing)
    if isinstance(thing, Rows):
        return thing.array
    if isinstance(thing, Records | Record):
        raise Unsuitable
    return _rebuilt(thing, plain) if isinstance(thing, tuple) else thing


def _rebuilt(parts: tuple[object, ...], change: Callable[[object], object]) -> object:
    return tuple.__new__(type(parts), map(change, parts))


def _owner(array: Array) -> Array:
    """The array in whose memory this one lies."""
    base = array.base
    return base if isinstance(base, np.ndarray) and base.flags.forc and array.size else array


def _within(copy: Array, array: Array) -> Array:
    """What the array is to its owner, to a copy of that owner."""
    if (owner := _owner(array)) is array:
        return copy
    offset = array.ctypes.data - owner.ctypes.data
    return np.ndarray(array.shape, array.dtype, copy.ravel("K").data, offset, array.strides)


class Draft:
    """Copies of a call's arrays, so that a call which is abandoned has changed nothing."""

    def __init__(self, arguments: tuple[object, ...], most_bytes: float) -> None:
        self._originals: dict[int, Array] = {}
        self._gather(arguments)
        self._owners = {id(owner): owner for owner in map(_owner, self._originals.values())}
        structured = [id(_owner(each)) for each in self._originals.values() if each.dtype.names]
        size = sum(each.nbytes for each in self._owners.values())
        # Two views of the same records would not see each other's changes.
        if size > most_bytes or len(set(structured)) < len(structured):
            raise Unsuitable
        self._copies = {key: each.copy("K") for key, each in self._owners.items()}
        self._before = {key: each.tobytes() for key, each in self._copies.items()}
        self._views: dict[int, object] = {}
        for key, each in self._originals.items():
            own = _within(self._copies[id(_owner(each))], each)
            self._views[key] = Records(own, range(len(own))) if own.dtype.names else viewed(own)
        self.arguments = tuple(map(self._view, arguments))

    def commit(self, result: object) -> object:
        """Write back what changed, and only that: another thread may be writing the rest."""
        for view in self._views.values():
            if isinstance(view, Records):
                view.flush()
        result = self._result(result)
        for key, copy in self._copies.items():
            if (after := copy.tobytes()) != (before := self._before[key]):
                differs = np.frombuffer(after, np.uint8) != np.frombuffer(before, np.uint8)
                places = np.flatnonzero(differs) // copy.itemsize
                self._owners[key].flat[places] = copy.flat[places]
        return result

    def _gather(self, thing: object) -> None:
        if isinstance(thing, np.ndarray):
            self._originals[id(thing)] = thing
        elif isinstance(thing, tuple):
            for part in thing:
                self._gather(part)

    def _view(self, thing: object) -> object:
        if isinstance(thing, np.ndarray):
            return self._views[id(thing)]
        return _rebuilt(thing, self._view) if isinstance(thing, tuple) else viewed(thing)

    def _result(self, thing: object) -> object:
        if isinstance(thing, memoryview | Rows):
            own = (self._originals[key] for key, view in self._views.items() if view is thing)
            return next(own, plain(thing))
        if isinstance(thing, tuple):
            return _rebuilt(thing, self._result)
        return thing.item() if isinstance(thing, np.generic) else plain(thing)
