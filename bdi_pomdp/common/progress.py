"""How long work tells its caller where it stands."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from bdi_pomdp.common.errors import InputError

# Is told the share of the work that is done, from 0 to 1, and a few words on where it stands.
ShowProgress = Callable[[float, str], object]
Callback = TypeVar("Callback")


@dataclass(frozen=True, slots=True)
class Progress:
    """Where a solve stands. An MDP's `error` is a forecast, and a POMDP's is its proven gap.

    Only a POMDP has `lower` and `upper`, the bounds at its start, and `vectors`.
    """

    seconds: float
    iterations: int
    error: float
    lower: float | None = None
    upper: float | None = None
    vectors: int | None = None


def checked_callback(progress: Callback | None) -> Callback | None:
    if progress is not None and not callable(progress):
        raise InputError(f"progress should be a function, not {progress!r:.80}")
    return progress


def or_silence(show: ShowProgress | None) -> ShowProgress:
    return checked_callback(show) or (lambda share, status: None)


class ErrorMeter:
    """Shows a solve as its error's fall toward the tolerance, on a logarithmic scale."""

    def __init__(self, show: ShowProgress, tolerance: float) -> None:
        self._show, self._tolerance, self._first = show, tolerance, 0.0

    def __call__(self, now: Progress) -> None:
        if self._tolerance < now.error < math.inf:
            left = math.log(now.error / self._tolerance)
            self._first = max(self._first, left)
            self._show(1 - left / self._first, f"error about {now.error:.0e}")
