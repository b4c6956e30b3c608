"""Settings and names as text for people."""

import json
from collections.abc import Mapping


def show(value: object) -> str:
    """A setting's value as one would type it."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(value)


def describe(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {show(value)}" for name, value in settings.items())
