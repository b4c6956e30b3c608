"""Check the arguments that several functions take, so that all read and refuse them alike."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from bdi_pomdp.common.errors import InputError, unknown


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """The value as an int. A float such as 1e6 will do."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    whole = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else None
    if whole is None or not least <= whole <= (math.inf if most is None else most):
        span = f", {least:,} or more" if most is None else f" from {least:,} to {most:,}"
        raise InputError(f"{name} should be a whole number{span}, not {value!r:.80}", setting=name)
    return whole


def checked_tolerance(tolerance: object) -> float:
    if not (isinstance(tolerance, Real) and 0 < float(tolerance) < math.inf):
        raise InputError(f"tolerance should be a number above 0, such as 1e-6, not {tolerance!r}")
    return float(tolerance)


def checked_time_limit(time_limit: object) -> float:
    """The limit in seconds, which is infinite for None."""
    if time_limit is None:
        return math.inf
    if not (isinstance(time_limit, Real) and float(time_limit) >= 0):
        raise InputError(f"time_limit should be a number of seconds, 0 or more, not {time_limit!r}")
    return float(time_limit)


def plain_name(name: object) -> str:
    """A name as we spell it: in lower case, and with - for _."""
    return str(name).strip().casefold().replace("_", "-")


def one_of(kind: str, name: object, known: Iterable[str]) -> str:
    """The known name that is meant, or an error that suggests the nearest."""
    names = list(known)
    if plain_name(name) not in names:
        raise InputError(unknown(kind, name, names))
    return plain_name(name)


def split_names(text: str) -> list[str]:
    """The words between commas."""
    return [name.strip() for name in text.split(",") if name.strip()]
