"""Ranges of stored points as the core's Fixes, with their stretches, columns and examples."""

from collections.abc import Sequence

import numpy as np

from trajseg_db.core.arrays import Ints, expand_ranges, search_pairs
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL, Fixes, stretch_numbers
from trajseg_db.db.points import RANGES, Ranges, read_points
from trajseg_db.db.session import Session
from trajseg_db.db.wire import microseconds, select_arrays, unpack_array


def read_fixes(session: Session, dataset_id: int, ranges: Ranges, features: Sequence[str] = ()) -> Fixes:
    """Each range becomes a track, numbered from 0. A feature's column that the dataset lacks is all NaN.

    The trajectories must have been surveyed, which gives them their gap limits.
    """
    columns = [name for name in features if name not in MOTION_FEATURES]
    stored = session.rows(
        "SELECT name, slot, is_angle FROM trajseg_data.dataset_columns"
        " WHERE dataset_id = %(dataset_id)s::integer AND name = ANY (%(names)s::text[])",
        dataset_id=dataset_id,
        names=columns,
    )
    max_gap, is_bridgeable = select_arrays(
        session,
        (f"coalesce({microseconds('t.max_gap')}, 0)", "d.max_gap IS NULL"),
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
        is_outlier=points.is_outlier,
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
