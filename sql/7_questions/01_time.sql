-- The usual questions about time. They read fixes only where a segment has to be split.

-- The segments that have time between two instants, with `first` and `last` cut to those.
CREATE OR REPLACE FUNCTION trajseg_data.segments_during(segmentation_id integer, since timestamptz, before timestamptz)
RETURNS TABLE (
    id bigint, trajectory_id integer, label text, span_from timestamptz, span_until timestamptz, first timestamptz,
    last timestamptz, length_m float8, geom geometry
) LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT s.id, s.trajectory_id, s.label, s.span_from, s.span_until, greatest(s.span_from, since),
        least(s.span_until, before), s.length_m, s.geom
    FROM segments s
    WHERE s.segmentation_id = segments_during.segmentation_id
        AND greatest(s.span_from, since) < least(s.span_until, before);
END;


-- The length of the steps between two instants within a segment, at an even speed along each.
-- It is called for many segments, so it keeps one plan, which reads the fixes in the order of the index.
CREATE OR REPLACE FUNCTION trajseg_data.metres_during(
    dataset_id integer, trajectory_id integer, first timestamptz, last timestamptz
) RETURNS float8 LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off SET enable_sort = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
DECLARE
    read_from timestamptz := nth_fix_before(dataset_id, trajectory_id, first, 1);
    read_until timestamptz := nth_fix_before(dataset_id, trajectory_id, last, -1);
BEGIN
    RETURN (
        SELECT coalesce(sum(metres_between(s.spot_before, s.spot) * CASE
            WHEN s.time_before >= first AND s.time <= last THEN 1
            ELSE greatest(0, date_part('epoch', least(s.time, last) - greatest(s.time_before, first)))
                / date_part('epoch', s.time - s.time_before) END), 0)
        FROM (
            SELECT f.*, lag(f.time) OVER () AS time_before, lag(f.spot) OVER () AS spot_before
            FROM (SELECT p.time, mercator(p.geom::point) AS spot FROM points p
                  WHERE p.dataset_id = dataset_id AND p.trajectory_id = trajectory_id
                      AND p.time BETWEEN read_from AND read_until AND NOT (p.is_invalid OR p.is_spike)
                  ORDER BY p.time OFFSET 0) f) s
        WHERE s.time_before IS NOT NULL);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.hours(duration interval) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN date_part('epoch', duration) / 3600;


-- A segment's length need not be the sum of its steps. A part of the segment gets the share of it that the part
-- has of the steps, or of the time if the fixes never move.
CREATE OR REPLACE FUNCTION trajseg_data.share_of_length(
    length_m float8, part_steps_m float8, all_steps_m float8, part_duration interval, whole_duration interval
) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN length_m * coalesce(part_steps_m / nullif(all_steps_m, 0), hours(part_duration) / hours(whole_duration));


-- The local days from one instant to a later one, with `first` and `last` cut to each.
CREATE OR REPLACE FUNCTION trajseg_data.days_during(since timestamptz, before timestamptz, timezone text)
RETURNS TABLE (day date, first timestamptz, last timestamptz) LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT d.starts_on + n, CASE WHEN n = 0 THEN since ELSE (d.starts_on + n)::timestamp AT TIME ZONE timezone END,
        least(before, (d.starts_on + n + 1)::timestamp AT TIME ZONE timezone)
    FROM (SELECT (since AT TIME ZONE timezone)::date AS starts_on) d,
        generate_series(0, ((before - interval '1 microsecond') AT TIME ZONE timezone)::date - d.starts_on) AS n;
END;


-- It is planned for each call, since the days asked for decide how many segments are read.
CREATE OR REPLACE FUNCTION trajseg.daily_totals(
    dataset text, timezone text DEFAULT 'UTC', first_day date DEFAULT '-infinity', last_day date DEFAULT 'infinity',
    include_gaps boolean DEFAULT false
) RETURNS TABLE (
    subject text, trajectory text, day date, label text, hours float8, length_m float8, unobserved_hours float8
) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    dataset_id integer := dataset_id(dataset);
    current_id integer := segmentation_id(dataset, NULL);
    since timestamptz;
    before timestamptz;
