-- Bringing segments up to date: claim stale ranges, plan excerpts around them, write the new segments.
-- A run may fill these tables from empty. The planner's statistics then say that they are tiny, so the functions
-- turn off the sequential scans and sorts that it would prefer to an index. They turn off JIT because compiling
-- takes longer than these queries run.

-- Takes a batch off the queue, for as long as the transaction lasts and for good if it commits. Takes nothing
-- if the model is no longer in force.
CREATE OR REPLACE FUNCTION trajseg_data.claim_stale(
    model_id integer, batch_points integer, margin integer, max_failures integer, only_ids integer[],
    except_ids integer[]
) RETURNS TABLE (trajectory_id integer, changed_from timestamptz, changed_until timestamptz)
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET enable_sort = off AS $$
#variable_conflict use_variable
DECLARE
    segmentation_id integer := (SELECT m.segmentation_id FROM models m WHERE m.id = model_id);
    overhead_points constant integer := 10;  -- a trajectory takes as long as this many fixes, however short it is
    candidates CURSOR FOR
        -- An excerpt has two margins on each side. OFFSET 0 makes the planner start from the queue: starting
        -- from the trajectories, each batch would pass over all that are done.
        SELECT r.trajectory_id, work.n_points FROM stale_ranges r CROSS JOIN LATERAL (
            SELECT least(t.n_points, estimate_points(t, r.changed_from, r.changed_until) + 4 * margin) AS n_points
            FROM trajectories t WHERE t.id = r.trajectory_id AND t.unsurveyed_from IS NULL OFFSET 0) work
        WHERE r.segmentation_id = segmentation_id AND r.failures < max_failures
            AND r.trajectory_id <> ALL (except_ids) AND (only_ids IS NULL OR r.trajectory_id = ANY (only_ids))
        ORDER BY r.trajectory_id FOR UPDATE OF r SKIP LOCKED;
    claimed_ids integer[] := '{}';
    claimed_points float8 := 0;
    candidate record;
BEGIN
    -- Row by row, since a FOR loop would fetch, and so lock, more than it uses.
    OPEN candidates;
    WHILE claimed_points < batch_points LOOP
        FETCH candidates INTO candidate;
        EXIT WHEN NOT FOUND;
        claimed_ids := claimed_ids || candidate.trajectory_id;
        claimed_points := claimed_points + candidate.n_points + overhead_points;
    END LOOP;
    CLOSE candidates;
    RETURN QUERY
        DELETE FROM stale_ranges r
        WHERE r.segmentation_id = segmentation_id AND r.trajectory_id = ANY (claimed_ids)
            AND EXISTS (SELECT FROM models_in_force m WHERE m.id = model_id)
        RETURNING r.trajectory_id, r.changed_from, r.changed_until;
END $$;


-- The start of the last segment that the method itself began at least `margin` fixes before an instant, or of
-- the instant's stretch if that is nearer and the method stops at gaps.
CREATE OR REPLACE FUNCTION trajseg_data.border_before(
    n trajseg_data.segmentations, trajectory_id integer, instant timestamptz, margin integer, stops_at_gaps boolean
) RETURNS timestamptz LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
SET enable_sort = off SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    stretch_start timestamptz := (
        SELECT g.ended_at FROM gaps g
        WHERE stops_at_gaps AND g.trajectory_id = trajectory_id AND g.started_at < instant AND g.ended_at <= instant
        ORDER BY g.started_at DESC LIMIT 1);
    reach timestamptz;
BEGIN
    IF instant = earliest() OR instant = stretch_start THEN
        RETURN instant;
    END IF;
    reach := nth_fix_before(n.dataset_id, trajectory_id, instant, margin);
    RETURN greatest(earliest(), stretch_start, (
        SELECT s.started_at FROM segments s
        WHERE s.segmentation_id = n.id AND s.trajectory_id = trajectory_id AND s.is_anchor
            AND s.started_at BETWEEN coalesce(stretch_start, earliest()) AND reach
        ORDER BY s.started_at DESC LIMIT 1));
END $$;


