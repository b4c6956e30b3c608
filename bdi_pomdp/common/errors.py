"""The errors and warnings that users meet, and help with wording them."""

import difflib
import itertools
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

# Suggesting the nearest of more names than this would delay the error.
_MAX_SUGGESTIONS = 10_000


class Give(NamedTuple):
    """A remedy: an argument to pass. Python and the command line each spell it their own way."""

    name: str
    value: object = True
    """A value, or a placeholder in capitals such as "N". A mapping stands for NAME=VALUE pairs."""
    remark: str = ""
    """Words that follow, such as "below 1"."""
    flag: str = ""
    """The flag, where it is not the argument's name."""

    def in_python(self) -> str:
        return f"{self.name}={_python_value(self.value)} {self.remark}".rstrip()

    def on_command_line(self) -> str:
        value = self.value
        if isinstance(value, Mapping):
            value = ",".join(f"{name}={each}" for name, each in value.items())
        flag = self.flag or f"--{self.name.replace('_', '-')}"
        return " ".join(filter(None, (flag, "" if value is True else str(value), self.remark)))


def _python_value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{k!r}: {_python_value(v)}" for k, v in value.items()) + "}"
    return value if isinstance(value, str) and value.isupper() else repr(value)


class Advice(Exception):
    """A cause and its remedies, kept apart so that nothing has to read a message's text.

    `setting` names the setting or argument at fault. A remedy that is a plain string reads the
    same everywhere.
    """

    def __init__(
        self, *cause: object, setting: str | None = None, remedies: Iterable[Give | str] = ()
    ) -> None:
        super().__init__(*cause)
        self.setting, self.remedies = setting, tuple(remedies)

    @property
    def cause(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return self.worded(Give.in_python)

    def worded(self, spell: Callable[[Give], str]) -> str:
        """The message, with each argument spelt for one front end."""
        words = [each if isinstance(each, str) else f"give {spell(each)}" for each in self.remedies]
        return f"{self.cause}; {', or '.join(words)}" if words else self.cause

    def within(self, place: object) -> "InputError":
        """The same complaint, with the file, line or name in which it arose put first."""
        return InputError(f"{place}: {self.cause}", setting=self.setting, remedies=self.remedies)


class InputError(Advice, ValueError):
    """Something the user supplied cannot be used. The message names the cause and the remedy.

    Example:
        >>> import bdi_pomdp as bp
        >>> try:
        ...     bp.Tileworld(dynamsim=40)
        ... except bp.InputError as error:
        ...     print(error)
        unknown setting 'dynamsim'; did you mean 'dynamism'?
    """


class ConvergenceWarning(Advice, UserWarning):
    """A solver stopped before it reached the tolerance. Its result says why in `stopped`.

    Example:
        >>> import warnings
        >>> import bdi_pomdp as bp
        >>> with warnings.catch_warnings(action="error", category=bp.ConvergenceWarning):
        ...     bp.solve(bp.MDP([[[1]]], rewards=[[1]], discount=0.5)).converged
        True
    """


class Note(Advice, UserWarning):
    """The work goes on, but the user should know this. The command line prints it as one line.

    Example:
        >>> import warnings
        >>> import bdi_pomdp as bp
        >>> with warnings.catch_warnings(record=True, action="always", category=bp.Note) as notes:
        ...     policy = bp.compile(model="paper", grid=3, noise=0.1)
        >>> print(notes[-1].message)
        the paper model takes every look as true; the monitor model allows for noise
    """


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
