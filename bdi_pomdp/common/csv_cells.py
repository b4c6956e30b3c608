"""Write values to CSV cells so that they come back as they were, and are never run as formulas.

As in a spreadsheet, an apostrophe at the start of a cell says that the rest is text.
"""

import re
from collections.abc import Iterable
from typing import TypeVar

# Words for false and true.
TRUTH_PAIRS = (
    ("false", "true"),
    ("0", "1"),
    ("0.0", "1.0"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("falsch", "wahr"),
    ("faux", "vrai"),
)
TRUTHS = {word: bool(truth) for pair in TRUTH_PAIRS for truth, word in enumerate(pair)}

_Cell = TypeVar("_Cell")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"−?((?=\D*\d)[\d.,'’\s]+(e[+\-−]?\d+)?|inf|infinity)", re.IGNORECASE)


def as_text(cell: _Cell) -> _Cell | str:
    """Put an apostrophe before text that a spreadsheet would run. Numbers pass unchanged."""
    if isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell


def guarded(text: str) -> str:
    """Put an apostrophe before text that would be run, or would be read as anything but itself."""
    return "'" + text if _is_mistakable(text.lstrip("'")) else text


def unguarded(cell: str) -> str:
    """The inverse of `guarded`."""
    return cell[1:] if cell.startswith("'") and _is_mistakable(cell.lstrip("'")) else cell


def csv_line(cells: Iterable[object]) -> str:
    """One row and its line end. Python's own writer leaves a lone carriage return unquoted."""
    texts = ("" if cell is None else str(cell) for cell in cells)
    quoted = ('"' + t.replace('"', '""') + '"' if re.search('[,"\r\n]', t) else t for t in texts)
    return ",".join(quoted) + "\n"


def _is_mistakable(text: str) -> bool:
    # Such words as "yes" and "n" are read as they stand, so long as they are in lower case.
    word = text.casefold()
    return (
        text != text.strip()
        or text.startswith(_FORMULA_STARTS)
        or word in ("", "true", "false")
        or (word in TRUTHS and word != text)
        or bool(_NUMBER.fullmatch(text))
    )
