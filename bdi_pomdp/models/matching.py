"""Put labelled input (a Series, a DataFrame or a dict) in the order of a model's names.

Labels that are the model's names are matched by name. Labels that are none of them are read by
position, with a note. pandas is never imported here: whoever holds its objects has done that.
"""

import sys
import warnings
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError, Note, unknown
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices

if TYPE_CHECKING:
    import pandas as pd

_ABSENT = -1


def is_frame(given: object) -> "TypeGuard[pd.DataFrame]":
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].DataFrame)


def is_series(given: object) -> "TypeGuard[pd.Series]":
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].Series)


def own_labels(index: "pd.Index") -> list[Hashable] | None:
    """An axis's labels, unless they are only the numbers from 0, or repeat."""
    if not index.is_unique or _is_default(index):
        return None
    labels = index.tolist()
    return None if set(map(str, labels)) == set(map(str, range(len(labels)))) else labels


def by_name(name: str, given: Any, *axes: Names, missing: object = None) -> Any:
    """Labelled input as an array over one or two axes. Anything else is returned as it is.

    With two axes, input that is labelled by the first alone gives a vector. `missing` fills in
    for names that the input lacks; without it they are an error.
    """
    if is_frame(given) and given.shape[1] == 1 and len(axes[-1]) > 1 and len(given) > 1:
        given = given.iloc[:, 0]
    if is_series(given) and len(axes) == 2 and not _matches(given.index, axes[0]):
        if given.index.nlevels == 2:
            return _from_series_of_pairs(name, given, axes, missing)
        if _matches(given.index, axes[1]) and not _is_default(given.index):
            return np.tile(by_name(name, given, axes[1], missing=missing), (len(axes[0]), 1))
    if is_frame(given) and len(axes) == 2:
        straight = _matches(given.index, axes[0]) + _matches(given.columns, axes[1])
        if _matches(given.index, axes[1]) + _matches(given.columns, axes[0]) > straight:
            given = given.T
    if is_frame(given) or is_series(given):
        array = given.to_numpy()
        for axis, (index, names) in enumerate(zip(given.axes, axes, strict=False)):
            if (order := _order(name, index, names, missing is not None)) is not None:
                array = _take(array, order, axis, missing)
        return array
    return _from_dict(name, given, axes, missing) if isinstance(given, Mapping) else given


def _is_default(index: "pd.Index") -> bool:
    return isinstance(index, sys.modules["pandas"].RangeIndex) and (
        range(index.start, index.stop, index.step) == range(len(index))
    )


def _matches(index: "pd.Index", names: Names) -> bool:
    """Whether the labels were chosen by someone, and are all among these names."""
    if _is_default(index) or len(index) > len(names):
        return False
    return all(names.find(label) is not None for label in index)


def _order(name: str, index: "pd.Index", names: Names, may_lack: bool) -> Choices | None:
    """For each of the names, where its label stands. None means to read by position."""
    kind, whole = names.kind, len(index) == len(names)
    if _is_default(index):
        if whole and names.given and names != range(len(names)) and set(names) == set(index):
            cause = f"{name} has pandas' default labels 0, 1, ..., and was read by position"
            remedy = f"to match them to the {kind}s of those names, label it with a list"
            warnings.warn(Note(cause, remedies=[remedy]), stacklevel=2)
        return None
    labels = index.tolist()
    found = np.array([_ABSENT if (at := names.find(each)) is None else at for each in labels], int)
    known = found != _ABSENT
    if not known.all():
        stranger = labels[known.argmin()]
        in_place = (found == np.arange(len(found)))[known].all()
        # Numbers from 1, or what is left of a filtered frame's index, are no names.
        counted = not names.given and index.dtype.kind in "iu"
        if not (whole and (in_place or counted)):
            raise InputError(f"{name}: {unknown(kind, stranger, names.keys())}")
        if names.has_keys or (counted and not index.is_monotonic_increasing):
            cause = f"{name} was read by position, since its label {stranger!r} names no {kind}"
            warnings.warn(Note(cause, remedies=[f"label it with the {kind}s"]), stacklevel=2)
        return None
    counts = np.bincount(found, minlength=len(names))
    if counts.max() > 1:
        # A Series or frame that was concatenated from pieces repeats their default labels.
        if whole and not names.given and index.dtype.kind in "iu":
            return None
        raise InputError(f"{name} has {kind} {names[counts.argmax()]!r} twice; give it once")
    if not (may_lack or counts.all()):
        raise InputError(f"{name} lacks {kind} {names[counts.argmin()]!r}; add it")
    order = np.full(len(names), _ABSENT)
    order[found] = np.arange(len(found))
    return order


def _take(array: NDArray[Any], order: Choices, axis: int, missing: object) -> NDArray[Any]:
    if (order == _ABSENT).any():
        shape = [1 if each == axis else size for each, size in enumerate(array.shape)]
        array = np.concatenate([array, np.full(shape, missing)], axis)
    return array.take(order, axis)


def _from_series_of_pairs(
    name: str, given: "pd.Series", axes: tuple[Names, ...], missing: object
) -> NDArray[Any]:
    """A pair that is not listed gets NaN, which matters only if the model offers it."""
    if not given.index.is_unique:
        twice = given.index[given.index.duplicated()][0]
        raise InputError(f"{name} has {twice!r} twice; give it once")
    return by_name(name, given.unstack(fill_value=missing), *axes, missing=missing)


def _from_dict(
    name: str, given: Mapping[Any, Any], axes: tuple[Names, ...], missing: object
) -> NDArray[Any]:
    """From `{row: value}`, `{row: {column: value}}` or `{(row, column): value}`."""
    rows, columns = axes[0], axes[-1]
    table = np.full([len(names) for names in axes], missing, object)
    if len(axes) == 2 and is_keyed_by(given, columns, rather_than=rows):
        return _from_dict(name, given, axes[::-1], missing).T
    try:
        for key, value in given.items():
            if len(axes) == 1:
                table[rows.number(key)] = value
            elif isinstance(key, tuple) and len(key) == 2 and rows.find(key) is None:
                table[rows.number(key[0]), columns.number(key[1])] = value
            elif isinstance(value, Mapping) or is_series(value):
                for column, each in value.items():
                    table[rows.number(key), columns.number(column)] = each
            else:
                table[rows.number(key)] = value
    except InputError as error:
        raise error.within(name) from None
    except ValueError:
        raise InputError(f"{name}[{key!r}] must have one value for each {columns.kind}") from None
    for place, value in np.ndenumerate(table):
        if value is None:
            where = ", ".join(f"{n.kind} {n[at]!r}" for n, at in zip(axes, place, strict=True))
            raise InputError(f"{name} lacks {where}; add it")
    plain = all(isinstance(each, int | float | np.number | np.bool_) for each in table.flat)
    return np.array(table.tolist()) if plain else table


def is_keyed_by(given: Mapping[Any, Any], names: Names, rather_than: Names) -> bool:
    """Whether a dict's keys are all among `names`, and not all among the others."""
    return all(names.find(key) is not None for key in given) and any(
        rather_than.find(key) is None for key in given
    )
