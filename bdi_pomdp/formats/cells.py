"""Names and numbers in a table's cells, where a spreadsheet's settings decide how they look."""

import math
import re
from collections.abc import Iterable

from bdi_pomdp.common.csv_cells import unguarded

_PLAIN = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_LONGEST_NUMBER = 300
# 1,234 may be a little over one, or over a thousand.
DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def folded(name: str) -> str:
    """A name, without the differences of case and spacing that typing brings."""
    return re.sub(r"[\s_-]+", "_", name.strip("\ufeff\u200b").strip()).casefold()


def cell_text(cell: object) -> str:
    """A cell as text, without spaces round it or the apostrophe that marks it as text."""
    if isinstance(cell, float) and cell.is_integer():
        return format(cell, ".0f")
    text = str(cell)
    return plain if (plain := unguarded(text)) != text else unguarded(text.strip())


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that these cells' numbers show, if they show one. A comma counts first."""
    marks = set()
    for cell in map(str.strip, cells):
        mark = max(".,", key=cell.rfind)
        # Where semicolons part the cells, commas are decimal marks.
        certain = not DOUBTFUL.fullmatch(cell) or (mark, separator) == (",", ";")
        is_number = cell.count(mark) == 1 and not math.isnan(number(cell, mark, stated=False))
        if certain and is_number and not cell.startswith("'"):
            marks.add(mark)
    return min(marks, default=None)


def number(text: str, decimal: str, stated: bool) -> float:
    """The number in a cell that pandas left as text, or NaN if it holds none.

    Unless the user `stated` the decimal mark, so is a number such as 1,234 with the other mark.
    """
    text = cell_text(text).replace("−", "-")
    if len(text) > _LONGEST_NUMBER:
        return math.nan
    if DOUBTFUL.fullmatch(text) and decimal not in text:
        return float(re.sub("[.,]", "", text)) if stated else math.nan
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    return math.nan
