"""An MDP as a table with a row for each transition: a DataFrame, a CSV file or a list of rows."""

import math
import os
import re
import unicodedata
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bdi_pomdp.common.arguments import one_of
from bdi_pomdp.common.csv_cells import as_text, csv_line
from bdi_pomdp.common.errors import Give, InputError, Note, unknown
from bdi_pomdp.common.files import FileKind, PathLike, require_writable
from bdi_pomdp.formats.cassandra.rounding import renormalise
from bdi_pomdp.formats.cells import cell_text, folded
from bdi_pomdp.formats.csv_tables import csv_sheet
from bdi_pomdp.formats.tables import Sheet, distinct, frame_sheet
from bdi_pomdp.formats.text import read_text, write_pieces
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import States, state_mask
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pair_list import PairList, Remedies, require_size, row_means
from bdi_pomdp.models.pomdp import POMDP

# Each column, and the other names that it commonly has.
COLUMNS = {
    "state": ("s", "from", "from_state", "current_state", "source", "idstatefrom"),
    "action": ("a", "idaction"),
    "next_state": ("nextstate", "next", "s'", "s’", "s_next", "to", "to_state", "idstateto"),
    "probability": ("prob", "p", "transition_probability"),
    "reward": ("r", "rewards"),
    "cost": ("costs",),
    "duration": (),
}
_NAMING, _REQUIRED = list(COLUMNS)[:3], list(COLUMNS)[:4]
_REMEDIES = Remedies(
    "delete its rows", "delete its rows", "add it to the rewards of the rows that lead there"
)
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_BATCH = 2**16


