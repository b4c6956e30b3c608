"""Read a road map from GraphML, as OSMnx saves it: every value is text, and some are lists.

The XML goes straight through expat, and not through networkx's reader, so that errors have a line,
no entity is ever declared or fetched, and attributes that we do not use are never kept.
"""

import gzip
import math
import re
import zlib
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from xml.parsers import expat

import networkx as nx

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike

MAX_BYTES = 10**9
MAX_JUNCTIONS = 500_000
MAX_ROADS = 2_000_000
MAX_LENGTH = 10**7
FALLBACK_SPEED = 40.0
EARTH_RADIUS = 6_371_009

_USED = {"crs", "x", "y", "lon", "lat", "highway", "name", "length", "speed_kph", "maxspeed"}
_BLANK = {"", "nan", "none", "null", "<na>"}
_SPEED = re.compile(r"(-?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)\s*(km/h|kmh|kph|mph|knots)?")
_KILOMETRES = {"mph": 1.609344, "knots": 1.852}


class RoadMap(NamedTuple):
    graph: nx.MultiDiGraph
    """Nodes have `signal` and, if the file places them all, `x` and `y` in metres east and north.
    Edges have `length` in metres, `speed_kph` and `name`. Every node can reach every other."""
    notes: tuple[str, ...]
    """What was guessed or left out."""


class _Element(NamedTuple):
    line: int
    attributes: dict[str, str]
    values: dict[str, str]


