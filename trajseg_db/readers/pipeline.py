"""Overlapping the steps of an import, most of which run outside the GIL."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Make each item in a thread while the caller works on the one before. No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, items, None)
        while (item := following.result()) is not None:
            following = pool.submit(next, items, None)
            yield item


def map_aside(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Work on each item in a thread while the caller's own thread makes the next, as GDAL's errors need."""
    with ThreadPoolExecutor(1) as pool:
        pending = []
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 1:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)
