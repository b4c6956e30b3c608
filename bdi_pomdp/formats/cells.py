"""Names and numbers in a table's cells, where a spreadsheet's settings decide how they look."""

import math
import re
from collections.abc import Iterable

from bdi_pomdp.common.csv_cells import unguarded

_PLAIN = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
# 1,234 may be a little over one, or over a thousand.
DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def folded(name: str) -> str:
    """A name, without the differences of case and spacing that typing brings."""
    return re.sub(r"[\s_-]+", "_", name.strip("\ufeff\u200b").strip()).casefold()


def cell_text(cell: object) -> str:
    """A cell as text, without the apostrophe that guards a formula's first sign."""
    whole = isinstance(cell, float) and cell.is_integer()
    return unguarded(format(cell, ".0f") if whole else str(cell).strip())


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The comma if some number shows it to be the decimal mark, and otherwise the point."""
    for cell in map(str.strip, cells):
        last = cell.count(",") == 1 and cell.rfind(",") > cell.rfind(".")
        if last and not math.isnan(number(cell, "," if separator == ";" else ".", stated=False)):
            return ","
    return "."


def number(text: str, decimal: str, stated: bool) -> float:
    """The number in a cell that pandas left as text, or NaN if it holds none.

    Unless the user `stated` the decimal mark, so is a number such as 1,234 with the other mark.
    """
    text = cell_text(text).replace("−", "-")
    if DOUBTFUL.fullmatch(text) and decimal not in text:
        return float(re.sub("[.,]", "", text)) if stated else math.nan
    if _PLAIN.fullmatch(text):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    return math.nan
