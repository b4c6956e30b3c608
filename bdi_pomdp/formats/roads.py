"""Read a road map from GraphML, as OSMnx saves it: every value is text, and some are lists.

networkx's reader would not serve: it gives no lines, drops a nested graph and invents the
nodes of a mistyped edge in silence, and refuses a map that mixes one-way and two-way edges.
"""

import math
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import networkx as nx

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.text import SAVE_AS_UTF8, decode, read_bytes
from bdi_pomdp.formats.xml_elements import XmlElement, xml_elements

MAX_BYTES = 10**9
MAX_JUNCTIONS = 500_000
MAX_ROADS = 2_000_000
MAX_LENGTH = 10**7
FALLBACK_SPEED = 40.0
EARTH_RADIUS = 6_371_009

_USED = {"crs", "x", "y", "lon", "lat", "highway", "name", "length", "speed_kph", "maxspeed"}
_SYNONYMS = {"long": "lon", "lng": "lon", "longitude": "lon", "latitude": "lat"}
_BLANK = {"", "nan", "none", "null", "<na>"}
# An editor that saves a map in another encoding leaves its declaration of UTF-8 as it was.
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]* encoding=["'](?!utf)([\w-]+)""", re.IGNORECASE)
_SPEED = re.compile(r"(-?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)\s*(km/h|kmh|kph|mph|knots)?")
_KILOMETRES = {"mph": 1.609344, "knots": 1.852}


class RoadMap(NamedTuple):
    graph: nx.MultiDiGraph
    """Nodes have `signal` and, if the file places them all, `x` and `y` in metres east and north.
    Edges have `length` in metres, `speed_kph` and `name`. Every node can reach every other."""
    notes: tuple[str, ...]
    """What was guessed or left out."""


class _Part(NamedTuple):
    """A node or an edge: its file and line, its XML attributes, and the data that we use."""

    place: str
    attributes: dict[str, str]
    values: dict[str, str]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")


def map_content(path: PathLike) -> bytes:
    """A map file's bytes, unpacked if it is gzipped."""
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"cannot read the map {path}: it is not a file")
    return read_bytes(path, MAX_BYTES)


