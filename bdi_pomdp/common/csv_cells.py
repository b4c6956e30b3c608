"""Keep spreadsheets from running a user's text as a formula."""

from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers pass unchanged."""
    if isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA_STARTS):
        return "'" + cell
    return cell
