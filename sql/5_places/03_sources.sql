-- What places are made from, and the record of where that has changed.

-- Called by whatever writes points (with no segmentation) or segments.
CREATE OR REPLACE FUNCTION trajseg_data.note_place_changes(
    dataset_id integer, segmentation_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('trajseg place source'), dataset_id);
    INSERT INTO place_changes (dataset_id, trajectory_id, changed_from, changed_until)
    SELECT dataset_id, c.* FROM place_settings s, unnest(trajectory_ids, froms, untils) AS c
    WHERE s.dataset_id = dataset_id AND (segmentation_id IS NULL OR s.segmentation_id = segmentation_id);
END $$;


-- For when the source itself changes. It waits for the writers under way, which still go by the old one.
CREATE OR REPLACE FUNCTION trajseg_data.note_new_place_source(dataset_id integer) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT pg_advisory_xact_lock(hashtext('trajseg place source'), dataset_id);
    INSERT INTO place_changes (dataset_id, trajectory_id, changed_from, changed_until)
    SELECT t.dataset_id, t.id, earliest(), latest() FROM trajectories t
    WHERE t.dataset_id = note_new_place_source.dataset_id;
END;


-- Stays come from the hidden segmentation, or else from the current one if that is spd. Labels come from the
-- current one.
CREATE OR REPLACE FUNCTION trajseg_data.place_segmentation(dataset_id integer, source text) RETURNS integer
LANGUAGE sql STABLE
RETURN (
    SELECT n.id FROM segmentations n JOIN models_in_force m ON m.segmentation_id = n.id
    WHERE n.dataset_id = place_segmentation.dataset_id AND CASE source
        WHEN 'stays' THEN m.method = 'spd' AND (n.is_internal OR n.is_current)
        WHEN 'label' THEN n.is_current END
    ORDER BY n.is_internal DESC LIMIT 1);


-- The times from the good fix before `first` to the one after `last`.
CREATE OR REPLACE FUNCTION trajseg_data.one_fix_wider(dataset_id integer, trajectory_id integer, during tstzrange)
RETURNS tstzrange LANGUAGE sql STABLE
RETURN (
    WITH good AS NOT MATERIALIZED (
        SELECT p.time FROM points p
        WHERE p.dataset_id = one_fix_wider.dataset_id AND p.trajectory_id = one_fix_wider.trajectory_id
            AND NOT (p.is_invalid OR p.is_spike))
    SELECT tstzrange(
        least(lower(during), (SELECT time FROM good WHERE time < lower(during) ORDER BY time DESC LIMIT 1)),
        greatest(upper(during), (SELECT time FROM good WHERE time > upper(during) ORDER BY time LIMIT 1)), '[]'));


-- A fix's speed is that of the step to it, or of the step from it at the start of a track or after a gap.
CREATE OR REPLACE FUNCTION trajseg_data.fix_speeds(
    dataset_id integer, trajectory_id integer, first timestamptz, last timestamptz
) RETURNS TABLE ("time" timestamptz, xy point, speed_mps float8) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT step.time, step.xy, coalesce(step.speed_mps, lead(step.speed_mps) OVER (ORDER BY step.time))
    FROM (
        SELECT pair.time, pair.xy, CASE WHEN pair.time NOT IN (
                SELECT g.ended_at FROM gaps g
                WHERE g.trajectory_id = fix_speeds.trajectory_id AND g.started_at BETWEEN first AND last)
            THEN metres_between(pair.previous, pair.xy) / date_part('epoch', pair.elapsed) END AS speed_mps
        FROM (
            SELECT f.time, f.xy, lag(f.xy) OVER w AS previous, f.time - lag(f.time) OVER w AS elapsed
            FROM good_fixes(dataset_id, trajectory_id, first, last) f WINDOW w AS (ORDER BY f.time)) pair
        OFFSET 0) step;
END;


-- Deletes the noted changes, and returns their times.
CREATE OR REPLACE FUNCTION trajseg_data.take_place_changes(s trajseg_data.place_settings)
RETURNS trajseg_data.place_range[] LANGUAGE sql
BEGIN ATOMIC
    WITH taken AS (DELETE FROM place_changes WHERE dataset_id = s.dataset_id RETURNING *)
    SELECT ARRAY(SELECT (trajectory_id, changed_from, changed_until)::place_range FROM taken);
END;


