"""Count the states that a table is asked about in service, for `drift`."""

import json
import re
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import FileKind, PathLike, atomic_write, require_path
from bdi_pomdp.policies import reference as references
from bdi_pomdp.policies.reference import LEAST_SEEN, LONGEST_STRETCH, ROWS, TOO_OLD, Tally

if TYPE_CHECKING:
    from bdi_pomdp.policies.table import Table

FORMAT, VERSION = "bdi-pomdp counts", 1
_MAX_BYTES = 2**28
_OPENING = re.compile(rb'\{\s*"format":\s*"' + FORMAT.encode())

# Without its zero bytes, the opening is the same in UTF-16.
COUNTS_FILE = FileKind(
    "a file of counts", lambda _, head: bool(_OPENING.search(head[:200].replace(b"\0", b"")))
)


class LastDecision(NamedTuple):
    """What the counter needs to know of an episode so far."""

    row: int
    length: int
    age: int
    answer: int
    bins: list[int | None]


class Counter:
    """Answers as its table does, and counts. Its memory does not grow."""

    def __init__(self, table: "Table", *files: PathLike) -> None:
        if table.reference is None:
            raise InputError(
                "this policy does not record what it was learned on, so its counts could not be "
                "compared with anything; learn it again, or record a log in place of counts"
            )
        self.table, self._reference = table, table.reference
        self.tally = self._reference.empty_tally()
        for path in files:
            self.tally = references.added(self.tally, read_counts(path, self._reference))
        self._familiarity = self._reference.familiarity(self.tally)
        self._steps = self._reference.steps(self.tally)
        trained = self._reference.steps(self._reference.tally())
        self._unfamiliar = [
            (references.unfamiliar_bins(steps) & (feature.name in table.space.names)).tolist()
            for feature, steps in zip(self._reference.features, trained, strict=True)
        ]
        self._next_row = references.emptiest_row(self.tally)
        self._last: LastDecision | None = None
        self._lock = threading.Lock()

    def reconsider(self, /, **state: object) -> bool:
        """Look up whether to deliberate, and count the state. Ask in order, for one agent.

        Args:
            **state: each feature's value, by name. Give also those that the table does not test.

        Returns:
            The table's answer, which the agent must obey.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.learn(logs=log).policy.counter().reconsider(stale=True)
            True
        """
        deliberate = self.table.reconsider(**state)
        self._last = self.count(state, deliberate, self._last)
        return deliberate

    def end_episode(self) -> None:
        """Say that the next state does not follow from the last.

        Example:
            >>> import bdi_pomdp as bp
            >>> counter = bp.learn(logs=log).policy.counter()
            >>> _ = counter.reconsider(stale=True)
            >>> counter.end_episode()
        """
        self._last = None

    def save(self, path: PathLike) -> None:
        """Write all the counts so far, whole or not at all.

        Args:
            path: the file, which holds JSON. Each process needs its own.

        Example:
            >>> import bdi_pomdp as bp
            >>> policy = bp.learn(logs=log).policy
            >>> policy.counter().save("counts.json")
            >>> bp.drift(policy, "counts.json").verdict
            'too-few'
        """
        with self._lock:
            cells = references.sparse(self.tally)
        record = {"format": FORMAT, "version": VERSION, "reference": self._reference.digest}
        with atomic_write(path, COUNTS_FILE) as file:
            file.write(json.dumps({**record, "cells": cells.tolist()}).encode())

    def count(
        self, state: Mapping[str, object], deliberated: bool, last: LastDecision | None
    ) -> LastDecision:
        """Count a decision. Hand the result back with the same episode's next."""
        bins = [
            references.bin_of(feature, state[feature.name]) if feature.name in state else None
            for feature in self._reference.features
        ]
        answer, unfamiliar = self._look_up(state)
        last = last or LastDecision(row=0, length=0, age=0, answer=0, bins=[0] * len(bins))
        row, age = last.row, self._reference.age_bin(last.age)
        with self._lock:
            if last.length % LONGEST_STRETCH == 0:
                row, self._next_row = self._next_row, (self._next_row + 1) % ROWS
            for at, (before, now) in enumerate(zip(last.bins, bins, strict=True)):
                if before is not None and now is not None:
                    self._steps[at][row, age, last.answer, before, now] += 1
                    unfamiliar |= self._unfamiliar[at][now]
            self._familiarity[row, int(age == TOO_OLD), int(unfamiliar)] += 1
        next_age = 1 if deliberated else max(last.age, 1) + 1
        return LastDecision(row, last.length + 1, next_age, answer, bins)

    def _look_up(self, state: Mapping[str, object]) -> tuple[int, bool]:
        """The table's entry, or 0 where it has none, and whether training seldom met the state."""
        table = self.table
        try:
            number = table.space.index({name: state[name] for name in table.space.names})
        except InputError:
            return 0, True
        seldom = table.visits is not None and table.visits.item(number) < LEAST_SEEN
        return table.entry(number), seldom


def read_counts(path: PathLike, reference: references.Reference) -> Tally:
    try:
        with Path(require_path(path)).open("rb") as file:
            content = file.read(_MAX_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    if not COUNTS_FILE.fits("", content):
        raise InputError(f"{path} is not {COUNTS_FILE.name}")
    try:
        record = json.loads(content)
        if record["version"] > VERSION:
            cause = f"has format version {record['version']}, newer than this release reads"
            remedy = "upgrade bdi-pomdp"
        elif record["reference"] != reference.digest:
            cause, remedy = "holds another policy's counts", "each policy needs a file of its own"
        else:
            return reference.tally(record["cells"])
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or damaged; copy it again, or remove it") from error
    raise InputError(f"{path} {cause}; {remedy}")
