"""Places, roads and the things that lie there at first, from a TOML file or from Python values."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import networkx as nx
from pydantic import BeforeValidator, Field

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.settings import Settings
from bdi_pomdp.formats.toml import TomlTable, plain_key, read_toml
from bdi_pomdp.worlds.truckworld.things import COLOURS, Thing, traits_of

VERSION = 1
VALLEY = Path(__file__).with_name("valley.toml")
LIMITS = {"places": 2_000, "roads": 10_000}
MAX_NESTING = 10
# Beyond so many places, the layout that keeps the roads' lengths takes seconds.
MOST_FOR_A_FINE_LAYOUT = 400

Catalogue = Mapping[str, type[Thing]]
Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class Item(NamedTuple):
    """A thing that is made anew for each trial."""

    kind: str
    traits: dict[str, object]
    holds: tuple["Item", ...]


class Place(NamedTuple):
    point: tuple[float, float] | None
    rain: float
    items: tuple[Item, ...]


class Road(NamedTuple):
    number: int
    ends: tuple[str, str]
    km: float
    dirt: bool


class _PlaceEntry(Settings):
    name: Name = ""
    x: float | None = Field(None, ge=-(10**6), le=10**6)
    y: float | None = Field(None, ge=-(10**6), le=10**6)
    rain: float = Field(1, ge=0, le=1000)
    things: list[Any] = Field([])


class _RoadEntry(Settings):
    between: list[Name] = Field([])
    km: float | None = Field(None, gt=0, le=10**6)
    surface: Annotated[
        Literal["paved", "dirt"], BeforeValidator(lambda word: plain_key(str(word)))
    ] = "paved"


class Map:
    """Roads run both ways, and every place can be reached. The first is the trucks' depot."""

    def __init__(self, source: str, catalogue: Catalogue) -> None:
        top = _top_table(source)
        top.allow(("version", "places", "roads"))
        if top.get("version", int, VERSION) != VERSION:
            raise top.error("version", f"this release reads maps of version {VERSION} only")
        self.places: dict[str, Place] = {}
        self.roads: dict[str, dict[str, Road]] = {}
        self._names: dict[str, str] = {}
        self._graph = nx.Graph()
        self._distances: dict[str, dict[str, float]] = {}
        if not (tables := _entries(top, "places", source)):
            raise top.error(None, "there are no places; give two or more, with roads between them")
        for table in tables:
            self._add_place(table, catalogue)
        for number, table in enumerate(_entries(top, "roads", source)):
            self._add_road(table, number)
        self.depot = next(iter(self.places))
        self._check_connected(dict(zip(self.places, tables, strict=True)))
        self.digest = hashlib.sha256(repr((self.places, self.roads)).encode()).hexdigest()[:16]

    def km_between(self, one: str, other: str) -> float:
        """By the shortest roads."""
        if one not in self._distances:
            self._distances[one] = nx.single_source_dijkstra_path_length(self._graph, one)
        return self._distances[one].get(other, math.inf)

    def points(self) -> dict[str, tuple[float, float]]:
        """Where to draw the places. Unless all have x and y, they are laid out from the roads."""
        given = {name: place.point for name, place in self.places.items() if place.point}
        if len(given) == len(self.places):
            return given
        if len(self.places) > MOST_FOR_A_FINE_LAYOUT:
            return nx.spectral_layout(self._graph, weight=None)
        return nx.kamada_kawai_layout(self._graph)

    def _add_place(self, table: TomlTable, catalogue: Catalogue) -> None:
        table.allow(_PlaceEntry.model_fields)
        with table.blame():
            entry = _PlaceEntry.read(table.entries)
            if not (name := entry.name.strip()):
                raise InputError("the place needs a name")
            if _folded(name) in self._names:
                raise InputError(f"two places are named {name!r}; rename one", setting="name")
            if (entry.x is None) != (entry.y is None):
                raise InputError(f"{name} needs both x and y, or neither")
        with table.blame("things"):
            items = tuple(_item(each, catalogue) for each in entry.things)
        point = None if entry.x is None or entry.y is None else (entry.x, entry.y)
        self._names[_folded(name)] = name
        self.places[name], self.roads[name] = Place(point, entry.rain, items), {}

    def _add_road(self, table: TomlTable, number: int) -> None:
        table.allow(_RoadEntry.model_fields)
        with table.blame():
            entry = _RoadEntry.read(table.entries)
        with table.blame("between"):
            ends = [self._named(end) for end in entry.between]
            if len(ends) != 2 or ends[0] == ends[1]:
                raise InputError(f"between should name two different places, not {ends}")
            one, other = ends
            if other in self.roads[one]:
                raise InputError(f"there is a road between {one} and {other} already; keep one")
            start, end = self.places[one].point, self.places[other].point
            if not (km := entry.km or (start and end and math.dist(start, end))):
                raise InputError(f"the road between {one} and {other} needs its length in km")
        road = Road(number, (one, other), km, entry.surface == "dirt")
        self.roads[one][other] = self.roads[other][one] = road
        self._graph.add_edge(one, other, weight=km)

    def _named(self, name: str) -> str:
        if (found := self._names.get(_folded(name))) is None:
            raise InputError(unknown("place", name, self.places))
        return found

    def _check_connected(self, tables: Mapping[str, TomlTable]) -> None:
        for name, table in tables.items():
            if not self.roads[name]:
                raise table.error("name", f"the place {name!r} has no road; add one to it")
        for name, table in tables.items():
            if self.km_between(self.depot, name) == math.inf:
                raise table.error("name", f"no roads lead from {self.depot!r} to {name!r}; add one")