def map_content(path: PathLike) -> bytes:
    """A map file's bytes, unpacked if it is gzipped."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise InputError(f"cannot read the map {path}: it is not a file")
        with Path(path).open("rb") as file:
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            content = (gzip.open(file) if packed else file).read(MAX_BYTES + 1)  # noqa: SIM115
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the map {path}: {cause}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes; save a smaller area")
    return content


def parse_road_map(content: bytes, name: str) -> RoadMap:
    """The largest part of the map within which a car can go anywhere. `name` is for messages."""
    document = _Document(content, name)
    graph, notes = nx.MultiDiGraph(), []
    places = _places(document)
    for node, (_, _, values) in document.nodes.items():
        graph.add_node(node, signal="traffic_signals" in values.get("highway", "").casefold())
    for node, (x, y) in places.items():
        graph.nodes[node].update(x=x, y=y)

    speeds = [_speed(document, edge) for edge in document.edges]
    usual = _usual_speeds(document.edges, speeds)
    measured = 0
    for edge, speed in zip(document.edges, speeds, strict=True):
        start, end = (document.end_of(edge, which) for which in ("source", "target"))
        length = _length(document, edge)
        if length is None:
            if not places:
                problem = "the road has no length; give it one in metres, or give all nodes x and y"
                raise document.error(edge.line, problem)
            length = math.dist(places[start], places[end])
            measured += 1
        road: dict[str, Any] = {"length": length, "speed_kph": speed or usual[_first(edge)]}
        graph.add_edge(start, end, name=_first(edge, "name"), **road)
        if edge.attributes.get("directed", document.directed).casefold() in ("false", "0"):
            graph.add_edge(end, start, name=_first(edge, "name"), **road)

    of_all = f"of {len(speeds):,} roads have no"
    if measured:
        notes.append(f"{measured:,} {of_all} length; the straight line was used")
    if guessed := speeds.count(None):
        source = "the mean for their type" if guessed < len(speeds) else f"{FALLBACK_SPEED:g} km/h"
        notes.append(f"{guessed:,} {of_all} speed limit; {source} was used")
    kept = max(nx.strongly_connected_components(graph), key=len, default=())
    if len(kept) < 2:
        raise InputError(
            f"{name}: no two of its {len(graph):,} junctions can be driven between both ways; "
            "a two-way street needs an edge in each direction"
        )
    if len(kept) < len(graph):
        notes.append(
            "the map is disconnected; its largest part in which every junction can reach every "
            f"other was used: {len(kept):,} of {len(graph):,} junctions"
        )
        graph.remove_nodes_from([node for node in graph if node not in kept])
    return RoadMap(graph, tuple(f"{name}: {note}" for note in notes))


class _Document:
    """The nodes and edges of a GraphML file, each with its line and its values as text."""

    def __init__(self, content: bytes, name: str) -> None:
        self.name = name
        self.nodes: dict[str, _Element] = {}
        self.edges: list[_Element] = []
        self.values: dict[str, str] = {}
        self.directed = ""
        self._keys: dict[str, str] = {}
        self._defaults: dict[str, dict[str, str]] = defaultdict(dict)
        self._open: list[_Element] = []
        self._text: list[str] = []
        self._parser = parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.StartDoctypeDeclHandler = self._doctype
        parser.SkippedEntityHandler = self._refuse_entities
        try:
            parser.Parse(content, True)
        except InputError:
            raise
        except (expat.ExpatError, ValueError, LookupError) as error:
            cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
            problem = f"this is not well-formed XML ({cause}); save the map again as GraphML"
            raise self.error(parser.CurrentLineNumber, problem) from None
        if not self.edges:
            raise InputError(f"{name}: the map has no roads; it needs <edge> elements")

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {problem}")

    def end_of(self, edge: _Element, which: str) -> str:
        node = edge.attributes.get(which)
        if node is None:
            raise self.error(edge.line, f"the edge has no {which}")
        if node not in self.nodes:
            raise self.error(edge.line, f"the edge's {which} {node[:40]!r} is no node of the map")
        return node

    def _doctype(self, name: str, system: str | None, public: str | None, declares: int) -> None:
        if declares:
            self._refuse_entities()

    def _refuse_entities(self, *_: Any) -> None:
        problem = "a map may not declare or use entities of its own; remove the DOCTYPE"
        raise self.error(self._parser.CurrentLineNumber, problem)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag, line = name.rpartition(" ")[2], self._parser.CurrentLineNumber
        if not self._open and tag != "graphml":
            problem = f"the file begins with <{tag[:40]}>, not <graphml>"
            raise self.error(line, f"{problem}; save the map with osmnx.save_graphml")
        if len(self._open) > 100:
            raise self.error(line, "elements are nested over 100 deep, which no map needs")
        self._text.clear()
        element = _Element(line, attributes, {})
        if tag in ("node", "edge"):
            element.values.update(self._defaults["all"], **self._defaults[tag])
            self._add(tag, element)
        elif tag == "key":
            key = attributes.get("id", "")
            self._keys[key] = attributes.get("attr.name", key).casefold()
        elif tag == "graph":
            if self.directed:
                raise self.error(line, "the file holds a second graph; keep one map in a file")
            undirected = attributes.get("edgedefault", "").casefold() == "undirected"
            self.directed, self.values = str(not undirected), element.values
        self._open.append(element)

    def _add(self, tag: str, element: _Element) -> None:
        if tag == "edge":
            self.edges.append(element)
        elif (node := element.attributes.get("id")) is None:
            raise self.error(element.line, "the node has no id")
        elif (first := self.nodes.setdefault(node, element)) is not element:
            raise self.error(element.line, f"node {node[:40]!r} was already on line {first.line}")
        if len(self.nodes) > MAX_JUNCTIONS or len(self.edges) > MAX_ROADS:
            raise InputError(
                f"{self.name} is over the limit of {MAX_JUNCTIONS:,} junctions and "
                f"{MAX_ROADS:,} roads; save a smaller area"
            )

    def _end(self, name: str) -> None:
        tag, element = name.rpartition(" ")[2], self._open.pop()
        if tag == "data":
            key, values = element.attributes.get("key", ""), self._open[-1].values
        elif tag == "default":
            declared = self._open[-1].attributes
            key, values = declared.get("id", ""), self._defaults[declared.get("for", "all")]
        else:
            return
        attribute, text = self._keys.get(key, key), "".join(self._text).strip()
        if attribute in _USED and text.casefold() not in _BLANK:
            values[attribute] = text


def _items(text: str) -> list[str]:
    """A value's parts. OSMnx writes a merged road's differing values as a Python list."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return [text] if text else []
    found = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""", text[1:-1])
    return [item for groups in found if (item := "".join(groups)).casefold() not in _BLANK]


def _first(edge: _Element, attribute: str = "highway") -> str:
    return next(iter(_items(edge.values.get(attribute, ""))), "")


def _number(document: _Document, element: _Element, attribute: str, text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    problem = f"{attribute} should be a number such as 12.5, not {text[:40]!r}"
    raise document.error(element.line, problem)


def _length(document: _Document, edge: _Element) -> float | None:
    """The road's length: the sum, if it was merged from several."""
    texts = _items(edge.values.get("length", ""))
    parts = [_number(document, edge, "length", text) for text in texts]
    for part in parts:
        if not 0 <= part <= MAX_LENGTH:
            wrong = "is negative" if part < 0 else f"is over {MAX_LENGTH:,}"
            raise document.error(edge.line, f"length {part:g} {wrong}; give it in metres")
    return sum(parts) if parts else None


