"""Compile kernels with numba, and spare it the work that nobody would use.

By itself, numba gives every function two wrappers, optimises it with all its callees, and makes
machine code of it; and then does so again within each caller. Here only a kernel that Python calls
gets a wrapper, and it is optimised once, with everything that it calls.
"""

import gc
import logging
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from llvmlite.binding import Linkage, ModuleRef
from numba.core import codegen, compiler, event, registry, types
from numba.extending import intrinsic

from bdi_pomdp.common.kernels import waits
from bdi_pomdp.common.kernels.cache import KernelCache, note_no_cache
from bdi_pomdp.common.kernels.dispatch import Kernel
from bdi_pomdp.common.kernels.primitives import Primitive, prange, translated_globals

# Left unset, `fastmath` would be taken from whichever caller happened to be compiled first.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "fastmath": False}


class Compiled(registry.CPUDispatcher):
    """A kernel that Python calls, which is kept on disk."""

    _cache: object
    targetctx: Any

    def is_stored(self, arguments: tuple[object, ...]) -> bool:
        signature = tuple(map(self.typeof_pyval, arguments))
        store = self._cache
        return isinstance(store, KernelCache) and store.holds(signature, self.targetctx.codegen())


class _Callee(registry.CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """One signature serves every constant argument."""
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


def entry(kernel: Kernel) -> Compiled:
    options = _OPTIONS | kernel.targetoptions | {"no_cfunc_wrapper": True}
    compiled = Compiled(_for_numba(kernel), targetoptions=options, pipeline_class=_EntryCompiler)
    try:
        compiled._cache = KernelCache(compiled, compiled.py_func)
    except RuntimeError:
        note_no_cache("no folder for them is writable")
    return compiled


@cache
def callee(kernel: Kernel) -> _Callee:
    """The form that other kernels call."""
    options = _OPTIONS | kernel.targetoptions
    options |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return _Callee(_for_numba(kernel), targetoptions=options, pipeline_class=_CalleeCompiler)


def _for_numba(kernel: Kernel) -> FunctionType:
    own = kernel.py_func
    scope = translated_globals(own, _translate)
    return FunctionType(own.__code__, scope, None, own.__defaults__, own.__closure__)


def _translate(thing: object) -> object:
    if isinstance(thing, Kernel):
        return callee(thing)
    if isinstance(thing, Primitive):
        return _intrinsic(thing)
    return numba.prange if thing is prange else thing


@cache
def _intrinsic(operation: Primitive) -> object:
    return intrinsic(operation.definition)


class _EntryLibrary(codegen.JITCodeLibrary):
    counts_references = True

    def add_ir_module(self, module: ir.Module) -> None:
        """The wrapper only unpacks arguments, and is often the longer. It stays as it is."""
        for function in module.functions:
            if function.name.startswith("_ZN7cpython") and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: ModuleRef) -> None:
        """Passes over single functions are needed only to drop the counting of references."""
        module.data_layout = self._codegen._data_layout
        wraps = any(each.name.startswith("_ZN7cpython") for each in module.functions)
        if self.counts_references and not wraps:
            super()._optimize_functions(module)

    def _optimize_final_module(self) -> None:
        """A private callee sheds the arguments that it never reads, which may be hundreds."""
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _NoEngine:
    def set_env(self, *_: object) -> None:
        """There is no machine code to tell."""


class _CalleeLibrary(_EntryLibrary):
    """Code that is only ever linked into its callers."""

    codegen = _NoEngine()

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryCompiler(compiler.Compiler):
    library_class = _EntryLibrary

    def compile_extra(self, func: FunctionType) -> Any:
        _say_compiling()
        self.state.library = self.library_class(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.counts_references = self.state.flags.nrt
        self.state.library.enable_object_caching()
        # Searching numba's many objects for cycles, again and again, takes a tenth of the time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()


class _CalleeCompiler(_EntryCompiler):
    library_class = _CalleeLibrary


@cache
def _say_compiling() -> None:
    """At a level that Python shows even where logging was never set up, as in a notebook."""
    logging.getLogger("bdi_pomdp").warning(
        "compiling kernels, which later runs will reuse; `bdi-pomdp warmup` compiles all ahead"
    )


class _LockListener(event.Listener):
    def on_start(self, _: event.Event) -> None:
        waits.begin()

    def on_end(self, _: event.Event) -> None:
        waits.end()


event.register("numba:compiler_lock", _LockListener())
