"""Validated settings, whose errors are one line each."""

import warnings
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError

from bdi_pomdp.common.errors import Give, InputError, Note, unknown

# Each verb's arguments that came after a world could have a setting of the same name.
_YOUNGER_ARGUMENTS = {
    "evaluate": ("max_decisions",),
    "learn": ("time_limit", "experience", "scheduler", "encoding", "report"),
}


class Settings(BaseModel):
    """Frozen, hashable settings. Values may come as text, as they do from flags."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls, given: Mapping[str, object]) -> Self:
        """Validate, or raise an `InputError` about the first setting that is wrong."""
        for name, value in given.items():
            if name not in cls.model_fields:
                raise InputError(unknown("setting", name, cls.model_fields), setting=name)
            if isinstance(value, bool) and cls.model_fields[name].annotation in (int, float):
                raise InputError(f"{name} should be a number, not {value}", setting=name)
        try:
            return cls(**given)
        except ValidationError as error:
            raise _complaint(error.errors()[0]) from None


def merged_settings(
    known: Collection[str],
    keywords: Mapping[str, object],
    settings: Mapping[str, object] | None,
    /,
    **arguments: object,
) -> dict[str, object]:
    """A world's settings, from a verb's bare keywords and its `settings={...}`.

    `known` names the world's settings. `arguments` are the verb's own, None where left out: one
    that shares a setting's name stays the verb's, with a note.
    """
    is_mapping = isinstance(settings, Mapping)
    if (
        settings is not None
        and "settings" in known
        and not (is_mapping and {*settings} <= {*known})
    ):
        settings = {"settings": settings}
    elif not (is_mapping or settings is None):
        raise InputError(f"settings should be a dict of names and values, not {settings!r:.80}")
    settings = settings or {}
    for name in keywords.keys() & settings.keys():
        raise InputError(f"the setting {name} is given twice; keep one", setting=name)
    for name, value in arguments.items():
        if value is not None and name in known and name not in settings:
            warnings.warn(ambiguity_note(name), stacklevel=3)
    return {**keywords, **settings}


def kept_by_the_world(verb: str, known: Collection[str], explicit: Collection[str]) -> list[str]:
    """The verb's arguments whose bare keyword or flag means the world's setting, as it always has.

    Giving that setting `explicit`ly, in `settings` or by --set, frees the name for the verb.
    """
    return [name for name in _YOUNGER_ARGUMENTS.get(verb, ()) if name in {*known} - {*explicit}]


def left_to_the_world(
    verb: str, known: Collection[str], arguments: Mapping[str, object], settings: object
) -> dict[str, object]:
    """Those of the verb's arguments that are given and are the world's, each with a note."""
    kept = kept_by_the_world(verb, known, settings if isinstance(settings, Mapping) else ())
    given = {name: arguments[name] for name in kept if arguments.get(name) is not None}
    for name in given:
        warnings.warn(kept_note(name), stacklevel=4)
    return given


def kept_note(name: str) -> Note:
    cause = f"{name} is taken as the world's setting, and not as the run's own"
    return Note(cause, remedies=[Give("settings", {name: "VALUE"}, "to free the name", "--set")])


def ambiguity_note(name: str) -> Note:
    cause = f"{name} is taken as the run's own, but the world has a setting of that name"
    return Note(cause, remedies=[Give("settings", {name: "VALUE"}, "for the world's", "--set")])


def _complaint(problem: Mapping[str, Any]) -> InputError:
    wanted = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        # A check on several settings at once may say which of them to blame.
        raised = problem.get("ctx", {}).get("error")
        return raised if isinstance(raised, InputError) else InputError(wanted)
    name = str(problem["loc"][0])
    if problem["type"] == "missing":
        return InputError(f"the setting {name} needs a value", setting=name)
    if problem["type"] in ("int_parsing", "int_from_float", "int_type"):
        wanted = "should be a whole number"
    elif problem["type"] in ("float_parsing", "float_type"):
        wanted = "should be a number"
    return InputError(f"{name} {wanted}" + _received(problem), setting=name)


def _received(problem: Mapping[str, Any]) -> str:
    value = problem["input"]
    shown = value if problem["type"].startswith(("less_than", "greater_than")) else repr(value)
    if problem.get("ctx", {}).get("le") == 1 and 1 < float(value) <= 100:
        return f", not {shown}; did you mean {float(value) / 100:g}?"
    return f", not {shown}"


def _read_span(value: object) -> tuple[int, int]:
    if isinstance(value, str):
        value = value.replace("–", "-").replace("..", "-").replace(":", "-").split("-")
    ends = list(value) if isinstance(value, list | tuple) else [value]
    try:
        low, high = (int(str(end)) for end in (ends * 2 if len(ends) == 1 else ends))
    except ValueError:
        raise ValueError("should be a whole number or a range such as 60-240") from None
    if not 1 <= low <= high <= 10**9:
        raise ValueError("should run from low to high, between 1 and 1,000,000,000")
    return low, high


# The two ends of a uniform whole number, written "60-240".
Span = Annotated[
    tuple[int, int],
    BeforeValidator(_read_span),
    PlainSerializer(lambda ends: f"{ends[0]}-{ends[1]}", return_type=str),
]
