"""A log's feature column as numbers or as categories, with every logged value kept apart."""

import math
import re
import warnings
from collections.abc import Sequence
from numbers import Number
from typing import NamedTuple, SupportsFloat
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.csv_cells import TRUTHS, guarded, unguarded
from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.formats.cells import DOUBTFUL, cell_text
from bdi_pomdp.formats.csv_tables import MANY_VALUES
from bdi_pomdp.formats.tables import Nested, Sheet, distinct

MAX_CATEGORIES = 100_000
# So few different numbers are as good as categories, whatever else their column holds.
_FEW_NUMBERS = 8
# Beyond this, neighbouring whole numbers are the same float.
_EXACT_INTEGERS = 2**53

Value = bool | int | float | str | None


class Labels(NamedTuple):
    """A column of few distinct values: row i holds values[codes[i]]."""

    codes: NDArray[np.int32]
    values: list[Value]


def read_feature(sheet: Sheet, name: str, typed: bool) -> Labels | NDArray[np.float64]:
    """A feature's column. In a `typed` sheet text is text; in others it may spell a number."""
    column = sheet.column(name)
    if column.dtype.kind in "iuf" and (column.abs() < _EXACT_INTEGERS).fillna(False).all():
        return _numeric(column.to_numpy(float))
    if column.dtype.kind == "f" and column.notna().all():
        return column.to_numpy(float)
    codes, cells = distinct(column)
    single = np.array([not isinstance(cell, Nested) for cell in cells])
    sheet.require(single[codes], column, "should be a single value")
    values = _typed(sheet, name, cells) if typed else _spelt(sheet, name, cells)

    is_number = np.array([isinstance(value, int | float) for value in values])
    numbers = {value for value in values if isinstance(value, int | float)}
    share = is_number[codes].mean()
    identifiers = any(isinstance(each, int) and abs(each) > _EXACT_INTEGERS for each in numbers)
    if share == 1 and not (identifiers and len(numbers) <= MANY_VALUES):
        return _numeric(np.array([sheet.number(_plain(value)) for value in values])[codes])
    # Such values as 0, 1 and "many" are categories, but a word among measurements is a fault.
    if share > 0.5 and len(numbers) > (_FEW_NUMBERS if 0.9 < share < 1 else MANY_VALUES):
        remedy = "write inf, or another number, where there is nothing to measure"
        sheet.require(is_number[codes], column, "should be a number", remedy)
    if 0.9 < share < 1 and not all(isinstance(each, bool) for each in numbers):
        row = int(is_number[codes].argmin())
        odd = "empty" if (value := values[codes[row]]) is None else f"{value!r:.60}"
        place = f"{sheet.row_place} {column.index[row]}"
        _note(f"{place}: {name} is {odd}, so its numbers are taken as categories")
    return _categories(name, codes, values)


def _plain(value: Value) -> Value:
    return int(value) if isinstance(value, bool) else value


def _numeric(numbers: NDArray[np.float64]) -> Labels | NDArray[np.float64]:
    boolean = ((numbers == 0) | (numbers == 1)).all()
    return Labels(numbers.astype(np.int32), [False, True]) if boolean else numbers


def _categories(name: str, codes: NDArray[np.int32], values: Sequence[Value]) -> Labels:
    # A policy's header is JSON, which has no infinity. The table finds inf by its spelling.
    finite = [str(v) if isinstance(v, float) and math.isinf(v) else v for v in values]
    places = {value: place for place, value in enumerate(dict.fromkeys(finite))}
    if len(places) > MAX_CATEGORIES:
        cause = f"{name} has {len(places):,} values, over the limit of {MAX_CATEGORIES:,}"
        raise InputError(cause, remedies=[Give("features", "NAMES", "without it")])
    words = [normalize("NFC", str(value).strip().casefold()) for value in places]
    alike = {TRUTHS[word] for word in words} if set(words) <= TRUTHS.keys() else set(words)
    if len(alike) < len(words) and (len(words) > 2 or words[0] == words[1]):
        _note(f"{name} has values that look alike, as A and a do; they are kept apart")
    return Labels(np.array([places[value] for value in finite], np.int32)[codes], list(places))


