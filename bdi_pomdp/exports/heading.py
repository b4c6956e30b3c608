"""The words with which an exported file begins: the policy's rules, and what made it."""

import textwrap
import unicodedata
from collections.abc import Sequence

import numpy as np

from bdi_pomdp.exports.lookup import Field
from bdi_pomdp.policies import rules
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.features import Category, GridCell
from bdi_pomdp.policies.table import Table
from bdi_pomdp.policies.wording import joined, shortened

_WIDTH, _LONGEST_LINE = 96, 2000
# Rules are fitted to the states that a table has met, which takes seconds for so many.
_MAX_FITTED_STATES = 1_000_000
_MAX_EXACT_RULES = 32


def heading(policy: Policy, account: Sequence[str] = ()) -> list[str]:
    """Lines of printable text. A language must still make comments of them."""
    words = account or (
        _table_words(policy) if isinstance(policy, Table) else policy.describe().lines
    )
    lines = "\n".join([*words, *policy.origin()]).split("\n")
    return [part for line in lines for part in _wrapped(printable(line[:_LONGEST_LINE]))]


def remark(field: Field) -> str:
    """What a caller should know of a field, beyond its type."""
    feature = field.feature
    if field.type == "unused":
        return "not read by this policy"
    if field.starts_true:
        return "set it to false when there is no plan"
    if field.type == "optional number":
        return "0 or more, or none"
    if isinstance(feature, GridCell):
        return f"x and y from 0 to {feature.grid - 1}" + ", or none" * feature.optional
    if isinstance(feature, Category) and field.type == "category":
        return joined([_shown(value) for value in feature.values], ", ", 6)
    return f"0 to {feature.size - 1}" if feature and field.type == "count" else ""


def printable(text: str) -> str:
    """The text with a space for each line end, control character and the like."""
    return "".join(" " if unicodedata.category(c)[0] in "CZ" else c for c in text)


def _shown(value: object) -> str:
    if isinstance(value, str):
        return f'"{shortened(value)}"'
    return "none" if value is None else shortened(value).lower()


def _wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False) or [""]


def _table_words(table: Table) -> list[str]:
    space = table.space
    opening = f"A table of {space.size:,} states over {', '.join(space.names) or 'no feature'}."
    met = space.size if table.visits is None else np.count_nonzero(table.visits) or space.size
    if any(isinstance(feature, GridCell) for feature in space.features):
        reason = "A table over cells has no short rules, but `bdi-pomdp explain` draws it."
    elif met > _MAX_FITTED_STATES:
        reason = "It is too large to be put in rules here."
    elif table.made_by.get("exact_tree"):
        return [opening, str(rules.summarize(table, _MAX_EXACT_RULES))]
    else:
        return [opening, str(rules.summarize(table))]
    if len(table.actions) != 2:
        return [opening, reason]
    share = rules.percent(int(np.bitwise_count(table.entries).sum()) / space.size)
    first, second = table.actions
    return [opening, f"It says {second} in {share} of them, and {first} in the rest.", reason]
