"""numpy arrays to and from PostgreSQL's binary form of an array, without a Python object per element."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import MICROSECONDS, Ints
from trajseg_db.db.session import Session

POSTGRES_EPOCH_US = 946_684_800_000_000
_BOOL, _INT8, _INT4, _FLOAT8, _TIMESTAMPTZ = 16, 20, 23, 701, 1184
_WIRE_TYPES = {_BOOL: "?", _INT8: ">i8", _INT4: ">i4", _FLOAT8: ">f8", _TIMESTAMPTZ: ">i8"}
ELEMENT_OIDS = {"b": _BOOL, "i": _INT8, "f": _FLOAT8, "M": _TIMESTAMPTZ}  # by numpy's kind
_HEADER = struct.Struct(">5i")  # dimensions, has nulls, element type, length, first index


def timestamps(microseconds: Ints) -> NDArray[np.datetime64]:
    """Times as a parameter of type timestamptz[]."""
    return microseconds.view("datetime64[us]")


def microseconds(value: str) -> str:
    """SQL for a time or an interval as a whole number."""
    return f"(extract(epoch FROM {value}) * {MICROSECONDS})::bigint"


def _element(oid: int) -> np.dtype[np.void]:
    return np.dtype([("size", ">i4"), ("value", _WIRE_TYPES[oid])])


def pack_array(values: NDArray[Any]) -> bytes:
    oid = ELEMENT_OIDS[values.dtype.kind]
    elements = np.empty(len(values), _element(oid))
    elements["size"] = elements.dtype["value"].itemsize
    elements["value"] = values.view(np.int64) - POSTGRES_EPOCH_US if oid == _TIMESTAMPTZ else values
    return _HEADER.pack(1, 0, oid, len(values), 1) + elements.tobytes()


def unpack_array(packed: bytes | None) -> NDArray[Any]:
    """Read what array_send() gives for an array with no NULL in it. Times become microseconds since 1970."""
    if packed is None:  # the aggregate of no rows
        return np.empty(0, np.int64)
    oid = int.from_bytes(packed[8:12])  # the element type; an empty array's header ends after it
    values = np.frombuffer(packed[_HEADER.size :], _element(oid))["value"]
    native = values.astype(np.int64 if values.dtype.kind == "i" else values.dtype.newbyteorder("="))
    return native + POSTGRES_EPOCH_US if oid == _TIMESTAMPTZ else native


def select_arrays(
    session: Session, columns: Sequence[str], source: str, order: str | None = None, **parameters: Any
) -> list[NDArray[Any]]:
    """SELECT columns FROM source, as one numpy array a column. No value may be NULL."""
    ordering = f" ORDER BY {order}" if order else ""
    packed = ", ".join(
        f"array_send(array_agg({column}{ordering})) AS c{i}" for i, column in enumerate(columns)
    )
    return [
        unpack_array(value) for value in session.row(f"SELECT {packed} FROM {source}", **parameters).values()
    ]
