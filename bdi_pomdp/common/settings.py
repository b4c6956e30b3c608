"""Validated settings, whose errors are one line each."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, ValidationError

from bdi_pomdp.common.errors import InputError, unknown


class Settings(BaseModel):
    """Frozen, hashable settings. Values may come as text, as they do from flags."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Validate, or raise an `InputError` about the first setting that is wrong."""
        for name, value in given.items():
            if name not in cls.model_fields:
                raise InputError(unknown("setting", name, cls.model_fields))
            if isinstance(value, bool) and cls.model_fields[name].annotation in (int, float):
                raise InputError(f"{name} should be a number, not {value}")
        try:
            return cls(**given)
        except ValidationError as error:
            problem = error.errors()[0]
            if not problem["loc"]:
                raise InputError(problem["msg"].removeprefix("Value error, ")) from None
            name = str(problem["loc"][0])
            wanted = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if problem["type"] in ("int_parsing", "int_from_float", "int_type"):
                wanted = "should be a whole number"
            elif problem["type"] in ("float_parsing", "float_type"):
                wanted = "should be a number"
            elif problem["type"] == "missing":
                raise InputError(f"the setting {name} needs a value") from None
            raise InputError(f"{name} {wanted}" + _received(problem)) from None


def _received(problem: Mapping[str, Any]) -> str:
    value = problem["input"]
    shown = value if problem["type"].startswith(("less_than", "greater_than")) else repr(value)
    if problem.get("ctx", {}).get("le") == 1 and 1 < float(value) <= 100:
        return f", not {shown}; did you mean {float(value) / 100:g}?"
    return f", not {shown}"


def _read_span(value: Any) -> tuple[int, int]:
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
