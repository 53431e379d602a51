"""Ranges of stored points as arrays, from their rows or from the packed copy that the survey keeps.

The packed copy holds times, positions and flags in blocks of a page each, which read ten times as fast as rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Floats, Ints, expand_ranges, run_bounds, search_pairs
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import timestamps, unpack_array

# earliest() and latest() in SQL.
EARLIEST, LATEST = (int(np.datetime64(day, "us").astype(np.int64)) for day in ("0002-01-01", "9999-01-01"))
RANGES = "%(ids)s::integer[], %(firsts)s::timestamptz[], %(lasts)s::timestamptz[]"

PIECE_POINTS = 500_000  # a longer trajectory is read in pieces, so that memory does not grow with it
BLOCK_POINTS = 320  # as many as fit a page of 8 kB

_INVALID, _SPIKE = 1, 2
_RECORD = np.dtype([("time", "<i8"), ("lon", "<f8"), ("lat", "<f8"), ("flags", "u1")])


class Ranges(NamedTuple):
    """Times of trajectories, in microseconds, both ends included."""

    trajectory_id: Ints
    first: Ints
    last: Ints

    def take(self, rows: Ints | Bools) -> "Ranges":
        return Ranges._make(column[rows] for column in self)

    def hold(self, index: Ints, time: Ints) -> Bools:
        """Whether each time lies in the range with that index."""
        return (self.first[index] <= time) & (time <= self.last[index])

    def parameters(self) -> dict[str, object]:
        """The values of RANGES."""
        return {"ids": self.trajectory_id, "firsts": timestamps(self.first), "lasts": timestamps(self.last)}


def whole(trajectory_ids: Ints) -> Ranges:
    return Ranges(
        trajectory_ids, np.full(len(trajectory_ids), EARLIEST), np.full(len(trajectory_ids), LATEST)
    )


class Points(NamedTuple):
    """Rows of the points table, in order of range, then time."""

    range: Ints  # the index of the range that each lies in
    time: Ints
    lon: Floats
    lat: Floats
    is_invalid: Bools
    is_spike: Bools
    measurements: Sequence[Floats] = ()

    @property
    def is_outlier(self) -> Bools:
        return self.is_invalid | self.is_spike

    def take(self, rows: Ints | Bools) -> "Points":
        columns = (column[rows] for column in self[:-1])
        return Points._make((*columns, [values[rows] for values in self.measurements]))


def read_points(session: Session, dataset_id: int, ranges: Ranges, slots: Sequence[int] = ()) -> Points:
    """With the measurements in those slots. The packed copy serves wherever it can."""
    if not slots:
        packed = session.rows(f"SELECT * FROM trajseg_data.read_packed({RANGES})", **ranges.parameters())
        if packed:
            points = _unpack(packed[0])
            is_wanted = ranges.hold(points.range, points.time)
            return points if is_wanted.all() else points.take(is_wanted)
    return _read_rows(session, dataset_id, ranges, slots)


def _read_rows(session: Session, dataset_id: int, ranges: Ranges, slots: Sequence[int]) -> Points:
    row = session.row(
        f"SELECT * FROM trajseg_data.read_point_rows(%(dataset_id)s::integer, {RANGES}, %(slots)s::integer[])",
        dataset_id=dataset_id,
        slots=np.array(slots, np.int64),
        **ranges.parameters(),
    )
    flags, index = np.divmod(unpack_array(row["ranges"]) - 1, len(ranges.first))
    lon, lat, *measurements = (
        unpack_array(packed).astype(np.float64, copy=False)
        for packed in (row["lons"], row["lats"], *row["measurements"])
    )
    time = unpack_array(row["times"])
    return _in_order(Points(index, time, lon, lat, flags == _INVALID, flags == _SPIKE, measurements))


def _unpack(blocks: Row) -> Points:
    records = np.frombuffer(blocks["fixes"] or b"", _RECORD)
    index = np.repeat(unpack_array(blocks["ranges"]) - 1, unpack_array(blocks["sizes"]) // _RECORD.itemsize)
    time, lon, lat, flags = (records[name].copy() for name in _RECORD.fields or ())
    return _in_order(Points(index, time, lon, lat, flags == _INVALID, flags == _SPIKE))


def _in_order(points: Points) -> Points:
    """The server promises no order, but nearly always gives this one."""
    is_in_order = (np.diff(points.range) >= (points.time[1:] <= points.time[:-1])).all()
    return points if is_in_order else points.take(np.lexsort((points.time, points.range)))


def add_packed(session: Session, trajectory_ids: Ints, points: Points) -> None:
    """For times that no block holds yet. `points.range` indexes the ids."""
    records = np.empty(len(points.time), _RECORD)
    records["time"], records["lon"], records["lat"] = points.time, points.lon, points.lat
    records["flags"] = np.where(points.is_invalid, _INVALID, points.is_spike * np.uint8(_SPIKE))
    tracks = run_bounds(points.range)
    n_blocks = -(-np.diff(tracks) // BLOCK_POINTS)
    start = tracks[:-1].repeat(n_blocks) + BLOCK_POINTS * expand_ranges(0 * n_blocks, n_blocks)
    bounds = np.append(start, len(records))
    blocks = Ranges(trajectory_ids[points.range[start]], points.time[start], points.time[bounds[1:] - 1])
    session.rows(
        f"SELECT trajseg_data.add_packed({RANGES}, %(fixes)s::bytea, %(bounds)s::bigint[])",
        fixes=records.tobytes(),
        bounds=bounds * _RECORD.itemsize,
        **blocks.parameters(),
    )


def replace_packed(session: Session, ranges: Ranges, points: Points) -> None:
    """Make these the packed points of the ranges, one a trajectory. Blocks at the ends are filled up again."""
    old = _unpack(session.row(f"SELECT * FROM trajseg_data.remove_packed({RANGES})", **ranges.parameters()))
    beside = old.take(~ranges.hold(old.range, old.time))
    at = search_pairs(points.range, points.time, beside.range, beside.time)
    merged = (np.insert(new, at, kept) for new, kept in zip(points[:-1], beside[:-1], strict=True))
    add_packed(session, ranges.trajectory_id, Points._make((*merged, ())))
