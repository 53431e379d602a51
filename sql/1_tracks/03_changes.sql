-- The record of what is out of date. Callers hold the dataset's lock.

CREATE OR REPLACE FUNCTION trajseg_data.mark_stale(
    dataset_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[],
    only_segmentation_id integer DEFAULT NULL
) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO stale_ranges AS r (segmentation_id, trajectory_id, changed_from, changed_until)
    SELECT s.id, c.trajectory_id, min(c.changed_from), max(c.changed_until)
    FROM segmentations s, unnest(trajectory_ids, froms, untils) AS c (trajectory_id, changed_from, changed_until)
    WHERE s.dataset_id = mark_stale.dataset_id AND s.id = coalesce(only_segmentation_id, s.id)
    GROUP BY s.id, c.trajectory_id
    ON CONFLICT (segmentation_id, trajectory_id) DO UPDATE
    SET changed_from = least(r.changed_from, excluded.changed_from),
        changed_until = greatest(r.changed_until, excluded.changed_until),
        failures = 0, error = NULL;
END;


CREATE OR REPLACE FUNCTION trajseg_data.mark_all_stale(dataset_id integer, only_segmentation_id integer DEFAULT NULL)
RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT mark_stale(mark_all_stale.dataset_id, array_agg(t.id), array_agg(earliest()), array_agg(latest()),
        only_segmentation_id)
    FROM trajectories t WHERE t.dataset_id = mark_all_stale.dataset_id;
END;


CREATE OR REPLACE FUNCTION trajseg_data.mark_all_unsurveyed(dataset_id integer) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE trajectories t SET unsurveyed_from = earliest(), unsurveyed_until = latest()
    WHERE t.dataset_id = mark_all_unsurveyed.dataset_id;
END;


-- To be called after points were added, altered or deleted: one element a trajectory, with the first and last
-- time touched and the change in its number of points.
CREATE OR REPLACE FUNCTION trajseg_data.note_changed_points(
    dataset_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[], added bigint[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    UPDATE trajectories t
    SET n_points = t.n_points + c.added,
        started_at = CASE WHEN c.added > 0 THEN least(t.started_at, c.changed_from) ELSE (
            SELECT min(p.time) FROM points p WHERE p.dataset_id = dataset_id AND p.trajectory_id = t.id) END,
        ended_at = CASE WHEN c.added > 0 THEN greatest(t.ended_at, c.changed_until) ELSE (
            SELECT max(p.time) FROM points p WHERE p.dataset_id = dataset_id AND p.trajectory_id = t.id) END,
        unsurveyed_from = least(t.unsurveyed_from, c.changed_from),
        unsurveyed_until = greatest(t.unsurveyed_until, c.changed_until)
    FROM unnest(trajectory_ids, froms, untils, added) AS c (trajectory_id, changed_from, changed_until, added)
    WHERE t.id = c.trajectory_id;
    UPDATE datasets d SET n_changed_points = d.n_changed_points + (
        SELECT coalesce(sum(CASE WHEN c.added <> 0 THEN abs(c.added) ELSE (
            SELECT estimate_points(t, c.first, c.last) FROM trajectories t WHERE t.id = c.id) END), 0)
        FROM unnest(trajectory_ids, froms, untils, added) AS c (id, first, last, added))
    WHERE d.id = dataset_id AND d.n_changed_points IS NOT NULL AND trajectory_ids IS NOT NULL;
    PERFORM measure_context(dataset_id, trajectory_ids, froms, untils);
    PERFORM mark_stale(dataset_id, trajectory_ids, froms, untils);
    PERFORM note_place_changes(dataset_id, NULL, trajectory_ids, froms, untils);
END $$;
