"""Write a model in Cassandra's format, with every number to the last bit."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.cassandra.preamble import COUNT_LIKE, NAMES_COMMENT
from bdi_pomdp.formats.cassandra.statements import KEYWORDS
from bdi_pomdp.formats.text import write_pieces
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pomdp import POMDP

_BATCH = 2**16
_LONGEST_NAME = 1000
_UNREADABLE = re.compile(r"[\s:#*\0\u200b\u2212\ufeff\ud800-\udfff]+|,$|^$")
# What pomdp-solve and SARSOP take for a name, and the words that they keep for themselves.
_PORTABLE = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_RESERVED = {*KEYWORDS, "uniform", "identity", "reset", "reward", "cost"}


def write_cassandra(path: PathLike, model: MDP | POMDP) -> None:
    if isinstance(model, MDP):
        _require_plain(model)
    elif model._seen_at_start() is not None:
        cause = "the .pomdp format has no observation before the first action"
        warnings.warn(f"{cause}, so the model in {path} may be worth less", Note, 3)
    write_pieces(path, _pieces(model))


def _require_plain(model: MDP) -> None:
    if model.duration_table() is not None:
        lacking, remedy = "durations", "leave them out"
    elif model.pairs.size > model.n_states:
        lacking, remedy = "transitions that terminate", "lead them to a state that is never left"
    elif not np.isfinite(model.reward_table()[~model.terminal]).all():
        lacking, remedy = "unavailable actions", "let them stay in place at a large penalty"
    else:
        return
    as_table = ["end the name in .csv"] * (model.pairs.size == model.n_states)
    raise InputError(f"the .mdp format has no {lacking}", remedies=[*as_table, remedy])


def _pieces(model: MDP | POMDP) -> Iterator[str]:
    axes = [model.state_names, model.action_names]
    if isinstance(model, POMDP):
        axes.append(model.observation_names)
    spellings = [_spell(names) for names in axes]
    for names, words in zip(axes, spellings, strict=True):
        numbers = [str(number) for number in range(len(words))]
        if words != numbers and (odd := next(filterfalse(_PORTABLE.fullmatch, words), None)):
            cause = f"the format cannot hold {odd} as a name that other programs read"
            warnings.warn(
                f"{cause}, so the {names.kind}s are numbered, and named in a comment", Note, 2
            )
            yield f"{NAMES_COMMENT.format(names.kind)}{' '.join(words)}\n"
            words[:] = numbers
    yield f"discount: {model.discount!r}\nvalues: {'cost' if model.costs else 'reward'}\n"
    for names, words in zip(axes, spellings, strict=True):
        counted = all(word == str(number) for number, word in enumerate(words))
        yield f"{names.kind}s: {len(words) if counted else ' '.join(words)}\n"
    states, actions, *observations = spellings
    if model.start is not None:
        yield _start(model.start, states, isinstance(model, MDP))

    rewards = model.reward_table()
    for number, action in enumerate(actions):
        moves = model.transition_matrix(model.action_names[number])
        if isinstance(model, MDP):
            # A terminal state may lack actions. Here each of them stays put, at no reward.
            lacking = np.diff(moves.indptr) == 0
            moves = sparse.csr_array(moves + sparse.diags_array(lacking, dtype=float))
            rewards[lacking, number] = 0
        yield "\n"
        if np.array_equal(moves.indices, np.arange(len(states))):
            yield f"T: {action} identity\n"
        else:
            yield from _entries(f"T: {action}", moves, states, states)
        if isinstance(model, POMDP):
            yield from _entries(f"O: {action}", model.observations[number], states, observations[0])

    # The reference solvers stop on a file with no reward entry.
    wildcards = " : *" * (len(axes) - 1)
    yield f"\nR: * : *{wildcards} 0\n"
    by_action = sparse.csr_array(rewards.T)
    yield from _entries("R", by_action, actions, [state + wildcards for state in states], ":")


def _entries(
    opening: str,
    matrix: sparse.csr_array,
    rows: Sequence[str],
    columns: Sequence[str],
    colon: str = " :",
) -> Iterator[str]:
    cells = matrix.tocoo()
    for first in range(0, cells.nnz, _BATCH):
        batch = (part[first : first + _BATCH].tolist() for part in (*cells.coords, cells.data))
        yield "".join(
            f"{opening}{colon} {rows[row]} : {columns[column]} {value!r}\n"
            for row, column, value in zip(*batch, strict=True)
        )


def _start(start: NDArray[np.float64], states: Sequence[str], is_mdp: bool) -> str:
    possible = np.flatnonzero(start)
    if is_mdp and len(possible) == 1:  # The only form that pomdp-solve takes for an MDP.
        return f"start: {states[possible[0]]}\n"
    if np.ptp(start[possible]):
        return f"start: {' '.join(map(repr, start.tolist()))}\n"
    if len(possible) == len(states):
        return "start: uniform\n"
    return f"start include: {' '.join(states[state] for state in possible.tolist())}\n"


def _spell(names: Names) -> list[str]:
    """Each name as one word that reads back as itself."""
    texts = [str(name) for name in names]
    if not names.given:
        return texts
    tight = (unicodedata.normalize("NFC", text).replace(", ", ",") for text in texts)
    words = [_UNREADABLE.sub("_", text[:_LONGEST_NAME]) for text in tight]
    words = [word + "_" * (word in _RESERVED) for word in words]
    if len(set(words)) < len(words) or (len(words) == 1 and COUNT_LIKE.fullmatch(words[0])):
        words = [f"{names.kind[0]}{number}_{word}" for number, word in enumerate(words)]
    for text, word in zip(texts, words, strict=True):
        if text != word:
            warnings.warn(
                f"the format cannot hold some {names.kind} names: {text!r} is written {word}",
                Note,
                stacklevel=2,
            )
            break
    return words
