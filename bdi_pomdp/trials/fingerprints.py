"""Tell whether an agent or a world is still the one that made some stored rows.

A fingerprint covers a policy's decisions, and a user's code with what it holds, names or imports.
Libraries count by name, and this package by `REVISION`. Comments, line numbers and a policy's
record of its making do not count.
"""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import itertools
import sys
import sysconfig
import types
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bdi_pomdp.policies.base import Policy

# Raise it with any change to a built-in world, rule or model that changes a trial's result.
REVISION = 1
# A class or function of ours counts by the module that it was first released in, so that moving it
# leaves stored trials valid. These are the public ones that have moved.
_RELEASED_HOMES = dict.fromkeys(("read_model", "write_model"), "bdi_pomdp.api.model_files")
# A model of ours counts by these attributes, and not by how the present release happens to hold it.
_NAMED = "state_names action_names"
_RELEASED_STATE = {
    "MDP": f"discount costs {_NAMED} start terminal pair_actions pair_durations pairs",
    "POMDP": f"costs discount {_NAMED} observation_names transitions observations rewards start",
    "Names": "kind given _names _numbers",
}
# Attributes that they gained later count only where they hold something.
_LATER_STATE = "_aliases", "labels", "query"

_PLAIN = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes)
# Bookkeeping that Python, dataclasses, abc and pickle leave on a class.
_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "_abc_impl"),
    *("__dataclass_fields__", "__dataclass_params__", "__repr__"),
}


class Fingerprint:
    """`digest` names the things' content; `modules` are the user's own that they come from."""

    def __init__(self, *things: object) -> None:
        self.modules: dict[str, types.ModuleType] = {}
        # What is handed in is the user's own, even if it was installed like a library.
        homes = (getattr(thing, "__module__", None) or "" for thing in things)
        self._packages = {home.partition(".")[0] for home in homes}
        self._packages -= {"bdi_pomdp", *sys.stdlib_module_names}
        self._seen: dict[int, tuple[int, object]] = {}
        self._hash = hashlib.sha256(f"revision {REVISION}".encode())
        pending = [iter(things)]
        while pending:
            for thing in pending[-1]:
                if type(thing) in _PLAIN:
                    self._hash.update(f"{thing!r},".encode(errors="replace"))
                else:
                    pending.append(self._parts(thing))
                    break
            else:
                pending.pop()
                self._hash.update(b";")
        self.digest = self._hash.hexdigest()[:16]

    def _parts(self, thing: object) -> Iterator[object]:
        if type(thing) is tuple:
            yield from thing
        elif id(thing) in self._seen:
            yield "again", self._seen[id(thing)][0]
        else:
            # Holding the thing keeps its id from being used again.
            self._seen[id(thing)] = len(self._seen), thing
            yield from self._contents(thing)

    def _contents(self, thing: Any) -> Iterator[object]:
        if isinstance(thing, Policy):
            yield thing.kind, thing.actions, *thing._pack()
        elif isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            yield str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).hexdigest()
        elif type(thing) in (list, dict):
            yield from thing.items() if isinstance(thing, dict) else thing
        elif type(thing) in (set, frozenset):
            yield from sorted(thing, key=repr)
        elif isinstance(thing, types.ModuleType):
            yield thing.__name__
            if self._is_own(thing.__name__):
                yield from ((k, v) for k, v in [*vars(thing).items()] if not k.startswith("__"))
        elif isinstance(thing, type | types.FunctionType):
            home, name = thing.__module__, thing.__qualname__
            ours = str(home).startswith("bdi_pomdp.")
            yield _RELEASED_HOMES.get(name, home) if ours else home, name
            if self._is_own(thing.__module__):
                yield from _definition(thing)
                if isinstance(thing, types.FunctionType):
                    yield from self._imported(thing)
        elif isinstance(thing, types.CodeType):
            yield thing.co_code, thing.co_names, thing.co_consts
        elif isinstance(thing, property):
            yield thing.fget
        elif isinstance(thing, functools.cached_property):
            yield thing.func
        else:
            yield type(thing)
            # What cannot be pickled, such as an open file, counts by its type alone.
            with suppress(Exception):
                wrapped = getattr(thing, "__wrapped__", None)
                yield _state(thing) if wrapped is None else wrapped

    def _imported(self, function: types.FunctionType) -> Iterator[object]:
        """What a function imports of the user's own code inside its body. No library is loaded."""
        for name, members in _imports(function.__code__):
            # An import may be meant to fail, in a branch that never runs or under `try`.
            with suppress(Exception, SystemExit):
                name = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
                package = name.partition(".")[0]
                spec = None if package in sys.modules else importlib.util.find_spec(package)
                places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else [None]
                if self._is_own(package, places[0]):
                    top = __import__(name, fromlist=members)
                    if self._is_own(name):
                        yield [getattr(top, each) for each in members] or [top, sys.modules[name]]

    def _is_own(self, name: str | None, file: str | None = None) -> bool:
        """Whether a module is the user's. `file` places one that is not loaded yet."""
        module, package = sys.modules.get(name or ""), (name or "").partition(".")[0]
        file = getattr(module, "__file__", file)
        if package == "bdi_pomdp" or package in sys.stdlib_module_names:
            return False
        if package not in self._packages and file and _is_installed(file):
            return False
        if module is not None and str(file).endswith(".py") and name != "__main__":
            self.modules[module.__name__] = module
        return True


def _definition(thing: type | types.FunctionType) -> Iterator[object]:
    if isinstance(thing, type):
        yield thing.__bases__
        yield from (entry for entry in vars(thing).items() if entry[0] not in _BOOKKEEPING)
        return
    yield thing.__code__, thing.__defaults__, thing.__kwdefaults__
    for cell in thing.__closure__ or ():
        with suppress(ValueError):
            yield cell.cell_contents
    yield from (thing.__globals__.get(name) for name in _names(thing.__code__))


def _names(code: types.CodeType) -> Iterator[str]:
    """The globals that the code reads. An attribute may share its name with an unrelated one."""
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _imports(code: types.CodeType) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each module that the code imports, with its leading dots, and the names taken from it."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield "." * level.argval + step.argval, members.argval or ()
    for before, step in itertools.pairwise(s for s in steps if s.opname != "PUSH_NULL"):
        if before.argval in ("import_module", "__import__") and step.opname == "LOAD_CONST":
            yield str(step.argval), ()
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _imports(constant)


def _state(thing: object) -> object:
    recipe = thing.__reduce_ex__(4)
    if isinstance(recipe, str):
        return recipe
    kind = type(thing)
    if kind.__module__.startswith("bdi_pomdp.") and kind.__name__ in _RELEASED_STATE:
        state = {name: getattr(thing, name) for name in _RELEASED_STATE[kind.__name__].split()}
        state |= {name: held for name in _LATER_STATE if (held := getattr(thing, name, None))}
        return copyreg.__newobj__, (kind,), state, None, None  # type: ignore[attr-defined]
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in recipe)


@functools.cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    in_library = path.is_relative_to(sysconfig.get_path("purelib"))
    return in_library or bool({"site-packages", "dist-packages"} & set(path.parts))
