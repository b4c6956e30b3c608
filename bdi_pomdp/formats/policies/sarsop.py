"""SARSOP's `.policy` file: alpha vectors in XML, dense or sparse."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.cassandra.preamble import MAX_COUNTS
from bdi_pomdp.formats.policies.pomdp_solve import action_limit, named_vectors, vector_lines
from bdi_pomdp.formats.text import SAVE_AS_UTF8, read_text
from bdi_pomdp.formats.words import Positions, quote, whole_number
from bdi_pomdp.formats.xml_elements import XmlElement, xml_elements
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors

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
    actions: list[int] = []
    rows: list[_Entries] = []
    for element in xml_elements(text, path, "give a whole XML policy as SARSOP writes it"):
        if element.tag == "AlphaVector":
            _vector_length(element, model)
            if len(element.node) != len(rows):
                raise element.error("a policy has one <AlphaVector>, which holds only vectors")
        elif element.tag in ("Vector", "SparseVector"):
            if [each.tag for each in element.ancestors[-1:]] != ["AlphaVector"]:
                raise element.error(f"<{element.tag}> must stand directly in <AlphaVector>")
            length = _vector_length(element.ancestors[-1], model)
            if (len(rows) + 1) * length > MAX_VALUES:
                raise element.error(f"the vectors hold over {MAX_VALUES:,} values, the limit")
            actions.append(_whole(element, "action", 0, action_limit(model) - 1))
            rows.append(_entries(element, length))
            element.node.clear()
    if not rows:
        raise InputError(f"{path} has no <Vector>; give a policy as SARSOP writes it")
    require_memory(16 * len(rows) * length, f"reading {path}", "use a smaller policy")
    vectors = np.zeros((len(rows), length))
    for vector, (states, values) in zip(vectors, rows, strict=True):
        vector[states] = values
    return named_vectors(vectors, np.array(actions), model)


def as_sarsop(policy: AlphaVectors) -> Iterator[str]:
    steps = policy.steps_left
    count = len(policy) if steps is None else np.count_nonzero(steps == policy.horizon)
    sizes = f'vectorLength="{policy.state_count}" numObsValue="1" numVectors="{count}"'
    yield f"{_OPENING}<AlphaVector {sizes}>\n"
    for action, values in vector_lines(policy):
        yield f'<Vector action="{action}" obsValue="0">{values} </Vector>\n'
    yield "</AlphaVector> </Policy>\n"


def _vector_length(element: XmlElement, model: POMDP | None) -> int:
    if (parts := element.node.get("numObsValue", "1").strip()) != "1":
        raise element.error(
            f"numObsValue is {quote(parts)}, not 1: this policy is for a factored .pomdpx "
            "model; solve the flat .pomdp file instead"
        )
    length = _whole(element, "vectorLength", 1, MAX_COUNTS["state"])
    if model and length != model.n_states:
        raise element.error(
            f"the vectors have {length:,} values, but the model has "
            f"{model.n_states:,} states; give the model that this policy was made for"
        )
    return length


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