-- As border_before(), but the first such start after the instant.
CREATE OR REPLACE FUNCTION trajseg_data.border_after(
    n trajseg_data.segmentations, trajectory_id integer, instant timestamptz, margin integer, stops_at_gaps boolean
) RETURNS timestamptz LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
SET enable_sort = off SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    next_stretch_start timestamptz := (
        SELECT g.ended_at FROM gaps g
        WHERE stops_at_gaps AND g.trajectory_id = trajectory_id AND g.started_at >= instant
        ORDER BY g.started_at LIMIT 1);
    reach timestamptz := nth_fix_before(n.dataset_id, trajectory_id, instant, -margin);
BEGIN
    RETURN least(latest(), next_stretch_start, (
        SELECT s.started_at FROM segments s
        WHERE s.segmentation_id = n.id AND s.trajectory_id = trajectory_id AND s.is_anchor
            AND s.started_at > reach AND s.started_at < coalesce(next_stretch_start, latest())
        ORDER BY s.started_at LIMIT 1));
END $$;


-- For each changed range, the excerpt to cut again. The new segments replace those that start from keep_from up
-- to keep_until, and the fixes from read_from up to read_until give them their context. Where there is context,
-- the stored segment at that border is described, for the driver to check that it finds the same one.
-- An excerpt with more than piece_blocks blocks of changed fixes stops there, and resume_from says where to go on.
CREATE OR REPLACE FUNCTION trajseg_data.plan_excerpts(
    segmentation_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[],
    margins integer[], piece_blocks bigint[], stops_at_gaps boolean
) RETURNS TABLE (
    read_from timestamptz, keep_from timestamptz, keep_until timestamptz, read_until timestamptz,
    resume_from timestamptz, first_span_from timestamptz, first_label text, next_span_from timestamptz, next_label text
) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    n segmentations := (SELECT s FROM segmentations s WHERE s.id = segmentation_id);
    c record;
BEGIN
    FOR c IN
        SELECT r.*, t.n_points, t.started_at, t.ended_at
        FROM unnest(trajectory_ids, froms, untils, margins, piece_blocks) WITH ORDINALITY
            AS r (id, first, last, margin, piece_blocks, position)
        LEFT JOIN trajectories t ON t.id = r.id ORDER BY r.position
    LOOP
        read_from := earliest(); keep_from := earliest(); keep_until := latest(); read_until := latest();
        resume_from := latest(); first_span_from := NULL; first_label := NULL; next_span_from := NULL; next_label := NULL;
        IF c.first > c.started_at AND is_worth_planning(c.n_points) THEN
            keep_from := border_before(n, c.id, c.first, c.margin, stops_at_gaps);
            read_from := border_before(n, c.id, keep_from, c.margin, stops_at_gaps);
        END IF;
        IF is_worth_planning(c.n_points) THEN
            resume_from := (
                SELECT b.ended_at FROM packed_points b WHERE b.trajectory_id = c.id AND b.ended_at > c.first
                ORDER BY b.ended_at OFFSET c.piece_blocks LIMIT 1);
        END IF;
        IF resume_from < c.last THEN
            keep_until := resume_from;
            read_until := resume_from;
        ELSE
            resume_from := latest();
            IF c.last < c.ended_at AND is_worth_planning(c.n_points) THEN
                keep_until := border_after(n, c.id, c.last, c.margin, stops_at_gaps);
                read_until := border_after(n, c.id, keep_until - interval '1 microsecond', c.margin, stops_at_gaps);
            END IF;
        END IF;
        IF read_from < keep_from THEN
            SELECT s.span_from, s.label INTO first_span_from, first_label FROM segments s
            WHERE s.segmentation_id = n.id AND s.trajectory_id = c.id AND s.started_at = keep_from AND s.n_points > 0;
        END IF;
        IF read_until > keep_until THEN
            SELECT s.span_from, s.label INTO next_span_from, next_label FROM segments s
            WHERE s.segmentation_id = n.id AND s.trajectory_id = c.id AND s.started_at = keep_until AND s.n_points > 0;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;


