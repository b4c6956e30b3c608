"""A text file as an array of words, so that parsers work on all of its entries at once.

Each word is a code into a vocabulary. Files repeat their words, so whatever Python must do to a
word (read it as a number, look it up as a name) is done once for each distinct one.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.text import read_pieces

MAX_WORDS = 250_000_000
MAX_WORD_LENGTH = 10_000

Position = int | np.integer[Any]
Positions = NDArray[np.integer[Any]]

_COMMENT = re.compile(r"#.*")
_LINE_END = "\0"
_MARKS = {":": 0, _LINE_END: 1}
# Past this size the vocabulary starts afresh: its words are numbers that do not come again.
_VOCABULARY_SIZE = 2**19
_BYTES_PER_WORD = 24


class Words:
    """The words of a file, without comments. A word's position is its index in `codes`.

    Colons are not words: `after_colon[i]` says whether one stands before word i, and has one more
    element for the end of the file. `values[code]` is the word as a finite number, or else NaN.
    `heading` is the text of the comments with which the file begins.
    """

    def __init__(self, path: PathLike, encoding: str | None = None) -> None:
        self.path = path
        self.vocabulary = list(_MARKS)
        self.heading, pieces = _heading(read_pieces(path, encoding))
        codes, colons, line_ends = [np.empty(0, np.int32)], [], [np.empty(0, np.int32)]
        count = 0
        for piece in self._encode(pieces):
            marks = np.flatnonzero(piece < len(_MARKS))
            next_word = (marks - np.arange(len(marks)) + count).astype(np.int32)
            is_colon = piece[marks] == _MARKS[":"]
            colons.append(next_word[is_colon])
            line_ends.append(next_word[~is_colon])
            codes.append(piece[piece >= len(_MARKS)])
            count += len(codes[-1])
        self.codes = np.concatenate(codes)
        self._line_ends = np.concatenate(line_ends)
        self.after_colon = np.zeros(count + 1, bool)
        for places in colons:
            self.after_colon[places] = True
        self.values = np.fromiter(map(_number, self.vocabulary), np.float64, len(self.vocabulary))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, position: Position) -> str:
        return self.vocabulary[self.codes[position]]

    def between(self, first: int, stop: int) -> list[str]:
        return [self.vocabulary[code] for code in self.codes[first:stop].tolist()]

    def numbers(self, positions: Positions | slice) -> NDArray[np.float64]:
        """These words as numbers. One that is not a number is an error."""
        numbers = self.values[self.codes[positions]]
        if (wrong := np.isnan(numbers)).any():
            if isinstance(positions, slice):
                raise self.not_a_number(positions.start + wrong.argmax())
            raise self.not_a_number(positions[wrong].min())
        return numbers

    def translate(self, positions: Positions, meaning: Callable[[str], int]) -> NDArray[np.int32]:
        """`meaning` of the word at each position."""
        codes = self.codes[positions]
        table = np.zeros(len(self.vocabulary), np.int32)
        table[codes] = 1
        used = np.flatnonzero(table)
        table[used] = [meaning(self.vocabulary[code]) for code in used.tolist()]
        return table[codes]

    def join_signs(self, first: int) -> bool:
        """From `first` on, read `- 4` as `-4`, and say whether any word has changed."""
        is_sign = np.array([word in ("+", "-") for word in self.vocabulary])
        if not is_sign.any():
            return False
        signs = first + np.flatnonzero(is_sign[self.codes[first:-1]])
        # After a colon, a sign is a name.
        signs = signs[~self.after_colon[signs] & ~np.isnan(self.values[self.codes[signs + 1]])]
        signs = signs[~self.after_colon[signs + 1]]
        joined = [self[sign] + self[sign + 1] for sign in signs]
        self.codes[signs] = len(self.vocabulary) + np.arange(len(signs))
        self.vocabulary += joined
        self.values = np.append(self.values, [_number(word) for word in joined])
        self.delete(signs + 1)
        return bool(joined)

    def delete(self, positions: Positions) -> None:
        """Remove the words at these sorted positions, each with the colon before it."""
        self.codes = np.delete(self.codes, positions)
        self.after_colon = np.delete(self.after_colon, positions)
        self._line_ends -= np.searchsorted(positions, self._line_ends).astype(np.int32)

    def line(self, positions: ArrayLike) -> Any:
        """The line, counted from 1, of the word at each position."""
        return np.searchsorted(self._line_ends, np.asarray(positions, np.int32), "right") + 1

    def place(self, position: Position) -> str:
        return f"{self.path}, line {self.line(position)}"

    def error(self, position: Position, complaint: str) -> InputError:
        return InputError(f"{self.place(position)}: {complaint}")

    def not_a_number(self, position: Position, where: str = "") -> InputError:
        word = self[position]
        remedy = ""
        if re.fullmatch(r"[-+\d.]+([,;][-+\d.]*)+", word):
            remedy = "; write decimals with a point, and put spaces between numbers"
        elif re.fullmatch(r"[\d.]+(/[\d.]+|%)", word):
            remedy = "; write it as a decimal, such as 0.25"
        elif word.upper() in ("T", "O", "R"):
            remedy = f"; an entry begins with '{word}:'"
        return self.error(position, f"expected a finite number{where}, not {quote(word)}{remedy}")

    def _encode(self, pieces: Iterable[str]) -> Iterator[NDArray[np.int32]]:
        """The codes of each piece of the file, colons and line ends among them."""
        next_code = itertools.count(len(_MARKS)).__next__
        known = defaultdict(next_code, _MARKS)
        count = checked = 0
        for words in _split(self.path, pieces):
            count += len(words)
            if count > MAX_WORDS:
                raise InputError(
                    f"{self.path} has over {MAX_WORDS:,} words, colons and lines, the limit; "
                    "list only the entries that are not zero"
                )
            if count > 1.25 * checked:
                checked = count
                require_memory(count * _BYTES_PER_WORD, f"reading {self.path}", "free some memory")
            yield np.fromiter(map(known.__getitem__, words), np.int32, len(words))
            if len(known) > _VOCABULARY_SIZE:
                self.vocabulary += itertools.islice(known, len(_MARKS), None)
                known = defaultdict(next_code, _MARKS)
        self.vocabulary += itertools.islice(known, len(_MARKS), None)


def quote(word: str) -> str:
    """A word of the file as it may stand in a one-line message."""
    return repr(word if len(word) <= 60 else f"{word[:57]}...")


def whole_number(word: str) -> int | None:
    """The count or index that a word spells, if any. One beyond all limits is cut down."""
    if not (word.isascii() and word.isdigit()):
        return None
    return int(word.lstrip("0")[:19] or "0")


def _heading(pieces: Iterator[str]) -> tuple[str, Iterable[str]]:
    """The opening comment lines, and all the pieces again."""
    read: list[str] = []
    for piece in pieces:
        read.append(piece)
        if re.search(r"\n[^#]", piece) or not read[0].startswith("#"):
            break
    text = "".join(read)
    end = re.search(r"^[^#]|\Z", text, re.MULTILINE)
    return text[: end.start() if end else 0], itertools.chain(read, pieces)


def _split(path: PathLike, pieces: Iterable[str]) -> Iterator[list[str]]:
    unfinished = ""
    for piece in itertools.chain(pieces, ["\n"]):
        text = unfinished + piece
        in_comment = text.rfind("#") > text.rfind("\n")
        if "#" in text:
            text = _COMMENT.sub(" ", text)
        text = text.replace("\n", f" {_LINE_END} ").replace(":", " : ").replace("*", " * ")
        if "," in text:
            text = text.replace(", ", " ")
        words = text.split()
        unfinished = "#" if in_comment else "" if text[-1].isspace() else words.pop()
        if len(unfinished) > MAX_WORD_LENGTH:
            raise InputError(
                f"{path} has a word of over {MAX_WORD_LENGTH:,} characters, the limit: "
                f"{quote(unfinished)}; put spaces between words"
            )
        yield words


def _number(word: str) -> float:
    try:
        number = float(word)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) and "_" not in word else math.nan
