"""Decide, call by call, whether a kernel is interpreted or compiled.

Nobody knows beforehand whether a small model is easy. So a package's kernels are interpreted until
that has cost a part of what compiling them would. The call under way is then made again, compiled.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, update_wrapper
from pathlib import Path
from types import FunctionType
from typing import Any, cast

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.kernels import waits
from bdi_pomdp.common.kernels.primitives import Function

MODE = "BDI_POMDP_KERNELS"


@dataclass
class Patience:
    """The CPU seconds of interpreting that are left, and the size of a small model's arguments."""

    seconds: float
    most_bytes: int


# Tests hold these packages' kernels equal both ways. The others' always have much to do.
_patience = {
    "bdi_pomdp.models": Patience(1.0, 2**20),
    "bdi_pomdp.solvers.mdp": Patience(2.0, 2**20),
    "bdi_pomdp.solvers.pomdp": Patience(8.0, 2**22),
}
# After this many in all, it is worth importing numba to load kernels that are on disk.
_PATIENCE_IF_STORED = 0.15
_COMPILER = f"{__package__}.compiler"
_insisting: set[object] = set()


def kernel(**options: object) -> Callable[[Function], Function]:
    """`numba.njit`, cached and without the GIL. Indexing is unchecked: validate shapes first."""

    def decorate(function: Function) -> Function:
        return cast(Function, Kernel(cast(FunctionType, function), options))

    return decorate


@contextmanager
def always_compiled() -> Iterator[None]:
    """In the block, no kernel is interpreted."""
    marker = object()
    _insisting.add(marker)
    try:
        yield
    finally:
        _insisting.remove(marker)


def _compiled_only() -> bool:
    mode = os.environ.get(MODE) or "auto"
    if mode not in ("auto", "compiled"):
        raise InputError(f"{MODE} should be auto or compiled, not {mode!r}")
    return mode == "compiled" or bool(_insisting)


class Kernel:
    """A function in numba's subset of Python. numba is imported only if it must be compiled."""

    spent_by_all = 0.0

    def __init__(self, function: FunctionType, options: dict[str, object]) -> None:
        update_wrapper(self, function)
        # numba looks for these two names on a function that it may inline.
        self.py_func, self.targetoptions = function, options
        debugging = os.environ.get("NUMBA_DISABLE_JIT") == "1"
        self._run: Callable[..., object] = function if debugging else self._choose
        module = function.__module__
        own = (each for package, each in _patience.items() if module.startswith(f"{package}."))
        self._patience, self._missing = next(own, Patience(0.0, 0)), False

    def __call__(self, *arguments: object, **named: object) -> object:
        return self._run(*arguments, **named)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @cached_property
    def compiled(self) -> Any:
        """A `compiler.Compiled`, which mypy would take for a method."""
        with waits.waiting():
            from bdi_pomdp.common.kernels.compiler import entry

            return entry(self)

    @property
    def _numba_type_(self) -> object:
        """Lets any function that numba compiles call this one."""
        from bdi_pomdp.common.kernels.compiler import callee

        return callee(self)._numba_type_

    def _choose(self, *arguments: object, **named: object) -> object:
        if not _compiled_only() and not named and self._patience.seconds > 0:
            from bdi_pomdp.common.kernels.interpreter import Abandoned, interpret

            with waits.waiting(), suppress(Abandoned):
                while (seconds := self._seconds_allowed(arguments)) > 0:
                    with suppress(TimeoutError), self._charging():
                        return interpret(self, arguments, seconds, self._patience.most_bytes)
        self._run = compiled = self.compiled
        result = compiled(*arguments, **named)
        if compiled.stats.cache_misses:
            self._patience.seconds = 0.0  # The job is not small, and its next run should be fast.
        return result

    @contextmanager
    def _charging(self) -> Iterator[None]:
        began = time.thread_time()
        try:
            yield
        finally:
            seconds = time.thread_time() - began
            self._patience.seconds -= seconds
            Kernel.spent_by_all += seconds

    def _seconds_allowed(self, arguments: tuple[object, ...]) -> float:
        left = self._patience.seconds
        if left > 0 and not self._missing and (_COMPILER in sys.modules or self._may_be_stored):
            if _COMPILER not in sys.modules and Kernel.spent_by_all < _PATIENCE_IF_STORED:
                return _PATIENCE_IF_STORED - Kernel.spent_by_all
            if self.compiled.is_stored(arguments):
                return 0.0
            self._missing = True
        return left

    @cached_property
    def _may_be_stored(self) -> bool:
        """Whether any of numba's cache folders has a file in this kernel's name."""
        source = Path(self.py_func.__code__.co_filename)
        name = f"{source.stem}.{self.py_func.__qualname__}-*.nbi"
        if chosen := os.environ.get("NUMBA_CACHE_DIR"):
            root = Path(chosen)
        elif os.access(source.parent, os.W_OK):
            return any((source.parent / "__pycache__").glob(name))
        else:
            from platformdirs import user_cache_path

            root = user_cache_path("numba", appauthor=False)
        folders = root.glob(f"{source.parent.name}_*")
        return any(any(each.glob(name)) for each in folders)
