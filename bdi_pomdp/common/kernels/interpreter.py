"""Run a kernel's own source in Python, with the arithmetic that numba would give it.

Whole numbers are Python's, so arithmetic that must wrap round needs an operand that is an
`np.uint64` of over 32 bits, as a hash's multiplier is. Where Python raises and machine code would
go on, as on the logarithm of zero, the call is abandoned and left to the compiler.
"""

import ast
import inspect
import textwrap
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from types import SimpleNamespace

import numpy as np

from bdi_pomdp.common.kernels.dispatch import Kernel
from bdi_pomdp.common.kernels.primitives import (
    Primitive,
    global_names,
    prange,
    translated_globals,
)
from bdi_pomdp.common.kernels.views import Draft, plain, sliced, viewed

# What an array has, and its view lacks.
_METHODS = {"all", "any", "argmax", "argmin", "astype", "copy", "fill", "max", "min", "sort", "sum"}
_METHODS |= {"reshape", "view"}
_ATTRIBUTES = {"dtype", "size"}
_ORDERS = {"max": ast.Lt(), "min": ast.Gt()}
_TURNS_BETWEEN_CHECKS = 256


class Abandoned(Exception):
    """The call has changed nothing, and is for the compiled kernel to make."""


class _Deadline(threading.local):
    at = 0.0


_deadline = _Deadline()


def interpret(
    kernel: Kernel, arguments: tuple[object, ...], seconds: float, most_bytes: float = np.inf
) -> object:
    """Call a kernel. After about so many CPU seconds, raise `TimeoutError` with nothing changed."""
    _deadline.at = time.thread_time() + seconds
    try:
        draft = Draft(arguments, most_bytes)
        with np.errstate(all="ignore"):
            return draft.commit(_interpreted(kernel)(*draft.arguments))
    except TimeoutError:
        raise
    except Exception as error:
        raise Abandoned(kernel.py_func.__qualname__) from error


def _check_time() -> int:
    if time.thread_time() > _deadline.at:
        raise TimeoutError
    return _TURNS_BETWEEN_CHECKS


@cache
def _interpreted(kernel: Kernel) -> Callable[..., object]:
    function = kernel.py_func
    code = function.__code__
    lines = inspect.getsourcelines(code)[0]
    tree = ast.parse("\n" * (code.co_firstlineno - 1) + textwrap.dedent("".join(lines)))
    scope = translated_globals(function, partial(_translate, global_names(code)))
    scope |= {"_plain": plain, "_through_numpy": _through_numpy, "_check_time": _check_time}
    scope |= {"_sliced": sliced, "_float64": np.float64, "_turns": _TURNS_BETWEEN_CHECKS}
    tree = ast.fix_missing_locations(_Rewriter().visit(tree))
    exec(compile(tree, code.co_filename, "exec"), scope)
    return scope[code.co_name]  # type: ignore[return-value]


def _translate(names: list[str], thing: object) -> object:
    if isinstance(thing, Kernel):
        return _interpreted(thing)
    if isinstance(thing, Primitive):
        return partial(_through_numpy, thing.plain)
    if thing is np:
        own = vars(np)
        return SimpleNamespace(**{name: _translate([], own[name]) for name in names if name in own})
    if isinstance(thing, type):
        return _CASTS.get(thing, thing)
    if callable(thing) and getattr(thing, "__module__", None) == "numpy":
        return partial(_through_numpy, thing)
    return range if thing is prange else viewed(thing)


def _through_numpy(function: Callable[..., object], *arguments: object, **named: object) -> object:
    return viewed(function(*map(plain, arguments), **named))


def _cast(kind: type[np.integer]) -> Callable[[float], int | np.uint64]:
    """A cast that wraps round. numpy takes it as a dtype too."""
    least, most = int(np.iinfo(kind).min), int(np.iinfo(kind).max)
    ordinary = 2**32 - 1 if kind is np.uint64 else most

    def cast(number: float) -> int | np.uint64:
        if least <= (whole := int(number)) <= ordinary:
            return whole
        whole = (whole - least) % (most - least + 1) + least
        return np.uint64(whole) if kind is np.uint64 else whole

    vars(cast)["dtype"] = np.dtype(kind)
    return cast


_CASTS: dict[type, object] = {
    kind: _cast(kind) for kind in (np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64)
}


class _Rewriter(ast.NodeTransformer):
    """Spells what views do differently from arrays, and makes outer loops watch the time."""

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        return node  # It may hold no assignment, such as `max` would become.

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns = [], None
        for argument in node.args.args:
            argument.annotation = None
        self.generic_visit(node)
        node.body.insert(0, ast.Global(["_turns"]))
        return node

    def visit_For(self, node: ast.For | ast.While) -> ast.AST:
        self.generic_visit(node)
        inside = (each for statement in node.body for each in ast.walk(statement))
        outer = any(isinstance(each, ast.For | ast.While | ast.Call) for each in inside)
        if outer or isinstance(node, ast.While):
            node.body[:0] = ast.parse("_turns = _turns - 1 if _turns > 0 else _check_time()").body
        return node

    visit_While = visit_For

    def visit_BinOp(self, node: ast.BinOp | ast.AugAssign) -> ast.AST:
        """A divisor of zero becomes numpy's, which gives infinity or NaN."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Div):
            side = "right" if isinstance(node, ast.BinOp) else "value"
            divisor = ast.NamedExpr(ast.Name("_divisor", ast.Store()), getattr(node, side))
            zero = _call("_float64", ast.Name("_divisor", ast.Load()))
            setattr(node, side, ast.BoolOp(ast.Or(), [divisor, zero]))
        return node

    visit_AugAssign = visit_BinOp

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        *rows, last = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if any(isinstance(row, ast.Slice) for row in rows):
            return ast.Subscript(_call("_plain", node.value), node.slice, node.ctx)
        whole = node.value
        for row in rows:
            whole = ast.Subscript(whole, row, ast.Load())
        if isinstance(last, ast.Slice) and isinstance(node.ctx, ast.Store):
            whole = _call("_plain", whole)
        elif isinstance(last, ast.Slice):
            limits = [each or ast.Constant(None) for each in (last.lower, last.upper, last.step)]
            return _call("_sliced", whole, *limits)
        return ast.Subscript(whole, last, node.ctx)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in _ATTRIBUTES and isinstance(node.ctx, ast.Load):
            node.value = _call("_plain", node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if (order := _ORDERS.get(getattr(node.func, "id", ""))) and len(node.args) == 2:
            # max(a, b) becomes `b if a < b else a`, which is several times as fast as a call.
            names = [f"_{side}_{node.lineno}_{node.col_offset}" for side in "ab"]
            first, second = (
                ast.NamedExpr(ast.Name(name, ast.Store()), value)
                for name, value in zip(names, node.args, strict=True)
            )
            choices = (ast.Name(name, ast.Load()) for name in reversed(names))
            return ast.IfExp(ast.Compare(first, [order], [second]), *choices)
        if isinstance(method := node.func, ast.Attribute) and method.attr in _METHODS:
            method.value = _call("_plain", method.value)
            node.func, node.args = ast.Name("_through_numpy", ast.Load()), [method, *node.args]
        return node


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
