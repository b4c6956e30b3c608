"""Numeric kernels: one source, interpreted while the job is small and compiled once it is not."""

from bdi_pomdp.common.kernels.dispatch import always_compiled, kernel
from bdi_pomdp.common.kernels.primitives import prange, primitive

__all__ = ["always_compiled", "kernel", "prange", "primitive"]
