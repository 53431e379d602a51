"""Ranges of stored points, read into the core's arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Floats, Ints, expand_ranges, search_pairs
from trajseg_db.core.fixes import NO_LABEL, Fixes, stretch_numbers
from trajseg_db.db.session import Session
from trajseg_db.db.wire import select_arrays, timestamps, unpack_array

# earliest() and latest() in SQL.
EARLIEST, LATEST = (int(np.datetime64(day, "us").astype(np.int64)) for day in ("0002-01-01", "9999-01-01"))


class Ranges(NamedTuple):
    """Times of trajectories, in microseconds, both ends included."""

    trajectory_id: Ints
    first: Ints
    last: Ints

    def take(self, rows: Ints | Bools) -> "Ranges":
        return Ranges._make(column[rows] for column in self)

    def parameters(self) -> dict[str, object]:
        return {"ids": self.trajectory_id, "firsts": timestamps(self.first), "lasts": timestamps(self.last)}


RANGES = "%(ids)s::integer[], %(firsts)s::timestamptz[], %(lasts)s::timestamptz[]"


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


def read_points(session: Session, dataset_id: int, ranges: Ranges, slots: Sequence[int] = ()) -> Points:
    row = session.row(
        f"SELECT * FROM trajseg_data.read_fixes(%(dataset_id)s::integer, {RANGES}, %(slots)s::integer[])",
        dataset_id=dataset_id,
        slots=np.array(slots, np.int64),
        **ranges.parameters(),
    )
    flag, range_index = np.divmod(unpack_array(row["ranges"]) - 1, len(ranges.first))
    time = unpack_array(row["times"])
    is_in_order = (np.diff(range_index) >= (np.diff(time) <= 0)).all()
    order = slice(None) if is_in_order else np.lexsort((time, range_index))
    lon, lat, *measurements = (
        unpack_array(packed).astype(np.float64, copy=False)[order]
        for packed in (row["lons"], row["lats"], *row["measurements"])
    )
    return Points(range_index[order], time[order], lon, lat, flag[order] == 1, flag[order] == 2, measurements)


def read_fixes(session: Session, dataset_id: int, ranges: Ranges, columns: Sequence[str] = ()) -> Fixes:
    """Each range becomes a track, numbered from 0. A column that the dataset lacks is all NaN.

    The trajectories must have been surveyed, which gives them their gap limits.
    """
    stored = session.rows(
        "SELECT name, slot, is_angle FROM trajseg_data.dataset_columns"
        " WHERE dataset_id = %(dataset_id)s::integer AND name = ANY (%(names)s::text[])",
        dataset_id=dataset_id,
        names=list(columns),
    )
    max_gap, is_bridgeable = select_arrays(
        session,
        ("coalesce(extract(epoch FROM t.max_gap) * 1000000, 0)::bigint", "d.max_gap IS NULL"),
        "unnest(%(ids)s::integer[]) WITH ORDINALITY AS r (id, position)"
        " LEFT JOIN trajseg_data.trajectories t ON t.id = r.id"
        " LEFT JOIN trajseg_data.datasets d ON d.id = t.dataset_id",
        order="r.position",
        ids=ranges.trajectory_id,
    )
    points = read_points(session, dataset_id, ranges, [column["slot"] for column in stored])
    found = dict(zip((column["name"] for column in stored), points.measurements, strict=True))
    return Fixes(
        time=points.time,
        lon=points.lon,
        lat=points.lat,
        track=points.range,
        stretch=stretch_numbers(points.range, points.time, max_gap[points.range]),
        known=np.full(len(points.time), NO_LABEL),
        bridgeable=is_bridgeable.astype(np.bool_)[points.range],
        is_outlier=points.is_invalid | points.is_spike,
        columns={
            name: found[name] if name in found else np.full(len(points.time), np.nan) for name in columns
        },
        angles=frozenset(column["name"] for column in stored if column["is_angle"]),
    )


def read_known(
    session: Session, ranges: Ranges, fixes: Fixes, labels: Sequence[str], only_corrections: bool = False
) -> tuple[Ints, tuple[str, ...]]:
    """The label of each fix of `read_fixes` that an example covers, and `labels` with any others added."""
    examples = session.rows(
        f"""SELECT e.label, array_send(array_agg(r.position - 1)) AS tracks,
            array_send(array_agg(e.started_at)) AS firsts, array_send(array_agg(e.ended_at)) AS lasts
        FROM unnest({RANGES}) WITH ORDINALITY AS r (id, first, last, position)
        JOIN trajseg_data.examples e ON e.trajectory_id = r.id AND e.started_at <= r.last AND e.ended_at >= r.first
        WHERE e.origin = 'correction' OR NOT %(only_corrections)s::boolean
        GROUP BY e.label ORDER BY e.label COLLATE "C" """,
        only_corrections=only_corrections,
        **ranges.parameters(),
    )
    names = tuple(dict.fromkeys((*labels, *(group["label"] for group in examples))))
    known = np.full(len(fixes), NO_LABEL)
    for group in examples:
        tracks = unpack_array(group["tracks"])
        start = search_pairs(fixes.track, fixes.time, tracks, unpack_array(group["firsts"]))
        end = search_pairs(fixes.track, fixes.time, tracks, unpack_array(group["lasts"]) + 1)
        known[expand_ranges(start, end)] = names.index(group["label"])
    return known, names
