"""A POMDPX file as a tree of elements that know their lines."""

import math
import re
from collections.abc import Collection

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.text import read_pieces
from bdi_pomdp.formats.words import quote
from bdi_pomdp.formats.xml_elements import XmlElement, xml_elements


class Element:
    """Each way to read one checks that it holds nothing else, so nothing is skipped in silence."""

    __slots__ = ("_children", "_node", "place", "tag")

    def __init__(self, found: XmlElement, children: list["Element"]) -> None:
        self.tag, self.place, self._node = found.tag, found.place, found.node
        self._children = children

    def error(self, complaint: str) -> InputError:
        return InputError(f"{self.place}: <{self.tag}>: {complaint}")

    def children(self, *tags: str) -> list["Element"]:
        """All of its children, which must have these tags."""
        for child in self._children:
            if child.tag not in tags:
                raise child.error(f"in <{self.tag}>, {unknown('element', child.tag, tags)}")
        for text in (self._node.text, *(child._node.tail for child in self._children)):
            if text and not text.isspace():
                raise self.error(f"the text {quote(text.strip())} is in no element; remove it")
        return self._children

    def parts(self, *tags: str, optional: Collection[str] = ()) -> dict[str, "Element"]:
        """Its children by tag: one of each, and at most one of each that is optional."""
        parts: dict[str, Element] = {}
        for child in self.children(*tags, *optional):
            if parts.setdefault(child.tag, child) is not child:
                raise child.error(f"<{self.tag}> has one already; keep only one")
        for tag in tags:
            if tag not in parts:
                raise self.error(f"it needs <{tag}>; add one")
        return parts

    def only_child(self, *tags: str) -> "Element":
        if len(children := self.children(*tags)) != 1:
            wanted = " or ".join(f"<{tag}>" for tag in tags)
            raise self.error(f"it needs one {wanted}, not {len(children)}")
        return children[0]

    def attributes(self, *names: str, **defaults: str) -> list[str]:
        """The values of these attributes, and then of those that have defaults."""
        given = self._node.attrib
        for name in given:
            if name not in names and name not in defaults:
                raise self.error(unknown("attribute", name, [*names, *defaults]))
        for name in names:
            if not given.get(name, "").strip():
                raise self.error(f"it needs the attribute {name}; add it")
        return [(defaults | given)[name].strip() for name in (*names, *defaults)]

    def words(self) -> list[str]:
        if self._children:
            raise self._children[0].error(f"<{self.tag}> may hold only text")
        return (self._node.text or "").split()

    def numbers(self) -> list[float]:
        numbers = []
        for word in self.words():
            try:
                numbers.append(math.nan if "_" in word else float(word))
            except ValueError:
                numbers.append(math.nan)
            if not math.isfinite(numbers[-1]):
                hint = "; write decimals with a point, and spaces between numbers" * ("," in word)
                raise self.error(f"{quote(word)} is not a finite number{hint}")
        return numbers

    def number(self) -> float:
        if len(numbers := self.numbers()) != 1:
            raise self.error(f"it needs one number, not {len(numbers)}")
        return numbers[0]


def read_document(path: PathLike, encoding: str | None) -> Element:
    """The root element."""
    # XML allows nothing before its declaration, but people leave blank lines there.
    text = re.sub(r"\A(\s+)(<\?xml .*?\?>)", r"\2\1", "".join(read_pieces(path, encoding)))
    levels: list[list[Element]] = []
    for found in xml_elements(text, path, "give a whole POMDPX file"):
        depth = len(found.ancestors)
        while len(levels) < depth + 2:
            levels.append([])
        levels[depth].append(Element(found, levels[depth + 1]))
        levels[depth + 1] = []
    if (root := levels[0][0]).tag != "pomdpx":
        raise root.error("a POMDPX file starts with <pomdpx>")
    return root
