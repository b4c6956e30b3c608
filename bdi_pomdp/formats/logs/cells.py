"""What a log's cell means, however a person or a spreadsheet wrote it."""

import math
import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from bdi_pomdp.common.csv_cells import unguarded

BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "falsch", "faux"), False),
}
CHOICES = {
    **dict.fromkeys(("deliberate", "reconsider", "replan", "re_plan"), True),
    **dict.fromkeys(("act", "continue"), False),
}
DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}

_PLAIN = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
# 1,234 may be a little over one, or over a thousand.
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")


def folded(name: str) -> str:
    """A name, without the differences of case and spacing that typing brings."""
    return re.sub(r"[\s_-]+", "_", name.strip("\ufeff\u200b").strip()).casefold()


def text(cell: Any) -> str:
    """A cell as text, without the apostrophe that guards a formula's first sign."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return unguarded(str(cell).strip())


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The comma if some number shows it to be the decimal mark, and otherwise the point."""
    for cell in map(str.strip, cells):
        if "," in cell and cell.rfind(",") > cell.rfind(".") and cell.count(",") == 1:
            if _DOUBTFUL.fullmatch(cell) and separator != ";":
                continue
            if _PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell):
                return ","
    return "."


def number(cell: Any, decimal: str, certain: bool) -> float:
    """The cell's number, or NaN if it holds none.

    Unless the decimal mark is `certain`, so is a number such as 1,234 that has the other mark.
    """
    if isinstance(cell, bool | np.bool_):
        return math.nan
    if isinstance(cell, numbers.Real):
        return float(cell) if abs(cell) < 10**308 or isinstance(cell, float) else math.nan  # type: ignore[operator]
    written = text(cell).replace("−", "-")
    if is_doubtful(written) and decimal not in written:
        return float(re.sub("[.,]", "", written)) if certain else math.nan
    if _PLAIN.fullmatch(written):
        return float(written.replace(",", "."))
    if grouped := _GROUPED.fullmatch(written):
        return float(written.replace(grouped[1], "").replace(",", "."))
    return math.nan


def is_doubtful(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_DOUBTFUL.fullmatch(cell.strip()))
