-- A subject's silences: the gaps in its trajectories, and the time from one trajectory to the next.

CREATE OR REPLACE FUNCTION trajseg_data.good_fixes(
    dataset_id integer, trajectory_id integer, first timestamptz, last timestamptz
) RETURNS TABLE ("time" timestamptz, xy point) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT f.time, mercator(f.lon_lat)
    FROM (
        SELECT p.time, p.geom::point AS lon_lat FROM points p
        WHERE p.dataset_id = good_fixes.dataset_id AND p.trajectory_id = good_fixes.trajectory_id
            AND p.time BETWEEN first AND last AND NOT (p.is_invalid OR p.is_spike)
        ORDER BY p.time OFFSET 0) f;
END;


-- Each trajectory of these subjects with the one that comes next, unless that starts before it has ended.
CREATE OR REPLACE FUNCTION trajseg_data.find_successions(dataset_id integer, subjects text[])
RETURNS SETOF trajseg_data.successions LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT earlier.id, later.id, earlier.ended_at, later.started_at
    FROM (
        -- Arrays compare by their first element, so this is the id of the one that ends last so far.
        SELECT t.id, t.started_at, (max(ARRAY[extract(epoch FROM t.ended_at), t.id]) OVER (
            PARTITION BY t.subject ORDER BY t.started_at, t.ended_at, t.name
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))[2]::integer AS earlier_id
        FROM trajectories t
        WHERE t.dataset_id = find_successions.dataset_id AND t.subject IN (SELECT unnest(subjects)) AND t.n_points > 0
    ) later, LATERAL (SELECT * FROM trajectories WHERE id = later.earlier_id OFFSET 0) earlier
    WHERE earlier.ended_at <= later.started_at;
END;


-- The good fixes on the two sides of a silence. Within one trajectory, next_id is trajectory_id.
CREATE OR REPLACE FUNCTION trajseg_data.silence_ends(
    dataset_id integer, trajectory_id integer, next_id integer, ended_at timestamptz, resumed_at timestamptz
) RETURNS TABLE (first timestamptz, from_xy point, last timestamptz, to_xy point) LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT * FROM (
        SELECT p.time, mercator(p.geom::point) FROM points p
        WHERE p.dataset_id = silence_ends.dataset_id AND p.trajectory_id = silence_ends.trajectory_id
            AND p.time <= ended_at AND NOT (p.is_invalid OR p.is_spike)
        ORDER BY p.time DESC LIMIT 1) before,
    (SELECT * FROM good_fixes(dataset_id, next_id, resumed_at, latest()) LIMIT 1) after;
END;


-- How long after a silence the fixes can say where it was spent.
CREATE OR REPLACE FUNCTION trajseg_data.setting_out() RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN interval '30 minutes';


-- Where a silence was spent, or NULL if it may have been spent on the way. The farther apart its ends are, the
-- longer it must be, so that passing through a tunnel is no stay.
CREATE OR REPLACE FUNCTION trajseg_data.resting_position(
    dataset_id integer, next_id integer, first timestamptz, from_xy point, last timestamptz, to_xy point,
    radius_m float8
) RETURNS point LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    cold_start_m constant float8 := 500;
    farthest_approach_m constant float8 := 5000;
    at_rest_mps constant float8 := 1;
    apart_m constant float8 := metres_between(from_xy, to_xy);
BEGIN
    IF apart_m <= radius_m OR apart_m <= radius_m + cold_start_m AND last - first >= '1 hour' THEN
        RETURN from_xy;
    ELSIF apart_m > farthest_approach_m OR last - first < '1 day' THEN
        RETURN NULL;
    END IF;
    -- A logger that was switched off on the way in wakes at rest, and soon covers the distance that it missed.
    -- Its second fix is taken, since the first after waking is the least exact.
    RETURN (
        SELECT (array_agg(f.xy ORDER BY f.time))[1]
        FROM good_fixes(dataset_id, next_id, last, last + setting_out()) f, metres_between(to_xy, f.xy) AS metres
        WHERE f.time > last
        HAVING max(metres) >= apart_m
            AND (array_agg(metres / date_part('epoch', f.time - last) ORDER BY f.time))[1] < at_rest_mps);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.stay_at(segmentation_id integer, trajectory_id integer, instant timestamptz)
