"""The one shape that every format is read into, and how its header is found."""

import gzip
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers import names
from trajseg_db.readers.options import ReadOptions

# Columns that readers add. Headers are stripped, so none of them can start with a space.
ROW = " row"  # as a spreadsheet or the format numbers it, from 1
FAULT = " fault"  # why the reader could not make sense of the row

GEOMETRY = ("geometry x", "geometry y", "geometry height")

Record = dict[str, str | None]

RECORDS_PER_CHUNK = 100_000
HEADER_WITHIN_ROWS = 200
MOST_COLUMNS = 1000
CELLS_PER_CHUNK = 2_000_000


@dataclass(frozen=True)
class Table:
    """Rows as the source has them: text where it has text, and nothing judged yet."""

    file: str  # as messages and rejected_rows name it
    chunks: Callable[[], Iterator[pl.DataFrame]]  # at least one; can be called again
    roles: Mapping[str, str] = field(default_factory=dict)  # the columns that the format itself fixes
    crs: str | None = None  # of the columns in `roles`
    has_local_ids: bool = False  # ids such as "ACTIVE LOG" mean nothing outside the file

    @property
    def stem(self) -> str:
        return Path(self.file.removesuffix(".gz")).stem


def open_bytes(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def numbered(frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
    return frame.with_columns(pl.int_range(first_row, first_row + frame.height, dtype=pl.Int64).alias(ROW))


def in_chunks(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    size = CELLS_PER_CHUNK // max(frame.width, 1)
    for start in range(0, max(frame.height, 1), size):
        yield frame.slice(start, size)


def header_score(cells: Sequence[str | None], options: ReadOptions) -> tuple[int, int]:
    """How much a row looks like the header: by its well-known names, then by its cells that are words."""
    words = [cell for cell in cells if cell and re.match(r"\W*[^\W\d]", cell)]
    given = {names.key(name) for name in options.columns}
    known = {names.key(word) for word in words if names.has_role(word) or names.key(word) in given}
    return len(known) if len(known) > 1 else 0, len(words)


def column_names(header: Iterable[str | None]) -> list[str]:
    """The header's cells, with a name for each blank one and a number for each repeated one."""
    found: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        if position > MOST_COLUMNS:
            raise InputError(f"it has more than {MOST_COLUMNS} columns, which is the limit.")
        name = " ".join((cell or "").replace("\0", "").split()) or f"unnamed {position}"
        if name == "*" or (name.startswith("^") and name.endswith("$")):  # patterns, to polars
            name = f"({name})"
        while name.casefold() in found:
            name = f"{name} ({position})"
        found[name.casefold()] = name
    return list(found.values())


def with_plain_names(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(column_names(frame.columns), frame.get_columns(), strict=True)))


def from_records(records: Iterable[Record], required: Iterable[str]) -> Iterator[pl.DataFrame]:
    """Chunks with the required columns and whichever others their records have."""
    rest, first_row = iter(records), 1
    while (rows := list(islice(rest, RECORDS_PER_CHUNK))) or first_row == 1:
        keys = [key for key in dict.fromkeys(chain(required, *rows)) if key != FAULT]
        columns = dict(zip([*column_names(keys), FAULT], [*keys, FAULT], strict=True))
        cells = {
            name: pl.Series([row.get(key) for row in rows], dtype=pl.String) for name, key in columns.items()
        }
        yield numbered(pl.DataFrame(cells), first_row)
        first_row += max(len(rows), 1)


def _without_blank_rows(chunk: pl.DataFrame) -> pl.DataFrame:
    """Column by column, so that full rows cost a look at one cell."""
    suspects = chunk
    for column in chunk.columns:
        if column != ROW and not suspects.is_empty():
            cells = suspects[column]
            is_blank = cells.str.strip_chars() == "" if cells.dtype == pl.String else cells.is_null()
            suspects = suspects.filter(is_blank.fill_null(True))
    return chunk if suspects.is_empty() else chunk.join(suspects, on=ROW, how="anti", maintain_order="left")


def filled_chunks(table: Table) -> tuple[pl.DataFrame, Iterator[pl.DataFrame]]:
    """The first chunk with a row in it, else an empty one, and the chunks after that."""
    chunks = map(_without_blank_rows, table.chunks())
    first = next(chunks)
    while first.is_empty() and (following := next(chunks, None)) is not None:
        first = following
    return first, chunks


def choose_layer(kind: str, every: Sequence[str], likely: Sequence[str], wanted: str | None) -> str:
    """The sheet or layer that the user named, or else the only likely one."""
    choices = (
        [name for name in every if name.casefold() == wanted.casefold()] if wanted else likely or every[:1]
    )
    if len(choices) != 1:
        raise InputError(f"say which {kind} to read with --layer. It has: {', '.join(every) or 'none'}.")
    return choices[0]
