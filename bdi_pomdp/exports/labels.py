"""How generated code finds a category's value: in one sorted list of texts, and one of numbers."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple

from bdi_pomdp.common.csv_cells import TRUTHS
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies.features import Category

UNSEEN = -1
# Beyond this, neighbouring whole numbers are the same double, and so are found by their digits.
_EXACT_INTEGERS = 2**53


class Labels(NamedTuple):
    """The index that each text and number has, and that of no value, of false and of true."""

    texts: dict[str, int]
    numbers: dict[float, int]
    none: int
    no: int
    yes: int


def labels_of(category: Category, positions: bool = False) -> Labels:
    """Every spelling by which Python finds a value. With `positions`, so does its index."""
    find = _finder(category)
    texts = [_spelling(value) for value in category.values]
    if category.truths:
        texts += [spelt for word in TRUTHS for spelt in (word, word.title(), word.upper())]
    numbers = {float(at): at for at in range(category.size if positions else 0)}
    for number in _numbers(category):
        if (index := find(number)) != UNSEEN:
            numbers[float(number)] = index
    texts.sort(key=utf8)
    found = {text: index for text in texts if (index := find(text)) != UNSEEN}
    return Labels(found, dict(sorted(numbers.items())), find(None), find(False), find(True))


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _finder(category: Category) -> Callable[[object], int]:
    listed, spellings = set(category.values), set(map(_spelling, category.values))

    def find(value: object) -> int:
        # A miss is slow in a long list, since the error suggests the nearest value.
        if category.truths or value in listed or _spelling(value) in spellings:
            with suppress(InputError):
                return category.index(value)
        return UNSEEN

    return find


def _numbers(category: Category) -> Iterator[float]:
    """The numbers that may find a value. Of two that are equal, the later should win."""
    yield from (0, 1)
    texts = [value for value in category.values if isinstance(value, str)]
    for number in (*map(_spelt_number, texts), *category.values):
        if isinstance(number, float) and not math.isnan(number):
            yield number
        elif isinstance(number, Integral) and abs(int(number)) <= _EXACT_INTEGERS:
            yield int(number)


def _spelt_number(text: str) -> float | None:
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return None


def _spelling(value: object) -> str:
    return "" if value is None else str(value)
