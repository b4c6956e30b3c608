"""The policy files of Cassandra's pomdp-solve: `.alpha` (vectors) and `.pg` (a policy graph).

Neither holds names, so actions and observations are numbered unless a model supplies them.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.cassandra.preamble import MAX_COUNTS
from bdi_pomdp.formats.words import Positions, Words, quote, whole_number
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller

_IMPOSSIBLE = ("-", "X", "x")


def read_alpha(path: PathLike, model: POMDP | None = None) -> AlphaVectors:
    """Each vector is a line with its action's index, then a line with a value for each state."""
    words = _words(path)
    lines = words.line(np.arange(len(words)))
    if len(words) < 2:
        raise words.error(0, "an action's index needs a line of values after it")
    states = model.n_states if model else int(np.count_nonzero(lines[1:] == lines[1]))
    starts = np.arange(0, len(words), states + 1)
    values = np.minimum(starts + 1, len(words) - 1)
    lengths = np.searchsorted(lines, lines[values], "right") - (starts + 1)
    if (wrong := lengths != states).any():
        raise words.error(
            values[wrong.argmax()],
            f"a vector needs {states:,} values, one for each state, "
            f"but this has {lengths[wrong.argmax()]:,}",
        )
    vectors = words.numbers(slice(0, len(words))).reshape(-1, states + 1)[:, 1:]
    return named_vectors(vectors, _indices(words, starts, "an action", action_limit(model)), model)


def as_alpha(policy: AlphaVectors) -> Iterator[str]:
    return (f"{action}\n{values} \n\n" for action, values in vector_lines(policy))


def read_graph(path: PathLike, model: POMDP | None = None) -> Controller:
    """Each line is a node, its action, and a successor for each observation. Node 0 starts."""
    words = _words(path)
    _, starts, lengths = np.unique(
        words.line(np.arange(len(words))), return_index=True, return_counts=True
    )
    width = model.n_observations + 2 if model else max(3, lengths[0])
    if (wrong := lengths != width).any():
        raise words.error(
            starts[wrong.argmax()],
            f"a line needs a node, an action and {width - 2:,} successors, one for each "
            f"observation, but this has {lengths[wrong.argmax()]:,} words",
        )
    count = len(starts)
    nodes = _indices(words, starts, "a node", count)
    if len(repeated := np.flatnonzero(np.bincount(nodes) > 1)):
        second = starts[nodes == repeated[0]][1]
        raise words.error(second, f"node {repeated[0]} is listed twice; remove one line")
    starts = starts[np.argsort(nodes)]
    node_actions = _indices(words, starts + 1, "an action", action_limit(model))
    positions = starts[:, None] + np.arange(2, width)
    possible = words.translate(positions, _IMPOSSIBLE.__contains__) == 0
    # An observation that cannot occur leaves the node as it is.
    successors = np.repeat(np.arange(count)[:, None], width - 2, axis=1)
    successors[possible] = _indices(
        words,
        positions[possible],
        "a successor",
        count,
        "; a graph that pomdp-solve wrote before it converged is not closed, so read its .alpha",
    )
    return Controller(
        model.action_names if model else range(node_actions.max() + 1),
        model.observation_names if model else range(width - 2),
        node_actions,
        successors,
    )


def as_graph(controller: Controller) -> Iterator[str]:
    """The format has no start node, so the start is written as node 0."""
    ordered = start_first(controller)
    rows = zip(ordered.node_actions.tolist(), ordered.successors.tolist(), strict=True)
    for node, (action, successors) in enumerate(rows):
        yield f"{node} {action}  {' '.join(map(str, successors))} \n"


def start_first(controller: Controller) -> Controller:
    """The same controller, with the start and node 0 changing numbers."""
    swap = np.arange(controller.nodes)
    swap[[0, controller.start]] = controller.start, 0
    return Controller(
        controller.actions,
        controller.observations,
        controller.node_actions[swap],
        swap[controller.successors[swap]],
        value=controller.value,
        made_by=controller.made_by,
    )


def note_first_step_only(policy: AlphaVectors) -> None:
    if (policy.horizon or 0) > 1:
        warnings.warn(
            "this format holds only the first step's vectors; a .npz file holds every step's",
            Note,
            stacklevel=2,
        )


def vector_lines(policy: AlphaVectors) -> Iterator[tuple[int, str]]:
    """Each vector's action and values, to the last bit. Of a finite horizon, the first step's."""
    note_first_step_only(policy)
    for number, row in enumerate(policy.rows()):
        if policy.steps_left is None or policy.steps_left[number] == policy.horizon:
            yield int(policy.vector_actions[number]), " ".join(map(repr, row.tolist()))


def named_vectors(
    vectors: NDArray[np.float64], vector_actions: Positions, model: POMDP | None
) -> AlphaVectors:
    if model is None:
        return AlphaVectors(range(vector_actions.max() + 1), vectors, vector_actions)
    return AlphaVectors(
        model.action_names, vectors, vector_actions, states=model.state_names, costs=model.costs
    )


def action_limit(model: POMDP | None) -> int:
    return model.n_actions if model else MAX_COUNTS["action"]


def _words(path: PathLike) -> Words:
    words = Words(path)
    if not len(words):
        raise InputError(f"{path} is empty; give a policy file")
    if words.after_colon.any():
        position = max(0, int(words.after_colon.argmax()) - 1)
        raise words.error(position, "a policy file holds only numbers, but this line has a colon")
    return words


def _indices(
    words: Words, positions: Positions, what: str, limit: int, hint: str = ""
) -> Positions:
    def index(word: str) -> int:
        number = whole_number(word)
        return -1 if number is None or number >= limit else number

    indices = words.translate(positions, index)
    if (indices < 0).any():
        position = positions[indices.argmin()]
        raise words.error(
            position, f"{what} must be from 0 to {limit - 1}, not {quote(words[position])}{hint}"
        )
    return indices
