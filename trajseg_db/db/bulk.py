"""Binary COPY from numpy arrays, with no Python object per row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trajseg_db.core.arrays import Floats
from trajseg_db.core.threads import one_ahead
from trajseg_db.db.connection import Connection, plain_errors
from trajseg_db.db.wire import ELEMENT_OIDS

Field = NDArray[Any]  # one element a row, in its bytes on the wire

_START, _END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_BYTES_PER_WRITE = 2_000_000
_POINT = np.dtype([("is_little", "u1"), ("kind", "<u4"), ("srid", "<u4"), ("x", "<f8"), ("y", "<f8")])
_POINT_WITH_SRID = 0x20000001
_JSONB_VERSION = "\x01"


def points(lon: Floats, lat: Floats) -> Field:
    """geometry(Point, 4326), as extended WKB."""
    field = np.empty(len(lon), _POINT)
    field["is_little"], field["kind"], field["srid"] = 1, _POINT_WITH_SRID, 4326
    field["x"], field["y"] = lon, lat
    return field


def float_arrays(n_rows: int, by_slot: Mapping[int, Floats]) -> Field:
    """float8[], with NaN in the slots that are not given. Slots count from 1."""
    width = max(by_slot)
    field = np.empty(
        n_rows, [("header", ">i4", 5), ("elements", [("size", ">i4"), ("value", ">f8")], (width,))]
    )
    field["header"] = (1, 0, ELEMENT_OIDS["f"], width, 1)
    field["elements"]["size"] = 8
    for slot in range(1, width + 1):
        field["elements"]["value"][:, slot - 1] = by_slot.get(slot, np.nan)
    return field


def _pack_rows(fields: Sequence[Field], json: pl.Series | None) -> Iterator[memoryview]:
    """Rows of fixed-size fields, then one jsonb if given."""
    layout: list[tuple[str, Any]] = [("count", ">i2")]
    for i, field in enumerate(fields):
        layout += [(f"size{i}", ">i4"), (f"value{i}", f"V{field.itemsize}")]
    row = np.dtype(layout + [("json_size", ">i4")] * (json is not None))
    step = max(_BYTES_PER_WRITE // row.itemsize, 1)
    for start in range(0, len(fields[0]), step):
        rows = np.empty(min(step, len(fields[0]) - start), row)
        rows["count"] = len(fields) + (json is not None)
        for i, field in enumerate(fields):
            rows[f"size{i}"] = field.itemsize
            rows[f"value{i}"] = field[start : start + step].view(f"V{field.itemsize}")
        yield (rows.view(np.uint8) if json is None else _with_json(rows, json.slice(start, step))).data


def _with_json(rows: NDArray[np.void], json: pl.Series) -> NDArray[np.uint8]:
    json = _JSONB_VERSION + json
    sizes = json.str.len_bytes().cast(pl.Int64)
    rows["json_size"] = sizes.fill_null(-1).to_numpy()
    lengths = np.column_stack([np.full(len(rows), rows.itemsize), sizes.fill_null(0).to_numpy()]).ravel()
    is_json = np.repeat(np.tile([False, True], len(rows)), lengths)
    packed = np.empty(len(is_json), np.uint8)
    packed[is_json] = np.frombuffer(json.str.join().item().encode(), np.uint8)
    packed[~is_json] = rows.view(np.uint8)
    return packed


def copy_fields(
    connection: Connection, table: str, fields: Mapping[str, Field], texts: pl.Series | None
) -> None:
    """Into a table made in this transaction, which allows FREEZE and so spares a vacuum. Names are never a user's."""
    columns = ", ".join([*fields, *["texts"] * (texts is not None)])
    blocks: Iterator[bytes | memoryview] = chain([_START], _pack_rows([*fields.values()], texts), [_END])
    _copy(connection, f"COPY {table} ({columns}) FROM STDIN (FORMAT binary, FREEZE)", blocks)


def copy_frames(connection: Connection, table: str, frames: Iterable[pl.DataFrame]) -> None:
    """For rows that are mostly text."""
    blocks = (frame.write_csv(include_header=False, quote_style="non_numeric").encode() for frame in frames)
    _copy(connection, f"COPY {table} FROM STDIN (FORMAT csv)", blocks)


def _copy(connection: Connection, statement: str, blocks: Iterator[bytes | memoryview]) -> None:
    with plain_errors(), connection.driver.cursor() as cursor, cursor.copy(statement) as copy:
        for block in one_ahead(blocks):
            copy.write(block)
