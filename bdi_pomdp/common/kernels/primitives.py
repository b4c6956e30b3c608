"""What kernels take from numba, stated without importing it."""

from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])


def prange(*limits: int) -> range:
    """A `range` that a kernel with `parallel=True` deals out to threads."""
    return range(*limits)


class Primitive(NamedTuple):
    """An operation written twice: in Python, and as the definition of a numba intrinsic."""

    plain: Callable[..., object]
    definition: Callable[..., object]

    def __call__(self, *arguments: object) -> object:
        return self.plain(*arguments)


def primitive(definition: Callable[..., object]) -> Callable[[Function], Function]:
    """In compiled kernels, the decorated function is `numba.extending.intrinsic(definition)`."""

    def decorate(plain: Function) -> Function:
        return cast(Function, Primitive(plain, definition))

    return decorate


def global_names(code: CodeType) -> list[str]:
    """The globals and attributes that some code names."""
    inner = (global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]


def translated_globals(
    function: FunctionType, translate: Callable[[object], object]
) -> dict[str, object]:
    """What a function names, each translated, also where it is named through its module."""
    names, package = global_names(function.__code__), function.__module__.partition(".")[0]

    def visit(thing: object) -> object:
        if not isinstance(thing, ModuleType) or thing.__name__.partition(".")[0] != package:
            return translate(thing)
        module, own = ModuleType(thing.__name__), vars(thing)
        vars(module).update({name: translate(own[name]) for name in names if name in own})
        return module

    scope = function.__globals__
    return {name: visit(scope[name]) for name in ("__name__", *names) if name in scope}
