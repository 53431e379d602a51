"""Where points changed: judge their quality, and pack them with the verdicts for every later step to read."""

import numpy as np

from trajseg_db.core.arrays import Bools, run_bounds, search_pairs
from trajseg_db.core.quality.judging import REACH, LastLimits, Limits, RawFixes, judge
from trajseg_db.db.datasets import lock_dataset
from trajseg_db.db.points import RANGES, Points, Ranges, piece_size, read_point_rows, replace_packed
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import select_arrays, timestamps
from trajseg_db.operations.loading.columns import choose_features
from trajseg_db.operations.loading.gaps import replace_silences, update_gaps
from trajseg_db.readers import quality


def survey(session: Session, dataset_id: int) -> int:
    """Every operation on the points begins here, so this also brings the statistics up to date.

    Returns the number of spikes that were not flagged before.
    """
    session.rows("SELECT trajseg_data.update_statistics()")
    n_spikes = 0
    while _has_unsurveyed(session, dataset_id):
        with session.transaction():
            lock_dataset(session, dataset_id)
            n_spikes += _survey_a_batch(session, dataset_id)
            if not _has_unsurveyed(session, dataset_id):
                choose_features(session, dataset_id)
    return n_spikes


def _has_unsurveyed(session: Session, dataset_id: int) -> bool:
    return bool(
        session.value(
            "SELECT true FROM trajseg_data.trajectories"
            " WHERE dataset_id = %(id)s::integer AND unsurveyed_from IS NOT NULL LIMIT 1",
            id=dataset_id,
        )
    )


def _survey_a_batch(session: Session, dataset_id: int) -> int:
    dataset = session.row(
        """SELECT date_part('epoch', d.max_gap) AS max_gap_s, d.max_speed_mps, d.text_columns,
            coalesce(array_agg(c.name) FILTER (WHERE c.slot > 0), '{}') AS names,
            coalesce(array_agg(c.slot) FILTER (WHERE c.slot > 0), '{}') AS slots
        FROM trajseg_data.datasets d LEFT JOIN trajseg_data.dataset_columns c ON c.dataset_id = d.id
        WHERE d.id = %(id)s::integer GROUP BY d.id""",
        id=dataset_id,
    )
    ids, read_from, keep_from, keep_until, read_until = select_arrays(
        session,
        ("trajectory_id", "read_from", "keep_from", "keep_until", "read_until"),
        f"trajseg_data.plan_survey(%(id)s::integer, {REACH}, {piece_size(len(dataset['slots']))})",
        id=dataset_id,
    )
    kept = Ranges(ids, keep_from, keep_until)
    rows, raw = _read(session, dataset_id, dataset, Ranges(ids, read_from, read_until))
    limits = Limits(dataset["max_gap_s"], dataset["max_speed_mps"])
    found, last_limits = judge(raw, limits)

    is_kept = kept.hold(rows.range, rows.time)
    judged = rows.with_verdicts(found).take(is_kept)
    has_changed = _differ(judged, replace_packed(session, kept, judged))
    is_flipped = is_kept & (found.is_spike != rows.is_spike)
    session.rows(
        f"""SELECT trajseg_data.flip_spikes(
                %(dataset_id)s::integer, %(flipped_ids)s::integer[], %(flipped_times)s::timestamptz[]),
            trajseg_data.replace_second_source_points(
                {RANGES}, %(second_ids)s::integer[], %(second_times)s::timestamptz[])""",
        dataset_id=dataset_id,
        flipped_ids=ids[rows.range[is_flipped]],
        flipped_times=timestamps(rows.time[is_flipped]),
        second_ids=ids[rows.range[is_kept & found.is_second_source]],
        second_times=timestamps(rows.time[is_kept & found.is_second_source]),
        **kept.parameters(),
    )
    if len((with_silences := replace_silences(session, kept, rows, found)).first):
        update_gaps(session, dataset_id, with_silences, follows_schedules=limits.max_gap_s is None)
    _note_changes(session, dataset_id, kept, judged, has_changed)
    _finish(session, kept, rows, last_limits)
    return int(found.is_spike[is_flipped].sum())


def _read(session: Session, dataset_id: int, dataset: Row, ranges: Ranges) -> tuple[Points, RawFixes]:
    """The rows with the measurements of every slot, and the same as the judges take them."""
    n_slots = max(dataset["slots"], default=0)
    class_column = quality.argos_class_column({*dataset["names"], *dataset["text_columns"]})
    coded = (class_column, quality.ARGOS_CLASSES) if class_column else None
    rows = read_point_rows(session, dataset_id, ranges, range(1, n_slots + 1), coded)
    columns = {
        name: rows.measurements[slot - 1]
        for name, slot in zip(dataset["names"], dataset["slots"], strict=True)
    }
    argos_class = None
    if class_column:  # a column with few letters is stored as numbers, and only those as text
        argos_class = np.fmax(rows.measurements[-1], columns.get(class_column, np.nan))
    error_m = quality.stated_error_m(columns, argos_class)
    rows = rows._replace(measurements=rows.measurements[:n_slots])
    return rows, RawFixes(rows.range, rows.time, rows.lon, rows.lat, rows.is_invalid, error_m)


def _differ(new: Points, old: Points) -> Bools:
    """Whether each fix is new, or was judged otherwise before."""
    if not len(old.time):
        return np.ones(len(new.time), np.bool_)
    before = old.take(search_pairs(old.range, old.time, new.range, new.time).clip(max=len(old.time) - 1))
    differs: Bools = np.any([now != then for now, then in zip(new[:-1], before[:-1], strict=True)], axis=0)
    return differs


def _note_changes(
    session: Session, dataset_id: int, kept: Ranges, judged: Points, has_changed: Bools
) -> None:
    index, time = judged.range[has_changed], judged.time[has_changed]
    bounds = run_bounds(index)
    changed = Ranges(kept.trajectory_id[index[bounds[:-1]]], time[bounds[:-1]], time[bounds[1:] - 1])
    session.rows(
        f"SELECT trajseg_data.note_verdicts(%(dataset_id)s::integer, {RANGES})",
        dataset_id=dataset_id,
        **changed.parameters(),
    )


def _finish(session: Session, kept: Ranges, rows: Points, last: LastLimits) -> None:
    """Record how far each trajectory is surveyed, and the limits at its end if that was reached."""
    max_gap_s, max_speed_mps = np.full((2, len(kept.first)), np.nan)
    present = rows.range[run_bounds(rows.range)[:-1]]
    max_gap_s[present], max_speed_mps[present] = last
    session.rows(
        "SELECT trajseg_data.finish_survey(%(ids)s::integer[], %(untils)s::timestamptz[], %(gaps)s::float8[],"
        " %(speeds)s::float8[])",
        ids=kept.trajectory_id,
        untils=timestamps(kept.last),
        gaps=max_gap_s,
        speeds=max_speed_mps,
    )
