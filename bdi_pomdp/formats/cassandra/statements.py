"""Divide the words of a model file into statements, all at once.

A statement is a keyword, then fields that each follow a colon, then values up to the next keyword:

    T : listen : left   0.85 0.15

A keyword is known by standing before a colon and not after one, so line breaks mean nothing and a
state or an action may be called `R`.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.formats.words import Positions, Words, quote

TABLES = ("T", "O", "R")
SETTINGS = ("discount", "values", "states", "actions", "observations", "start")
KEYWORDS = (*TABLES, *SETTINGS, "include", "exclude")

_KEYWORD_NUMBERS = {keyword.lower(): number for number, keyword in enumerate(KEYWORDS)}
_OTHER_DIALECTS = {
    "oo": "observations that depend on the state left",
    "agents": "several agents (Dec-POMDP)",
    "costs": "a second objective",
}


class Statements(NamedTuple):
    """For each statement: its keyword's number and position, its count of fields, and its end."""

    keywords: Positions
    heads: Positions
    fields: Positions
    stops: Positions

    def select(self, chosen: np.ndarray) -> "Statements":
        return Statements(*(column[chosen] for column in self))

    @property
    def first_values(self) -> Positions:
        return self.heads + self.fields + 1


def find_statements(words: Words) -> Statements:
    _check_ends(words)
    statements = _divide(words)
    entries = statements.heads[statements.keywords < len(TABLES)]
    if len(entries) and words.join_signs(int(entries[0])):
        statements = _divide(words)
    if KEYWORDS.index("observations") not in statements.keywords:
        # An MDP has no observation for a reward to depend on, so a fourth index `*` says nothing.
        is_long = (statements.keywords == TABLES.index("R")) & (statements.fields >= 4)
        fourth = statements.heads[is_long] + 4
        if len(wildcards := fourth[words.translate(fourth, "*".__eq__) == 1]):
            words.delete(wildcards)
            statements = _divide(words)
    # `start include:` is a keyword of two words.
    for number in np.flatnonzero(statements.keywords > KEYWORDS.index("start")):
        head = statements.heads[number]
        if head == 0 or words[head - 1].lower() != "start" or words.after_colon[head - 1]:
            raise words.error(head, f"write 'start {words[head]}:', not '{words[head]}:'")
        if number:
            statements.stops[number - 1] -= 1
    two_words = len(statements.heads) > 0 and statements.keywords[0] > KEYWORDS.index("start")
    if not len(statements.heads) or statements.heads[0] > two_words:
        raise words.error(
            0,
            f"expected a keyword and a colon, such as 'states:', not {quote(words[0])}; "
            "begin a comment with #",
        )
    return statements


def _check_ends(words: Words) -> None:
    if not len(words):
        raise InputError(f"{words.path} is empty, or holds only comments; give a model file")
    if words[0].startswith(("<", "{")):
        raise words.error(0, "this is XML or JSON; end the name of a POMDPX file in .pomdpx")
    if words.after_colon[0]:
        raise words.error(0, "a colon needs a keyword before it, such as 'states:'")
    if words.after_colon[-1]:
        last = len(words) - 1
        raise words.error(last, f"the file ends after {quote(words[last] + ':')}; complete it")


def _divide(words: Words) -> Statements:
    changes = np.flatnonzero(words.after_colon[1:] != words.after_colon[:-1]).astype(np.int32)
    heads, last_fields = changes[::2], changes[1::2]
    keywords = words.translate(heads, lambda word: _KEYWORD_NUMBERS.get(word.lower(), -1))
    if (keywords < 0).any():
        raise _unknown_keyword(words, int(heads[keywords.argmin()]))
    stops = np.append(heads[1:], np.int32(len(words)))[: len(heads)]
    return Statements(keywords, heads, last_fields - heads, stops)


def _unknown_keyword(words: Words, head: int) -> InputError:
    word = words[head]
    if feature := _OTHER_DIALECTS.get(word.lower()):
        complaint = f"'{word}:' belongs to another dialect, with {feature}; use T:, O: and R:"
    elif head and words.line(head - 1) == words.line(head):
        complaint = f"a colon is missing before {quote(word)}, or the one after it is astray"
    else:
        complaint = unknown("keyword", word[:60], (*SETTINGS, *TABLES))
    return words.error(head, complaint)
