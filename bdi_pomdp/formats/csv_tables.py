"""Read CSV as spreadsheets save it: any separator or decimal mark, and a title above the header."""

import csv
import io
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, product

import numpy as np
import pandas as pd

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.cells import cell_text, decimal_mark, folded
from bdi_pomdp.formats.tables import Sheet

_MAX_TITLE_LINES = 100
_SAMPLE_ROWS = 1_000
# A column with more different cells than this in the sample is left to pandas to type.
_FEW_CELLS = 100


def csv_sheet(
    text: str,
    path: PathLike,
    labels: Collection[str],
    numbers: Collection[str],
    decimal: str | None = None,
) -> Sheet:
    """A CSV file's text as a sheet, whose rows are indexed by their lines.

    The header is the line that best matches the columns `labels`, which are kept as text, and
    `numbers`. The separator is found with it, and so is the decimal mark unless it is given.
    """
    labels, numbers = set(map(folded, labels)), set(map(folded, numbers))
    file = _CsvFile(text.encode(), path, labels | numbers)
    sample = file.parse(dtype=object, nrows=_SAMPLE_ROWS, na_filter=False)
    mark = decimal or decimal_mark(sample.to_numpy().flat, file.separator)
    typed = [
        place
        for place, name in enumerate(map(folded, file.header))
        if name in numbers or (name not in labels and sample[place].nunique() > _FEW_CELLS)
    ]
    rows = file.parse(
        dtype={place: "category" for place in sample if place not in typed},
        na_values={place: [""] for place in typed},
        decimal="." if mark == file.separator else mark,
    )
    rows.index = file.lines_of(rows)
    place = f"{path}, line"
    return Sheet(file.header, rows, f"{place} {file.header_line}", place, mark, bool(decimal))


class _CsvFile:
    """Finds the header, has pandas parse what is below it, and finds the line of a fault."""

    def __init__(self, content: bytes, path: PathLike, names: Collection[str]) -> None:
        self._content, self._path = content, path
        lines = list(islice(self._lines(), _MAX_TITLE_LINES))
        self.header, self.separator, self.header_line, self._above = max(
            _possible_headers(lines),
            key=lambda each: (sum(folded(x) in names for x in each[0]), sum(map(bool, each[0]))),
            default=([], "", 0, 0),
        )
        if not self.header:
            raise InputError(f"{path} is empty")
        self._content = content[len("".join(lines[: self._above]).encode()) :]
        widths = [len(cells) for _, cells in islice(self._records(), _SAMPLE_ROWS)]
        # One column to spare, since pandas may otherwise cut a row that is too long.
        self._width = max([len(self.header), *widths]) + 1

    def parse(self, **options: object) -> pd.DataFrame:
        with suppress(pd.errors.ParserError), warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            rows = pd.read_csv(
                io.BytesIO(self._content),
                sep=self.separator,
                names=range(self._width),
                index_col=False,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                **options,
            )
            beyond = (rows[place].unique() for place in rows.columns[len(self.header) :])
            if not any(cell.strip() for cells in beyond for cell in cells):
                return rows.iloc[:, : len(self.header)]
        line = self._above + 1
        for line, cells in self._records():
            if any(cell.strip() for cell in cells[len(self.header) :]):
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
        if self._content.count(b"\n", 0, -1) < len(rows):
            return lines
        inner = sum(rows[place].astype(str).str.count("\n").fillna(0) for place in rows)
        return lines + np.asarray(np.cumsum(inner) - inner, int)

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._lines(), delimiter=self.separator, skipinitialspace=True)
        line = self._above + 1
        try:
            for cells in reader:
                yield line, cells
                line = self._above + 1 + reader.line_num
        except csv.Error:
            yield line, []


def _possible_headers(lines: list[str]) -> Iterator[tuple[list[str], str, int, int]]:
    """Each way to read a line as the header: its cells, its separator, its first and last line."""
    for above, separator in product(range(len(lines)), ",;\t|"):
        reader = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            cells = [cell_text(cell) for cell in next(reader)]
            while cells and not cells[-1]:
                cells.pop()
            yield cells, separator, above + 1, above + reader.line_num
