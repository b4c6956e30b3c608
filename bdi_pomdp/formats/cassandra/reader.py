"""Read Cassandra's `.pomdp` and `.mdp` files. docs/reference/model-files.md has the grammar."""

import math
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.cassandra.entries import UNSET
from bdi_pomdp.formats.cassandra.preamble import names_of, read_preamble
from bdi_pomdp.formats.cassandra.rewards import expected_rewards
from bdi_pomdp.formats.cassandra.rounding import renormalise
from bdi_pomdp.formats.cassandra.statements import TABLES, find_statements
from bdi_pomdp.formats.cassandra.tables import TableReader
from bdi_pomdp.formats.words import Words
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.per_action import split_by_action
from bdi_pomdp.models.pomdp import POMDP


def read_cassandra(
    path: PathLike, discount: float | None = None, encoding: str | None = None
) -> MDP | POMDP:
    """The model in a file: a POMDP if it declares observations, whatever its suffix."""
    words = Words(path, encoding)
    statements = find_statements(words)
    preamble = read_preamble(words, statements, discount)
    discount, costs, states, actions, observations, start = preamble
    axes = {"T": [actions, states, states], "R": [actions, states, states]}
    if observations is not None:
        axes |= {"O": [actions, states, observations], "R": [*axes["T"], observations]}
    elif len(heads := statements.heads[statements.keywords == TABLES.index("O")]):
        raise words.error(
            heads[0], "'O:' needs an 'observations:' line; add one with a count or a list of names"
        )
    if math.prod(axis.count for axis in axes["R"]) >= 2**63:
        raise InputError(
            f"{path}: actions × states × states × observations is past the limit of 2**63; "
            "use a smaller model"
        )
    readers = {key: TableReader(words, key, axes[key], start) for key in TABLES if key in axes}
    for reader in readers.values():
        reader.read(statements)
    del statements
    for letter in "TO" if observations else "T":
        readers[letter].check_size()
    transitions = _stochastic_matrix(readers.pop("T"))
    seen = _stochastic_matrix(readers.pop("O")) if observations else None
    if not readers["R"].entries.patterns:
        warnings.warn(f"{path} has no 'R:' entry, so every reward is 0", Note, 2)
    rewards = expected_rewards(readers["R"].entries, transitions, seen, readers["R"].require_room)

    transitions = split_by_action(transitions, states.count)
    build: Callable[..., MDP | POMDP] = partial(MDP, transitions)
    if observations is not None:
        seen = split_by_action(seen, states.count)
        build = partial(POMDP, transitions, seen, observation_names=names_of(words, observations))
    names = {"state_names": names_of(words, states), "action_names": names_of(words, actions)}
    return build(rewards, discount, start=start, costs=costs, **names)


def _stochastic_matrix(reader: TableReader) -> sparse.csr_array:
    """A table of probabilities, checked, with the row `action * states + state`."""
    words, (actions, states, columns) = reader.words, reader.axes
    (action, state, column), probabilities, positions = reader.expand()
    rows = action * states.count + state
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))

    def subject(row: int) -> str:
        action, state = divmod(row, states.count)
        subject, place = ("transition", "from") if reader.letter == "T" else ("observation", "into")
        return (
            f"the {subject} probabilities ({reader.letter}) of {actions.describe(action)} "
            f"{place} {states.describe(state)}"
        )

    def describe(row: int) -> str:
        setters = positions[bounds[row] : bounds[row + 1]]
        first, last = words.line([setters.min(), setters.max()])
        also = f", set from line {first} on," if first != last else ""
        return f"{words.path}, line {last}: {subject(row)}{also}"

    if len(firsts) < actions.count * states.count:
        row = int(np.count_nonzero(rows[firsts] == np.arange(len(firsts))))
        cells = np.broadcast_arrays(*divmod(row, states.count), np.arange(min(columns.count, 1000)))
        setter = reader.entries.at(cells)[1].max()
        if setter != UNSET:
            raise words.error(setter, f"{subject(row)} sum to 0; make them sum to 1")
        raise words.error(
            len(words) - 1, f"the file ends without {subject(row)}; add some that sum to 1"
        )
    bounds = np.append(firsts, len(rows)).astype(np.int32)
    probabilities = renormalise(probabilities, bounds, describe)
    return sparse.csr_array((probabilities, column, bounds), shape=(len(firsts), columns.count))