-- Updates the successions of the subjects in `ranges`. Returns the ends of those that may have changed.
CREATE OR REPLACE FUNCTION trajseg_data.redo_successions(
    s trajseg_data.place_settings, ranges trajseg_data.place_range[]
) RETURNS trajseg_data.place_range[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    subjects constant text[] := ARRAY(
        SELECT DISTINCT subject FROM trajectories WHERE id IN (SELECT trajectory_id FROM unnest(ranges)));
    stored constant successions[] := ARRAY(
        SELECT n FROM trajectories t, LATERAL (SELECT n FROM successions n WHERE trajectory_id = t.id OFFSET 0) _
        WHERE t.dataset_id = s.dataset_id AND t.subject IN (SELECT unnest(subjects)));
    fresh constant successions[] := ARRAY(SELECT n FROM find_successions(s.dataset_id, subjects) n);
    gone constant successions[] := ARRAY(SELECT unnest(stored) EXCEPT SELECT unnest(fresh));
    added constant successions[] := ARRAY(SELECT unnest(fresh) EXCEPT SELECT unnest(stored));
BEGIN
    DELETE FROM successions WHERE trajectory_id = ANY (ARRAY(SELECT trajectory_id FROM unnest(gone)));
    INSERT INTO successions SELECT * FROM unnest(added);
    RETURN ARRAY(
        SELECT unnest(ARRAY[(trajectory_id, ended_at, ended_at), (next_id, resumed_at, resumed_at)]::place_range[])
        FROM unnest(gone || added)
        UNION ALL
        SELECT (trajectory_id, ended_at, ended_at)::place_range FROM unnest(fresh)
        WHERE next_id IN (SELECT trajectory_id FROM unnest(ranges)));
END $$;


-- Merges `ranges`, with what their fixes sway: the speeds of those next to them, or the silence before them.
CREATE OR REPLACE FUNCTION trajseg_data.swayed_ranges(s trajseg_data.place_settings, ranges trajseg_data.place_range[])
RETURNS trajseg_data.place_range[] LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT (trajectory_id, lower(during), upper(during))::place_range
    FROM (
        SELECT trajectory_id, unnest(range_agg(CASE s.source
            WHEN 'slow' THEN one_fix_wider(s.dataset_id, trajectory_id, tstzrange(first, last, '[]'))
            WHEN 'stays' THEN one_fix_wider(s.dataset_id, trajectory_id, tstzrange(first - setting_out(), last, '[]'))
            ELSE tstzrange(first, last, '[]') END)) AS during
        FROM unnest(ranges) GROUP BY trajectory_id) merged);


CREATE OR REPLACE FUNCTION trajseg_data.add_place_subjects(
    s trajseg_data.place_settings, ranges trajseg_data.place_range[]
) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO place_subjects (dataset_id, subject)
    SELECT s.dataset_id, subject FROM trajectories t
    WHERE id IN (SELECT trajectory_id FROM unnest(ranges))
        AND (SELECT u.id FROM place_subjects u WHERE (u.dataset_id, u.subject) = (s.dataset_id, t.subject)) IS NULL
    GROUP BY subject ORDER BY subject COLLATE "C";
END;


-- Fills pg_temp.place_pending with what the source now holds in `ranges`.
CREATE OR REPLACE FUNCTION trajseg_data.read_place_source(
    s trajseg_data.place_settings, ranges trajseg_data.place_range[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH changed AS MATERIALIZED (
        SELECT r.*, u.id AS subject_id, u.slow_mps,
            CASE WHEN s.is_shared THEN -s.dataset_id ELSE u.id END AS scope
        FROM unnest(ranges) r
        JOIN trajectories t ON t.id = r.trajectory_id
        JOIN place_subjects u USING (dataset_id, subject)
    ), speeds AS MATERIALIZED (
        SELECT r.trajectory_id, r.scope, r.subject_id, r.slow_mps, f.*
        FROM changed r, one_fix_wider(s.dataset_id, r.trajectory_id, tstzrange(r.first, r.last, '[]')) AS context,
            LATERAL (
                SELECT * FROM fix_speeds(s.dataset_id, r.trajectory_id, lower(context), upper(context))
                WHERE time BETWEEN r.first AND r.last OFFSET 0) f
        WHERE s.source = 'slow'
    ), medians AS (
        -- A subject with no median is read whole, or had no speeds before these changes.
        UPDATE place_subjects u SET slow_mps = median.speed_mps
        FROM (
            SELECT subject_id, percentile_cont(0.5) WITHIN GROUP (ORDER BY speed_mps) AS speed_mps
            FROM speeds WHERE slow_mps IS NULL GROUP BY subject_id) median
        WHERE u.id = median.subject_id RETURNING median.*
    )
    INSERT INTO pg_temp.place_pending (trajectory_id, scope, time, until, x, y)
    SELECT f.trajectory_id, f.scope, f.time, f.time, f.xy[0], f.xy[1]
    FROM speeds f LEFT JOIN medians m USING (subject_id) WHERE f.speed_mps <= coalesce(f.slow_mps, m.speed_mps)
    UNION ALL
    SELECT c.trajectory_id, r.scope, c.time, c.until, c.xy[0], c.xy[1]
    FROM silent_stays(s, ranges) c JOIN (SELECT DISTINCT trajectory_id, scope FROM changed) r USING (trajectory_id)
    WHERE s.source = 'stays'
    UNION ALL
    SELECT r.trajectory_id, r.scope, c.time, c.until, c.xy[0], c.xy[1]
    FROM changed r, LATERAL (
        SELECT g.started_at AS time, g.ended_at AS until, mercator(g.centre::point) AS xy FROM segments g
        WHERE s.source = 'stays' AND g.segmentation_id = s.segmentation_id AND g.trajectory_id = r.trajectory_id
            AND g.started_at BETWEEN r.first AND r.last AND g.is_stay AND g.centre IS NOT NULL
        UNION ALL
        SELECT f.time, f.time, f.xy FROM good_fixes(s.dataset_id, r.trajectory_id, r.first, r.last) f
        WHERE s.source = 'all'
        UNION ALL
        SELECT f.time, f.time, f.xy
        FROM segments g,
            good_fixes(s.dataset_id, r.trajectory_id, greatest(g.started_at, r.first), least(g.ended_at, r.last)) f
        WHERE s.source = 'label' AND g.segmentation_id = s.segmentation_id AND g.trajectory_id = r.trajectory_id
            AND g.label = s.label AND g.n_points > 0
            AND g.started_at BETWEEN (
                SELECT coalesce(max(e.started_at), r.first) FROM segments e
                WHERE e.segmentation_id = s.segmentation_id AND e.trajectory_id = r.trajectory_id
                    AND e.started_at <= r.first
            ) AND r.last
        OFFSET 0) c;
END $$;
