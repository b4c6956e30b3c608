"""Find the place in a user's code where an exception arose."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bdi_pomdp.common.errors import InputError

_PACKAGE = Path(__file__).parent.parent


def users_frame(error: BaseException) -> traceback.FrameSummary | None:
    """The deepest place outside this package that the error passed."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return next((each for each in frames if _PACKAGE not in Path(each.filename).parents), None)


@contextmanager
def blamed(what: str) -> Iterator[None]:
    """Turn an exception in a user's code into one line that says where it was raised."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        frame = users_frame(error)
        place = f" in {frame.name} ({frame.filename}, line {frame.lineno})" if frame else ""
        raise InputError(f"{what} failed{place}: {type(error).__name__}: {error}") from error
