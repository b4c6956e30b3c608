"""Turn the T, O or R statements of a model file into entries, one form of statement at a time.

Every form becomes single entries, some with wildcards. A row or a matrix is a wildcard entry of
zero, which erases what stood there, and then its numbers that are not zero.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.cassandra.entries import ANY, Cells, Entries, Indices
from bdi_pomdp.formats.cassandra.preamble import UNKNOWN, Axis
from bdi_pomdp.formats.cassandra.rounding import SLIGHT_ROUNDING
from bdi_pomdp.formats.cassandra.statements import TABLES, Statements
from bdi_pomdp.formats.words import Positions, Words, quote
from bdi_pomdp.models.mdp_checks import LARGEST_REWARD

MAX_ENTRIES = 100_000_000

_BYTES_PER_ENTRY = 70
_SHORTHANDS = ("uniform", "identity", "reset")
# Programs that write a row's last probability as 1 minus the rest can leave a tiny negative.
_LEAST_PROBABILITY = -1e-9


class TableReader:
    """Reads the table called `letter`, whose indices run over `axes`."""

    def __init__(
        self, words: Words, letter: str, axes: Sequence[Axis], start: NDArray[np.float64] | None
    ) -> None:
        self.words, self.letter, self.axes, self.start = words, letter, axes, start
        self.entries = Entries([axis.count for axis in axes])
        # Each `identity` and `reset` waits, as its position, action and state, for `expand`.
        self._unexpanded: list[tuple[str, Sequence[Positions]]] = []
        # How many numbers follow each count of fields; -1 where that count is not allowed.
        shape = self.entries.shape
        self._sizes = np.full(len(shape) + 3, -1)
        for fields in range(len(shape) - 2, len(shape) + 1):
            self._sizes[fields] = math.prod(shape[fields:])

    def read(self, statements: Statements) -> None:
        own = statements.select(statements.keywords == TABLES.index(self.letter))
        own = own._replace(fields=own.fields - self._colon_before_value(own))
        for fields in np.flatnonzero(np.bincount(own.fields)).tolist():
            group = own.select(own.fields == fields)
            if self._size(fields) < 0:
                raise self._wrong_fields(int(group.heads[0]), fields)
            shorthands = self.words.translate(group.stops - 1, _shorthand)
            shorthands[group.stops - group.first_values != 1] = -1
            for shorthand in np.flatnonzero(np.bincount(shorthands + 1)) - 1:
                self._add(group.select(shorthands == shorthand), fields, int(shorthand))

    def check_size(self) -> None:
        """Refuse a table of probabilities that would expand too far, before any of it does."""
        count, position = self.entries.expansion()
        actions, states, _ = self.entries.shape
        for word, (positions, action, state) in self._unexpanded:
            rows = np.where(action == ANY, actions, 1) * np.where(state == ANY, states, 1)
            width = 1 if word == "identity" else int(np.count_nonzero(self._weights(word)))
            if (more := int(rows.sum()) * width) > count:
                position = positions[rows.argmax()]
            count += more
        self.require_room(count, position)

    def expand(self) -> tuple[Cells, NDArray[np.float64], Positions]:
        """The cells that are not zero, in order, with their values and positions."""
        for word, columns in self._unexpanded:
            weights = self._weights(word)
            targets = np.flatnonzero(weights).astype(np.int32)
            position, action, state = (np.repeat(column, len(targets)) for column in columns)
            target = np.tile(targets, len(columns[0]))
            state = target if word == "identity" else state
            self.entries.add([action, state, target], weights[target], position)
        return self.entries.nonzero()

    def require_room(self, count: int, position: int) -> None:
        if count > MAX_ENTRIES:
            raise self.words.error(
                position,
                f"with this entry {self.letter} expands to {count:,} numbers, more than the limit "
                f"of {MAX_ENTRIES:,}; list only those that are not zero",
            )
        require_memory(
            count * _BYTES_PER_ENTRY,
            f"{self.words.place(position)}: expanding {self.letter} to {count:,} numbers",
            "list only those that are not zero",
        )

    def _weights(self, word: str) -> NDArray[np.float64]:
        """By column, what `reset` puts in every row, or `identity` on the diagonal."""
        if word == "reset" and self.start is not None:
            return self.start
        return np.ones(self.entries.shape[-1])

    def _size(self, fields: int | Positions) -> Positions:
        return self._sizes[np.minimum(fields, len(self._sizes) - 1)]

    def _colon_before_value(self, own: Statements) -> NDArray[np.bool_]:
        """Which statements' last field is really their first value, as in `T: a : s : t : 1`."""
        words, last = self.words, own.first_values - 1
        counts = own.stops - own.first_values
        shifted = (counts == 0) & (own.fields == len(self.axes) + 1)
        doubtful = np.flatnonzero((counts == 0) & ~shifted & (own.fields > 1))
        shifted[doubtful] = words.translate(last[doubtful], _shorthand) >= 0
        for fields, axis in enumerate(self.axes[1:], start=2):
            # Before a row, the colon must be followed by a new line or by what is no index.
            rows = np.flatnonzero((own.fields == fields) & (counts + 1 == self._size(fields - 1)))
            rows = rows[~np.isnan(words.values[words.codes[last[rows]]])]
            new_line = words.line(last[rows]) != words.line(last[rows] - 1)
            new_line &= counts[rows] != self._size(fields)
            no_index = words.translate(last[rows], axis.number) == UNKNOWN
            no_index &= words.translate(last[rows], str.isdigit) == 0
            shifted[rows] |= new_line | no_index
        return shifted

    def _add(self, group: Statements, fields: int, shorthand: int) -> None:
        named = [
            axis.numbers(self.words, group.heads + 1 + field)
            for field, axis in enumerate(self.axes[:fields])
        ]
        everywhere: Indices = [*named, *[ANY] * (len(self.axes) - fields)]
        first = group.first_values
        if shorthand >= 0:
            self._add_shorthand(group, everywhere, fields, _SHORTHANDS[shorthand])
            return
        size = int(self._size(fields))
        if (wrong := group.stops - first != size).any():
            raise self._wrong_count(group.select(wrong), fields)
        if fields == len(self.axes):
            self.entries.add(named, self._values(first), first)
            return
        self.entries.add(everywhere, 0.0, group.heads)
        blocks = sliding_window_view(self.words.codes, size)[first]
        block, offset = np.nonzero((self.words.values != 0)[blocks])
        positions = (first[block] + offset).astype(np.int32)
        within = np.unravel_index(offset, self.entries.shape[fields:])
        indices = [*(index[block] for index in named), *within]
        self.entries.add(indices, self._values(positions), positions)

    def _add_shorthand(self, group: Statements, indices: Indices, fields: int, word: str) -> None:
        rows, columns = self.entries.shape[-2:]
        first = group.first_values
        allowed = {
            "uniform": fields < len(self.axes),
            "identity": fields == 1 and rows == columns,
            "reset": fields < len(self.axes) and self.letter == "T",
        }
        if self.letter == "R" or not allowed[word]:
            raise self.words.error(
                first[0], f"'{word}' cannot follow {self._quote(group, fields)}; give numbers"
            )
        if word == "uniform" or (word == "reset" and self.start is None):
            self.entries.add(indices, 1 / columns, first)
            return
        self.entries.add(indices, 0.0, group.heads)
        self._unexpanded.append((word, np.broadcast_arrays(first, *indices[:2])))

    def _values(self, positions: Positions) -> NDArray[np.float64]:
        values = self.words.numbers(positions)
        if self.letter == "R":
            if (wrong := np.abs(values) > LARGEST_REWARD).any():
                raise self.words.error(
                    positions[wrong.argmax()],
                    f"a reward must be within ±{LARGEST_REWARD:g}, not {values[wrong.argmax()]:g}",
                )
            return values
        if (wrong := (values < _LEAST_PROBABILITY) | (values > 1 + SLIGHT_ROUNDING)).any():
            position = positions[wrong.argmax()]
            raise self.words.error(
                position,
                f"a probability in {self.letter} must be from 0 to 1, "
                f"not {self.words[position][:60]}",
            )
        return values.clip(min=0)

    def _quote(self, group: Statements, fields: int) -> str:
        head = int(group.heads[0])
        return quote(
            f"{self.letter}: " + " : ".join(self.words.between(head + 1, head + 1 + fields))
        )

    def _wrong_fields(self, head: int, fields: int) -> InputError:
        form = " : ".join(axis.kind for axis in self.axes)
        hint = ""
        if self.letter == "R" and len(self.axes) == 3:
            hint = " (the file has no 'observations:' line, so it is an MDP)"
        return self.words.error(
            head,
            f"'{self.letter}:' takes {len(self.axes) - 2} to {len(self.axes)} indices, not "
            f"{fields}; write '{self.letter}: {form} number'{hint}",
        )

    def _wrong_count(self, group: Statements, fields: int) -> InputError:
        words, entry = self.words, self._quote(group, fields)
        first, stop = int(group.first_values[0]), int(group.stops[0])
        size, width = int(self._size(fields)), self.entries.shape[-1]
        if len(others := np.flatnonzero(np.isnan(words.values[words.codes[first:stop]]))):
            position = first + int(others[0])
            if _shorthand(words[first]) >= 0:
                return words.error(
                    first + 1,
                    f"unexpected {quote(words[first + 1])} after {quote(words[first])}; "
                    "a keyword needs a colon after it, and a comment a # before it",
                )
            if stop == first + 1 and words[first].isalpha() and self.letter != "R":
                return words.error(first, unknown("word", words[first][:60], _SHORTHANDS))
            return words.not_a_number(position, f" after {entry}")
        each = " and ".join(axis.kind for axis in self.axes[fields:])
        counts = " × ".join(f"{axis.count:,} {axis.kind}s" for axis in self.axes[fields:])
        needs = f"{size:,} numbers, for {counts}," if size > 1 else "one number,"
        complaint = f"{entry} needs {needs} but has {stop - first:,}"
        if size > width:
            lengths = Counter(words.line(np.arange(first, stop)).tolist())
            uneven = [line for line, length in lengths.items() if length != width]
            if uneven and len(uneven) <= len(lengths) / 2:
                complaint += f"; line {uneven[0]} has {lengths[uneven[0]]}, not {width}"
        elif size > 1 and stop == first + 1:
            complaint += f"; to give every {each} that number, put ': *' before it"
        return words.error(group.heads[0], complaint)


def _shorthand(word: str) -> int:
    return _SHORTHANDS.index(word.lower()) if word.lower() in _SHORTHANDS else -1
