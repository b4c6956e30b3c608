"""What a model file declares: its discount, its sense, its names and its start."""

import re
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import Give, InputError, Note, unknown
from bdi_pomdp.formats.cassandra.entries import ANY
from bdi_pomdp.formats.cassandra.rounding import renormalise
from bdi_pomdp.formats.cassandra.statements import KEYWORDS, SETTINGS, TABLES, Statements
from bdi_pomdp.formats.words import Positions, Words, quote, whole_number

MAX_COUNTS = {"state": 10_000_000, "action": 10_000, "observation": 1_000_000}
MAX_PAIRS = 50_000_000

NAMES_COMMENT = "# the {}s by number are named: "
UNKNOWN = -2
# One such word after `states:` is taken for a count, never for a name.
COUNT_LIKE = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?")

_SENSES = {"reward": False, "rewards": False, "cost": True, "costs": True}


class Axis:
    """The states, the actions or the observations of a file. `names` is None if only counted."""

    def __init__(self, kind: str, count: int, names: list[str] | None = None) -> None:
        self.kind, self.count, self.names = kind, count, names
        self._numbers = {name: number for number, name in enumerate(names or ())}
        # Beside names such as `1 2 3`, the index 0 would make every other number ambiguous.
        self._indexed = all(whole_number(name) in (None, n) for name, n in self._numbers.items())

    def number(self, word: str) -> int:
        """The index that a word stands for, ANY for `*`, or UNKNOWN."""
        if word in self._numbers:
            return self._numbers[word]
        if word == "*":
            return ANY
        index = whole_number(word)
        return index if index is not None and index < self.count and self._indexed else UNKNOWN

    def numbers(self, words: Words, positions: Positions) -> Positions:
        numbers = words.translate(positions, self.number)
        if (numbers == UNKNOWN).any():
            position = positions[numbers.argmin()]
            raise words.error(position, self._complaint(words[position][:60]))
        return numbers

    def describe(self, number: int) -> str:
        return f"{self.kind} {quote(self.names[number]) if self.names else number}"

    def _complaint(self, word: str) -> str:
        if self.names and not (self._indexed and word.isdigit()):
            return unknown(self.kind, word, self.names)
        return f"there is no {self.kind} {word!r}; they are numbered from 0 to {self.count - 1}"


class Preamble(NamedTuple):
    discount: float
    costs: bool
    states: Axis
    actions: Axis
    observations: Axis | None
    start: NDArray[np.float64] | None


class _Setting(NamedTuple):
    """A keyword at `head`, and the words after its colon, up to `stop`."""

    keyword: str
    head: int
    stop: int

    @property
    def positions(self) -> Positions:
        return np.arange(self.head + 1, self.stop)


def read_preamble(words: Words, statements: Statements, discount: float | None) -> Preamble:
    """Read the settings, wherever they stand. A `discount` that is given replaces the file's."""
    settings = _collect(words, statements)
    for keyword in ("states", "actions"):
        if keyword not in settings:
            raise InputError(
                f"{words.path} has no '{keyword}:' line; add one with a count or a list of names"
            )
    states, actions = _axis(words, settings["states"]), _axis(words, settings["actions"])
    if states.count * actions.count > MAX_PAIRS:
        raise words.error(
            settings["states"].head,
            f"{states.count:,} states times {actions.count:,} actions is more than the limit of "
            f"{MAX_PAIRS:,} pairs; use a smaller model",
        )
    observations = _axis(words, settings["observations"]) if "observations" in settings else None
    if discount is None:
        discount = _discount(words, settings.get("discount"))
    start = _start(words, settings["start"], states) if "start" in settings else None
    costs = _costs(words, settings.get("values"))
    return Preamble(discount, costs, states, actions, observations, start)


def names_of(words: Words, axis: Axis) -> list[str] | None:
    """As declared, or for a count, as `write_model` lists them in the opening comment."""
    listed = re.search(rf"^{NAMES_COMMENT.format(axis.kind)}(.*)", words.heading, re.MULTILINE)
    if axis.names or not listed:
        return axis.names
    names = listed[1].split()
    return names if len(set(names)) == len(names) == axis.count else None


def _collect(words: Words, statements: Statements) -> dict[str, _Setting]:
    settings: dict[str, _Setting] = {}
    repeated = {}
    chosen = statements.select(statements.keywords >= len(TABLES))
    for number, head, fields, stop in zip(*chosen, strict=True):
        keyword = KEYWORDS[number]
        if fields > 1:
            raise words.error(
                head, f"'{keyword}:' has no value, or a colon follows {quote(words[head + 1])}"
            )
        subject = keyword if keyword in SETTINGS else "start"
        if subject in settings:
            repeated[subject] = head
        settings[subject] = _Setting(keyword, int(head), int(stop))
    for subject, head in repeated.items():
        warnings.warn(f"{words.place(head)}: this replaces an earlier '{subject}:'", Note, 2)
    for setting in settings.values():
        _check_colons(words, setting)
    return settings


