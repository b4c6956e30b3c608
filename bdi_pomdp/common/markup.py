"""Keep a user's text from breaking SVG, HTML or DOT."""

import re

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def without_controls(text: str) -> str:
    """The text with U+FFFD for each character that XML cannot hold, even escaped."""
    return _FORBIDDEN.sub("\ufffd", text)
