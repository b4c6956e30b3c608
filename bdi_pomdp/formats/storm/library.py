"""Call stormpy so that it prints nothing, and fails with one line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, TypeAlias

from bdi_pomdp.common.errors import InputError, import_extra

# stormpy ships no types for its models, programs and formulas.
StormObject: TypeAlias = Any


def stormpy() -> ModuleType:
    module = import_extra("stormpy", "storm")
    if not hasattr(module, "instantiate_constants"):
        raise InputError("this needs stormpy 2; run: pip install --upgrade stormpy")
    return module


@contextmanager
def storm_errors(place: object) -> Iterator[None]:
    """Storm logs to standard output, which is for our results."""
    storm = stormpy()
    level = storm.developer.get_log_level()
    storm.developer.set_log_level(storm.developer.LogLevel.OFF)
    try:
        yield
    except (RuntimeError, IndexError, storm.exceptions.StormError) as error:
        text = re.sub(r"\w+Exception: ", "", str(error)).partition("\nNote that")[0]
        text = " ".join(word for word in text.split() if word != "^")
        if at := re.match(r"Parsing error at (\d+):\d+: (.*)", text):
            raise InputError(f"{place}, line {at[1]}: {at[2][:300]}") from None
        raise InputError(f"{place}: {text[:300]}") from None
    finally:
        storm.developer.set_log_level(level)
