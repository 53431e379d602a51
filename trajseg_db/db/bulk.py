"""COPY from numpy arrays and frames, with no Python object per row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trajseg_db.core.arrays import Bytes, Floats, Ints
from trajseg_db.core.threads import one_ahead
from trajseg_db.db.connection import Connection, plain_errors
from trajseg_db.db.wire import ELEMENT_OIDS, POSTGRES_EPOCH_US

Field = NDArray[Any]  # one element a row, in its bytes on the wire

_START, _END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_BYTES_PER_WRITE = 2_000_000
_NULL_SIZE = -1
_JSONB_VERSION = "\x01"


def times(microseconds: Ints) -> Field:
    """timestamptz."""
    return (microseconds - POSTGRES_EPOCH_US).astype(">i8")


def points(x: Floats, y: Floats) -> Field:
    """PostgreSQL's own type point."""
    return np.rec.fromarrays([x, y], formats=">f8, >f8")


def float_arrays(n_rows: int, by_slot: Mapping[int, Floats]) -> Field:
    """float8[], with NaN in the slots that are not given. Slots count from 1."""
    width = max(by_slot)
    field = np.empty(
        n_rows, [("header", ">i4", 5), ("elements", [("size", ">i4"), ("value", ">f8")], (width,))]
    )
    field["header"] = (1, 0, ELEMENT_OIDS["f"], width, 1)  # as wire.pack_array() writes it
    field["elements"]["size"] = 8
    for slot in range(1, width + 1):
        field["elements"]["value"][:, slot - 1] = by_slot.get(slot, np.nan)
    return field


def jsonb(json: pl.Series) -> pl.Series:
    return _JSONB_VERSION + json


def copy_fields(
    connection: Connection, table: str, fields: Mapping[str, Field], texts: Mapping[str, pl.Series]
) -> None:
    """In binary form, which the server reads much faster than text. Names are never a user's."""
    rows = _pack_rows([*fields.values()], [*texts.values()])
    statement = f"COPY {table} ({', '.join([*fields, *texts])}) FROM STDIN (FORMAT binary)"
    _copy(connection, statement, one_ahead(chain([_START], rows, [_END])))


def copy_frame(connection: Connection, table: str, frame: pl.DataFrame) -> None:
    """For few rows, or rows with NULL in any column."""
    if frame.height:
        text = frame.write_csv(include_header=False, quote_style="non_numeric")
        _copy(
            connection, f"COPY {table} ({', '.join(frame.columns)}) FROM STDIN (FORMAT csv)", [text.encode()]
        )


def _copy(connection: Connection, statement: str, blocks: Iterable[bytes | memoryview]) -> None:
    with plain_errors(), connection.driver.cursor() as cursor, cursor.copy(statement) as copy:
        for block in blocks:
            copy.write(block)


def _pack_rows(fields: Sequence[Field], texts: Sequence[pl.Series]) -> Iterator[bytes | memoryview]:
    """Each row is its number of values, and then the size and the bytes of each."""
    layout: list[tuple[str, Any]] = [("count", ">i2")]
    for i, field in enumerate(fields):
        layout += [(f"size{i}", ">i4"), (f"value{i}", f"V{field.itemsize}")]
    row = np.dtype(layout)
    step = max(_BYTES_PER_WRITE // row.itemsize, 1)
    for start in range(0, len(fields[0]), step):
        rows = np.empty(min(step, len(fields[0]) - start), row)
        rows["count"] = len(fields) + len(texts)
        for i, field in enumerate(fields):
            rows[f"size{i}"] = field.itemsize
            rows[f"value{i}"] = field[start : start + step].view(f"V{field.itemsize}")
        yield (
            _with_texts(rows, [text.slice(start, step) for text in texts]) if texts else rows.view(np.uint8)
        ).data


def _with_texts(rows: NDArray[np.void], texts: Sequence[pl.Series]) -> Bytes:
    """Weave parts together: each has the bytes of one value for all rows, and their number in each row."""
    parts: list[tuple[Bytes, Ints | int]] = [(rows.view(np.uint8), rows.itemsize)]
    for text in texts:
        sizes = text.str.len_bytes().cast(pl.Int64)
        parts.append((sizes.fill_null(_NULL_SIZE).to_numpy().astype(">i4").view(np.uint8), 4))
        parts.append(
            (np.frombuffer(text.str.join().item().encode(), np.uint8), sizes.fill_null(0).to_numpy())
        )
    lengths = np.column_stack(np.broadcast_arrays(*(length for _, length in parts))).ravel()
    part_of_byte = np.repeat(np.tile(np.arange(len(parts), dtype=np.uint8), len(rows)), lengths)
    packed = np.empty(len(part_of_byte), np.uint8)
    for number, (content, _) in enumerate(parts):
        packed[part_of_byte == number] = content
    return packed