-- A segment as the driver hands it over. Types have no OR REPLACE.
DROP TYPE IF EXISTS trajseg_data.new_segment;
CREATE TYPE trajseg_data.new_segment AS (
    trajectory_id integer, started_at timestamptz, ended_at timestamptz, span_from timestamptz, span_until timestamptz,
    landmark_at timestamptz, length_m float8, confidence float8, is_stay boolean, is_example boolean, is_anchor boolean,
    centre_lon float8, centre_lat float8, radius_m float8, n_points integer, label_index integer,
    features float8[], line_wkb bytea);


-- Replaces the segments that start from keep_from up to keep_until. A new segment takes over the id of an old
-- one that began at the same fix. label_index counts from 0.
-- work_mem keeps a batch off the disk, and a generic plan spares the planner copying the arrays.
CREATE OR REPLACE FUNCTION trajseg_data.write_segments(
    model_id integer, excerpt_trajectory_ids integer[], keep_froms timestamptz[], keep_untils timestamptz[],
    labels text[], new_segments trajseg_data.new_segment[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
    segmentation_id integer := (SELECT m.segmentation_id FROM models m WHERE m.id = model_id);
    ids bigint[];
BEGIN
    PERFORM note_place_changes(n.dataset_id, n.id, excerpt_trajectory_ids, keep_froms, keep_untils)
    FROM segmentations n WHERE n.id = segmentation_id;
    WITH old AS (
        -- OFFSET 0 keeps one index scan for each range, where a join might read the whole segmentation.
        DELETE FROM segments s WHERE s.ctid = ANY (ARRAY(
            SELECT hit.ctid
            FROM unnest(excerpt_trajectory_ids, keep_froms, keep_untils) AS r (trajectory_id, keep_from, keep_until)
            CROSS JOIN LATERAL (
                SELECT o.ctid FROM segments o
                WHERE o.segmentation_id = segmentation_id AND o.trajectory_id = r.trajectory_id
                    AND o.started_at >= r.keep_from AND o.started_at < r.keep_until OFFSET 0) hit))
        RETURNING s.id, s.trajectory_id, s.started_at, s.n_points
    )
    SELECT array_agg(o.id ORDER BY n.ordinality) INTO ids FROM unnest(new_segments) WITH ORDINALITY n
    -- A left join would do, but a full join cannot become a nested loop when the planner misjudges the sizes.
    FULL JOIN old o ON (o.trajectory_id, o.started_at, o.n_points > 0) = (n.trajectory_id, n.started_at, n.n_points > 0);

    INSERT INTO segments (
        id, segmentation_id, trajectory_id, started_at, ended_at, span_from, span_until, landmark_at, length_m,
        confidence, model_id, n_points, is_stay, is_example, is_anchor, label, centre, radius_m, features, geom)
    SELECT coalesce(ids[n.ordinality], nextval('segments_id_seq')), segmentation_id, n.trajectory_id, n.started_at,
        n.ended_at, n.span_from, n.span_until, CASE WHEN n.n_points > 0 THEN n.landmark_at END, n.length_m,
        nullif(n.confidence, 'NaN'), model_id, n.n_points, n.is_stay, n.is_example, n.is_anchor,
        labels[n.label_index + 1], CASE WHEN n.is_stay THEN ST_Point(n.centre_lon, n.centre_lat, 4326) END,
        CASE WHEN n.is_stay THEN n.radius_m END, n.features, ST_GeomFromWKB(n.line_wkb, 4326)
    FROM unnest(new_segments) WITH ORDINALITY n;
END $$;


-- After a run: forgets the models that no segment needs, and tells the planner what has grown.
CREATE OR REPLACE FUNCTION trajseg_data.tidy_up(segmentation_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    DELETE FROM models m
    WHERE m.segmentation_id = segmentation_id AND m.id NOT IN (SELECT f.id FROM models_in_force f)
        AND NOT EXISTS (SELECT FROM stale_ranges r WHERE r.segmentation_id = segmentation_id);
    PERFORM update_statistics();
END $$;
