"""Spreading work over the cores, and overlapping steps. Most of that work runs outside the GIL."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import get_ident
from typing import TypeVar

from trajseg_db.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_busy_threads: list[int] = []


def thread_count() -> int:
    """TRAJSEG_THREADS, or else the cores that this process may use."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    given = os.environ.get("TRAJSEG_THREADS", "").strip()
    if given and not given.isdecimal():
        raise InputError(f"TRAJSEG_THREADS must be a whole number, and is {given!r}.")
    return max(1, int(given or usable or 1))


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


def one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Make each item in a thread while the caller works on the one before. No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, items, None)
        while (item := following.result()) is not None:
            following = pool.submit(next, items, None)
            yield item


def map_aside(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Work on each item in a thread. The caller's thread makes the next, since GDAL keeps errors by thread."""
    with ThreadPoolExecutor(1) as pool:
        pending = []
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 1:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)
