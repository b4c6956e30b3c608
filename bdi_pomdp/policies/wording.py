"""Counts, lists and names, kept short enough to read in a policy's description."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.markup import without_controls

LONGEST_NAME = 24


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shortened(name: object) -> str:
    text = without_controls(" ".join(str(name).split()))
    return text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…"


def joined(items: Sequence[str], separator: str, most: int) -> str:
    """At most so many items, of which the last may be a count of the rest."""
    if len(items) > most:
        items = [*items[: most - 1], f"and {len(items) - most + 1:,} more"]
    return separator.join(items)


def action_counts(actions: Sequence[object], chosen: NDArray[np.int32]) -> str:
    """How often each action is chosen, most often first."""
    counts = np.bincount(chosen)
    used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return joined([f"{actions[action]} {counts[action]:,}" for action in used], ", ", 12)


def listed(record: Mapping[str, object]) -> list[str]:
    """Each entry that has a value, as "name value"."""
    return [
        f"{name.replace('_', ' ')} {format(value, '.6g' if isinstance(value, float) else '')}"
        for name, value in record.items()
        if value is not None and value != {}
    ]
