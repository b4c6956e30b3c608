"""The errors and warnings that users meet, and help with wording them."""

import difflib
import itertools
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

# Suggesting the nearest of more names than this would delay the error.
_MAX_SUGGESTIONS = 10_000


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause and the remedy."""


class ConvergenceWarning(UserWarning):
    """A solver stopped before it reached the tolerance."""


class Note(UserWarning):
    """The work goes on, but the user should know this. The command line prints it as one line."""


def unknown(kind: str, name: object, known: Iterable[object]) -> str:
    """Word the complaint about a name that is not known, with the nearest one that is."""
    names = [str(each) for each in itertools.islice(known, _MAX_SUGGESTIONS)]
    folded = {each.casefold(): each for each in names}
    near = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    if near:
        return f"unknown {kind} {name!r}; did you mean {folded[near[0]]!r}?"
    if not names:
        return f"unknown {kind} {name!r}"
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return f"unknown {kind} {name!r}; choose from {listed}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise missing_extra(module, extra) from error


def missing_extra(module: str, extra: str) -> InputError:
    return InputError(
        f'this needs {module}; in the project\'s folder, run: pip install ".[{extra}]"'
    )