def parse_road_map(content: bytes, name: str) -> RoadMap:
    """The largest part of the map within which a car can go anywhere. `name` is for messages."""
    declared = _DECLARED_ENCODING.match(content)
    encoding = declared[1].decode() if declared else None
    document = _Document(decode(content, name, encoding, SAVE_AS_UTF8), name)
    graph, notes = nx.MultiDiGraph(), []
    places = _places(document)
    for node, (_, _, values) in document.nodes.items():
        graph.add_node(node, signal="traffic_signals" in values.get("highway", "").casefold())
    for node, (x, y) in places.items():
        graph.nodes[node].update(x=x, y=y)

    speeds = [_speed(edge) for edge in document.edges]
    usual = _usual_speeds(document.edges, speeds)
    measured = 0
    for edge, speed in zip(document.edges, speeds, strict=True):
        start, end = (document.end_of(edge, which) for which in ("source", "target"))
        length = _length(edge)
        if length is None:
            if not places:
                problem = "the road has no length; give it one in metres, or give all nodes x and y"
                raise edge.error(problem)
            length = math.dist(places[start], places[end])
            measured += 1
        road = {"length": length, "speed_kph": speed or usual[_first(edge)]}
        graph.add_edge(start, end, name=_first(edge, "name"), **road)
        if edge.attributes["directed"].casefold() in ("false", "0"):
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
    """The nodes and edges of a GraphML file, and the graph's own data."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.nodes: dict[str, _Part] = {}
        self.edges: list[_Part] = []
        self.values: dict[str, str] | None = None
        self._groups: set[str] = set()
        self._keys: dict[str, str] = {}
        self._defaults: dict[str, dict[str, str]] = defaultdict(dict)
        for element in xml_elements(text, name, "save the map again as GraphML"):
            if (root := (*element.ancestors, element)[0]).tag != "graphml":
                problem = f"the file begins with <{root.tag[:40]}>, not <graphml>"
                raise root.error(f"{problem}; save the map with osmnx.save_graphml")
            if element.tag == "key":
                key = element.node.get("id", "")
                self._keys[key] = element.node.get("attr.name", key)
                self._defaults[element.node.get("for", "all")] |= self._data(element, "default")
            elif element.tag == "graph" and len(element.ancestors) == 1:
                if self.values is not None:
                    raise element.error("the file holds a second graph; keep one map in a file")
                self.values = self._data(element, "data")
            elif element.tag in ("node", "edge"):
                self._add(element)
        # An editor's group is a node with a graph inside, and no junction unless a road ends there.
        ends = {edge.attributes.get(end) for edge in self.edges for end in ("source", "target")}
        for group in self._groups - ends:
            del self.nodes[group]
        if not self.edges:
            raise InputError(f"{name}: the map has no roads; it needs <edge> elements")

    def end_of(self, edge: _Part, which: str) -> str:
        if (node := edge.attributes.get(which)) is None:
            raise edge.error(f"the edge has no {which}")
        if node not in self.nodes:
            raise edge.error(f"the edge's {which} {node[:40]!r} is no node of the map")
        return node

    def _add(self, element: XmlElement) -> None:
        values = self._defaults["all"] | self._defaults[element.tag] | self._data(element, "data")
        part = _Part(element.place, dict(element.node.attrib), values)
        is_group = element.node.find("{*}graph") is not None
        element.node.clear()
        if element.tag == "edge":
            declared = (each.node.get("edgedefault") for each in reversed(element.ancestors))
            usual = next(filter(None, declared), "").casefold()
            part.attributes.setdefault("directed", str(usual != "undirected"))
            self.edges.append(part)
        elif (node := part.attributes.get("id")) is None:
            raise part.error("the node has no id")
        elif (first := self.nodes.setdefault(node, part)) is not part:
            raise part.error(f"node {node[:40]!r} was already on line {first.place.split()[-1]}")
        elif is_group:
            self._groups.add(node)
        if len(self.nodes) > MAX_JUNCTIONS or len(self.edges) > MAX_ROADS:
            raise InputError(
                f"{self.name} is over the limit of {MAX_JUNCTIONS:,} junctions and "
                f"{MAX_ROADS:,} roads; save a smaller area"
            )

    def _data(self, element: XmlElement, tag: str) -> dict[str, str]:
        """The values in an element's <data> or a key's <default>, by their keys' names."""
        children = element.node.iterfind(f"{{*}}{tag}")
        texts = {each.get("key", element.node.get("id", "")): each.text or "" for each in children}
        names = (self._keys.get(key, key).strip().casefold() for key in texts)
        named = zip(
            (_SYNONYMS.get(each, each) for each in names),
            map(str.strip, texts.values()),
            strict=True,
        )
        return {key: text for key, text in named if key in _USED and text.casefold() not in _BLANK}


def _items(text: str) -> list[str]:
    """A value's parts. OSMnx writes a merged road's differing values as a Python list."""
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return [text] if text else []
    found = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s,]+)""", text[1:-1])
    return [item for groups in found if (item := "".join(groups)).casefold() not in _BLANK]


def _first(edge: _Part, attribute: str = "highway") -> str:
    return next(iter(_items(edge.values.get(attribute, ""))), "")


def _number(element: _Part, attribute: str, text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    problem = f"{attribute} should be a number such as 12.5, not {text[:40]!r}"
    raise element.error(problem)


def _length(edge: _Part) -> float | None:
    """The road's length: the sum, if it was merged from several."""
    texts = _items(edge.values.get("length", ""))
    parts = [_number(edge, "length", text) for text in texts]
    for part in parts:
        if not 0 <= part <= MAX_LENGTH:
            wrong = "is negative" if part < 0 else f"is over {MAX_LENGTH:,}"
            raise edge.error(f"length {part:g} {wrong}; give it in metres")
    return sum(parts) if parts else None


def _speed(edge: _Part) -> float | None:
    """The mean of the road's limits in km/h. Words such as "signals" or "DE:urban" give none."""
    for attribute in ("speed_kph", "maxspeed"):
        limits = []
        for item in _items(edge.values.get(attribute, "")):
            for lane in re.split("[|;]", item.casefold()):
                if match := _SPEED.fullmatch(lane.strip()):
                    limit = float(match[1].replace(",", ".")) * _KILOMETRES.get(match[2], 1)
                    if limit and not 0.1 <= limit <= 1000:
                        problem = f"{attribute} should be from 0.1 to 1,000 km/h, not {limit:g}"
                        raise edge.error(problem)
                    limits += [limit] if limit else []
        if limits:
            return fmean(limits)
    return None


def _usual_speeds(edges: list[_Part], speeds: list[float | None]) -> dict[str, float]:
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
    xs, ys = ([_number(node, axis, node.values[axis]) for node in nodes.values()] for axis in axes)
    crs = (document.values or {}).get("crs", "").casefold()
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
