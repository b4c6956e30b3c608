"""Whether it is time to learn again, and why."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bdi_pomdp.agents.learned import HAS_PLAN
from bdi_pomdp.learning.drift import changes
from bdi_pomdp.learning.drift.changes import MOVED, NOT_GIVEN, STEADY, UNCLEAR, Change, percent
from bdi_pomdp.learning.drift.rates import Trials, compare
from bdi_pomdp.policies.reference import LONGEST_STRETCH, Reference, Tally
from bdi_pomdp.policies.table import Table
from bdi_pomdp.policies.wording import counted, shortened

# With fewer rows of a tally in use, their spread says too little about the noise.
_LEAST_ROWS = 10
_LEAST_DECISIONS = 100
_HEADLINES = {
    "drifted": "The world has drifted: it is time to learn again.",
    "unfamiliar": "The policy is often asked about states that it hardly saw: learn again.",
    "steady": "No drift is seen.",
    "too-few": "There are too few decisions to tell whether the world has drifted.",
}
_STATUSES = {
    STEADY: "Steady",
    UNCLEAR: "Too few changes to tell",
    NOT_GIVEN: "Not given, so not compared",
}


class Sample(NamedTuple):
    """How many decisions a tally holds, and the shares of them that are of note."""

    decisions: int
    unfamiliar: float
    too_old: float
    enough: bool

    @classmethod
    def of(cls, familiarity: Tally) -> Self:
        decisions, compared = int(familiarity.sum()), familiarity[:, 0].sum(axis=1)
        return cls(
            decisions,
            float(familiarity[..., 1].sum() / max(decisions, 1)),
            float(familiarity[:, 1].sum() / max(decisions, 1)),
            bool(np.count_nonzero(compared) >= _LEAST_ROWS and compared.sum() >= _LEAST_DECISIONS),
        )


@dataclass(frozen=True)
class Drift:
    """What `drift` found. `print` shows it in words.

    Attributes:
        verdict: "drifted", "unfamiliar", "steady" or "too-few".
    """

    verdict: str
    _changes: Mapping[str, Change]
    _now: Sample
    _training: Sample
    _tested: Collection[str]
    _reference: Reference

    @property
    def learn_again(self) -> bool:
        """Whether the verdict is "drifted" or "unfamiliar"."""
        return self.verdict in ("drifted", "unfamiliar")

    @property
    def moved(self) -> dict[str, str]:
        """How each feature that moved did so, in words."""
        return {name: str(self._changes[name].event) for name in self._having(MOVED)}

    @property
    def unfamiliar(self) -> float:
        """The share of the decisions that fall where training saw little or nothing."""
        return self._now.unfamiliar

    def describe(self) -> dict[str, object]:
        features = [
            {
                "name": name,
                "tested": name in self._tested,
                "status": status,
                "change": event and str(event),
                "rate": event and event.rates.now,
                "training_rate": event and event.rates.before,
            }
            for name, (status, event) in self._changes.items()
        ]
        return {
            "verdict": self.verdict,
            "learn_again": self.learn_again,
            "decisions": self._now.decisions,
            "training_decisions": self._training.decisions,
            "unfamiliar": self.unfamiliar,
            "training_unfamiliar": self._training.unfamiliar,
            "features": features,
            "text": str(self),
        }

    def __str__(self) -> str:
        now, training = self._now, self._training
        lines = [_HEADLINES[self.verdict], *self._about_features()]
        if not (now.enough and training.enough):
            needed = f"{_LEAST_ROWS} episodes (or stretches of {LONGEST_STRETCH} decisions)"
            lacking = "Count or log more" if training.enough else "The policy was learned on fewer"
            lines.append(f"It takes {needed}, and {_LEAST_DECISIONS} decisions in all. {lacking}.")
        lines.append(
            f"Of {counted(now.decisions, 'decision')}, {percent(now.unfamiliar)} fall where "
            f"training saw little or nothing ({percent(training.unfamiliar)} of its own "
            f"{training.decisions:,} did)."
        )
        if now.too_old > 0.05:
            lines.append(
                f"In {percent(now.too_old)} the plan was older than training let it grow "
                f"({counted(self._reference.oldest, 'step')}). Those are not compared."
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Drift: {self.verdict}>"

    def _having(self, status: str) -> list[str]:
        return [name for name, change in self._changes.items() if change.status == status]

    def _about_features(self) -> list[str]:
        lines = []
        for status, doubt in ((MOVED, ""), (UNCLEAR, " That may be chance.")):
            for name in self._having(status):
                if event := self._changes[name].event:
                    untested = " The table does not test it." * (name not in self._tested)
                    lines.append(f"  {shortened(name)} {event}.{doubt}{untested}")
        groups = {words: self._having(status) for status, words in _STATUSES.items()}
        groups["Clocks and counters, so not compared"] = list(self._reference.clocks)
        for words, names in groups.items():
            if names:
                lines.append(f"{words}: {', '.join(map(shortened, names))}.")
        return lines


def judge(table: Table, reference: Reference, tally: Tally, ignored: Collection[str]) -> Drift:
    trained = reference.tally()
    familiarity = reference.familiarity(tally), reference.familiarity(trained)
    now, training = map(Sample.of, familiarity)
    tested, verdict, found = table.space.names, "too-few", {}
    if now.enough and training.enough:
        steps = reference.steps(tally), reference.steps(trained)
        found = {
            feature.name: changes.change_in(feature, ours, theirs)
            for feature, ours, theirs in zip(reference.features, *steps, strict=True)
            if feature.name not in ignored
        }
        verdict = _verdict(found, tested, _more_unfamiliar(*familiarity))
    return Drift(verdict, found, now, training, tested, reference)


def _more_unfamiliar(now: Tally, before: Tally) -> bool:
    """A policy that keeps its plans longer than training did is no sign of anything."""
    ours, theirs = (Trials(each[:, :1, 1], each[:, :1].sum(axis=-1)) for each in (now, before))
    rates = compare(ours, theirs, changes.LEAST_UNFAMILIAR)
    return rates.moved and rates.now > rates.before


def _verdict(found: Mapping[str, Change], tested: Collection[str], unfamiliar: bool) -> str:
    statuses = {change.status for change in found.values()}
    if MOVED in statuses:
        return "drifted"
    if unfamiliar:
        return "unfamiliar"
    # Under a table that is a mere interval, the other features are the only sign of change.
    needed = (found.keys() & tested) - {HAS_PLAN} or found.keys()
    in_doubt = any(
        status == UNCLEAR and (name in needed or event) for name, (status, event) in found.items()
    )
    return "steady" if STEADY in statuses and not in_doubt else "too-few"
