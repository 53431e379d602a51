"""Ranges of stored points as arrays, from their rows or from the packed copy that the survey keeps.

The packed copy holds times, measurements and the survey's verdicts in blocks, which read ten times as fast as rows.
Its positions are those of the path: a fix's own, or an estimate where its error is large.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from trajseg_db.core.arrays import (
    Bools,
    Bytes,
    Floats,
    Ints,
    expand_ranges,
    offsets,
    owners,
    run_bounds,
    search_pairs,
)
from trajseg_db.core.quality.judging import Verdicts
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import POSTGRES_EPOCH_US, timestamps, unpack_array

# earliest() and latest() in SQL.
EARLIEST, LATEST = (int(np.datetime64(day, "us").astype(np.int64)) for day in ("0002-01-01", "9999-01-01"))
RANGES = "%(ids)s::integer[], %(firsts)s::timestamptz[], %(lasts)s::timestamptz[]"

PIECE_POINTS = 500_000  # a longer trajectory is read in pieces, so that memory does not grow with it
PIECE_MEASUREMENTS = 4_000_000
BLOCK_POINTS = 300  # as many as fit a page of 8 kB

_INVALID, _SPIKE, _BRIDGEABLE, _ESTIMATED = 1, 2, 4, 8
_RECORD = np.dtype([("time", "<i8"), ("lon", "<f8"), ("lat", "<f8"), ("flags", "u1"), ("noise_level", "u1")])
_MEASUREMENT = np.dtype("<f8")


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

    def parameters(self) -> dict[str, Any]:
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
    flags: Bytes
    noise_level: Bytes
    measurements: Floats  # a row for each slot that was asked for

    @property
    def is_invalid(self) -> Bools:
        return self._has(_INVALID)

    @property
    def is_spike(self) -> Bools:
        return self._has(_SPIKE)

    @property
    def is_outlier(self) -> Bools:
        return self._has(_INVALID | _SPIKE)

    @property
    def is_bridgeable(self) -> Bools:
        return self._has(_BRIDGEABLE)

    @property
    def is_estimated(self) -> Bools:
        return self._has(_ESTIMATED)

    def _has(self, flags: int) -> Bools:
        return (self.flags & flags).astype(np.bool_)

    def with_verdicts(self, found: Verdicts) -> "Points":
        flags: Bytes = self.flags & np.uint8(_INVALID)
        for flag, is_set in (
            (_SPIKE, found.is_spike),
            (_BRIDGEABLE, found.is_bridgeable),
            (_ESTIMATED, found.is_estimated),
        ):
            flags |= is_set * np.uint8(flag)
        return self._replace(
            lon=found.lon, lat=found.lat, flags=flags, noise_level=found.noise_level.astype(np.uint8)
        )

    def take(self, rows: Ints | Bools) -> "Points":
        if rows.dtype == np.bool_ and rows.all():
            return self
        return Points._make(column[..., rows] for column in self)


def piece_size(n_slots: int) -> int:
    """How many fixes to read at a time, with so many measurements each."""
    return min(PIECE_POINTS, PIECE_MEASUREMENTS // max(n_slots, 1))


def read_points(
    session: Session,
    dataset_id: int,
    ranges: Ranges,
    slots: Sequence[int] = (),
    *,
    as_last_surveyed: bool = False,
) -> Points:
    """With the measurements in those slots. Where the packed copy is out of date, rows are read unless told otherwise."""
    packed = session.rows(
        f"SELECT * FROM trajseg_data.read_packed({RANGES}, %(slots)s::integer[], %(may_be_stale)s::boolean)",
        slots=np.array(slots, np.int64),
        may_be_stale=as_last_surveyed,
        **ranges.parameters(),
    )
    if not packed:
        return read_point_rows(session, dataset_id, ranges, slots)
    points = _unpack(packed[0], len(slots))
    return points.take(ranges.hold(points.range, points.time))


def read_point_rows(
    session: Session,
    dataset_id: int,
    ranges: Ranges,
    slots: Sequence[int],
    coded: tuple[str, Sequence[str]] | None = None,
) -> Points:
    """Raw positions, and no verdict but that of outliers.

    `coded` is a text column and its values, whose index then follows the measurements.
    """
    text_key, codes = coded or (None, ())
    row = session.row(
        f"""SELECT * FROM trajseg_data.read_point_rows(
            %(dataset_id)s::integer, {RANGES}, %(slots)s::integer[], %(text_key)s::text, %(codes)s::text[])""",
        dataset_id=dataset_id,
        slots=np.array(slots, np.int64),
        text_key=text_key,
        codes=list(codes),
        **ranges.parameters(),
    )
    sizes = unpack_array(row["sizes"])
    time = np.frombuffer(row["times"] or b"", ">i8") + POSTGRES_EPOCH_US
    lon, lat = np.frombuffer(row["lon_lats"] or b"", ">f8").reshape(-1, 2).T.astype(np.float64, order="C")
    flags = np.frombuffer(row["flags"] or b"", np.uint8)
    values = np.frombuffer(row["measurements"] or b"", ">f8").astype(np.float64)
    measurements = values[_packed_positions(sizes, len(slots) + bool(coded))]
    return _in_order(Points(owners(offsets(sizes)), time, lon, lat, flags, 0 * flags, measurements))


def _unpack(blocks: Row, n_slots: int) -> Points:
    records, sizes = np.frombuffer(blocks["fixes"] or b"", _RECORD), unpack_array(blocks["sizes"])
    index = np.repeat(unpack_array(blocks["ranges"]) - 1, sizes)
    time, lon, lat, flags, noise_level = (records[name].copy() for name in _RECORD.fields or ())
    measurements = np.frombuffer(blocks["measurements"] or b"", _MEASUREMENT)[
        _packed_positions(sizes, n_slots)
    ]
    return _in_order(Points(index, time, lon, lat, flags, noise_level, measurements))


def _packed_positions(block_sizes: Ints, n_slots: int) -> Ints:
    """Where each slot's value for each fix lies, when blocks come one after another and each goes slot by slot."""
    if not n_slots:
        return np.empty((0, block_sizes.sum()), np.int64)
    starts = offsets(block_sizes)[:-1] * n_slots
    return expand_ranges(starts, starts + block_sizes) + np.outer(
        np.arange(n_slots), block_sizes.repeat(block_sizes)
    )