def _speed(document: _Document, edge: _Element) -> float | None:
    """The mean of the road's limits in km/h. Words such as "signals" or "DE:urban" give none."""
    for attribute in ("speed_kph", "maxspeed"):
        limits = []
        for item in _items(edge.values.get(attribute, "")):
            for lane in re.split("[|;]", item.casefold()):
                if match := _SPEED.fullmatch(lane.strip()):
                    limit = float(match[1].replace(",", ".")) * _KILOMETRES.get(match[2], 1)
                    if limit and not 0.1 <= limit <= 1000:
                        problem = f"{attribute} should be from 0.1 to 1,000 km/h, not {limit:g}"
                        raise document.error(edge.line, problem)
                    limits += [limit] if limit else []
        if limits:
            return fmean(limits)
    return None


def _usual_speeds(edges: list[_Element], speeds: list[float | None]) -> dict[str, float]:
    """The mean limit for each type of road; for a type with none, the mean over the types."""
    known = defaultdict(list)
    for edge, speed in zip(edges, speeds, strict=True):
        if speed:
            known[_first(edge)].append(speed)
    means = {kind: fmean(limits) for kind, limits in known.items()}
    overall = fmean(means.values()) if means else FALLBACK_SPEED
    return defaultdict(lambda: overall, means)


def _places(document: _Document) -> dict[str, tuple[float, float]]:
    """Each node's place in metres, or none at all if some node has no coordinates."""
    nodes = document.nodes
    for axes in (["x", "y"], ["lon", "lat"]):
        if nodes and all(axis in node.values for node in nodes.values() for axis in axes):
            break
    else:
        return {}
    xs, ys = (
        [_number(document, node, axis, node.values[axis]) for node in nodes.values()]
        for axis in axes
    )
    crs = document.values.get("crs", "").casefold()
    # No projected map with roads worth driving is under a metre across.
    tiny = max(xs) - min(xs) < 1 and max(ys) - min(ys) < 1
    if axes[0] == "lon" or tiny or re.search(r"\b(4326|4269|4258|longlat|latlong)\b", crs):
        degree = math.radians(EARTH_RADIUS)
        narrowing = math.cos(math.radians(fmean(ys)))
        xs = [((x - xs[0] + 180) % 360 - 180) * degree * narrowing for x in xs]
        ys = [(y - ys[0]) * degree for y in ys]
    if max(map(abs, xs + ys)) > 100 * MAX_LENGTH:
        raise InputError(f"{document.name}: x and y are too large; give them in degrees or metres")
    return dict(zip(nodes, zip(xs, ys, strict=True), strict=True))
