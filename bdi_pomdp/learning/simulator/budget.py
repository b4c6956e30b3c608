"""What a run may spend, in decisions and in seconds."""

import math
import time

# Trials run whole, so a run may pass its decisions by this share, and never by more.
OVERRUN = 0.09
MIN_DECISIONS, MAX_DECISIONS = 1_000, 2 * 10**9
COMPILED_DECISIONS = 50_000_000
# A default budget takes the first of these times, or up to the second to reach `_ENOUGH`.
_USUAL_SECONDS, _MOST_SECONDS = 15, 240
# In case the speed was misjudged, or even the least budget takes too long.
_DEFAULT_TIME_LIMIT = 480
_ENOUGH, _MOST_BY_DEFAULT = 50_000, 3_000_000


class OutOfTime(Exception):
    """The time limit has passed."""


class Budget:
    """Stages end at shares of the budget, which go by whichever runs out first."""

    def __init__(self, decisions: int | None, time_limit: float | None) -> None:
        self.decisions, self.time_limit = decisions or MAX_DECISIONS, time_limit or math.inf
        if decisions is None and time_limit is None:
            self.time_limit = _DEFAULT_TIME_LIMIT
        self.spent = 0
        self._began = time.monotonic()
        self._timed_decisions, self._timed_seconds = 0.0, 1e-9

    @property
    def speed(self) -> float:
        """Decisions in a second, mostly as of late: workers may have joined."""
        return max(self._timed_decisions, 1) / self._timed_seconds

    @property
    def seconds_left(self) -> float:
        return self.time_limit - (time.monotonic() - self._began)

    @property
    def used(self) -> float:
        return max(self.spent / self.decisions, (time.monotonic() - self._began) / self.time_limit)

    @property
    def most_left(self) -> int:
        """The decisions that are left, overrun included."""
        return int((1 + OVERRUN) * self.decisions) - self.spent

    def room(self, share: float) -> float:
        """The decisions that can be made before this share is used."""
        seconds = share * self.time_limit - (time.monotonic() - self._began)
        return min(share * self.decisions - self.spent, seconds * self.speed)

    def note_speed(self, decisions: int, seconds: float) -> None:
        self._timed_decisions = 0.7 * self._timed_decisions + decisions
        self._timed_seconds = 0.7 * self._timed_seconds + seconds


def default_decisions(speed: float) -> int:
    """A round number, so that it seldom changes with the machine's load."""
    wanted = max(_USUAL_SECONDS * speed, min(_ENOUGH, _MOST_SECONDS * speed))
    ladder = (step * 10**power for power in range(2, 7) for step in (10, 15, 20, 30, 50, 70))
    fitting = (each for each in ladder if each <= min(wanted, _MOST_BY_DEFAULT))
    return max(fitting, default=MIN_DECISIONS)


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
