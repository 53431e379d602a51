"""Where points changed: find the gaps and spikes, give new trajectories their limits, and pack the points."""

from collections.abc import Sequence

import numpy as np

from trajseg_db.core import cleaning
from trajseg_db.core.arrays import Ints, run_bounds
from trajseg_db.core.lines import make_lines
from trajseg_db.db.datasets import lock_dataset
from trajseg_db.db.points import PIECE_POINTS, RANGES, Points, Ranges, add_packed, read_points, replace_packed
from trajseg_db.db.session import Session
from trajseg_db.db.wire import microseconds, select_arrays, timestamps, unpack_array

REACH = 4 * cleaning.LONGEST_SPIKE  # fixes that can sway whether one is a spike


def survey(session: Session, dataset_id: int) -> None:
    """Every operation on the points begins here, so this also brings the statistics up to date."""
    session.rows("SELECT trajseg_data.update_statistics()")
    while session.value(
        "SELECT EXISTS (SELECT FROM trajseg_data.trajectories"
        " WHERE dataset_id = %(id)s::integer AND unsurveyed_from IS NOT NULL)",
        id=dataset_id,
    ):
        with session.transaction():
            lock_dataset(session, dataset_id)
            ids, read_from, keep_from, keep_until, read_until = select_arrays(
                session,
                ("trajectory_id", "read_from", "keep_from", "keep_until", "read_until"),
                f"trajseg_data.plan_survey(%(id)s::integer, {REACH}, {PIECE_POINTS})",
                id=dataset_id,
            )
            if len(ids):
                points = read_points(session, dataset_id, Ranges(ids, read_from, read_until))
                _survey_points(session, dataset_id, Ranges(ids, keep_from, keep_until), points)


def _survey_points(session: Session, dataset_id: int, kept: Ranges, points: Points) -> None:
    """Survey one range a trajectory. Hold the dataset's lock."""
    max_gap, max_speed = select_arrays(
        session,
        (
            microseconds("coalesce(d.max_gap, final.max_gap, interval '0')"),
            "coalesce(d.max_speed_mps, final.max_speed_mps, 0)",
        ),
        "unnest(%(ids)s::integer[]) WITH ORDINALITY AS r (id, position)"
        " JOIN trajseg_data.trajectories t ON t.id = r.id JOIN trajseg_data.datasets d ON d.id = t.dataset_id"
        " LEFT JOIN LATERAL (SELECT t.max_gap, t.max_speed_mps WHERE t.has_final_limits) final ON true",
        order="r.position",
        ids=kept.trajectory_id,
    )
    track, time = points.range, points.time
    found = cleaning.examine(track, time, points.lon, points.lat, points.is_invalid, max_gap, max_speed)
    is_kept = kept.hold(track, time)
    flipped = np.flatnonzero(is_kept & (found.is_spike != points.is_spike))
    session.rows(
        f"""SELECT trajseg_data.write_survey(%(dataset_id)s::integer, {RANGES}, %(max_gaps)s::bigint[],
            %(max_speeds)s::float8[], %(flipped_ids)s::integer[], %(flipped_times)s::timestamptz[])""",
        dataset_id=dataset_id,
        max_gaps=found.max_gap,
        max_speeds=found.max_speed,
        flipped_ids=kept.trajectory_id[track[flipped]],
        flipped_times=timestamps(time[flipped]),
        **kept.parameters(),
    )
    _replace_gaps(session, kept, points, found.gaps[is_kept[found.gaps]])
    replace_packed(session, kept, points._replace(is_spike=found.is_spike).take(is_kept))


def add_surveyed(
    session: Session,
    dataset_id: int,
    names: Sequence[str],
    subjects: Sequence[str | None],
    points: Points,
    found: cleaning.Findings,
) -> Ints:
    """Add whole trajectories that were examined before being stored, which writes no row twice. Returns their ids."""
    time, bounds = points.time, run_bounds(points.range)
    first, last = time[bounds[:-1]], time[bounds[1:] - 1]
    packed_ids = session.value(
        """SELECT array_send(trajseg_data.add_surveyed_trajectories(%(id)s::integer, %(names)s::text[],
            %(subjects)s::text[], %(sizes)s::bigint[], %(starts)s::timestamptz[], %(ends)s::timestamptz[],
            %(max_gaps)s::bigint[], %(max_speeds)s::float8[]))""",
        id=dataset_id,
        names=names,
        subjects=subjects,
        sizes=np.diff(bounds),
        starts=timestamps(first),
        ends=timestamps(last),
        max_gaps=found.max_gap,
        max_speeds=found.max_speed,
    )
    ids = unpack_array(packed_ids)
    if len(found.gaps):
        _replace_gaps(session, Ranges(ids, first, last), points, found.gaps)
    add_packed(session, ids, points)
    return ids


def _replace_gaps(session: Session, kept: Ranges, points: Points, gaps: Ints) -> None:
    track, time = points.range, points.time
    lines = make_lines(points.lon, points.lat, gaps, gaps + 2)
    session.rows(
        f"""SELECT trajseg_data.replace_gaps({RANGES}, %(gap_ids)s::integer[], %(gap_starts)s::timestamptz[],
            %(gap_ends)s::timestamptz[], %(lines)s::bytea, %(bounds)s::bigint[])""",
        gap_ids=kept.trajectory_id[track[gaps]],
        gap_starts=timestamps(time[gaps]),
        gap_ends=timestamps(time[gaps + 1]),
        lines=lines.wkb,
        bounds=lines.bounds,
        **kept.parameters(),
    )