def _top_table(source: str) -> TomlTable:
    if source.startswith("{"):
        try:
            return TomlTable("the map", [], json.loads(source))
        except ValueError as error:
            raise InputError(f"the map is not valid JSON: {error}", setting="map") from None
    return read_toml(VALLEY if source.casefold() == "valley" else source)


def _entries(top: TomlTable, key: str, source: str) -> list[TomlTable]:
    """The places or the roads. Python values have no lines, so messages name their index."""
    listed = top.entries.get(key, [])
    if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
        example = '{name = "Mill"}' if key == "places" else '{between = ["Mill", "Inn"], km = 5}'
        if source.startswith("{"):
            example = re.sub(r"(\w+) =", r'"\1":', example)
        raise top.error(key, f"{key} should be a list of entries such as {example}")
    if len(listed) > LIMITS[key]:
        raise top.error(key, f"{len(listed):,} {key} are over the limit of {LIMITS[key]:,}")
    tables = top.tables(key)
    if not source.startswith("{"):
        return tables
    return [TomlTable(f"the map, {key}[{at}]", [], each.entries) for at, each in enumerate(tables)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def _item(given: object, catalogue: Catalogue, depth: int = 0) -> Item:
    """From a kind's name, or from a table of `kind`, `holds` and attributes of that kind."""
    entries = given.items() if isinstance(given, dict) else [("kind", given)]
    traits = {plain_key(key): value for key, value in entries}
    if "kind" not in traits:
        raise InputError(f"the thing {given!r:.60} needs a kind")
    kind = catalogue[_choice("kind", traits.pop("kind"), catalogue)]
    holds = traits.pop("holds", [])
    traits = {name: _trait(kind, name, value, catalogue) for name, value in traits.items()}
    capacity = kind(**traits).capacity
    if not isinstance(holds, list) or len(holds) > capacity:
        raise InputError(
            f"a {kind.kind} holds a list of up to {capacity} things, not {holds!r:.60}"
        )
    if depth > MAX_NESTING:
        raise InputError(f"things are nested over {MAX_NESTING} deep")
    return Item(kind.kind, traits, tuple(_item(each, catalogue, depth + 1) for each in holds))


def _trait(kind: type[Thing], name: str, value: object, catalogue: Catalogue) -> object:
    if name not in traits_of(kind):
        raise InputError(unknown(f"attribute of a {kind.kind}", name, traits_of(kind)))
    if name in ("colour", "sells"):
        return _choice(name, value, COLOURS if name == "colour" else catalogue)
    usual = getattr(kind, name)
    if isinstance(usual, bool | str):
        if type(value) is not type(usual):
            wanted = "text" if isinstance(usual, str) else "true or false"
            raise InputError(f"a {kind.kind}'s {name} should be {wanted}, not {value!r:.60}")
    elif isinstance(value, bool) or not (isinstance(value, int | float) and 0 <= value <= 10**9):
        wanted = "a number from 0 to 1,000,000,000"
        raise InputError(f"a {kind.kind}'s {name} should be {wanted}, not {value!r:.60}")
    elif name == "minutes" and not value:
        raise InputError(f"a {kind.kind}'s minutes should be above 0")
    elif name == "capacity" and value % 1:
        raise InputError(f"a {kind.kind}'s capacity should be a whole number, not {value}")
    return value


def _choice(what: str, word: object, known: Catalogue | tuple[str, ...]) -> str:
    for name in known:
        if plain_key(name) == plain_key(str(word)):
            return name
    raise InputError(unknown("kind" if what == "sells" else what, word, known))
