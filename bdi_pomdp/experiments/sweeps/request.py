"""What a user asked of `evaluate`, gathered from an experiment file and from arguments."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.settings import left_to_the_world, merged_settings
from bdi_pomdp.formats.toml import TomlTable, plain_key, read_toml
from bdi_pomdp.worlds.registry import (
    DEFAULT_WORLD,
    WorldMaker,
    settings_class,
    world_class,
    world_name,
)

# The keys that hold for the whole experiment, and those that each world may have of its own.
OPTIONS = {
    **dict.fromkeys(("title", "measure", "baseline"), str),
    **dict.fromkeys(("trials", "seed", "tuning_trials", "max_decisions"), int),
    "minimize": bool,
}
AGENT_OPTIONS = {"agents": list | str | dict, "tune": str | dict}
_NOT_AMBIGUOUS = "known", "keywords", "settings"

# Unlike `Path.is_file`, it does not raise on text that is too long for a path.
is_file = os.path.isfile

_NO_TABLE = TomlTable("", [], {})
_WorldTables = list[tuple[WorldMaker, TomlTable]]


@dataclass(frozen=True)
class Given:
    """A user's value, and the table and key that hold it if it comes from a file."""

    value: Any
    table: TomlTable | None = None
    key: str | None = None

    def blame(self) -> AbstractContextManager[None]:
        """Adds the file and line to an `InputError`."""
        return nullcontext() if self.table is None else self.table.blame(self.key)

    def locate(self, name: Any) -> Any:
        """A file that an experiment file names is looked for beside that one first."""
        beside = self.table and isinstance(name, str) and str(self.table.folder / name)
        return beside if beside and is_file(beside) else name


@dataclass(frozen=True)
class WorldRequest:
    world: WorldMaker
    agent_options: dict[str, Given]
    settings: dict[str, Given]

    @contextmanager
    def blame_setting(self) -> Iterator[None]:
        """Add the place of the setting that an `InputError` is about."""
        try:
            yield
        except InputError as error:
            with self.settings.get(error.setting or "", Given(None)).blame():
                raise


def gather(
    file: PathLike | None,
    world: object,
    arguments: Mapping[str, object],
    settings: Mapping[str, object] | None,
    keywords: Mapping[str, object] | None,
) -> tuple[dict[str, Given], list[WorldRequest]]:
    """The options and each world's request. Arguments that are not None replace the file's."""
    top = _NO_TABLE if file is None else read_toml(file)
    if file is not None and not top.entries:
        raise top.error(None, 'it is empty; write keys such as agents = ["bold", "cautious"]')
    passed = {name: Given(value) for name, value in arguments.items() if value is not None}
    named = _worlds(top)
    parts = named if world is None else _chosen(world, named)

    # A world of the file that is not chosen still makes its settings known.
    top.allow([*_setting_names([*named, *parts]), *OPTIONS, *AGENT_OPTIONS, "world"])
    usable = _setting_names(parts)
    if keywords is not None:
        kept = left_to_the_world("evaluate", usable, arguments, settings)
        passed = {name: given for name, given in passed.items() if name not in kept}
        typed = {
            k: v for k, v in passed.items() if v.value is not False and k not in _NOT_AMBIGUOUS
        }
        settings = merged_settings(usable, {**keywords, **kept}, settings, **typed)
    settings = settings or {}
    for name in settings.keys() - usable:
        raise InputError(unknown("setting", name, [*usable, *OPTIONS, *AGENT_OPTIONS]))

    requests = []
    for each, table in parts:
        own = settings_class(each).model_fields
        table.allow([*own, *AGENT_OPTIONS, "name"])
        # `agents` is the experiment's anywhere, and `seed` and its like at the top of the file.
        local = {name: object for name in own if name not in AGENT_OPTIONS}
        given = _read(top, {k: object for k in local if k not in OPTIONS}) | _read(table, local)
        given |= {name: Given(value) for name, value in settings.items() if name in own}
        agent_options = _read(top, AGENT_OPTIONS) | _read(table, AGENT_OPTIONS) | passed
        requests.append(WorldRequest(each, agent_options, given))
    return _read(top, OPTIONS) | passed, requests


def _setting_names(parts: _WorldTables) -> list[str]:
    return list({name: None for each, _ in parts for name in settings_class(each).model_fields})


def _read(table: TomlTable, kinds: Mapping[str, object]) -> dict[str, Given]:
    keys = {name: key for name in kinds if (key := plain_key(name)) in table.entries}
    return {name: Given(table.get(key, kinds[name]), table, key) for name, key in keys.items()}


def _worlds(top: TomlTable) -> _WorldTables:
    """Each world's class, and its own table."""
    names = top.get("world", str | list | dict, DEFAULT_WORLD)
    names = [names] if isinstance(names, str) else names
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        with top.blame("world"):
            return _distinct([(_checked(name), _NO_TABLE) for name in names])
    parts: _WorldTables = []
    for table in top.tables("world"):
        if (name := table.get("name", str)) is None:
            raise table.error(None, f'this world needs a name, such as name = "{DEFAULT_WORLD}"')
        with table.blame("name"):
            parts = _distinct([*parts, (_checked(name), table)])
    return parts


def _chosen(world: object, named: _WorldTables) -> _WorldTables:
    tables = {world_name(each): table for each, table in named}
    worlds = map(world_class, world if isinstance(world, list | tuple) else [world])
    return _distinct([(each, tables.get(world_name(each), _NO_TABLE)) for each in worlds])


def _checked(name: str) -> WorldMaker:
    # A file must not be able to call just any function with arguments of its choosing.
    found = world_class(name)
    if not (isinstance(found, type) and hasattr(found, "reset") and hasattr(found, "planner")):
        raise InputError(f"{name} is not a world: a class with reset, look, act, wait and planner")
    return found


def _distinct(parts: _WorldTables) -> _WorldTables:
    names = [world_name(world) for world, _ in parts]
    if not names:
        raise InputError("world is an empty list; name at least one")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the world {twice[0]} is given twice; sweep its settings instead")
    return parts
