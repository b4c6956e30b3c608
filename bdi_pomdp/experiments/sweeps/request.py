"""What a user asked of `evaluate`, gathered from an experiment file and from arguments."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.toml import TomlTable, plain_key, read_toml
from bdi_pomdp.worlds.registry import settings_class, world_class, world_name

# The keys that hold for the whole experiment, and those that each world may have of its own.
OPTIONS: dict[str, Any] = {
    "title": str,
    "trials": int,
    "seed": int,
    "measure": str,
    "minimize": bool,
    "baseline": str,
    "tuning_trials": int,
}
LINE_UP: dict[str, Any] = {"agents": (list, str, dict), "tune": (str, dict)}


@dataclass(frozen=True)
class Given:
    """A value, and where it came from."""

    value: Any
    blame: Callable[[], AbstractContextManager[Any]] = nullcontext
    """Adds the file and line to an `InputError`."""
    folder: Path | None = None

    def locate(self, name: Any) -> Any:
        """A file that an experiment file names is looked for beside that one first."""
        if self.folder is not None and isinstance(name, str) and is_file(self.folder / name):
            return str(self.folder / name)
        return name


@dataclass(frozen=True)
class WorldRequest:
    world: Any
    line_up: dict[str, Given]
    settings: dict[str, Given]

    @contextmanager
    def blame_setting(self) -> Iterator[None]:
        """Add the place of the setting that an `InputError` names first."""
        try:
            yield
        except InputError as error:
            named = [word for word in str(error).split() if word in self.settings]
            with self.settings[named[0]].blame() if named else nullcontext():
                raise


def is_file(path: PathLike) -> bool:
    try:
        return Path(path).is_file()
    except (OSError, ValueError):
        return False


def gather(
    file: PathLike | None, world: Any, options: Mapping[str, Any], settings: Mapping[str, Any]
) -> tuple[dict[str, Given], list[WorldRequest]]:
    """The options and each world's request. Arguments that are not None replace the file's."""
    top = TomlTable("", [], {}) if file is None else read_toml(file)
    if file is not None and not top.entries:
        raise top.error(None, 'it is empty; write keys such as agents = ["bold", "cautious"]')
    folder = None if file is None else Path(file).parent
    passed = {name: Given(value) for name, value in options.items() if value is not None}
    named = _worlds(top)
    parts = named if world is None else _chosen(world, named)

    # A world that --world leaves out still makes its settings known.
    known = {
        name: None for each, _ in [*named, *parts] for name in settings_class(each).model_fields
    }
    top.allow([*known, *OPTIONS, *LINE_UP, "world"])
    usable = {name: None for each, _ in parts for name in settings_class(each).model_fields}
    for name in settings.keys() - usable.keys():
        raise InputError(unknown("setting", name, [*usable, *OPTIONS, *LINE_UP]))

    requests = []
    for each, table in parts:
        own = dict.fromkeys(settings_class(each).model_fields)
        table.allow([*own, *LINE_UP, "name"])
        # At the top of the file, `seed` and its like are the experiment's.
        shared = {name: None for name in own if name not in OPTIONS}
        given = _read(top, shared, folder) | _read(table, own, folder)
        given |= {name: Given(value) for name, value in settings.items() if name in own}
        line_up = _read(top, LINE_UP, folder) | _read(table, LINE_UP, folder)
        line_up |= {name: value for name, value in passed.items() if name in LINE_UP}
        requests.append(WorldRequest(each, line_up, given))
    return _read(top, OPTIONS, folder) | passed, requests


def _read(table: TomlTable, kinds: Mapping[str, Any], folder: Path | None) -> dict[str, Given]:
    found = {}
    for name, kind in kinds.items():
        if (key := plain_key(name)) in table.entries:
            value = table.entries[key] if kind is None else table.get(key, kind)
            found[name] = Given(value, partial(table.blame, key), folder)
    return found


def _worlds(top: TomlTable) -> list[tuple[Any, TomlTable]]:
    """Each world's class, and its own table."""
    names, empty = top.get("world", (str, list, dict), "tileworld"), TomlTable("", [], {})
    names = [names] if isinstance(names, str) else names
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        with top.blame("world"):
            return _distinct([(_checked(name), empty) for name in names])
    parts: list[tuple[Any, TomlTable]] = []
    for table in top.tables("world"):
        if (name := table.get("name", str)) is None:
            raise table.error(None, 'this world needs a name, such as name = "tileworld"')
        with table.blame("name"):
            parts = _distinct([*parts, (_checked(name), table)])
    return parts


def _chosen(world: Any, named: list[tuple[Any, TomlTable]]) -> list[tuple[Any, TomlTable]]:
    tables = {world_name(each): table for each, table in named}
    worlds = map(world_class, world if isinstance(world, list | tuple) else [world])
    empty = TomlTable("", [], {})
    return _distinct([(each, tables.get(world_name(each), empty)) for each in worlds])


def _checked(name: str) -> Any:
    # A file must not be able to call just any function with arguments of its choosing.
    found = world_class(name)
    if not (isinstance(found, type) and hasattr(found, "reset") and hasattr(found, "planner")):
        raise InputError(f"{name} is not a world: a class with reset, look, act, wait and planner")
    return found


def _distinct(parts: list[tuple[Any, TomlTable]]) -> list[tuple[Any, TomlTable]]:
    names = [world_name(world) for world, _ in parts]
    if not names:
        raise InputError("world is an empty list; name at least one")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the world {twice[0]} is given twice; sweep its settings instead")
    return parts
