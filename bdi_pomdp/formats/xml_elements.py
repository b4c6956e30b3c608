"""Stream an XML file's elements with their lines. Entities, which can expand, are refused."""

import re
from collections.abc import Iterator
from typing import NamedTuple, cast
from xml.etree import ElementTree
from xml.parsers.expat import ErrorString

from bdi_pomdp.common.errors import InputError

_Events = Iterator[tuple[str, ElementTree.Element]]


class XmlElement(NamedTuple):
    """`tag` is without its namespace, and `place` names the file and the line."""

    tag: str
    node: ElementTree.Element
    place: str
    ancestors: tuple["XmlElement", ...]

    def error(self, complaint: str) -> InputError:
        return InputError(f"{self.place}: {complaint}")


def xml_elements(text: str, name: object, remedy: str) -> Iterator[XmlElement]:
    """Each element as it closes. To save memory, clear its `node` once it is read."""
    if "<!ENTITY" in text:
        line = text.count("\n", 0, text.index("<!ENTITY")) + 1
        raise InputError(f"{name}, line {line}: it may not declare entities; remove the DOCTYPE")
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(
        ("start", "end")
    )
    opened: list[XmlElement] = []
    try:
        for line, found in enumerate(re.finditer(r".*\n?", text), 1):
            parser.feed(found[0])
            for event, node in cast(_Events, parser.read_events()):
                if event == "end":
                    yield opened.pop()
                    continue
                tag = node.tag.rpartition("}")[2]
                opened.append(XmlElement(tag, node, f"{name}, line {line}", tuple(opened)))
                if len(opened) > 100:
                    raise opened[-1].error("elements are nested over 100 deep")
        parser.close()
    except ElementTree.ParseError as error:
        cause = f"this is not well-formed XML ({ErrorString(error.code)})"
        raise InputError(f"{name}, line {error.position[0]}: {cause}; {remedy}") from None
