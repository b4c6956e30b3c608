"""SARSOP's `.policy` file: alpha vectors in XML, dense or sparse.

For a factored model, a vector is over the hidden variables, and `obsValue` is the joint value of
the fully observed ones.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.cassandra.preamble import MAX_COUNTS
from bdi_pomdp.formats.policies.pomdp_solve import action_limit, named_vectors, note_first_step_only
from bdi_pomdp.formats.pomdpx.variables import MAX_DECLARED_STATES
from bdi_pomdp.formats.text import SAVE_AS_UTF8, read_text
from bdi_pomdp.formats.words import Positions, quote, whole_number
from bdi_pomdp.formats.xml_elements import XmlElement, xml_elements
from bdi_pomdp.models.factored.layout import StateLayout
from bdi_pomdp.models.factored.model import MAX_UNLISTED_STATES, FactoredPOMDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors, Masked

MAX_VALUES = 500_000_000

# A vector's states, and its values in them.
_Entries = tuple[slice | Positions, NDArray[np.float64]]
_OPENING = (
    '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
    '<Policy version="0.1" type="value" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xsi:noNamespaceSchemaLocation="policyx.xsd">\n'
)


def read_sarsop(path: PathLike, model: POMDP | None = None) -> AlphaVectors:
    text = read_text(path, remedy=SAVE_AS_UTF8).lstrip()
    # SARSOP writes the model's path unescaped, so an ampersand in it would break the XML.
    text = re.sub(r""" model=".*?"(?= \w+[:=]| */?>)""", "", text, count=1)
    layout, actions, observed = None, [], []
    rows: list[_Entries] = []
    for element in xml_elements(text, path, "give a whole XML policy as SARSOP writes it"):
        if element.tag == "AlphaVector":
            layout = layout or _layout(element, model)
            if len(element.node) != len(rows):
                raise element.error("a policy has one <AlphaVector>, which holds only vectors")
        elif element.tag in ("Vector", "SparseVector"):
            if [each.tag for each in element.ancestors[-1:]] != ["AlphaVector"]:
                raise element.error(f"<{element.tag}> must stand directly in <AlphaVector>")
            layout = layout or _layout(element.ancestors[-1], model)
            if (len(rows) + 1) * layout.hidden > MAX_VALUES:
                raise element.error(f"the vectors hold over {MAX_VALUES:,} values, the limit")
            actions.append(_whole(element, "action", 0, action_limit(model) - 1))
            several = layout.observed > 1
            observed.append(_whole(element, "obsValue", 0, layout.observed - 1) if several else 0)
            rows.append(_entries(element, layout.hidden))
            element.node.clear()
    if not (rows and layout):
        raise InputError(f"{path} has no <Vector>; give a policy as SARSOP writes it")
    require_memory(24 * len(rows) * layout.hidden, f"reading {path}", "use a smaller policy")
    vectors = np.zeros((len(rows), layout.hidden))
    for vector, (states, values) in zip(vectors, rows, strict=True):
        vector[states] = values
    if not layout.record():
        return named_vectors(vectors, np.array(actions), model)
    masked, order = _by_observed_value(vectors, np.array(observed), layout)
    if not len(order):
        raise InputError(f"{path} has no vector for a state that the model can reach")
    names = model.action_names if model else range(max(actions) + 1)
    return AlphaVectors(names, masked, np.array(actions)[order], made_by=layout.record())


def _by_observed_value(
    vectors: NDArray[np.float64], observed: Positions, layout: StateLayout
) -> tuple[Masked, Positions]:
    """The vectors over the states that can be reached, and the order that they are now in."""
    groups, order = [], []
    for value in np.unique(observed):
        ends = np.array([value, value + 1], layout.codes.dtype) * layout.hidden
        if len(states := np.arange(*np.searchsorted(layout.codes, ends))):
            order += (own := np.flatnonzero(observed == value)).tolist()
            groups.append((states, vectors[np.ix_(own, layout.codes[states] % layout.hidden)]))
    # Elsewhere a vector must lose to every vector that belongs there.
    floor = vectors.min() - abs(vectors.min()) - 1
    return Masked(groups, len(layout.codes), floor), np.array(order, np.intp)


def as_sarsop(policy: AlphaVectors) -> Iterator[str]:
    layout = StateLayout.recorded(policy.made_by, policy.state_count)
    steps = policy.steps_left
    due = np.ones(len(policy), bool) if steps is None else steps == policy.horizon
    parts = list(_parts(policy, layout, due))
    count = sum(len(numbers) for *_, numbers in parts)
    sizes = f'vectorLength="{layout.hidden}" numObsValue="{layout.observed}" numVectors="{count}"'
    note_first_step_only(policy)
    yield f"{_OPENING}<AlphaVector {sizes}>\n"
    for value, places, stored, columns, numbers in parts:
        vector = np.full(layout.hidden, policy._floor)
        for row, number in numbers:
            vector[places] = stored[row, columns]
            attributes = f'action="{policy.vector_actions[number]}" obsValue="{value}"'
            yield f"<Vector {attributes}>{' '.join(map(repr, vector.tolist()))} </Vector>\n"
    yield "</AlphaVector> </Policy>\n"


def _parts(
    policy: AlphaVectors, layout: StateLayout, due: NDArray[np.bool_]
) -> Iterator[tuple[int, Positions, NDArray[np.float64], Positions, list[tuple[int, int]]]]:
    """Each group of vectors, cut by observed value.

    A part is that value, its hidden values, the group's array, the columns of it that they are in,
    and the row and the number of each vector that is due.
    """
    first = 0
    for states, stored in policy._groups:
        rows = np.flatnonzero(due[first : first + len(stored)]).tolist()
        numbers, first = [(row, first + row) for row in rows], first + len(stored)
        observed, places = np.divmod(layout.codes[states], layout.hidden)
        order = np.argsort(observed, kind="stable")
        for columns in np.split(order, np.flatnonzero(np.diff(observed[order])) + 1):
            yield int(observed[columns[0]]), places[columns], stored, columns, numbers


def _layout(element: XmlElement, model: POMDP | None) -> StateLayout:
    """That of the model, or without one, of every pair of an observed and a hidden value."""
    hidden = _whole(element, "vectorLength", 1, MAX_COUNTS["state"])
    given = "numObsValue" in element.node.attrib
    observed = _whole(element, "numObsValue", 1, MAX_DECLARED_STATES // hidden) if given else 1
    if model is None:
        if observed * hidden > MAX_UNLISTED_STATES:
            raise element.error("it is for too many states to read alone; give its model too")
        return StateLayout.whole(observed, hidden)
    layout = (
        model._layout()
        if isinstance(model, FactoredPOMDP)
        else StateLayout.whole(1, model.n_states)
    )
    if (observed, hidden) != layout[:2]:
        has = f"{layout.hidden:,} states"
        if layout.observed > 1:
            has = f"{layout.hidden:,} hidden and {layout.observed:,} observed values"
        parts = f" and numObsValue is {observed:,}" * (observed > 1)
        raise element.error(
            f"the vectors have {hidden:,} values{parts}, but the model has {has}; "
            "give the model that this policy was made for"
        )
    return layout


def _entries(element: XmlElement, length: int) -> _Entries:
    try:
        numbers = np.array(" ".join(element.node.itertext()).split(), np.float64)
    except ValueError as error:
        raise element.error(f"a vector must hold only numbers ({str(error)[:100]})") from None
    if not np.isfinite(numbers).all():
        raise element.error("a vector must hold only finite numbers")
    if element.tag == "Vector":
        if len(numbers) != length:
            raise element.error(f"a vector needs {length:,} values, not {len(numbers):,}")
        return slice(None), numbers
    states = numbers[::2]
    if len(numbers) % 2 or (states != states.round().clip(0, length - 1)).any():
        raise element.error(f"an <Entry> needs a state from 0 to {length - 1} and a value")
    return states.astype(np.intp), numbers[1::2]


def _whole(element: XmlElement, name: str, least: int, most: int) -> int:
    number = whole_number(given := element.node.get(name, "").strip())
    if number is None or not least <= number <= most:
        raise element.error(f"{name} must be from {least} to {most:,}, not {quote(given)}")
    return number
