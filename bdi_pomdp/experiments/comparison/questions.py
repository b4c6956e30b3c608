"""Models that are compared on a question of their own: a goal, a bound, or a file's property."""

import hashlib
import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.experiments.comparison import sources
from bdi_pomdp.experiments.comparison.sources import (
    BOUNDED,
    GENERAL,
    REACHABILITY,
    MDPArrays,
    Shuffle,
)
from bdi_pomdp.formats.model_files import READERS
from bdi_pomdp.formats.storm.library import storm_errors
from bdi_pomdp.formats.storm.properties import translate
from bdi_pomdp.formats.storm.reader import Constants, StormFile, typed_constants
from bdi_pomdp.formats.text import format_suffix, read_bytes, read_text
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.solvers.mdp.query import Query, checked_query

KEYS = ("objective", "goal", "avoid", "minimize", "horizon", "cost_bound", "relative")
FILE_KEYS = ("constants", "property", "properties")
INDEX = "index.json"


@dataclass(frozen=True)
class AskedArrays:
    """An MDP's arrays, with what is asked of it."""

    arrays: MDPArrays
    query: Query
    costs: bool
    start: int

    @classmethod
    def of(cls, model: MDP, options: Mapping[str, object]) -> "AskedArrays":
        start = 0 if model.start is None else int(model.start.argmax())
        return cls(MDPArrays.of(model), checked_query(model, options), model.costs, start)

    @property
    def kind(self) -> str:
        bounded = self.query.horizon is not None or self.query.cost_bound is not None
        return _kind(self.query.goal is not None, bounded)

    def build(self, shuffle: Shuffle = None) -> MDP:
        model, numbers = self.arrays.renumbered(shuffle, self.costs, self.start)
        asked = {key: value for key, value in self.query._asdict().items() if value is not None}
        if self.query.goal is not None:
            goal, avoid = (mask[np.argsort(numbers)] for mask in self.query.targets())
            asked |= {"goal": goal, "avoid": avoid if avoid.any() else None}
        model.query = asked
        return model

    def small(self) -> MDP:
        return _small(self.query._asdict(), self.arrays.discount)

    def describe(self) -> dict[str, object]:
        asked = self.query._asdict()
        if self.query.goal is not None:
            asked |= {"goal": sources.digest_of(*self.query.targets()), "avoid": None}
        shown = {key: str(value) for key, value in asked.items() if value is not None}
        return {**self.arrays.describe(), **shown}


@dataclass(frozen=True)
class FileProperty:
    """A property of a file that Storm builds. That takes long, so it waits for its turn."""

    path: Path
    constants: str
    property: str
    properties: Path | None
    kind: str
    formula: str
    query: tuple[tuple[str, object], ...]

    def build(self, shuffle: Shuffle = None) -> MDP:
        return _built(self).build(shuffle)

    def small(self) -> MDP:
        return _small(dict(self.query), 1.0)

    def describe(self) -> dict[str, object]:
        digest = hashlib.sha256(read_bytes(self.path)).hexdigest()[:16]
        return {"property": self.formula, "digest": digest} | (
            {"constants": self.constants} if self.constants else {}
        )


def is_storm_file(path: Path) -> bool:
    return READERS.get(format_suffix(path), "").startswith("storm.")


def file_properties(
    path: Path, constants: Constants, asked: str | None, properties: Path | None, lenient: bool
) -> Iterator[tuple[str, FileProperty]]:
    """The property asked for, or else each of the file's, with a name for it.

    For a file that was not named but found in a folder, be `lenient`: take only the constants
    that it has, and leave out with a note what cannot be solved.
    """
    file = StormFile.parse(path, properties)
    given = typed_constants(constants)
    if lenient:
        given = {name: value for name, value in given.items() if name in file.open_constants()}
    if asked is None and not file.properties:
        raise InputError(f"{path} names no property; give one, or a goal")
    text = ",".join(f"{name}={value}" for name, value in given.items())
    for name in [asked] if asked else file.properties:
        program, found = file.instantiated(given, file.find(name))
        try:
            with storm_errors(path):
                ours = translate(found, program is None or program.model_type.name == "MDP")
        except InputError as error:
            if asked:
                raise error.within(path) from None
            warnings.warn(f"{path}: {error.cause}, so it is left out", Note, stacklevel=2)
            continue
        query = ours.query | {"goal": ours.goal and True, "cost_bound": ours.bound}
        kind = _kind(ours.goal is not None, "horizon" in query or ours.bound is not None)
        details = kind, ours.question.formula, tuple(query.items())
        label = " ".join(filter(None, (path.name, text, name)))
        yield label, FileProperty(path, text, name, properties, *details)


def folder_files(folder: Path) -> list[tuple[Path, dict[str, object]]]:
    """The files in a folder and below it that Storm builds, each with constants from an index.

    An index lists objects with a `file` and its `constants`, and may list a file more than once.
    """
    files = sorted(path for path in folder.rglob("*") if path.is_file() and is_storm_file(path))
    if not files:
        raise InputError(f"{folder} holds no PRISM, JANI or DRN file; name its models one by one")
    index = next(
        (each / INDEX for each in (folder, folder.parent) if (each / INDEX).is_file()), None
    )
    if index is None:
        return [(path, {}) for path in files]
    try:
        entries = [
            (Path(e["file"]).name, dict(e.get("constants", {})))
            for e in json.loads(read_text(index))
        ]
    except (ValueError, TypeError, KeyError):
        raise InputError(
            f'{index} should be a list of {{"file": ..., "constants": {{...}}}}'
        ) from None
    return [
        (path, constants)
        for path in files
        for constants in [each for name, each in entries if name == path.name] or [{}]
    ]


@lru_cache(maxsize=1)
def _built(source: FileProperty) -> AskedArrays:
    file = StormFile.parse(source.path, source.properties)
    return AskedArrays.of(file.model(source.constants, source.property, None), {})


def _kind(has_goal: bool, bounded: bool) -> str:
    return BOUNDED if bounded else REACHABILITY if has_goal else GENERAL


def _small(query: Mapping[str, object], discount: float) -> MDP:
    """A small grid with a question of the same form, to load the same kernels."""
    problem = sources.FAMILIES["grid"](6)
    model = MDP(problem.transitions, -problem.rewards, discount, costs=True)
    small = {"goal": [35], "avoid": None, "horizon": 3, "cost_bound": 12}
    model.query = {key: small.get(key, value) for key, value in query.items() if value is not None}
    return model
