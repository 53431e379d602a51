"""How hot loops are compiled. A kernel is a loop that numpy could do only slowly, or not at all.

Some kernels index with np.uint64, which spares numba's check for a negative index and so allows SIMD.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, inline: bool = False) -> Function:
    """Compile on first call, without the GIL, and keep the result wherever a cache can be written."""
    compiled = numba.njit(nogil=True, error_model="numpy", forceinline=inline)(function)
    with suppress(RuntimeError):  # a read-only install with no home compiles in every process
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined_kernel(function: Function) -> Function:
    """For a small step of a hot loop, where passing arrays and counting their references would cost most."""
    return kernel(function, inline=True)