def read_table(
    path: PathLike,
    discount: float = 1.0,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> MDP:
    return MDP.from_table(path, discount, columns=columns, decimal=decimal, encoding=encoding)


def list_rows(
    table: object,
    terminal: States,
    columns: Mapping[str, str] | None,
    decimal: str | None,
    encoding: str | None,
) -> tuple[PairList, bool]:
    """The table's pairs, and whether it has costs."""
    spellings = _spellings(columns)
    sheet = _sheet(table, spellings, decimal, encoding)
    if not len(sheet.rows):
        raise InputError(
            f"{sheet.header_place}: the table has no rows; add one for each transition"
        )
    column = _find_columns(sheet, spellings, columns or {})
    typed = not isinstance(table, str | os.PathLike)
    states, (state, following) = _axis(
        "state", sheet, [column["state"], column["next_state"]], typed
    )
    actions, (action,) = _axis("action", sheet, [column["action"]], typed)
    chance = _probabilities(sheet, column["probability"])

    keys = state.astype(np.int64) * len(actions) + action
    pairs, first_rows, pair_of_row = np.unique(keys, return_index=True, return_inverse=True)
    require_size(len(keys), len(pairs))
    order = np.argsort(pair_of_row, kind="stable")
    order = order[chance[order] > 0]
    pair = pair_of_row[order]
    listing = PairList(
        states, actions, state[first_rows], action[first_rows], np.arange(len(pairs)), [], None
    )

    def describe(number: int) -> str:
        line = sheet.rows.index[first_rows[number]]
        return f"{sheet.row_place} {line}: the probabilities of {listing.describe(number)}"

    chance = renormalise(chance[order], np.searchsorted(pair, np.arange(len(pairs) + 1)), describe)
    shape = len(pairs), len(states)
    listing.matrices = [sparse.csr_array((chance, (pair, following[order])), shape)]
    listing.remedies = _REMEDIES
    if (earned := column.get("reward", column.get("cost"))) is not None:
        values = sheet.numbers(earned.iloc[order])
        listing.reward, listing.averaged = row_means(pair, chance, values, len(pairs))
        listing.own_reward = listing.reward
    if "duration" in column:
        lasting = sheet.numbers(column["duration"].iloc[order])
        listing.duration, _ = row_means(pair, chance, lasting, len(pairs))
        same = lasting == lasting[np.searchsorted(pair, pair)]
        sheet.require(
            same, column["duration"].iloc[order], "should be as in the action's first row"
        )
    listing.ended = _states_without_rows(sheet, listing, following, terminal)
    return listing, "cost" in column


def write_table(path: PathLike, model: MDP | POMDP) -> None:
    if isinstance(model, POMDP):
        raise InputError(f"a table has no observations; end the name {path} in .pomdp")
    if model.pairs.size > model.n_states:
        remedy = "lead them to a terminal state"
        raise InputError("a table has no transitions that terminate", remedies=[remedy])
    require_writable(path, FileKind("a model's table", lambda _, head: b"prob" in head.lower()))
    if model.discount != 1 or model.start is not None:
        cause = f"{path} holds neither the discount nor the start"
        warnings.warn(Note(cause, remedies=["give them again when you read it"]), stacklevel=2)
    write_pieces(path, _csv_pieces(model))


def _spellings(columns: Mapping[str, str] | None) -> dict[str, tuple[str, ...]]:
    """The names that each column may have, best first."""
    if not isinstance(columns, Mapping | None):
        raise InputError(f'columns should be a dict such as {{"state": "from"}}, not {columns!r}')
    spellings = {role: (role, *others) for role, others in COLUMNS.items()}
    for role, name in (columns or {}).items():
        if role not in COLUMNS:
            raise InputError(unknown("column", role, COLUMNS), setting="columns")
        spellings[role] = (str(name),)
    return spellings


def _sheet(
    table: Any, spellings: Mapping[str, Iterable[str]], decimal: str | None, encoding: str | None
) -> Sheet:
    if isinstance(table, str | os.PathLike):
        marks = {"point": ".", "comma": ","}
        mark = None if decimal is None else marks[one_of("decimal mark", decimal, marks)]
        labels = [name for role in _NAMING for name in spellings[role]]
        numbers = [name for role in COLUMNS if role not in _NAMING for name in spellings[role]]
        return csv_sheet(read_text(table, encoding), table, labels, numbers, mark)
    if not isinstance(table, pd.DataFrame):
        try:
            table = pd.DataFrame(table if isinstance(table, Mapping) else list(table))
        except (TypeError, ValueError):
            raise InputError(
                f"table should be a DataFrame, a CSV file or a list of rows, not {table!r:.80}"
            ) from None
        if isinstance(table.columns, pd.RangeIndex) and table.shape[1] in (4, 5):
            table.columns = list(COLUMNS)[: table.shape[1]]
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    return frame_sheet(
        table.reset_index(levels).reset_index(drop=True) if levels else table, "the table"
    )


def _find_columns(
    sheet: Sheet, spellings: Mapping[str, tuple[str, ...]], stated: Mapping[str, str]
) -> dict[str, pd.Series]:
    present, found = {folded(name) for name in sheet.header}, {}
    taken = {folded(str(name)) for name in stated.values()}
    for role, names in spellings.items():
        there = [name for name in names if folded(name) in present - taken]
        if there or role in _REQUIRED or role in stated:
            found[role] = sheet.column([*there, *names][0], Give("columns", {role: "NAME"}))
    if "reward" in found and "cost" in found:
        del found["reward" if "cost" in stated else "cost"]
    used = {column.name for column in found.values()}
    # A first column with no name is the index that pandas writes.
    unused = [
        repr(name)
        for place, name in enumerate(sheet.header)
        if place not in used and name not in ("", "Unnamed: 0")
    ]
    if unused:
        remedies = (
            [] if found.keys() & {"reward", "cost"} else [Give("columns", {"reward": "NAME"})]
        )
        cause = f"{sheet.header_place}: the model does not use the column{'s' * (len(unused) > 1)}"
        warnings.warn(Note(f"{cause} {', '.join(unused[:10])}", remedies=remedies), stacklevel=2)
    return found


def _axis(
    kind: str, sheet: Sheet, columns: list[pd.Series], typed: bool
) -> tuple[Names, list[Choices]]:
    """The names in these columns, as first met, and their numbers. Whole numbers are sorted."""
    coded = []
    for column in columns:
        codes, cells = distinct(column)
        names = [_name(cell, typed) for cell in cells]
        sheet.require(np.array([n is not None for n in names])[codes], column, "should be a name")
        coded.append((codes, names))
    met: list[Any] = list(dict.fromkeys(name for _, names in coded for name in names))
    listed = met
    _note_look_alikes(kind, sheet, met)
    if not typed and all(_WHOLE.fullmatch(name) for name in met):
        listed = [int(name) for name in met]
    place = dict(zip(met, range(len(met)), strict=True))
    if all(isinstance(name, Integral) and not isinstance(name, bool) for name in listed):
        place, listed = dict(zip(met, np.argsort(np.argsort(listed)), strict=True)), sorted(listed)
    numbered = listed == list(range(len(listed))) and not isinstance(listed[0], bool)
    numbers: list[Choices] = [
        np.array([place[n] for n in names], np.int32)[codes] for codes, names in coded
    ]
    return Names(kind, len(listed), None if numbered else listed), numbers


def _note_look_alikes(kind: str, sheet: Sheet, names: Iterable[Hashable]) -> None:
    """Single letters are left alone, since models do have both a and A."""
    first: dict[str, Hashable] = {}
    for name in names:
        plain = folded(unicodedata.normalize("NFKC", str(name)))
        if len(plain) > 1 and first.setdefault(plain, name) != name:
            cause = f"{sheet.header_place}: {first[plain]!r} and {name!r} were taken as two {kind}s"
            warnings.warn(Note(cause, remedies=["if they are one, write it one way"]), stacklevel=2)
            return


def _name(cell: Any, typed: bool) -> Hashable:
    """None for an empty cell. pandas makes floats of whole numbers beside an empty cell."""
    if isinstance(cell, str):
        return (cell.strip() if typed else unicodedata.normalize("NFC", cell_text(cell))) or None
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _probabilities(sheet: Sheet, column: pd.Series) -> Values:
    if column.dtype.kind in "iuf":
        chance = sheet.numbers(column)
    else:
        codes, cells = distinct(column)
        chance = np.array([_probability(sheet, cell) for cell in cells])[codes]
    sheet.require((chance >= 0) & (chance <= 1 + 1e-9), column, "should be a number from 0 to 1")
    return chance


def _probability(sheet: Sheet, cell: object) -> float:
    """A number, or one written as 70% or as 1/3."""
    text = cell.strip() if isinstance(cell, str) else ""
    if text.endswith("%"):
        return sheet.number(text[:-1]) / 100
    above, slash, below = text.partition("/")
    return sheet.number(above) / (sheet.number(below) or math.nan) if slash else sheet.number(cell)


def _states_without_rows(
    sheet: Sheet, listing: PairList, following: Choices, terminal: States
) -> Choices:
    """They are terminal. A note says so, since one may be a slip in typing another's name."""
    states = listing.states
    idle = np.bincount(listing.state, minlength=len(states)) == 0
    with warnings.catch_warnings(action="ignore", category=Note):
        unasked = np.flatnonzero(idle & ~state_mask("terminal", terminal, states))
    if len(unasked):
        place = f"{sheet.row_place} {sheet.rows.index[(following == unasked[0]).argmax()]}"
        cause = f"{place}: next state {states[unasked[0]]!r} has no rows of its own"
        others = f", like {len(unasked) - 1:,} more," * (len(unasked) > 1)
        warnings.warn(f"{cause}, and{others} was taken as terminal", Note, stacklevel=2)
    return np.flatnonzero(idle)


def _csv_pieces(model: MDP) -> Iterator[str]:
    pairs, owners = model.pairs, model.pairs.owners()
    states, actions = (
        np.array([as_text(str(name)) for name in names], object)
        for names in (model.state_names, model.action_names)
    )
    numbers = {"cost": 0.0 - pairs.reward} if model.costs else {"reward": pairs.reward}
    if model.pair_durations is not None:
        numbers["duration"] = model.pair_durations
    yield ",".join([*_REQUIRED, *numbers]) + "\n"
    for first in range(0, len(owners), _BATCH):
        cells = pairs.rows()[pairs.row[first : first + _BATCH]].tocoo()
        pair = first + cells.row
        columns = states[owners[pair]], actions[model.pair_actions[pair]], states[cells.col]
        values = cells.data, *(each[pair] for each in numbers.values())
        rows = zip(*(each.tolist() for each in (*columns, *values)), strict=True)
        yield "".join(map(csv_line, rows))
