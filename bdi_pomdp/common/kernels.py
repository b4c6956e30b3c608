"""Compile numeric kernels once and keep them on disk."""

import hashlib
import inspect
import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from bdi_pomdp.common.errors import Note

Function = TypeVar("Function", bound=Callable[..., Any])


class _FirstCompilation(event.Listener):
    """Logs once that the wait is for the compiler, which can be silent for half a minute."""

    told = False

    def on_start(self, started: Any) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("bdi_pomdp.")
        if ours and not self.told:
            self.told = True
            logging.getLogger("bdi_pomdp").info("compiling kernels; later runs will reuse them")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def kernel(*, uses: Sequence[Any] = (), **options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached and without the GIL. Indexing is unchecked: validate shapes first.

    numba watches only a kernel's own file. List in `uses` the other files, modules or functions
    that are compiled into it, so that a change there cannot leave a stale cache.
    """

    def decorate(function: Function) -> Function:
        if uses:
            function.__qualname__ += f"_{source_digest(uses)}"
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return cast(Function, numba.njit(cache=True, **settings)(function))
        except RuntimeError:
            warnings.warn(
                "kernels are compiled on every run; set NUMBA_CACHE_DIR to a writable folder",
                Note,
                stacklevel=1,
            )
            return cast(Function, numba.njit(**settings)(function))

    return decorate


def source_digest(parts: Sequence[Any]) -> str:
    """A short hash of the files that are, or define, these paths, modules or functions."""
    sources = (getattr(part, "py_func", part) for part in parts)
    files = (each if isinstance(each, Path) else Path(inspect.getfile(each)) for each in sources)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
