"""How hot loops are compiled and spread over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import get_ident
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_busy_threads: list[int] = []


def kernel(function: Function, inline: bool = False) -> Function:
    """Compile on first call, without the GIL, and keep the result wherever a cache can be written."""
    compiled = numba.njit(nogil=True, error_model="numpy", forceinline=inline)(function)
    with suppress(RuntimeError):  # a read-only install with no home compiles in every process
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined_kernel(function: Function) -> Function:
    """For a small step of a hot loop, where passing arrays and counting their references would cost most."""
    return kernel(function, inline=True)


def thread_count() -> int:
    """TRAJSEG_THREADS, or else the cores that this process may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(os.environ.get("TRAJSEG_THREADS") or usable or 1))


@contextmanager
def taking_a_core() -> Iterator[None]:
    """Tells `in_parallel` that this thread keeps a core busy, since more threads than cores only slow it down."""
    _busy_threads.append(get_ident())
    try:
        yield
    finally:
        _busy_threads.remove(get_ident())


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over the free cores, in order. Unlike numba's own pool, this is safe to nest and inside PostgreSQL."""
    items = list(items)
    free_cores = thread_count() - len(set(_busy_threads) - {get_ident()})
    if min(len(items), free_cores) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(free_cores) as pool:
        return list(pool.map(taking_a_core()(work), items))