def _check_colons(words: Words, setting: _Setting) -> None:
    """Refuse a keyword that lacks its colon, which would otherwise pass for one more name."""
    positions = setting.positions[1:]
    is_keyword = words.translate(positions, lambda word: word in TABLES or word.lower() in SETTINGS)
    for position in positions[is_keyword != 0]:
        before, line, after = words.line([position - 1, position, position + 1])
        word, goes_on = words[position], position + 1 < setting.stop
        # These make good names too, so what follows them must look like more than a list.
        if word in TABLES:
            stray = goes_on and after == line
        elif word.lower() == "start":
            stray = goes_on and (
                words[position + 1] == "uniform" or bool(COUNT_LIKE.fullmatch(words[position + 1]))
            )
        else:
            stray = True
        if stray and before != line:
            raise words.error(position, f"{quote(word)} needs a colon after it")


def _only_word(words: Words, setting: _Setting) -> int:
    extra = setting.head + 2
    if setting.stop > extra:
        raise words.error(
            extra,
            f"unexpected {quote(words[extra])} after '{setting.keyword}: {words[extra - 1][:60]}'; "
            "a keyword needs a colon after it, and a comment a # before it",
        )
    return setting.head + 1


def _discount(words: Words, setting: _Setting | None) -> float:
    if setting is None:
        remedies = "add one", Give("discount", "X")
        raise InputError(f"{words.path} has no 'discount:' line", remedies=remedies)
    position = _only_word(words, setting)
    discount = float(words.numbers(slice(position, position + 1))[0])
    if not 0 <= discount <= 1:
        cause = f"{words.place(position)}: the discount must be from 0 to 1, not {discount}"
        raise InputError(cause, remedies=("mend it", Give("discount", "X")))
    return discount


def _costs(words: Words, setting: _Setting | None) -> bool:
    if setting is None:
        warnings.warn(f"{words.path} has no 'values:' line; taking 'values: reward'", Note, 2)
        return False
    position = _only_word(words, setting)
    if (sense := words[position].lower()) not in _SENSES:
        raise words.error(position, f"'values:' must be reward or cost, not {quote(sense)}")
    return _SENSES[sense]


def _axis(words: Words, setting: _Setting) -> Axis:
    kind, first = setting.keyword.removesuffix("s"), setting.head + 1
    count, names = setting.stop - first, None
    if count > 1 and _is_count_alone(words, first):
        _only_word(words, setting)
    if count == 1 and COUNT_LIKE.fullmatch(words[first]):
        count = whole_number(words[first]) or 0
        if not count:
            raise words.error(
                first, f"the count of {kind}s must be 1 or more, in digits, not {words[first][:60]}"
            )
        declared = words[first][:60]
    else:
        names, declared = words.between(first, setting.stop), str(count)
    if count > MAX_COUNTS[kind]:
        raise words.error(
            first,
            f"{declared} {kind}s is more than the limit of {MAX_COUNTS[kind]:,}; "
            "use a smaller model",
        )
    if names and "*" in names:
        raise words.error(first + names.index("*"), f"'*' cannot be in the names of {kind}s")
    if names and len(set(names)) < count:
        name = Counter(names).most_common(1)[0][0]
        second = names.index(name, names.index(name) + 1)
        raise words.error(first + second, f"two {kind}s are named {quote(name)}; rename one")
    return Axis(kind, count, names)


def _is_count_alone(words: Words, position: int) -> bool:
    """Whether a whole number ends its line, and the next line goes on with other than numbers."""
    return (
        whole_number(words[position]) is not None
        and whole_number(words[position + 1]) is None
        and words.line(position) != words.line(position + 1)
    )


def _start(words: Words, setting: _Setting, states: Axis) -> NDArray[np.float64]:
    positions = setting.positions
    if setting.keyword == "start":
        if len(positions) == 1 and words[positions[0]].lower() == "uniform":
            return np.full(states.count, 1 / states.count)
        if not _lists_states(words, positions, states):
            return _start_vector(words, setting, states)
    numbers = states.numbers(words, positions)
    listed = np.full(states.count, ANY in numbers)
    listed[numbers] = True
    chosen = ~listed if setting.keyword == "exclude" else listed
    if not chosen.any():
        raise words.error(setting.head, "'start exclude:' leaves no state; keep at least one")
    return chosen / chosen.sum()


def _lists_states(words: Words, positions: Positions, states: Axis) -> bool:
    """Whether the words after `start:` are states, as in `start: a b`, and not probabilities."""
    values = words.values[words.codes[positions]]
    if np.isnan(values[0]):
        return True
    if len(positions) == states.count and (values <= 1).all() and values.any():
        return False
    if len(positions) == 1:
        return words[positions[0]].isdigit() or states.number(words[positions[0]]) >= 0
    numbers = words.translate(positions, states.number)
    # `start: 0 1` with more than two states may be a vector cut short.
    distinct = numbers.min() >= 0 and len(np.unique(numbers)) == len(numbers)
    return bool(distinct and not (values <= 1).all())


def _start_vector(words: Words, setting: _Setting, states: Axis) -> NDArray[np.float64]:
    start = words.numbers(slice(setting.head + 1, setting.stop))
    if len(start) != states.count:
        raise words.error(
            setting.head,
            f"'start:' needs {states.count:,} probabilities, one for each state, but has "
            f"{len(start):,}; to list states, write 'start include:'",
        )
    if start.min() < 0:
        state = int(start.argmin())
        raise words.error(
            setting.head + 1 + state,
            f"the start probability of {states.describe(state)} is {start[state]}; "
            "it must be from 0 to 1",
        )
    possible = np.flatnonzero(start)
    start[possible] = renormalise(
        start[possible],
        np.array([0, len(possible)]),
        lambda _: f"{words.place(setting.head)}: the start probabilities",
    )
    return start
