"""Frames sorted into heaps, which go to disk when memory fills."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.table import in_chunks

CELLS_IN_MEMORY = 16_000_000  # at most 16 bytes each, besides long texts


class Spool:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._held: dict[int, list[pl.DataFrame]] = defaultdict(list)
        self._written: dict[int, list[Path]] = defaultdict(list)
        self._cells = 0

    def add(self, heap: int, frame: pl.DataFrame) -> None:
        self._held[heap].append(frame)
        self._cells += frame.height * frame.width
        if self._cells > CELLS_IN_MEMORY:
            self._write()

    def _write(self) -> None:
        for heap, frames in self._held.items():
            # A file is read back whole.
            for part in in_chunks(pl.concat(frames, how="diagonal")):
                path = self._folder / f"{heap}-{len(self._written[heap])}"
                try:
                    part.write_ipc(path, compression="lz4")
                except OSError as error:
                    raise InputError(
                        f"Cannot write to {self._folder}: {error}. Set TMPDIR to a folder with room."
                    ) from None
                self._written[heap].append(path)
        self._held.clear()
        self._cells = 0

    def heaps(self) -> list[int]:
        return sorted({*self._written, *self._held})

    def read(self, heap: int) -> Iterator[pl.DataFrame]:
        for path in self._written[heap]:
            yield pl.read_ipc(path.read_bytes())
        yield from self._held.get(heap, ())

    def take(self, heap: int) -> Iterator[pl.DataFrame]:
        """Read a heap for the last time, freeing its memory and disk on the way."""
        for path in self._written.pop(heap, ()):
            yield pl.read_ipc(path.read_bytes())
            path.unlink()
        frames = self._held.pop(heap, [])
        while frames:
            yield frames.pop(0)
