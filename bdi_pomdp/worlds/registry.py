"""The worlds by name, ours and other packages', and how to build one from its settings."""

import functools
import inspect
import os
import sys
import typing
from collections.abc import Callable, Mapping
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic import ConfigDict, create_model

from bdi_pomdp.agents.capabilities import settings_of
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.settings import Settings, merged_settings

BUILT_IN = {
    "tileworld": "bdi_pomdp.worlds.tileworld.world:Tileworld",
    "classic": "bdi_pomdp.worlds.classic.world:ClassicTileworld",
    "city": "bdi_pomdp.worlds.city.world:City",
    "driving": "bdi_pomdp.worlds.driving.world:Driving",
    "phoenix": "bdi_pomdp.worlds.phoenix.world:Phoenix",
    "mice": "bdi_pomdp.worlds.mice.world:Mice",
    "truckworld": "bdi_pomdp.worlds.truckworld.world:Truckworld",
    "nasa": "bdi_pomdp.worlds.nasa.world:NasaTileworld",
}
DEFAULT_WORLD = "tileworld"
ENTRY_POINTS = "bdi_pomdp.worlds"

WorldMaker = Callable[..., AnyWorld]
# A name, `module:Class`, a class or a function that makes a world, or a world itself.
WorldLike = str | WorldMaker | AnyWorld


class BuiltWorld(NamedTuple):
    world: AnyWorld
    name: str
    settings: Mapping[str, object]
    """Those with plain values, as policies and reports record them."""


class _OwnSettings(Settings):
    model_config = ConfigDict(arbitrary_types_allowed=True, protected_namespaces=())


def import_object(reference: str) -> object:
    """The object that `module:name` or `path/to/file.py:name` refers to."""
    place, _, name = reference.rpartition(":")
    file = Path(place.removesuffix(".py") + ".py").expanduser()
    folder, module_name = Path.cwd(), ".".join(file.with_suffix("").parts)
    is_elsewhere = file.is_absolute() or any("." in part for part in file.parts[:-1])
    if is_elsewhere:
        folder, module_name = file.resolve().parent, file.stem
        if not os.path.isfile(file):  # noqa: PTH113 - it never raises
            raise InputError(f"cannot import {reference}: there is no file {file}")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {reference}: {type(error).__name__}: {error}") from error
    if is_elsewhere and Path(getattr(module, "__file__", None) or "").resolve() != file.resolve():
        raise InputError(f"cannot import {file}: another module is named {file.stem}; rename it")
    if not hasattr(module, name):
        public = (each for each in vars(module) if not each.startswith("_"))
        raise InputError(f"in {module_name}: {unknown('name', name, public)}")
    return getattr(module, name)


@functools.cache
def installed_worlds() -> dict[str, str]:
    """The `module:Class` of each world that a package announces. None can replace one of ours."""
    found = metadata.entry_points(group=ENTRY_POINTS)
    return {each.name.casefold(): f"{each.module}:{each.attr}" for each in found} | BUILT_IN


def world_class(world: object) -> WorldMaker:
    if isinstance(world, str):
        name = world.casefold()
        reference = world if ":" in world else BUILT_IN.get(name) or installed_worlds().get(name)
        if reference is None:
            raise InputError(unknown("world", world, [*installed_worlds(), "module:Class"]))
        world = import_object(reference)
    if not callable(world):
        raise InputError(f"a world is given by its name or its class, not {world!r}")
    return world


def world_name(world: object) -> str:
    """The name that policies and result folders record."""
    found = world_class(world)
    reference = f"{found.__module__}:{found.__qualname__}"
    if reference in BUILT_IN.values():
        return next(name for name, home in BUILT_IN.items() if home == reference)
    for name, home in installed_worlds().items():
        # A package may announce a class under a shorter path than the one that defines it.
        module, _, attribute = home.partition(":")
        if getattr(sys.modules.get(module), attribute, None) is found:
            return name
    return reference


def settings_class(world: object) -> type[Settings]:
    """A built-in world's settings, or those that a user's constructor takes."""
    return _settings_of(world_class(world))


def make_world(world: object, settings: Mapping[str, object]) -> AnyWorld:
    return world_class(world)(**dict(settings_class(world).read(settings)))


def build_world(
    world: WorldLike,
    keywords: Mapping[str, object],
    settings: Mapping[str, object] | None = None,
    /,
    **arguments: object,
) -> BuiltWorld:
    """The world that a verb is asked for. The other parameters are those of `merged_settings`."""
    if isinstance(world, str | type) or (callable(world) and not hasattr(world, "reset")):
        fields = settings_class(world)
        given = merged_settings(fields.model_fields, keywords, settings, **arguments)
        with blamed("the world"):
            built, name = make_world(world, given), world_name(world)
        used = fields.read(given).model_dump(warnings=False)
    else:
        for setting in merged_settings((), keywords, settings):
            raise InputError(f"{setting} cannot be set on a built world; give its class")
        built, name, used = cast(AnyWorld, world), world_name(type(world)), settings_of(world)
    plain = {k: v for k, v in used.items() if isinstance(v, str | int | float | None)}
    return BuiltWorld(built, name, plain)


def describe_settings(world: str) -> dict[str, str]:
    """A line of help for each setting."""
    model = settings_class(world)
    defaults = model.model_construct().model_dump(warnings=False)
    return {
        name: (field.description or "")
        + (f" Default: {defaults[name]}." if name in defaults else "")
        for name, field in model.model_fields.items()
    }


@functools.cache
def _settings_of(found: WorldMaker) -> type[Settings]:
    declared = getattr(found, "Settings", None)
    if isinstance(declared, type) and issubclass(declared, Settings):
        return declared
    try:
        hints = typing.get_type_hints(found if inspect.isfunction(found) else found.__init__)  # type: ignore[misc]
    except NameError:
        hints = {}
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(found).parameters.items():
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[name] = hints.get(name, _type_like(default)), default
    return create_model("Settings", __base__=_OwnSettings, **fields)


def _type_like(default: object) -> object:
    """The type of a setting that has no annotation. A default of 2 does not rule out 2.5."""
    if type(default) is int:
        return int | float
    return type(default) if isinstance(default, bool | float | str) else Any
