"""Stored silences and gaps. Whether a silence is a gap depends on the silences around it, however many fixes away."""

import numpy as np

from trajseg_db.core.arrays import Ints
from trajseg_db.core.lines import make_lines
from trajseg_db.core.quality.judging import Verdicts
from trajseg_db.core.quality.silences import SCHEDULE_REACH, are_scheduled
from trajseg_db.db.points import EARLIEST, LATEST, RANGES, Points, Ranges
from trajseg_db.db.session import Session
from trajseg_db.db.unnest import unnest
from trajseg_db.db.wire import select_arrays, timestamps, unpack_array


def replace_silences(session: Session, kept: Ranges, points: Points, found: Verdicts) -> Ranges:
    """Those that end in the ranges, with the jumps. Returns the ranges that had or have any."""
    ends = np.flatnonzero((found.ends_silence | found.ends_jump) & kept.hold(points.range, points.time))
    columns = {
        "trajectory_id": kept.trajectory_id[points.range[ends]],
        "started_at": timestamps(points.time[ends - 1]),
        "ended_at": timestamps(points.time[ends]),
        "is_jump": found.ends_jump[ends],
        "from_lon": found.lon[ends - 1],
        "from_lat": found.lat[ends - 1],
        "to_lon": found.lon[ends],
        "to_lat": found.lat[ends],
    }
    touched = session.value(
        f"""SELECT array_send(trajseg_data.replace_silences({RANGES},
            ARRAY(SELECT ROW({", ".join(columns)})::trajseg_data.silences FROM {unnest(columns)})))""",
        **columns | kept.parameters(),
    )
    return kept.take(np.isin(kept.trajectory_id, unpack_array(touched)))


def _widened(ranges: Ranges, reach: int) -> Ranges:
    return ranges._replace(
        first=(ranges.first - reach).clip(EARLIEST), last=(ranges.last + reach).clip(max=LATEST)
    )


def update_gaps(session: Session, dataset_id: int, changed: Ranges, follows_schedules: bool) -> None:
    """After the silences in these ranges have changed."""
    index, start, end, is_jump, was_gap, *positions = select_arrays(
        session,
        ("index", "started_at", "ended_at", "is_jump", "is_gap", "from_lon", "from_lat", "to_lon", "to_lat"),
        f"trajseg_data.silences_during({RANGES})",
        **_widened(changed, 2 * SCHEDULE_REACH).parameters(),
    )
    is_gap = np.ones(len(index), np.bool_)
    if follows_schedules:
        rows = np.flatnonzero(is_jump == 0)
        is_gap[rows] = ~are_scheduled(index[rows], start[rows], end[rows])
    # Those that changed are written again in any case, since their ends may have moved.
    is_news = (is_gap != was_gap) & _widened(changed, SCHEDULE_REACH).hold(
        index, end
    ) | is_gap & changed.hold(index, end)
    from_lon, from_lat, to_lon, to_lat = (values[is_news] for values in positions)
    first: Ints = 2 * np.arange(len(from_lon))
    lines = make_lines(
        np.column_stack([from_lon, to_lon]).ravel(),
        np.column_stack([from_lat, to_lat]).ravel(),
        first,
        first + 2 * is_gap[is_news],
    )
    session.rows(
        f"SELECT trajseg_data.put_gaps(%(dataset_id)s::integer, {RANGES}, %(wkb)s::bytea, %(bounds)s::bigint[])",
        dataset_id=dataset_id,
        **Ranges(changed.trajectory_id[index], start, end).take(is_news).parameters() | lines._asdict(),
    )
