"""Read what has a matrix for each action: transitions, their rewards, or observations.

It may be an array, a list or dict of matrices or DataFrames, or nested dicts. Its labels come
first, since they may name the model; its matrices then follow in the order of the names.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.arrays import FloatMatrix, as_matrix, numbers
from bdi_pomdp.models.matching import by_name, is_frame, is_keyed_by, is_series, own_labels
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pairs import Mask

Labels = list[Hashable] | None


class OneMatrix(InputError):
    """A single matrix stands where there should be one for each action."""


class OutcomeLists(InputError):
    """Nested dicts end in lists, as Gymnasium's do, and not in numbers."""


class MatrixList:
    """Matrices in a list, an array, or a dict by action."""

    def __init__(self, name: str, given: Any, layout: str) -> None:
        self.name, self._keys = name, list(given) if isinstance(given, Mapping) else None
        items = list(given.values()) if self._keys else _split(name, given, layout)
        self._items = [
            each if is_frame(each) else as_matrix(f"{name}[{key!r}]", each)
            for key, each in zip(self._keys or range(len(items)), items, strict=True)
        ]
        self.shapes: list[tuple[int, ...]] = [each.shape for each in self._items]
        frames = [each for each in self._items if is_frame(each)]
        self.actions: Labels = _unless_numbers(self._keys)
        self.rows: Labels = own_labels(frames[0].index) if frames else None
        self.columns: Labels = own_labels(frames[0].columns) if frames else None

    def matrices(self, actions: Names, rows: Names, columns: Names) -> list[FloatMatrix]:
        order = np.arange(len(self._items))
        if self._keys:
            order = by_name(self.name, dict(zip(self._keys, order, strict=True)), actions)
        matrices = []
        for action, number in enumerate(order):
            name = f"{self.name}[{actions[action] if self._keys else action!r}]"
            matrices.append(as_matrix(name, by_name(name, self._items[number], rows, columns)))
        return matrices


class NestedDict:
    """`{state: {action: {outcome: number}}}`, or the same with the actions outermost."""

    def __init__(self, name: str, given: Mapping[Any, Any], known: tuple[Names, Names] | None):
        """`known` holds the model's states and actions, unless this is to name them."""
        self.name = name
        self._cells: dict[tuple[Hashable, Hashable], Mapping[Hashable, float]] = {}
        for first, inner in given.items():
            if isinstance(first, tuple) and len(first) == 2 and _holds_numbers(inner):
                self._cells[first[0], first[1]] = inner
                continue
            for second, cells in inner.items():
                if not (isinstance(cells, Mapping) or is_series(cells)):
                    raise (OutcomeLists if isinstance(cells, list) else InputError)(
                        f"{name}[{first!r}][{second!r}] must be a dict from outcomes to numbers, "
                        f"not {cells!r:.60}"
                    )
                self._cells[first, second] = dict(cells.items())
        outcomes = dict.fromkeys(key for cells in self._cells.values() for key in cells)
        # A state with an empty dict has no actions, and is listed all the same.
        self.idle = [key for key, inner in given.items() if not inner]
        firsts = dict.fromkeys(
            key[0] if key in self._cells and _holds_numbers(given[key]) else key for key in given
        )
        seconds = dict.fromkeys(second for _, second in self._cells)
        if known:
            turned = is_keyed_by(firsts, known[1], rather_than=known[0])
        else:
            turned = outcomes.keys().isdisjoint(firsts) and not outcomes.keys().isdisjoint(seconds)
        if turned:
            self._cells = {key[::-1]: cells for key, cells in self._cells.items()}
            firsts, seconds, self.idle = seconds, firsts, []
        rows = firsts if known else firsts | outcomes
        self.actions, self.rows = _unless_numbers(seconds), _unless_numbers(rows)
        self.columns = _unless_numbers(outcomes) if known else self.rows
        self.shapes = [(len(rows), len(outcomes if known else rows))] * len(seconds)

    def matrices(self, actions: Names, rows: Names, columns: Names) -> list[FloatMatrix]:
        places: list[tuple[int, int]] = []
        values: list[float] = []
        try:
            for (state, action), cells in self._cells.items():
                row = actions.number(action) * len(rows) + rows.number(state)
                places += [(row, columns.number(key)) for key in cells]
                values += cells.values()
        except InputError as error:
            raise error.within(self.name) from None
        entries = numbers(self.name, values), np.array(places, np.int64).reshape(-1, 2).T
        if entries[0].ndim != 1:
            raise InputError(f"{self.name} must end in one number for each outcome, not in lists")
        stacked = sparse.csr_array(entries, shape=(len(actions) * len(rows), len(columns)))
        return list(split_by_action(stacked, len(rows)))

    def listed(self, states: Names, actions: Names) -> Mask:
        """Which pairs it has, as [state][action]."""
        mask = np.zeros((len(states), len(actions)), bool)
        for state, action in self._cells:
            mask[states.number(state), actions.number(action)] = True
        return mask


def per_action(
    name: str, given: object, layout: str, known: tuple[Names, Names] | None = None
) -> MatrixList | NestedDict:
    if isinstance(given, Mapping) and given and all(isinstance(v, Mapping) for v in given.values()):
        if not all(_holds_numbers(each) or not each for each in given.values()) or all(
            isinstance(key, tuple) and len(key) == 2 and not (known and key in known[0])
            for key in given
        ):
            return NestedDict(name, given, known)
        raise OneMatrix(f"{name} must have three levels, as {layout}, but has two")
    return MatrixList(name, given, layout)


def split_by_action(stacked: sparse.csr_array, n_states: int) -> tuple[sparse.csr_array, ...]:
    """One matrix for each action, from one with the row `action * states + state`."""
    firsts = range(0, stacked.shape[0], n_states)
    return tuple(stacked[first : first + n_states] for first in firsts)


def _split(name: str, given: Any, layout: str) -> Sequence[Any]:
    if sparse.issparse(given) and given.ndim == 3:
        return split_by_action(given.reshape(-1, given.shape[2]).tocsr(), given.shape[1])
    if not (sparse.issparse(given) or is_frame(given)):
        try:
            first = (items := list(given))[0]
            if sparse.issparse(first) or is_frame(first) or np.ndim(first[0]) > 0:
                return items
        except (TypeError, IndexError, KeyError, ValueError):
            raise InputError(f"{name} must be {layout}, a list of matrices") from None
    raise OneMatrix(f"{name} must be {layout}, but is one matrix")


def _holds_numbers(given: Mapping[Any, Any]) -> bool:
    return bool(given) and all(
        np.isscalar(each) or hasattr(each, "denominator") for each in given.values()
    )


def _unless_numbers(keys: Iterable[Hashable] | None) -> Labels:
    """Keys that are the numbers from 0, in any order, are positions and not names."""
    labels = list(keys or ())
    counted = all(type(key) is not bool for key in labels) and set(labels) == {*range(len(labels))}
    return None if counted else labels
