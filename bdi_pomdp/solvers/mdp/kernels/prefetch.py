"""Ask for a row of a matrix some steps before it is read.

A policy picks rows at irregular strides, which the processor cannot foresee. Waiting for each in
turn takes longer than the arithmetic.
"""

from typing import Any

from bdi_pomdp.common.kernels import kernel, primitive
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices

ROWS_AHEAD = 12


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
        number = ir.IntType(32)
        form = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
        # For reading, into every level of cache, as data.
        builder.call(hint, [address, number(0), number(3), number(1)])

    return types.void(array, index), generate


@primitive(_prefetch)
def prefetch(array: Indices | Values, index: int) -> None:
    """A hint only: it never faults, even past the array's end."""


@kernel(inline="always")
def prefetch_row(first_entry: Indices, column: Indices, weight: Values, row: int) -> None:
    """Both ends of the row. The processor follows a long one by itself."""
    first, last = first_entry[row], first_entry[row + 1] - 1
    prefetch(column, first)
    prefetch(column, last)
    prefetch(weight, first)
    prefetch(weight, (first + last) >> 1)
    prefetch(weight, last)