BEGIN
    PERFORM check_timezone(timezone);
    since := first_day::timestamp AT TIME ZONE timezone;
    before := (last_day + 1)::timestamp AT TIME ZONE timezone;
    RETURN QUERY
    WITH dated AS MATERIALIZED (
        SELECT s.id, s.trajectory_id, s.label, s.span_from, s.span_until, s.length_m,
            (s.span_from AT TIME ZONE timezone)::date AS starts_on,
            ((s.span_until - interval '1 microsecond') AT TIME ZONE timezone)::date AS ends_on
        FROM segments_during(current_id, since, before) s
    ), split AS MATERIALIZED (
        SELECT s.*, part.day, part.last - part.first AS duration,
            metres_during(dataset_id, s.trajectory_id, part.first, part.last) AS steps_m
        FROM dated s, days_during(s.span_from, s.span_until, timezone) part WHERE s.starts_on < s.ends_on
    ), totals AS (
        SELECT p.trajectory_id, p.day, p.label, sum(p.duration) AS duration, sum(p.metres) AS metres,
            sum(p.unobserved) AS unobserved
        FROM (
            SELECT s.trajectory_id, s.starts_on AS day, s.label, s.span_until - s.span_from AS duration,
                s.length_m AS metres, interval '0' AS unobserved
            FROM dated s WHERE s.starts_on >= s.ends_on
            UNION ALL
            SELECT s.trajectory_id, s.day, s.label, s.duration, share_of_length(
                s.length_m, s.steps_m, sum(s.steps_m) OVER (PARTITION BY s.id), s.duration, s.span_until - s.span_from), '0'
            FROM split s
            UNION ALL
            -- The time of a bridged gap is counted already, with its segment.
            SELECT g.trajectory_id, part.day, CASE WHEN g.is_bridged THEN g.label END,
                CASE WHEN g.is_bridged THEN '0' ELSE part.last - part.first END, 0, part.last - part.first
            FROM segment_gaps g, days_during(g.started_at, g.ended_at, timezone) part
            WHERE g.segmentation_id = current_id AND (g.is_bridged OR include_gaps)
                AND greatest(g.started_at, since) < least(g.ended_at, before)) p
        WHERE (p.day < first_day OR p.day > last_day) IS NOT TRUE GROUP BY p.trajectory_id, p.day, p.label
    )
    SELECT t.subject, t.name, o.day, o.label, hours(o.duration), o.metres, hours(o.unobserved)
    FROM totals o JOIN trajectories t ON t.id = o.trajectory_id ORDER BY 1, 2, 3, 4;
END $$;
COMMENT ON FUNCTION trajseg.daily_totals IS
    'Time and distance per trajectory, day and label. Segments are split at midnight in the given time zone. '
    'unobserved_hours is the part of hours in gaps. include_gaps adds the gaps between segments, with no label.';


-- It is called for each row of a user's table, so it keeps one plan, on indexes even while the tables are small.
CREATE OR REPLACE FUNCTION trajseg.label_at(dataset text, trajectory text, instant timestamptz) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
DECLARE
    dataset_id integer;
    current_id integer;
    trajectory_id integer;
    fix_label text;
    owner record;
BEGIN
    SELECT d.id, n.id, t.id INTO dataset_id, current_id, trajectory_id
    FROM datasets d JOIN segmentations n ON n.dataset_id = d.id AND n.is_current
    LEFT JOIN trajectories t ON t.dataset_id = d.id AND t.name = trajectory WHERE d.name = dataset;
    IF NOT FOUND THEN
        PERFORM segmentation_id(dataset, NULL);  -- raises, with the reason
    END IF;
    SELECT p.label INTO fix_label FROM point_labels p
    WHERE p.dataset_id = dataset_id AND p.trajectory_id = trajectory_id AND p.time = instant;
    IF FOUND THEN
        RETURN fix_label;
    END IF;
    -- The instant is on a step. That is labelled as the next fix of the segment that owns it, or else its last fix.
    -- The owner starts just after the instant, or is one of the last two before it, since a move may have no fix.
    WITH own AS NOT MATERIALIZED (
        SELECT * FROM segments s WHERE s.segmentation_id = current_id AND s.trajectory_id = trajectory_id)
    SELECT near.label, near.started_at, near.ended_at, near.n_points INTO owner FROM (
        (SELECT * FROM own WHERE started_at <= instant ORDER BY started_at DESC, ended_at DESC LIMIT 2)
        UNION ALL (SELECT * FROM own WHERE started_at > instant ORDER BY started_at, ended_at LIMIT 1)) near
    WHERE instant BETWEEN near.span_from AND near.span_until LIMIT 1;
    RETURN coalesce((
        SELECT p.label FROM point_labels p
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = trajectory_id AND owner.n_points > 0
            AND p.time BETWEEN least(greatest(instant, owner.started_at), owner.ended_at) AND owner.ended_at
        ORDER BY p.time LIMIT 1), owner.label);
END $$;
COMMENT ON FUNCTION trajseg.label_at IS
    'The label of a trajectory at any instant, also between fixes. NULL in a gap or outside the trajectory.';


CREATE OR REPLACE FUNCTION trajseg.transitions(dataset text)
RETURNS TABLE (subject text, trajectory text, changed_at timestamptz, from_label text, to_label text, segment_id bigint)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB' AS $$
#variable_conflict use_variable
DECLARE
    current_id integer := segmentation_id(dataset, NULL);
BEGIN
    RETURN QUERY
    SELECT t.subject, t.name, s.span_from, s.label_before, s.label, s.id
    FROM (
        SELECT s.id, s.trajectory_id, s.label, s.span_from, lag(s.label) OVER in_order AS label_before,
            lag(s.span_until) OVER in_order AS until_before
        FROM segments s WHERE s.segmentation_id = current_id
        WINDOW in_order AS (PARTITION BY s.trajectory_id ORDER BY s.started_at, s.ended_at)) s
    JOIN trajectories t ON t.id = s.trajectory_id
    WHERE s.label <> s.label_before AND s.span_from = s.until_before;
END $$;
COMMENT ON FUNCTION trajseg.transitions IS
    'One row for each change of label, with the segment that it begins. A change across a gap is none.';
