"""Where points changed: find the gaps and spikes, see which columns are features, and pack the points."""

from collections import defaultdict

import numpy as np

from trajseg_db.core import cleaning
from trajseg_db.core.arrays import Ints
from trajseg_db.core.lines import make_lines
from trajseg_db.core.measurements import Variation
from trajseg_db.db.datasets import lock_dataset
from trajseg_db.db.points import PIECE_POINTS, RANGES, Points, Ranges, read_points, replace_packed
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import microseconds, select_arrays, timestamps
from trajseg_db.readers import names

REACH = 4 * cleaning.LONGEST_SPIKE  # fixes that can sway whether one is a spike
PIECE_MEASUREMENTS = 4_000_000  # a dataset with many columns is read in smaller pieces


def survey(session: Session, dataset_id: int) -> int:
    """Every operation on the points begins here, so this also brings the statistics up to date.

    Returns the number of spikes that were not flagged before.
    """
    session.rows("SELECT trajseg_data.update_statistics()")
    n_spikes = 0
    variations: dict[int, Variation] = defaultdict(Variation)  # by slot
    while _has_unsurveyed(session, dataset_id):
        with session.transaction():
            lock_dataset(session, dataset_id)
            columns = session.rows(
                "SELECT name, slot, is_feature FROM trajseg_data.dataset_columns WHERE dataset_id = %(id)s::integer",
                id=dataset_id,
            )
            n_slots = max((column["slot"] for column in columns), default=0)
            piece_size = min(PIECE_POINTS, PIECE_MEASUREMENTS // max(n_slots, 1))
            ids, read_from, keep_from, keep_until, read_until = select_arrays(
                session,
                ("trajectory_id", "read_from", "keep_from", "keep_until", "read_until"),
                f"trajseg_data.plan_survey(%(id)s::integer, {REACH}, {piece_size})",
                id=dataset_id,
            )
            if not len(ids):  # another survey was quicker
                break
            points = read_points(
                session, dataset_id, Ranges(ids, read_from, read_until), range(1, n_slots + 1)
            )
            n_spikes += _survey_points(session, dataset_id, Ranges(ids, keep_from, keep_until), points)
            undecided = [column for column in columns if not column["is_feature"]]
            for column in undecided:
                variations[column["slot"]].add(points.measurements[column["slot"] - 1], points.range)
            if undecided and not _has_unsurveyed(session, dataset_id):
                _judge_columns(session, dataset_id, undecided, variations)
    return n_spikes


def _has_unsurveyed(session: Session, dataset_id: int) -> bool:
    return bool(
        session.value(
            "SELECT true FROM trajseg_data.trajectories"
            " WHERE dataset_id = %(id)s::integer AND unsurveyed_from IS NOT NULL LIMIT 1",
            id=dataset_id,
        )
    )


def _judge_columns(
    session: Session, dataset_id: int, columns: list[Row], variations: dict[int, Variation]
) -> None:
    """A column that has become a feature stays one."""
    session.rows(
        """UPDATE trajseg_data.dataset_columns
        SET is_feature = name = ANY (%(features)s::text[]), is_angle = name = ANY (%(angles)s::text[])
        WHERE dataset_id = %(id)s::integer AND NOT is_feature""",
        id=dataset_id,
        features=[
            column["name"]
            for column in columns
            if variations[column["slot"]].is_measurement and not names.is_bookkeeping(column["name"])
        ],
        angles=[column["name"] for column in columns if names.is_angle(column["name"])],
    )


def _survey_points(session: Session, dataset_id: int, kept: Ranges, points: Points) -> int:
    """Survey one range a trajectory, and count the new spikes. Hold the dataset's lock."""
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
    return int(found.is_spike[flipped].sum())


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
