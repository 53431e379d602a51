"""Runs of fixes as WKB lines that do not cross 180 degrees."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, expand_ranges, offsets

_LINESTRING, _MULTILINESTRING = 2, 5
_HEADER = np.dtype([("is_little_endian", "u1"), ("kind", "<u4"), ("count", "<u4")])
_VERTEX_BYTES = 16


class Lines(NamedTuple):
    """Line i is wkb[bounds[i]:bounds[i + 1]], a MultiLineString, or nothing if it has no fix."""

    wkb: bytes
    bounds: Ints


def _split_at_antimeridian(xy: Floats, bounds: Ints) -> tuple[Floats, Ints, Ints]:
    """The vertices with a pair added at each crossing, the bounds of the parts, and those of the lines."""
    after = np.flatnonzero(np.abs(np.diff(xy[:, 0])) > 180) + 1
    after = after[~np.isin(after, bounds)]
    if len(after) == 0:
        return xy, bounds, bounds
    (x0, y0), (x1, y1) = xy[after - 1].T, xy[after].T
    edge = np.copysign(180.0, x0)
    share = np.abs(edge - x0) / np.maximum(np.abs(x1 + 2 * edge - x0), 1e-300)
    y = y0 + share * (y1 - y0)
    xy = np.insert(xy, after.repeat(2), np.column_stack((edge, y, -edge, y)).reshape(-1, 2), axis=0)
    bounds = bounds + 2 * np.searchsorted(after, bounds)
    return xy, np.union1d(bounds, after + 2 * np.arange(len(after)) + 1), bounds


def make_lines(lon: Floats, lat: Floats, start: Ints, end: Ints) -> Lines:
    """A line through each half-open range of fixes. A single fix is drawn twice, since a line needs two."""
    is_drawn = end > start
    start, end = start[is_drawn], end[is_drawn]
    bounds = offsets(np.maximum(end - start, 2))
    vertices = expand_ranges(start, start + np.diff(bounds))
    vertices[bounds[1:] - 1] = end - 1
    xy, part_bounds, bounds = _split_at_antimeridian(np.column_stack((lon[vertices], lat[vertices])), bounds)

    first_parts = np.searchsorted(part_bounds, bounds)
    headers = np.ones(len(part_bounds) - 1, _HEADER)
    headers["kind"], headers["count"] = _LINESTRING, np.diff(part_bounds)
    line_headers = np.ones(len(start), _HEADER)
    line_headers["kind"], line_headers["count"] = _MULTILINESTRING, np.diff(first_parts)
    headers = np.insert(headers, first_parts[:-1], line_headers)

    # Every header is followed by its vertices, which for that of a whole line are none.
    vertex_bytes = _VERTEX_BYTES * np.where(
        headers["kind"] == _LINESTRING, headers["count"].astype(np.int64), 0
    )
    run_sizes = np.column_stack((np.full(len(headers), _HEADER.itemsize), vertex_bytes)).ravel()
    is_vertex = np.tile([False, True], len(headers)).repeat(run_sizes)
    wkb = np.empty(len(is_vertex), np.uint8)
    wkb[is_vertex] = xy.astype("<f8", copy=False).ravel().view(np.uint8)
    wkb[~is_vertex] = headers.view(np.uint8)
    sizes = np.zeros(len(is_drawn), np.int64)
    sizes[is_drawn] = _HEADER.itemsize * (1 + np.diff(first_parts)) + _VERTEX_BYTES * np.diff(bounds)
    return Lines(wkb.tobytes(), offsets(sizes))