def _in_order(points: Points) -> Points:
    """The server promises no order, but nearly always gives this one."""
    is_in_order = (np.diff(points.range) >= (points.time[1:] <= points.time[:-1])).all()
    return points if is_in_order else points.take(np.lexsort((points.time, points.range)))


def _add_packed(session: Session, trajectory_ids: Ints, points: Points) -> None:
    """For times that no block holds yet. `points.range` indexes the ids."""
    records = np.empty(len(points.time), _RECORD)
    for name in _RECORD.fields or ():
        records[name] = getattr(points, name)
    tracks = run_bounds(points.range)
    n_blocks = -(-np.diff(tracks) // BLOCK_POINTS)
    start = tracks[:-1].repeat(n_blocks) + BLOCK_POINTS * expand_ranges(0 * n_blocks, n_blocks)
    bounds = np.append(start, len(records))
    blocks = Ranges(trajectory_ids[points.range[start]], points.time[start], points.time[bounds[1:] - 1])
    n_slots = len(points.measurements)
    measurements = np.empty(points.measurements.size, _MEASUREMENT)
    measurements[_packed_positions(np.diff(bounds), n_slots)] = points.measurements
    session.rows(
        f"""SELECT trajseg_data.add_packed({RANGES},
            %(fixes)s::bytea, %(fix_bounds)s::bigint[], %(measurements)s::bytea, %(measurement_bounds)s::bigint[])""",
        fixes=records.tobytes(),
        fix_bounds=bounds * _RECORD.itemsize,
        measurements=measurements.tobytes(),
        measurement_bounds=bounds * n_slots * _MEASUREMENT.itemsize,
        **blocks.parameters(),
    )


def replace_packed(session: Session, ranges: Ranges, points: Points) -> Points:
    """Make these the packed points of the ranges, one a trajectory, and return those of the blocks that were there.

    They must have the measurements of every slot.
    """
    n_slots = len(points.measurements)
    removed = session.row(
        f"SELECT * FROM trajseg_data.remove_packed({RANGES}, %(slots)s::integer[])",
        slots=np.arange(1, n_slots + 1),
        **ranges.parameters(),
    )
    # The blocks at the ends are filled up again.
    old = _unpack(removed, n_slots)
    beside = old.take(~ranges.hold(old.range, old.time))
    if len(beside.time):
        at = search_pairs(points.range, points.time, beside.range, beside.time)
        points = Points._make(
            np.insert(new, at, kept, axis=-1)
            for new, kept in zip(map(np.asarray, points), map(np.asarray, beside), strict=True)
        )
    _add_packed(session, ranges.trajectory_id, points)
    return old
