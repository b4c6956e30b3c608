"""Read a log file in chunks: CSV as spreadsheets save it, or JSON Lines."""

import codecs
import csv
import json
import operator
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pandas as pd

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.formats.logs.cells import decimal_mark, folded, text

CHUNK_ROWS = 250_000
_MAX_TITLE_LINES = 100
_SAMPLE_ROWS = 1_000
_SEPARATORS = ",;\t|"


class Sheet(NamedTuple):
    """A header, and the rows below it.

    `chunks(wanted)` gives frames whose columns are places in the header, with at least the wanted
    ones, of which the first is the episode's. `place(row)` says where a frame's row is in the file.
    """

    header: Sequence[str]
    header_place: str
    chunks: Callable[[Sequence[int]], Iterator[pd.DataFrame]]
    place: Callable[[int], str]
    decimal: str = "."


def open_frame(frame: pd.DataFrame) -> Sheet:
    numbered = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    return Sheet(
        [str(name) for name in frame.columns],
        "the logs",
        lambda wanted: iter([numbered]),
        lambda row: f"the logs, row {frame.index[row]}",
    )


def open_file(path: Path, names: Collection[str], decimal: str | None) -> Sheet:
    """`names` are the columns by which the header is told from a title above it."""
    encoding = _encoding(path)
    with path.open(encoding=encoding) as file:
        lines = list(islice(file, _MAX_TITLE_LINES))
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first:
        raise InputError(f"{path} is empty")
    if re.match(r"\[\s*($|\{)", first):
        raise InputError(f"{path} is a JSON array; write one object on each line (JSON Lines)")
    if first.startswith("{") or any(line.startswith('{"') for line in lines[:3]):
        return _open_json_lines(path, encoding, decimal or ".")
    return _open_csv(path, encoding, lines, names, decimal)


def _encoding(path: Path) -> str:
    try:
        with path.open("rb") as file:
            block = file.read(2**22)
            if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return "utf-16"
            if b"\0" in block[:2] and block[:2].strip(b"\0") and block[2:4].count(0) == 1:
                return "utf-16-le" if block[0] else "utf-16-be"
            if b"\0" in block:
                raise InputError(f"{path} is not a text file; save it as CSV or JSON Lines")
            decoder = codecs.getincrementaldecoder("utf-8")()
            while block:
                decoder.decode(block)
                block = file.read(2**22)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def _open_csv(
    path: Path, encoding: str, lines: list[str], names: Collection[str], decimal: str | None
) -> Sheet:
    wanted = {folded(name) for name in names}

    def fitness(choice: tuple[int, str, list[str]]) -> tuple[int, int]:
        cells = choice[2]
        return len(wanted & set(map(folded, cells))), sum(bool(cell.strip()) for cell in cells)

    above, separator, header = max(
        (
            (number, each, next(csv.reader([line], delimiter=each, skipinitialspace=True), []))
            for number, line in enumerate(lines)
            for each in _SEPARATORS
        ),
        key=fitness,
    )
    while header and not header[-1].strip():
        header.pop()

    def opened() -> TextIO:
        file = path.open(encoding=encoding)
        for _ in range(above + 1):
            file.readline()
        return file

    def records() -> Iterator[tuple[str, list[str]]]:
        with opened() as file:
            reader, line = csv.reader(file, delimiter=separator, skipinitialspace=True), above + 2
            try:
                for cells in reader:
                    yield f"{path}, line {line}", cells
                    line = above + 2 + reader.line_num
            except csv.Error:
                raise InputError(f"{path}, line {line}: a quote is not closed") from None

    def refuse_misshapen() -> None:
        place = str(path)
        for place, cells in records():
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{place}: {len(cells)} cells under a header of {len(header)}; "
                    f"put quotes around a cell that holds {separator!r}"
                )
        raise InputError(f"{place}: a quote is not closed, or the rows' lengths differ")

    sample = [cells for _, cells in islice(records(), _SAMPLE_ROWS)]
    mark = decimal or decimal_mark((cell for cells in sample for cell in cells), separator)
    # One column to spare, since pandas may otherwise cut a row that is too long.
    width = max(map(len, [header, *sample])) + 1

    def chunks(wanted: Sequence[int]) -> Iterator[pd.DataFrame]:
        if not sample:
            return
        try:
            with opened() as file, warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)
                for frame in pd.read_csv(
                    file,
                    sep=separator,
                    decimal="." if mark == separator else mark,
                    names=range(width),
                    index_col=False,
                    dtype={wanted[0]: "category"},
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=CHUNK_ROWS,
                ):
                    if frame.iloc[:, len(header) :].notna().any(axis=None):
                        refuse_misshapen()
                    yield frame
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            refuse_misshapen()

    def place(row: int) -> str:
        return next(islice(records(), row, None), [str(path)])[0]

    return Sheet([text(cell) for cell in header], f"{path}, line {above + 1}", chunks, place, mark)


def _open_json_lines(path: Path, encoding: str, decimal: str) -> Sheet:
    """The first record's keys are the header. Features may be nested under "features"."""

    def place(row: int) -> str:
        return f"{path}, line {row + 1}"

    def lines() -> Iterator[tuple[int, str]]:
        with path.open(encoding=encoding) as file:
            yield from (each for each in enumerate(file) if not each[1].isspace())

    def parse(row: int, line: str) -> dict[str, Any]:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise InputError(f"{place(row)}: this is not one JSON object ({reason})") from None
        if not isinstance(record, dict):
            raise InputError(f"{place(row)}: a record should be an object, not {line.strip()[:40]}")
        if isinstance(record.get("features"), dict):
            record |= record.pop("features")
        return record

    first_row, first_line = next(lines())
    header = list(parse(first_row, first_line))

    def chunks(wanted: Sequence[int]) -> Iterator[pd.DataFrame]:
        pick, remaining = operator.itemgetter(*(header[each] for each in wanted)), lines()
        while True:
            rows, records = [], []
            for row, line in islice(remaining, CHUNK_ROWS):
                try:
                    records.append(pick(parse(row, line)))
                except KeyError as error:
                    raise InputError(f"{place(row)}: the record has no {error}") from None
                rows.append(row)
            if not rows:
                return
            yield pd.DataFrame(records, rows, wanted)

    return Sheet(header, place(first_row), chunks, place, decimal)