def _typed(sheet: Sheet, name: str, cells: Sequence[object]) -> list[Value]:
    """The values of JSON or of a DataFrame. Only a great many decimals in quotes are numbers."""
    values = [_own_value(cell) for cell in cells]
    if len(values) > _FEW_NUMBERS and all(isinstance(value, str) for value in values):
        numbers = [sheet.number(value) for value in values]
        if not np.isnan(numbers).any() and not all(each.is_integer() for each in numbers):
            if len(values) > MANY_VALUES and not _merges(values, numbers):
                return list(numbers)
            _note(f"{name} holds numbers as text, which are taken as categories")
    return values


def _own_value(cell: object) -> Value:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if cell is None or isinstance(cell, str | int | float):
        return cell
    return (
        float(cell) if isinstance(cell, Number) and isinstance(cell, SupportsFloat) else str(cell)
    )


def _spelt(sheet: Sheet, name: str, cells: Sequence[object]) -> list[Value]:
    """The values that a CSV column's cells spell."""
    values = [_spelt_value(sheet, cell) for cell in cells]
    texts = ["" if cell is None else str(cell).strip() for cell in cells]
    words = {text: text.casefold() for text in texts if text}
    if set(words.values()) <= TRUTHS.keys() and not {"t", "n"} <= set(words.values()):
        # A recorder guards "Yes", so a bare one was typed, and means what "yes" and "1" mean.
        by_hand = any(t not in ("True", "False") and t.isalpha() and guarded(t) != t for t in words)
        if by_hand and len(words) > len({TRUTHS[word] for word in words.values()}):
            return [TRUTHS.get(text.casefold()) for text in texts]
    numeric = [at for at, value in enumerate(values) if type(value) in (int, float)]
    numeric = [at for at in numeric if isinstance(cells[at], str)]
    other = "," if sheet.decimal == "." else "."
    foreign = [
        texts[at]
        for at in numeric
        if re.fullmatch(rf"-?\d+[{other}]\d+", texts[at]) and not DOUBTFUL.fullmatch(texts[at])
    ]
    merging = _merges([texts[at] for at in numeric], [values[at] for at in numeric])
    if len(cells) <= MANY_VALUES and foreign:
        cause = f"the file's decimal mark is {sheet.decimal!r}"
        _note(f"{name} holds such cells as {foreign[0]!r}, taken as categories since {cause}")
    elif merging and (len(cells) <= MANY_VALUES or foreign):
        _note(f"{name} holds both {merging}, so its values are taken as categories")
    else:
        return values
    for at in numeric:
        values[at] = texts[at]
    return values


def _spelt_value(sheet: Sheet, cell: object) -> Value:
    if not isinstance(cell, str):
        return _own_value(cell)
    text = cell_text(cell)
    if text != cell.strip() or unguarded(cell) != cell:
        return text
    if text.casefold() in ("", "true", "false"):
        return TRUTHS.get(text.casefold())
    if math.isnan(number := sheet.number(text)):
        return text
    return int(text) if re.fullmatch(r"[+-]?\d+", text) else number


def _merges(texts: Sequence[Value], numbers: Sequence[Value]) -> str:
    """Two texts that are one number but may be two names, as 3.1 and 3.10, or 7 and 007, are."""
    first: dict[Value, str] = {}
    for text, number in zip(map(str, texts), numbers, strict=True):
        if found := re.fullmatch(r"(\d+)([.,]0+)?|\d+[.,]\d+", text):
            digits = found[1] or text.replace(",", ".")
            if first.setdefault(number, digits) != digits:
                return f"{first[number]!r} and {text!r}"
    return ""


def _note(message: str) -> None:
    warnings.warn(message, Note, stacklevel=2)
