"""SARSOP's `.policy` file: alpha vectors in XML, dense or sparse."""

from collections.abc import Iterator
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.cassandra.preamble import MAX_COUNTS
from bdi_pomdp.formats.policies.pomdp_solve import action_limit, named_vectors, vector_lines
from bdi_pomdp.formats.text import read_pieces
from bdi_pomdp.formats.words import quote, whole_number
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors

MAX_VALUES = 500_000_000

_OPENING = (
    '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
    '<Policy version="0.1" type="value" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xsi:noNamespaceSchemaLocation="policyx.xsd">\n'
)


def read_sarsop(path: PathLike, model: POMDP | None = None) -> AlphaVectors:
    return _VectorCollector(path, model).read()


def as_sarsop(policy: AlphaVectors) -> Iterator[str]:
    steps = policy.steps_left
    count = len(policy) if steps is None else np.count_nonzero(steps == policy.horizon)
    sizes = f'vectorLength="{policy.state_count}" numObsValue="1" numVectors="{count}"'
    yield f"{_OPENING}<AlphaVector {sizes}>\n"
    for action, values in vector_lines(policy):
        yield f'<Vector action="{action}" obsValue="0">{values} </Vector>\n'
    yield "</AlphaVector> </Policy>\n"


class _VectorCollector:
    """Collects each vector as the XML streams past: its action, its states and their values."""

    def __init__(self, path: PathLike, model: POMDP | None) -> None:
        self.path, self.model = path, model
        self.length = 0
        self.actions: list[int] = []
        self.vectors: list[tuple[slice | NDArray[np.intp], NDArray[np.float64]]] = []
        self.text: list[str] = []
        self.open = False
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self.text.append
        # Entities could expand without bound.
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype

    def read(self) -> AlphaVectors:
        try:
            for number, piece in enumerate(read_pieces(self.path)):
                self.parser.Parse(piece if number else piece.lstrip())
            self.parser.Parse("", True)
        except expat.ExpatError as error:
            raise InputError(
                f"{self.path}, line {error.lineno}: {expat.ErrorString(error.code)}; "
                "give a whole XML policy as SARSOP writes it"
            ) from None
        if not self.vectors:
            raise InputError(f"{self.path} has no <Vector>; give a policy as SARSOP writes it")
        shape = (len(self.vectors), self.length)
        require_memory(16 * shape[0] * shape[1], f"reading {self.path}", "use a smaller policy")
        vectors = np.zeros(shape)
        for row, (states, values) in zip(vectors, self.vectors, strict=True):
            row[states] = values
        return named_vectors(vectors, np.array(self.actions), self.model)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "AlphaVector":
            self._declare(attributes)
        elif tag in ("Vector", "SparseVector"):
            if self.open or not self.length:
                raise self._error(f"<{tag}> must stand directly in <AlphaVector>")
            if (len(self.vectors) + 1) * self.length > MAX_VALUES:
                raise self._error(f"the vectors hold over {MAX_VALUES:,} values, the limit")
            self.actions.append(self._whole(attributes, "action", 0, action_limit(self.model) - 1))
            self.open = True
            self.text.clear()

    def _declare(self, attributes: dict[str, str]) -> None:
        if self.length:
            raise self._error("a policy has one <AlphaVector>, but this is a second")
        if (parts := attributes.get("numObsValue", "1").strip()) != "1":
            raise self._error(
                f"numObsValue is {quote(parts)}, not 1: this policy is for a factored .pomdpx "
                "model; solve the flat .pomdp file instead"
            )
        self.length = self._whole(attributes, "vectorLength", 1, MAX_COUNTS["state"])
        if self.model and self.length != self.model.n_states:
            raise self._error(
                f"the vectors have {self.length:,} values, but the model has "
                f"{self.model.n_states:,} states; give the model that this policy was made for"
            )

    def _end(self, tag: str) -> None:
        self.text.append(" ")
        if tag not in ("Vector", "SparseVector"):
            return
        self.open = False
        try:
            numbers = np.array("".join(self.text).split(), np.float64)
        except ValueError as error:
            raise self._error(f"a vector must hold only numbers ({str(error)[:100]})") from None
        if not np.isfinite(numbers).all():
            raise self._error("a vector must hold only finite numbers")
        if tag == "Vector":
            if len(numbers) != self.length:
                raise self._error(f"a vector needs {self.length:,} values, not {len(numbers):,}")
            self.vectors.append((slice(None), numbers))
            return
        states = numbers[::2]
        if len(numbers) % 2 or (states != states.round().clip(0, self.length - 1)).any():
            raise self._error(f"an <Entry> needs a state from 0 to {self.length - 1} and a value")
        self.vectors.append((states.astype(np.intp), numbers[1::2]))

    def _whole(self, attributes: dict[str, str], name: str, least: int, most: int) -> int:
        given = attributes.get(name, "").strip()
        number = whole_number(given)
        if number is None or not least <= number <= most:
            raise self._error(f"{name} must be from {least} to {most:,}, not {quote(given)}")
        return number

    def _refuse_doctype(self, *_: object) -> None:
        raise self._error("a policy has no DOCTYPE; remove it")

    def _error(self, complaint: str) -> InputError:
        return InputError(f"{self.path}, line {self.parser.CurrentLineNumber}: {complaint}")
