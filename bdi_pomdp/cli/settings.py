"""Turn a world's settings into flags."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer


def add_setting_flags(command: Callable[..., Any], arguments: Sequence[str]) -> Callable[..., Any]:
    """Give a command that takes `**settings` one flag for each setting of the chosen world.

    The command receives only the settings that were typed, as text.
    """
    own = inspect.signature(command).parameters
    if "settings" not in own:
        return command

    from bdi_pomdp.worlds.registry import describe_settings

    described = describe_settings(_chosen_world(arguments) if "world" in own else "tileworld")
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                str | None, typer.Option(f"--{name.replace('_', '-')}", help=text, metavar="X")
            ],
        )
        for name, text in described.items()
        if name not in own
    ]

    @functools.wraps(command)
    def with_flags(**given: Any) -> Any:
        return command(**{k: v for k, v in given.items() if k in own or v is not None})

    kept = [parameter for name, parameter in own.items() if name != "settings"]
    with_flags.__signature__ = inspect.Signature([*kept, *flags])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in [*kept, *flags]}
    return with_flags


def _chosen_world(arguments: Sequence[str]) -> str:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if argument == "--world" and following:
            return following
        if argument.startswith("--world="):
            return argument.removeprefix("--world=")
    return "tileworld"
