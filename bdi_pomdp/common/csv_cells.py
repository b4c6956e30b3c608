"""Keep spreadsheets from running a user's text as a formula."""

import re
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers pass unchanged."""
    if isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell


def unguarded(text: str) -> str:
    """A cell's text without the apostrophe that `as_text` put before it."""
    return re.sub(r"^'(?=[=+\-@])", "", text)
