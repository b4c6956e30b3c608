"""What learning found, in numbers and in plain words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.learning.estimation.decisions import Decisions
from bdi_pomdp.policies.table import Table

if TYPE_CHECKING:
    from bdi_pomdp.learning.simulator.experience import Experience, Point

LEARNED = "learned"


class Gain(NamedTuple):
    """By how much the table does better, with its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        mean, low, high = (self.shown(each) for each in self)
        if math.isinf(self.low) and math.isinf(self.high):
            return f"{mean} (too little data for an interval)"
        return f"{mean} (95% interval {low} to {high})"

    def shown(self, number: float) -> str:
        """The number, to the digits that the interval's width justifies."""
        if not math.isfinite(number):
            return str(number)
        width = self.high - self.low
        if not 1e-9 < width < math.inf:
            width = abs(number) / 100 or 1
        return f"{number:,.{max(1 - math.floor(math.log10(width)), 0)}f}"


class Score(NamedTuple):
    """An agent's mean effectiveness, and the table's gain over it on the same seeds."""

    effectiveness: float
    gain: Gain


@dataclass(frozen=True)
class Learned:
    """A learned table and the verdict on it.

    `baseline` names the rule that the table improves on. From a simulator, `gain` is measured
    against the rule that did best in `scores`. From logs, it is an estimate of the reward per
    episode over the logged behaviour, and `coverage` says what the logs hold. `decisions` counts
    those simulated, `stopped` is "interrupt" or "time_limit" if one cut the run short, and `notes`
    say what looks wrong with the rules.
    """

    policy: Table
    baseline: str
    verdict: str
    gain: Gain
    scores: Mapping[str, Score] = field(default_factory=dict, repr=False)
    coverage: Any = field(default=None, repr=False)
    decisions: int = field(default=0, repr=False)
    stopped: str | None = field(default=None, repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    # For the report: the best threshold in words, the learning curve, and states that were met.
    _threshold: tuple[str, Score] | None = field(default=None, repr=False)
    _curve: tuple["Point", ...] = field(default=(), repr=False)
    _sample: Decisions | None = field(default=None, repr=False, compare=False)
    _experience: "Experience | None" = field(default=None, repr=False, compare=False)

    def save_experience(self, path: PathLike) -> None:
        """Write what was simulated, so that `learn(..., experience=path)` carries on from it.

        Args:
            path: the file to write.

        Example:
            >>> import bdi_pomdp as bp
            >>> small = {"grid": 6, "ticks": 1000}
            >>> bp.learn("tileworld", decisions=2000, **small).save_experience("kept.npz")
            >>> more = bp.learn("tileworld", decisions=4000, experience="kept.npz", **small)
            >>> more.decisions < 4400
            True
        """
        from bdi_pomdp.learning.simulator.store import save_experience

        if self._experience is None:
            raise InputError("only learning from a world has experience to save; keep the logs")
        save_experience(self._experience, path)

    def describe(self) -> dict[str, Any]:
        """Everything but the table, as JSON values."""
        scores = {
            name: {"effectiveness": effectiveness, "gain": gain._asdict()}
            for name, (effectiveness, gain) in self.scores.items()
        }
        run = {"decisions": self.decisions, "stopped": self.stopped, "notes": list(self.notes)}
        return {
            "verdict": self.verdict,
            "baseline": self.baseline,
            "gain": self.gain._asdict(),
            "features": self.policy.features,
            "states": self.policy.space.size,
            **(
                {"coverage": self.coverage.describe()}
                if self.coverage
                else {"scores": scores, **run}
            ),
        }

    def __str__(self) -> str:
        return self.verdict if self.coverage is None else f"{self.coverage}\n{self.verdict}"
