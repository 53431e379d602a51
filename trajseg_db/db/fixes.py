"""Ranges of stored points as the core's Fixes, with their stretches, columns and examples."""

from collections.abc import Sequence

import numpy as np

from trajseg_db.core.arrays import Ints, expand_ranges, search_pairs
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL, Fixes, stretch_numbers
from trajseg_db.core.quality import noise
from trajseg_db.db.points import RANGES, Points, Ranges, read_points
from trajseg_db.db.session import Session
from trajseg_db.db.wire import select_arrays, unpack_array


def read_fixes(session: Session, dataset_id: int, ranges: Ranges, features: Sequence[str] = ()) -> Fixes:
    """Each range becomes a track, numbered from 0. A feature's column that the dataset lacks is all NaN.

    The fixes are as the last survey left them. The next one marks as stale whatever it finds changed.
    """
    columns = [name for name in features if name not in MOTION_FEATURES]
    stored = session.rows(
        "SELECT name, slot, is_angle FROM trajseg_data.dataset_columns"
        " WHERE dataset_id = %(dataset_id)s::integer AND name = ANY (%(names)s::text[])",
        dataset_id=dataset_id,
        names=columns,
    )
    points = read_points(
        session, dataset_id, ranges, [column["slot"] for column in stored], as_last_surveyed=True
    )
    found = dict(zip((column["name"] for column in stored), points.measurements, strict=True))
    return Fixes(
        time=points.time,
        lon=points.lon,
        lat=points.lat,
        track=points.range,
        stretch=read_stretches(session, ranges, points),
        known=np.full(len(points.time), NO_LABEL),
        bridgeable=points.is_bridgeable,
        is_outlier=points.is_outlier,
        noise_m=noise.from_level(points.noise_level.astype(np.int64)),
        columns={
            name: found[name] if name in found else np.full(len(points.time), np.nan) for name in columns
        },
        angles=frozenset(column["name"] for column in stored if column["is_angle"]),
    )


def read_stretches(session: Session, ranges: Ranges, points: Points) -> Ints:
    """Number the points of these ranges by the stretches between their gaps."""
    index, ended_at = select_arrays(
        session,
        ("r.position - 1", "g.ended_at"),
        f"""unnest({RANGES}) WITH ORDINALITY AS r (id, first, last, position), LATERAL (
            SELECT ended_at FROM trajseg_data.gaps
            WHERE trajectory_id = r.id AND started_at BETWEEN r.first AND r.last OFFSET 0) g""",
        **ranges.parameters(),
    )
    after_gaps = search_pairs(points.range, points.time, index, ended_at)
    return stretch_numbers(points.range, after_gaps[after_gaps < len(points.time)])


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
