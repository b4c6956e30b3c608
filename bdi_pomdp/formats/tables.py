"""A table with a header, whose faults are reported with their file and line."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.formats.cells import DOUBTFUL, cell_text, folded, number

_NESTED = (list, dict, set, np.ndarray)


@dataclass
class Sheet:
    """A header, and the rows below it.

    The columns of `rows` are places in the header, and its index follows `row_place` in messages.
    """

    header: list[str]
    rows: pd.DataFrame
    header_place: str
    row_place: str
    decimal: str = "."
    decimal_stated: bool = False
    # For a column that some record lacks, the first such record's index.
    lacking: Mapping[str, int] = field(default_factory=dict)
    # The places among `rows` of those that follow a repeated header.
    joins: list[int] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        """Drop the rows that are empty, or that repeat the header, as joined files do."""
        idle = np.arange(len(self.rows))
        for place, name in enumerate(self.header):
            column = self.rows[place].iloc[idle]
            if column.dtype.kind in "iufb":
                idle = idle[column.isna()]
            else:
                codes, cells = distinct(column)
                texts = ("" if cell is None else str(cell).strip("\ufeff \t\r") for cell in cells)
                idle = idle[np.array([text in ("", name) for text in texts], bool)[codes]]
        if len(idle):
            is_header = self.rows.iloc[idle].isin(set(self.header) - {""}).any(axis=1).to_numpy()
            self.joins = (idle - np.arange(len(idle)))[is_header].tolist()
            self.rows = self.rows.iloc[np.delete(np.arange(len(self.rows)), idle)]

    def column(self, name: str, *remedies: Give | str) -> pd.Series:
        """The column of this name, or else of this name in another case or spacing."""
        found = [at for at, each in enumerate(self.header) if each == name] or [
            at for at, each in enumerate(self.header) if folded(each) == folded(name)
        ]
        if len(found) > 1:
            raise InputError(f"{self.header_place}: two columns are named {name!r}; rename one")
        if not found:
            listed = ", ".join(each[:40] for each in self.header[:30])
            cause = f"{self.header_place}: no column {name!r} among {listed}"
            raise InputError(cause, remedies=remedies)
        if (key := self.header[found[0]]) in self.lacking:
            raise InputError(f"{self.row_place} {self.lacking[key]}: the record has no {key!r}")
        return self.rows[found[0]]

    def number(self, cell: object) -> float:
        """A cell's number, or NaN if it holds none."""
        if isinstance(cell, Real) and not isinstance(cell, bool):
            with suppress(OverflowError):
                return float(cell)
        return number(str(cell), self.decimal, self.decimal_stated)

    def numbers(self, column: pd.Series) -> NDArray[np.float64]:
        """A column that must hold only numbers."""
        if column.dtype.kind in "iuf":
            values = column.to_numpy(float, na_value=math.nan)
        else:
            codes, cells = distinct(column)
            values = np.array([self.number(cell) for cell in cells], float)[codes]
        self.require(~np.isnan(values), column, "should be a number")
        return values

    def require(
        self, good: NDArray[np.bool_], column: pd.Series, wanted: str, *remedies: Give | str
    ) -> None:
        """Name the first cell of a column that is not good, and say what is wanted there."""
        if good.all():
            return
        row, faults = int(good.argmin()), int((~good).sum())
        place = f"{self.row_place} {column.index[row]}: {self.header[column.name]}"
        cell = column.iloc[row]
        text = "" if pd.isna(cell) is True else cell_text(cell)
        if DOUBTFUL.fullmatch(text) and math.isnan(self.number(cell)):
            marks = Give("decimal", "point"), Give("decimal", "comma")
            raise InputError(f"{place} is {text!r}, which can be read two ways", remedies=marks)
        more = f" (nor in {faults - 1:,} more rows)" * (faults > 1)
        found = repr(text[:60]) if text else "empty"
        raise InputError(f"{place} {wanted}, not {found}{more}", remedies=remedies)


def distinct(column: pd.Series) -> tuple[NDArray[np.int32], list[object]]:
    """For each row a code, and for each code its cell, in the order met. NaN becomes None."""
    if column.dtype != object:
        codes, cells = pd.factorize(column, use_na_sentinel=False)
        return codes.astype(np.int32), [None if pd.isna(each) else each for each in cells.tolist()]
    # pandas would compare text only up to a null character, and cannot hash a list.
    known: dict[object, int] = defaultdict(count().__next__)
    cells = column.where(column.notna(), None).tolist()
    if any(issubclass(each, _NESTED) for each in set(map(type, cells))):
        cells = [Nested(repr(cell)) if isinstance(cell, _NESTED) else cell for cell in cells]
    return np.fromiter(map(known.__getitem__, cells), np.int32, len(column)), list(known)


class Nested(NamedTuple):
    """Stands for a cell that holds a list or the like."""

    text: str


def frame_sheet(frame: pd.DataFrame, name: str) -> Sheet:
    """A DataFrame as a sheet. `name` is for messages."""
    rows = frame.set_axis(range(frame.shape[1]), axis=1)
    return Sheet([str(each) for each in frame.columns], rows, name, f"{name}, row")
