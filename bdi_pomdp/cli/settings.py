"""Turn a world's settings into flags."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Annotated, Any

import typer

from bdi_pomdp.common.errors import InputError

Command = Callable[..., int | None]

_SET_HELP = "Any setting of the world, also one that shares a name with a flag. May be repeated."


def add_setting_flags(command: Command, arguments: Sequence[str]) -> Command:
    """Give a command that takes `settings` the flag --set, and one for each setting of the world.

    The command receives the settings that were typed, as text, or None if there were none.
    """
    own = inspect.signature(command).parameters
    if "settings" not in own:
        return command

    from bdi_pomdp.common.settings import ambiguity_note, kept_by_the_world, kept_note
    from bdi_pomdp.worlds.registry import DEFAULT_WORLD, describe_settings

    words = [part for word in arguments for part in word.split("=", word.startswith("--"))]
    world = next((name for flag, name in pairwise(words) if flag == "--world"), DEFAULT_WORLD)
    described = describe_settings(world)
    assigned = {pair.partition("=")[0].strip() for flag, pair in pairwise(words) if flag == "--set"}
    assigned = {name.replace("-", "_") for name in assigned}
    yielded = kept_by_the_world(arguments[0], described, assigned)
    taken = {*own, "set", "json", "help"} - {"settings", "context", *yielded}
    # Prefixed, so that no setting's name can collide with the command's parameters.
    flags = [
        _parameter(f"world_{name}", str | None, _flag(name), text, "X")
        for name, text in described.items()
        if name not in taken
    ]
    flags.append(_parameter("pairs", list[str] | None, "--set", _SET_HELP, "NAME=VALUE"))

    @functools.wraps(command)
    def with_flags(pairs: list[str] | None, **given: Any) -> int | None:
        typed = {name: given.pop(f"world_{name}", None) for name in described}
        settings = {name: text for name, text in typed.items() if text is not None}
        for name, text in read_pairs("--set", pairs or []).items():
            if (name := name if name in described else name.replace("-", "_")) in settings:
                raise InputError(f"the setting {name} is given twice; keep one")
            settings[name] = text
        for name in sorted(taken & described.keys() - settings.keys()):
            if _flag(name) in words:
                warnings.warn(ambiguity_note(name), stacklevel=1)
        for name in sorted(settings.keys() & yielded):
            warnings.warn(kept_note(name), stacklevel=1)
        return command(**given, settings=settings or None)

    kept = [parameter for name, parameter in own.items() if name not in ("settings", *yielded)]
    with_flags.__signature__ = inspect.Signature([*kept, *flags])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in [*kept, *flags]}
    return with_flags


def read_pairs(flag: str, items: Iterable[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items:
        name, equals, value = map(str.strip, item.partition("="))
        if not (equals and name and value):
            raise InputError(f"{flag} takes NAME=VALUE, not {item!r}")
        if pairs.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name} twice; keep one")
    return pairs


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parameter(name: str, kind: object, flag: str, help: str, metavar: str) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(flag, help=help, metavar=metavar)]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
