"""Read CSV as spreadsheets save it: any separator or decimal mark, and a title above the header."""

import csv
import io
import math
import re
import warnings
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, product

import numpy as np
import pandas as pd

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.cells import cell_text, decimal_mark, folded, number
from bdi_pomdp.formats.tables import Sheet

CHUNK_CELLS = 10**6
_MAX_TITLE_LINES = 100
_SAMPLE_ROWS = 1_000
# A column with more different numbers than this holds measurements, and their spelling is not kept.
MANY_VALUES = 100
# A record with more line ends than this in it has a stray quote, and is no cut last row.
_MAX_CUT_LINES = 3
# Before 3.1, pandas' default parser can miss the last digit, and so put a value in another bin.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS: dict[str, object] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


def csv_sheet(
    text: str | bytes,
    path: PathLike,
    labels: Collection[str],
    numbers: Collection[str],
    decimal: str | None = None,
    *,
    may_be_cut: bool = False,
) -> Sheet:
    """A CSV file's text, or that text in UTF-8, as a sheet, whose rows are indexed by their lines.

    The header is the line that best matches the columns `labels`, which are kept as text, and
    `numbers`. The separator is found with it, and so is the decimal mark unless it is given.
    A file that grows as a program runs `may_be_cut`: an unfinished last row is then left out.
    """
    labels, numbers = set(map(folded, labels)), set(map(folded, numbers))
    file = _CsvFile(text.encode() if isinstance(text, str) else text, path, labels | numbers)
    names = [folded(name) for name in file.header]
    if may_be_cut:
        file.leave_out_cut_row(ends_in_number=names[-1] in numbers)
    sample = file.parse([], ".", _SAMPLE_ROWS).astype(object).fillna("")
    # The columns that must hold numbers are the best witnesses: elsewhere 3,1 may be a name.
    typed = [place for place, name in enumerate(names) if name in numbers]
    witnesses = (
        decimal_mark(each.to_numpy().flat, file.separator) for each in (sample[typed], sample)
    )
    mark = decimal or next(filter(None, witnesses), ".")
    for place, name in enumerate(names):
        cells = sample[place].unique()
        if name not in labels and len(cells) > MANY_VALUES:
            found = [not math.isnan(number(cell, mark, False)) and cell[0] != "'" for cell in cells]
            typed += [place] * bool(np.mean(found) > 0.5)
    rows = file.parse(typed, mark)
    rows.index = file.lines_of(rows)
    line = f"{path}, line"
    return Sheet(file.header, rows, f"{line} {file.header_line}", line, mark, bool(decimal))


def cut_line_note(path: PathLike, line: int) -> Note:
    return Note(f"{path}, line {line}: the file ends in the middle of this row, which is left out")


