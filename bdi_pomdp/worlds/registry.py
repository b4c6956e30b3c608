"""Turn a world's name, or `module:Class`, into its class and its validated settings."""

import functools
import inspect
import sys
import typing
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, create_model

from bdi_pomdp.agents.protocols import World
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.settings import Settings

BUILT_IN = {
    "tileworld": "bdi_pomdp.worlds.tileworld.world:Tileworld",
    "classic": "bdi_pomdp.worlds.classic.world:ClassicTileworld",
    "city": "bdi_pomdp.worlds.city.world:City",
}

WorldLike = str | type


class _OwnSettings(Settings):
    model_config = ConfigDict(arbitrary_types_allowed=True, protected_namespaces=())


def import_object(reference: str) -> Any:
    """The object that `module:name` refers to. The working folder is searched too."""
    module_name, _, name = reference.rpartition(":")
    module_name = module_name.removesuffix(".py").replace("/", ".")
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = import_module(module_name)
    except Exception as error:
        raise InputError(f"cannot import {reference}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        public = (each for each in vars(module) if not each.startswith("_"))
        raise InputError(f"in {module_name}: {unknown('name', name, public)}")
    return getattr(module, name)


def world_class(world: WorldLike) -> Any:
    if isinstance(world, str):
        reference = BUILT_IN.get(world.casefold(), world)
        if ":" not in reference:
            raise InputError(unknown("world", world, [*BUILT_IN, "module:Class"]))
        world = import_object(reference)
    if not callable(world):
        raise InputError(f"a world is given by its name or its class, not {world!r}")
    return world


def world_name(world: WorldLike) -> str:
    """The name that policies and result folders record."""
    found = world_class(world)
    reference = f"{found.__module__}:{found.__qualname__}"
    return next((name for name, home in BUILT_IN.items() if home == reference), reference)


def settings_class(world: WorldLike) -> type[Settings]:
    """A built-in world's settings, or those that a user's constructor takes."""
    return _settings_of(world_class(world))


def make_world(world: WorldLike, settings: Mapping[str, Any]) -> World:
    return world_class(world)(**dict(settings_class(world).read(settings)))


def describe_settings(world: WorldLike) -> dict[str, str]:
    """A line of help for each setting."""
    model = settings_class(world)
    defaults = model.model_construct().model_dump(warnings=False)
    return {
        name: (field.description or "")
        + (f" Default: {defaults[name]}." if name in defaults else "")
        for name, field in model.model_fields.items()
    }


@functools.cache
def _settings_of(found: Any) -> type[Settings]:
    declared = getattr(found, "Settings", None)
    if isinstance(declared, type) and issubclass(declared, Settings):
        return declared
    try:
        hints = typing.get_type_hints(found if inspect.isfunction(found) else found.__init__)
    except NameError:
        hints = {}
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(found).parameters.items():
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[name] = hints.get(name, _type_like(default)), default
    return create_model("Settings", __base__=_OwnSettings, **fields)


def _type_like(default: Any) -> Any:
    """The type of a setting that has no annotation. A default of 2 does not rule out 2.5."""
    if type(default) is int:
        return int | float
    return type(default) if isinstance(default, bool | float | str) else Any
