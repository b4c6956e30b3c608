"""The SIMD dot product of one sparse belief with 64 alpha vectors: the search's innermost loop.

It is written in LLVM's vector types so that the 64 sums stay in registers, which a loop over an
array does not achieve. LLVM maps it to whatever SIMD the processor has.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from bdi_pomdp.common.kernels import primitive
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats

if TYPE_CHECKING:
    from llvmlite import ir
    from numba import types
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

LANES = 64


def _dot_products(
    _: object, tile: types.Array, places: types.Array, weights: types.Array, scores: types.Array
) -> tuple[Signature, Callable[..., ir.Value]]:
    from llvmlite import ir
    from numba import types
    from numba.core import cgutils

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]
    ) -> ir.Value:
        tile, places, weights, scores = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        single, index = ir.FloatType(), ir.IntType(32)
        row = ir.VectorType(single, LANES)

        def shuffled(vector: ir.Value, lanes: list[int]) -> ir.Value:
            mask = ir.Constant(ir.VectorType(index, len(lanes)), lanes)
            return builder.shuffle_vector(vector, vector, mask)

        sums = cgutils.alloca_once_value(builder, ir.Constant(row, None))
        rows = builder.bitcast(tile.data, row.as_pointer())
        with cgutils.for_range(builder, places.nitems) as loop:
            place = builder.load(builder.gep(places.data, [loop.index]))
            weight = builder.fptrunc(builder.load(builder.gep(weights.data, [loop.index])), single)
            spread = builder.insert_element(ir.Constant(row, None), weight, index(0))
            values = builder.load(builder.gep(rows, [builder.zext(place, ir.IntType(64))]), align=4)
            product = builder.fmul(values, shuffled(spread, [0] * LANES), flags=["contract"])
            builder.store(builder.fadd(builder.load(sums), product, flags=["contract"]), sums)
        best = builder.load(sums)
        builder.store(best, builder.bitcast(scores.data, row.as_pointer()), align=4)
        while half := best.type.count // 2:
            low, high = (shuffled(best, list(range(start, start + half))) for start in (0, half))
            best = builder.select(builder.fcmp_ordered(">", low, high), low, high)
        return builder.extract_element(best, index(0))

    return types.float32(tile, places, weights, scores), generate


@primitive(_dot_products)
def dot_products(tile: Array, places: Array, weights: Floats, scores: Array) -> float:
    """scores[lane] = Σ_i weights[i] · tile[places[i] · 64 + lane]; returns the greatest score.

    `tile` and `scores` are float32, `places` is uint32 and `weights` float64; all are contiguous.
    """
    rows = tile[: len(tile) // LANES * LANES].reshape(-1, LANES)[places]
    scores[:] = 0
    # A product is exact in double precision, so each step rounds as a fused multiply-add does.
    for products in rows * weights.astype(np.float32).astype(np.float64)[:, None]:
        scores += products
    return float(scores.max())
