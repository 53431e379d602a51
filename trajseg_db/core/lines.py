"""Runs of fixes as valid WKB lines that do not cross 180 degrees.

This runs in PL/Python too, where shapely is unsafe: its calls go to the GEOS that PostGIS has loaded, not to its
own. With GEOS 3.11 in the server, `to_wkb` of shapely 2.2 fails.
"""

import math
import struct
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, offsets

_LITTLE_ENDIAN, _LINESTRING, _MULTILINESTRING = 1, 2, 5
_HEADER = struct.Struct("<BII")  # byte order, kind, and the count of parts or vertices
_VERTEX = struct.Struct("<2d")
_STILL_DEGREES = 1e-8  # a smaller move may be lost when an export rounds it
_TICK_DEGREES = 1e-7  # a centimetre


class Lines(NamedTuple):
    """Line i is wkb[bounds[i]:bounds[i + 1]], a MultiLineString, or nothing if it has no fix."""

    wkb: bytes
    bounds: Ints


def _split_at_antimeridian(vertices: bytes) -> list[bytes]:
    """The parts of a line, with a vertex added on each side of every crossing."""
    parts = [bytearray()]
    x0, y0 = _VERTEX.unpack_from(vertices)
    for x1, y1 in _VERTEX.iter_unpack(vertices):
        if abs(x1 - x0) > 180:
            edge = math.copysign(180.0, x0)
            y = y0 + abs(edge - x0) / max(abs(x1 + 2 * edge - x0), 1e-300) * (y1 - y0)
            parts[-1] += _VERTEX.pack(edge, y)
            parts.append(bytearray(_VERTEX.pack(-edge, y)))
        parts[-1] += _VERTEX.pack(x1, y1)
        x0, y0 = x1, y1
    return list(map(bytes, parts))


def _valid(vertices: bytes) -> bytes:
    """A valid line has two different vertices, so one that never moves goes a tick towards the equator and back."""
    x, y = first = _VERTEX.unpack_from(vertices)
    for vertex in _VERTEX.iter_unpack(vertices):
        if math.dist(vertex, first) > _STILL_DEGREES:
            return vertices
    tick = -_TICK_DEGREES if y > 0 else _TICK_DEGREES
    return _VERTEX.pack(x, y) + _VERTEX.pack(x, y + tick) + _VERTEX.pack(x, y)


def _line(vertices: bytes, crosses: bool) -> bytes:
    parts = _split_at_antimeridian(vertices) if crosses else [vertices]
    pieces = [_HEADER.pack(_LITTLE_ENDIAN, _MULTILINESTRING, len(parts))]
    for part in map(_valid, parts):
        pieces += _HEADER.pack(_LITTLE_ENDIAN, _LINESTRING, len(part) // _VERTEX.size), part
    return b"".join(pieces)


def make_lines(lon: Floats, lat: Floats, start: Ints, end: Ints) -> Lines:
    """A line through each half-open range of fixes."""
    xy = np.column_stack((lon, lat)).astype("<f8", copy=False)
    crossings = np.flatnonzero(np.abs(np.diff(lon)) > 180)
    crosses = np.searchsorted(crossings, start) < np.searchsorted(crossings, end - 1)
    lines = [
        _line(xy[first:after].tobytes(), is_split) if after > first else b""
        for first, after, is_split in zip(start.tolist(), end.tolist(), crosses.tolist(), strict=True)
    ]
    return Lines(b"".join(lines), offsets(np.fromiter(map(len, lines), np.int64)))
