"""Decisions and what followed them, as arrays in the order in which they were made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.learned import CUT, ENDED, FINISHED, ChanceTree
from bdi_pomdp.common.errors import InputError

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]
Label = str | bool | int | float | None
Tree = ChanceTree

# What follows a decision but an episode's last. The ends are ENDED, CUT and FINISHED.
GOES_ON = 0

# Clocks jitter and logs round, so episodes that one limit cut differ a little in length.
_NEARLY = 0.98


class Column(NamedTuple):
    """A feature's values. Those of a category are places in `labels`; a number has no labels."""

    values: Floats
    labels: tuple[Label, ...] | None = None

    @classmethod
    def of_flags(cls, flags: NDArray[Any]) -> Self:
        return cls(flags.astype(float), (False, True))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if all(part.labels == parts[0].labels for part in parts):
            return cls(np.concatenate([part.values for part in parts]), parts[0].labels)
        if any(part.labels is None for part in parts):
            raise InputError("a feature is now a number and now not; keep to one kind")
        labels = ordered(label for part in parts for label in part.labels or ())
        places = [np.array([labels.index(each) for each in part.labels or ()]) for part in parts]
        values = [new[part.values.astype(int)] for new, part in zip(places, parts, strict=True)]
        return cls(np.concatenate(values, dtype=float), labels)

    def passes(self, test: Mapping[str, Any], rows: Rows) -> Flags:
        """Which of the rows pass a branch's test."""
        if "below" in test:
            return self.values[rows] < test["below"]
        labels = self.labels or ()
        return self.values[rows] == (labels.index(test["is"]) if test["is"] in labels else -1)


def ordered(labels: Iterable[Label]) -> tuple[Label, ...]:
    """A category's values, in an order that does not depend on how they were met."""
    met = set(labels)
    if all(isinstance(label, bool) for label in met):
        return False, True
    return tuple(sorted(met, key=lambda label: (type(label).__name__, str(label))))


@dataclass(frozen=True)
class Decisions:
    """One row for each decision. `choices` says whether the agent deliberated, `chances` how likely
    that was, and `ends` is GOES_ON in all but an episode's last row."""

    features: Mapping[str, Column]
    choices: Flags
    rewards: Floats
    durations: Floats
    ends: NDArray[np.int8]
    chances: Floats

    def __len__(self) -> int:
        return len(self.choices)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        features = {
            name: Column.join([part.features[name] for part in parts]) for name in parts[0].features
        }
        arrays = zip(*(part._arrays() for part in parts), strict=True)
        return cls(features, *map(np.concatenate, arrays))

    def take(self, rows: Rows | Flags | slice) -> Self:
        """These rows. Where that parts a decision from the next, its episode counts as cut."""
        features = {
            name: each._replace(values=each.values[rows]) for name, each in self.features.items()
        }
        taken = type(self)(features, *(each[rows] for each in self._arrays()))
        parted = np.diff(np.arange(len(self))[rows], append=-1) != 1
        ends = np.where(parted & (taken.ends == GOES_ON), CUT, taken.ends)
        return replace(taken, ends=ends.astype(np.int8))

    def answers(self, tree: Tree, rows: Rows | None = None) -> Floats:
        """The tree's leaf for each row."""
        rows = np.arange(len(self)) if rows is None else rows
        if not isinstance(tree, dict):
            return np.full(len(rows), float(tree))
        passed, leaves = self.features[tree["feature"]].passes(tree, rows), np.empty(len(rows))
        leaves[passed] = self.answers(tree["then"], rows[passed])
        leaves[~passed] = self.answers(tree["else"], rows[~passed])
        return leaves

    def episode_numbers(self) -> Rows:
        """For each row, how many episodes ended before it."""
        return np.cumsum(np.append(0, self.ends[:-1] != GOES_ON))

    def with_ends_inferred(self) -> Self:
        """Settle each ENDED.

        A limit cut the episodes that lasted about until the latest decision of any, or had the
        most decisions. Where there is no limit, that is wrong only about the longest few.
        """
        last = np.flatnonzero(self.ends)
        if not len(last):
            return self
        first = np.concatenate([[0], last[:-1] + 1])
        lengths = np.add.reduceat(self.durations, first)
        latest = (lengths - self.durations[last]).max()
        cut = (lengths > _NEARLY * latest) | (last - first == (last - first).max())
        ends, unsettled = self.ends.copy(), self.ends[last] == ENDED
        ends[last[unsettled]] = np.where(cut[unsettled], CUT, FINISHED)
        return replace(self, ends=ends)

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.choices, self.rewards, self.durations, self.ends, self.chances
