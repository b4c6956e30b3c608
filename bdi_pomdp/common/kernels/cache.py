"""Keep compiled kernels on disk."""

import hashlib
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.codegen import CPUCodegen

from bdi_pomdp.common.errors import Note
from bdi_pomdp.common.kernels.primitives import global_names

_LOCATORS = caching.CompileResultCacheImpl._locator_classes


class _ChosenFolder(_LOCATORS[0]):  # type: ignore[misc, valid-type]
    """NUMBA_CACHE_DIR, also where it is read-only, as in a container. numba would pass it over."""

    def ensure_cache_path(self) -> None:
        Path(self.get_cache_path()).mkdir(parents=True, exist_ok=True)


class _Locating(caching.CompileResultCacheImpl):
    _locator_classes = [_ChosenFolder, *_LOCATORS[1:]]  # noqa: RUF012


class KernelCache(caching.FunctionCache):
    """numba's cache, which by itself watches only a kernel's own file and trusts what it reads.

    Here an entry is keyed by all that is compiled into it, and a damaged one is compiled again.
    """

    _impl_class = _Locating

    def __init__(self, compiled: object, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._compiled = compiled
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: tuple[numba.types.Type, ...], codegen: CPUCodegen) -> str:
        parts = _contents((self._compiled, sig), self._py_func.__module__.partition(".")[0], {})
        return hashlib.sha256(repr((codegen.magic_tuple(), *parts)).encode()).hexdigest()

    def holds(self, sig: tuple[numba.types.Type, ...], codegen: CPUCodegen) -> bool:
        return self._index_key(sig, codegen) in self._cache_file._load_index()

    def save_overload(self, sig: tuple[numba.types.Type, ...], data: object) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            note_no_cache(f"they could not be saved ({error.strerror})")


class _CheckedFiles(caching.IndexDataCacheFile):
    """A checksum ties machine code to its key: a failed write can leave another key's in place."""

    def save(self, key: str, data: object) -> None:
        content = serialize.dumps(data)
        super().save(key, (hashlib.sha256(key.encode() + content).digest(), content))

    def load(self, key: str) -> object:
        # A damaged pickle can raise any error at all.
        with suppress(Exception):
            checksum, content = super().load(key)
            if checksum == hashlib.sha256(key.encode() + content).digest():
                return pickle.loads(content)
        return None

    def _load_index(self) -> dict[str, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


def _contents(thing: object, package: str, seen: dict[int, object]) -> Iterator[object]:
    """Plain values that change with whatever numba would compile in for this thing.

    That is the package's own functions, the globals that they name, and the fields and methods of
    named tuples. Libraries count by name.
    """
    parts: list[object] = []
    if isinstance(thing, str | bytes | Number | np.generic | np.dtype | None):
        yield thing
    elif isinstance(thing, np.ndarray):
        yield thing.dtype, thing.shape, thing.tobytes()
    elif isinstance(thing, tuple | set | frozenset):
        yield len(thing)
        parts += [type(thing), *(thing if isinstance(thing, tuple) else sorted(thing, key=repr))]
    elif isinstance(thing, numba.types.Type):
        yield str(thing)
        parts += [getattr(thing, "instance_class", None), *getattr(thing, "types", ())]
    elif isinstance(thing, CodeType):
        parts += [thing.co_code, thing.co_names, thing.co_consts]
    elif id(thing) not in seen:
        seen[id(thing)] = thing
        yield getattr(thing, "__name__", None)
        if str(getattr(thing, "__module__", "")).partition(".")[0] == package:
            parts += _definition(thing, package)
    for part in parts:
        yield from _contents(part, package, seen)


def _definition(thing: object, package: str) -> Iterator[object]:
    if isinstance(thing, FunctionType):
        names = global_names(thing.__code__)
        named = [thing.__globals__.get(name) for name in names]
        yield from (thing.__code__, thing.__defaults__, *named)
        yield from (cell.cell_contents for cell in thing.__closure__ or ())
        for module in named:
            if isinstance(module, ModuleType) and module.__name__.partition(".")[0] == package:
                yield from (vars(module).get(name) for name in names)
    elif isinstance(thing, type):
        yield thing.__module__, getattr(thing, "_fields", ())
        yield from (each for each in vars(thing).values() if isinstance(each, FunctionType))
    else:  # A kernel or an intrinsic.
        yield getattr(thing, "__wrapped__", None), *getattr(thing, "targetoptions", {}).items()


@cache
def note_no_cache(cause: str) -> None:
    remedy = "set NUMBA_CACHE_DIR to a writable folder with free space"
    warnings.warn(f"kernels are compiled on every run, as {cause}; {remedy}", Note, stacklevel=1)