RETURNS TABLE (started_at timestamptz, ended_at timestamptz, xy point, radius_m float8) LANGUAGE sql STABLE ROWS 1
BEGIN ATOMIC
    SELECT g.started_at, g.ended_at, mercator(g.centre::point), g.radius_m
    FROM (
        SELECT * FROM segments g
        WHERE g.segmentation_id = stay_at.segmentation_id AND g.trajectory_id = stay_at.trajectory_id
            AND g.started_at <= instant ORDER BY g.started_at DESC, g.ended_at DESC LIMIT 1) g
    WHERE g.is_stay AND g.ended_at >= instant;
END;


-- The radius of a segmentation's stays if it is fixed, and NULL if each stay has its own.
CREATE OR REPLACE FUNCTION trajseg_data.fixed_stay_radius_m(segmentation_id integer) RETURNS float8
LANGUAGE sql STABLE
RETURN (
    SELECT (m.data::jsonb #>> '{values, radius_m}')::float8 FROM models_in_force m
    WHERE m.segmentation_id = fixed_stay_radius_m.segmentation_id);


-- The stays that spd cannot see, since they lie between trajectories or in a gap of over a day.
CREATE OR REPLACE FUNCTION trajseg_data.silent_stays(s trajseg_data.place_settings, ranges trajseg_data.place_range[])
RETURNS TABLE (trajectory_id integer, "time" timestamptz, until timestamptz, xy point) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH rule AS MATERIALIZED (
        SELECT fixed_stay_radius_m(s.segmentation_id) AS fixed_m, (m.summary ->> 'radius_m')::float8 AS least_m,
            (m.summary ->> 'min_duration_s')::float8 * interval '1 second' AS min_stay
        FROM models_in_force m WHERE m.segmentation_id = s.segmentation_id
    )
    SELECT DISTINCT ON (r.trajectory_id, e.first) r.trajectory_id, e.first, e.last,
        -- The centre of a stay beside the silence is a better position than one fix.
        coalesce(CASE WHEN rest.xy ~= e.from_xy THEN before.xy END,
            CASE WHEN metres_between(rest.xy, after.xy) <= radius.metres THEN after.xy END, rest.xy)
    FROM rule, unnest(ranges) r, LATERAL (
        SELECT g.trajectory_id AS next_id, g.started_at AS ended_at, g.ended_at AS resumed_at FROM gaps g
        WHERE g.trajectory_id = r.trajectory_id AND g.ended_at - g.started_at > '1 day' AND g.started_at BETWEEN r.first
            AND coalesce((SELECT f.time FROM good_fixes(
                s.dataset_id, r.trajectory_id, r.last + '1 microsecond', latest()) f LIMIT 1), latest())
        UNION ALL
        SELECT n.next_id, n.ended_at, n.resumed_at FROM successions n WHERE n.trajectory_id = r.trajectory_id
        OFFSET 0) silence
    CROSS JOIN silence_ends(s.dataset_id, r.trajectory_id, silence.next_id, silence.ended_at, silence.resumed_at) e
    LEFT JOIN stay_at(s.segmentation_id, r.trajectory_id, e.first) before ON true
    LEFT JOIN stay_at(s.segmentation_id, silence.next_id, e.last) after ON true,
    LATERAL (SELECT coalesce(rule.fixed_m, greatest(rule.least_m, before.radius_m, after.radius_m)) AS metres) radius,
    resting_position(s.dataset_id, silence.next_id, e.first, e.from_xy, e.last, e.to_xy, radius.metres) AS rest (xy)
    WHERE e.last - e.first >= rule.min_stay AND e.first BETWEEN r.first AND r.last AND rest.xy IS NOT NULL
        AND (metres_between(e.from_xy, e.to_xy) > rule.fixed_m OR before.started_at = e.first
            OR before.ended_at >= e.last) IS NOT TRUE
    ORDER BY r.trajectory_id, e.first, e.last;
END;