class _CsvFile:
    """Finds the header, has pandas parse what is below it, and finds the line of a fault."""

    def __init__(self, content: bytes, path: PathLike, names: Collection[str]) -> None:
        self._content, self._path, self._newline = content, path, ""
        self._start = 0
        self._rows: int | None = None
        lines = list(islice(self._lines(), _MAX_TITLE_LINES))
        self.header, self.separator, self.header_line, self._above = max(
            _possible_headers(lines),
            key=lambda each: (sum(folded(x) in names for x in each[0]), sum(map(bool, each[0]))),
            default=([], "", 0, 0),
        )
        if not self.header:
            raise InputError(f"{path} is empty")
        self._start = len("".join(lines[: self._above]).encode())
        # Where lines end in \n alone, a carriage return is part of a cell.
        self._newline = "\n" * (re.search(r"[^\r]\n$", lines[self._above - 1]) is not None)
        widths = [len(cells or ()) for _, cells in islice(self._records(), _SAMPLE_ROWS)]
        # One column to spare, since pandas may otherwise cut a row that is too long.
        self._width = max([len(self.header), *widths]) + 1

    def leave_out_cut_row(self, ends_in_number: bool) -> None:
        if self._content.endswith((b"\n", b"\r")) or self._start == len(self._content):
            return
        *before, (rows, (line, cells)) = deque(enumerate(self._records()), 2)
        if not cells or not "".join(cells).strip() or "".join(cells).count("\n") > _MAX_CUT_LINES:
            return
        usual = len(before[0][1][1] or ()) if before else len(self.header)
        broken = re.fullmatch(r"[+-]?([\d.,]+e[+-]?)?", cells[-1].strip()) and ends_in_number
        if len(cells) < min(usual, len(self.header)) or (len(cells) == len(self.header) and broken):
            self._rows = rows
            warnings.warn(cut_line_note(self._path, line), stacklevel=2)

    def parse(self, typed: Collection[int], decimal: str, most: int | None = None) -> pd.DataFrame:
        """The rows, with the `typed` columns as numbers where they can be and the rest as text."""
        with suppress(pd.errors.ParserError):
            chunks = list(self._chunks(typed, decimal, most))
            spare = range(len(self.header), self._width)
            beyond = (chunk.pop(place).categories for chunk in chunks for place in spare)
            if not any(cell.strip() for cells in beyond for cell in cells):
                places = range(len(self.header))
                columns = {at: _joined([chunk.pop(at) for chunk in chunks]) for at in places}
                return pd.DataFrame(columns, copy=False)
        line = self._above + 1
        for line, cells in self._records():
            if cells and any(cell.strip() for cell in cells[len(self.header) :]):
                raise InputError(
                    f"{self._path}, line {line}: {len(cells)} cells under a header of "
                    f"{len(self.header)}; put quotes around a cell that holds {self.separator!r}"
                )
        raise InputError(
            f"{self._path}, line {line}: a quote is not closed, or the rows' lengths differ"
        )

    def lines_of(self, rows: pd.DataFrame) -> pd.Index:
        """The line on which each row begins, given that a quoted cell may hold line ends."""
        lines = pd.RangeIndex(len(rows)) + self._above + 1
        if self._content.count(b"\n", self._start, -1) < len(rows):
            return lines
        inner = sum(rows[place].astype(str).str.count("\n").fillna(0) for place in rows)
        return lines + np.asarray(np.cumsum(inner) - inner, int)

    def _chunks(
        self, typed: Collection[int], decimal: str, most: int | None
    ) -> Iterator[dict[int, pd.Series | pd.Categorical]]:
        for rows in pd.read_csv(
            self._body(),
            sep=self.separator,
            decimal="." if decimal == self.separator else decimal,
            lineterminator=self._newline or None,
            names=range(self._width),
            index_col=False,
            # Asked for categories, pandas would itself turn 007 and 7 into one number.
            dtype={place: object for place in range(self._width) if place not in typed},
            na_values={place: [""] for place in typed},
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            nrows=min((n for n in (most, self._rows) if n is not None), default=None),
            chunksize=max(1, CHUNK_CELLS // self._width),
            low_memory=False,
            **_EXACT_FLOATS,
        ):
            yield {at: rows[at] if at in typed else _categorical(rows[at]) for at in rows}

    def _body(self) -> io.BytesIO:
        stream = io.BytesIO(self._content)
        stream.seek(self._start)
        return stream

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(self._body(), "utf-8", newline=self._newline)

    def _records(self) -> Iterator[tuple[int, list[str] | None]]:
        """Each row's line and cells. None ends them at a cell too long for Python's reader."""
        lines = (line.replace("\r", " ") if self._newline else line for line in self._lines())
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line = self._above + 1
        try:
            for cells in reader:
                yield line, cells
                line = self._above + 1 + reader.line_num
        except csv.Error:
            yield line, None


def _categorical(column: pd.Series) -> pd.Categorical:
    codes, cells = pd.factorize(column.to_numpy())
    return pd.Categorical.from_codes(codes, pd.Index(cells, dtype=object))


def _joined(parts: list[pd.Series | pd.Categorical]) -> pd.Series:
    if parts and isinstance(parts[0], pd.Categorical):
        return pd.Series(pd.api.types.union_categoricals(parts))
    return pd.concat(parts, ignore_index=True) if parts else pd.Series(dtype=object)


def _possible_headers(lines: list[str]) -> Iterator[tuple[list[str], str, int, int]]:
    """Each way to read a line as the header: its cells, its separator, its first and last line."""
    for above, separator in product(range(len(lines)), ",;\t|"):
        reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            cells = [cell_text(cell) for cell in next(reader)]
            while cells and not cells[-1]:
                cells.pop()
            yield cells, separator, above + 1, above + reader.line_num
