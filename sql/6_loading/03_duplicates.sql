-- One fix for each trajectory and instant. `trajectory_ids` has the trajectory of each track in turn.

-- 11 cm: what a spreadsheet's rounding may move a fix.
CREATE OR REPLACE FUNCTION trajseg_data.same_place_degrees() RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 1e-6;

CREATE OR REPLACE FUNCTION trajseg_data.is_same_place(a point, b point) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN greatest(abs(a[0] - b[0]), abs(a[1] - b[1])) <= same_place_degrees();

-- The box in which the spatial index finds the points that are in the same place.
CREATE OR REPLACE FUNCTION trajseg_data.same_place_box(lon_lat point) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ST_Expand(ST_Point(lon_lat[0], lon_lat[1], 4326), same_place_degrees());


-- A fix's measurements or texts, with what they lack taken from a repeat of it. The aggregates do so for many.
CREATE OR REPLACE FUNCTION trajseg_data.filled_in(own float8[], other float8[]) RETURNS float8[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (own <> other) IS NOT TRUE THEN coalesce(own, other) ELSE ARRAY(
    SELECT coalesce(nullif(pair.first, 'NaN'), pair.second, 'NaN') FROM unnest(own, other) AS pair (first, second)) END;

CREATE OR REPLACE FUNCTION trajseg_data.filled_in(own jsonb, other jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN coalesce(other || own, own, other);

CREATE OR REPLACE AGGREGATE trajseg_data.first_values(float8[]) (SFUNC = filled_in, STYPE = float8[]);
CREATE OR REPLACE AGGREGATE trajseg_data.first_values(jsonb) (SFUNC = filled_in, STYPE = jsonb);


-- Sorting bare times, a month of a trajectory at a time, is three times as fast as sorting all the rows.
CREATE OR REPLACE FUNCTION trajseg_data.shared_instants(trajectory_ids integer[])
RETURNS TABLE (trajectory_id integer, instant timestamptz) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
SET enable_sort = off AS $$
BEGIN
    RETURN QUERY
    WITH months AS (
        SELECT trajectory_ids[g.track] AS id, array_agg(g.time) AS times FROM pg_temp.given_points g WHERE g.fault IS NULL
        GROUP BY 1, date_bin('30 days', g.time, 'epoch')
    )
    SELECT m.id, unnest(ARRAY(SELECT t FROM unnest(m.times) AS t GROUP BY t HAVING count(*) > 1)) FROM months m
    WHERE cardinality(m.times) > (SELECT count(DISTINCT each.t) FROM (SELECT unnest(m.times) AS t) each);
END $$;


-- For each instant that has several given rows, the nearest positions before and after it that have no rival.
CREATE OR REPLACE FUNCTION trajseg_data.undisputed_neighbours(trajectory_ids integer[], disputed_ids integer[])
RETURNS TABLE (trajectory_id integer, instant timestamptz, before point, after point)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF disputed_ids = '{}' THEN RETURN; END IF;
    RETURN QUERY
    WITH instants AS (
        SELECT trajectory_ids[g.track] AS id, g.time, count(*) AS n, ARRAY[min(g.lon_lat[0]), min(g.lon_lat[1])] AS place
        FROM pg_temp.given_points g WHERE g.fault IS NULL AND trajectory_ids[g.track] IN (SELECT unnest(disputed_ids))
        GROUP BY 1, 2
    ), in_context AS (
        SELECT i.*, greatest(i.n, lag(i.n) OVER w, lead(i.n) OVER w) > 1 AS is_needed
        FROM instants i WINDOW w AS (PARTITION BY i.id ORDER BY i.time)
    ), carried AS (
        -- Arrays compare by their first element, so these find the nearest time and carry its place along.
        SELECT c.id, c.time, c.n,
            max(date_part('epoch', c.time) || c.place) FILTER (WHERE c.n = 1) OVER (w ORDER BY c.time) AS earlier,
            min(date_part('epoch', c.time) || c.place) FILTER (WHERE c.n = 1) OVER (w ORDER BY c.time DESC) AS later
        FROM in_context c WHERE c.is_needed WINDOW w AS (PARTITION BY c.id)
    )
    SELECT c.id, c.time, point(c.earlier[2], c.earlier[3]), point(c.later[2], c.later[3]) FROM carried c WHERE c.n > 1;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.detour_m(before point, lon_lat point, after point) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(ST_Distance(before::geometry::geography, lon_lat::geometry::geography, use_spheroid => false), 0)
    + coalesce(ST_Distance(lon_lat::geometry::geography, after::geometry::geography, use_spheroid => false), 0);


-- Rivals are given rows with one trajectory and instant. The same one wins in any order of the rows: one in the place
-- that is stored, then a valid one, then the one with the least detour. Rivals in other places are rejected. The rest
-- are repeats, which lend the winner what it lacks and are deleted. Returns their number.
CREATE OR REPLACE FUNCTION trajseg_data.settle_rivals(dataset_id integer, trajectory_ids integer[]) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    n_repeats bigint;
BEGIN
    CREATE TEMP TABLE rivals ON COMMIT DROP AS
    SELECT i.trajectory_id, g.ctid AS address, g.*,
        (min(g.lon_lat[0]) OVER w, min(g.lon_lat[1]) OVER w) <> (max(g.lon_lat[0]) OVER w, max(g.lon_lat[1]) OVER w)
            AS is_disputed
    FROM shared_instants(trajectory_ids) i
    JOIN pg_temp.given_points g ON (trajectory_ids[g.track], g.time) = (i.trajectory_id, i.instant) AND g.fault IS NULL
    WINDOW w AS (PARTITION BY i.trajectory_id, g.time);

    WITH ranked AS (
        SELECT r.*, row_number() OVER w AS rank, is_same_place(r.lon_lat, first_value(r.lon_lat) OVER w) AS agrees
        FROM pg_temp.rivals r LEFT JOIN undisputed_neighbours(
            trajectory_ids, ARRAY(SELECT DISTINCT d.trajectory_id FROM pg_temp.rivals d WHERE d.is_disputed)
        ) n ON (n.trajectory_id, n.instant) = (r.trajectory_id, r.time)
        WINDOW w AS (PARTITION BY r.trajectory_id, r.time ORDER BY
            CASE WHEN r.is_disputed THEN (
                SELECT is_same_place(p.geom::point, r.lon_lat) FROM points p
                WHERE (p.dataset_id, p.trajectory_id, p.time) = (dataset_id, r.trajectory_id, r.time)) END DESC,
            r.is_invalid, CASE WHEN r.is_disputed THEN detour_m(n.before, r.lon_lat, n.after) END,
            r.lon_lat[0], r.lon_lat[1], r.label COLLATE "C", r.measurements, r.texts, r.track, r.row)
    ), pooled AS (
        SELECT r.address, r.rank, min(r.label COLLATE "C") OVER w AS label,
            first_values(r.measurements) OVER w AS measurements, first_values(r.texts) OVER w AS texts
        FROM ranked r WHERE r.agrees
        WINDOW w AS (PARTITION BY r.trajectory_id, r.time ORDER BY r.rank ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    ), winners AS (
        UPDATE pg_temp.given_points g SET label = p.label, measurements = p.measurements, texts = p.texts FROM pooled p
        WHERE g.ctid = p.address AND p.rank = 1
            AND (g.label, g.measurements, g.texts) IS DISTINCT FROM (p.label, p.measurements, p.texts)
    ), losers AS (
        UPDATE pg_temp.given_points g SET fault = 'another position at the same time'
        WHERE g.ctid = ANY (ARRAY(SELECT r.address FROM ranked r WHERE NOT r.agrees))
    )
    DELETE FROM pg_temp.given_points g WHERE g.ctid = ANY (ARRAY(SELECT p.address FROM pooled p WHERE p.rank > 1));
    GET DIAGNOSTICS n_repeats = ROW_COUNT;
    DROP TABLE pg_temp.rivals;
    RETURN n_repeats;
END $$;


-- Of the given rows whose instants are stored, those in another place are rejected. The rest are repeats, and lend
-- the stored point what it lacks. Returns the number of points that gained.
CREATE OR REPLACE FUNCTION trajseg_data.compare_with_stored(dataset_id integer, trajectory_ids integer[]) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT
SET enable_hashjoin = off SET enable_mergejoin = off AS $$  -- look each row up, rather than read the whole dataset
#variable_conflict use_variable
DECLARE
    -- By track. What comes after the last stored fix needs no look-up.
    ends constant timestamptz[] := ARRAY(
        SELECT coalesce((SELECT t.ended_at FROM trajectories t WHERE t.id = given.id), '-infinity')
        FROM unnest(trajectory_ids) AS given (id));
    gains record;
BEGIN
    WITH met AS (
        UPDATE pg_temp.given_points g SET is_stored = true,
            fault = CASE WHEN NOT is_same_place(p.geom::point, g.lon_lat) THEN 'another position is stored for that time' END
        FROM points p
        WHERE g.fault IS NULL AND g.time <= ends[g.track]
            AND (p.dataset_id, p.trajectory_id, p.time) = (dataset_id, trajectory_ids[g.track], g.time)
        RETURNING p.trajectory_id, p.time, g.is_invalid, g.measurements, g.texts, g.fault IS NULL AND (
            g.is_invalid > p.is_invalid OR filled_in(p.texts, g.texts) IS DISTINCT FROM p.texts
            -- An array that has only grown longer by NaNs holds nothing new.
            OR array_remove(filled_in(p.measurements, g.measurements), 'NaN')
                <> array_remove(coalesce(p.measurements, '{}'), 'NaN')) AS has_more
    ), enriched AS (
        UPDATE points p SET is_invalid = p.is_invalid OR m.is_invalid, is_spike = p.is_spike AND NOT m.is_invalid,
            measurements = filled_in(p.measurements, m.measurements), texts = filled_in(p.texts, m.texts)
        FROM met m WHERE m.has_more AND (p.dataset_id, p.trajectory_id, p.time) = (dataset_id, m.trajectory_id, m.time)
        RETURNING p.trajectory_id, p.time
    )
    SELECT array_agg(e.id) AS ids, array_agg(e.first) AS froms, array_agg(e.last) AS untils,
        array_agg(0::bigint) AS added, coalesce(sum(e.n), 0) AS total
    INTO gains
    FROM (SELECT trajectory_id AS id, min(time) AS first, max(time) AS last, count(*) AS n FROM enriched GROUP BY 1) e;
    PERFORM note_changed_points(dataset_id, gains.ids, gains.froms, gains.untils, gains.added);
    RETURN gains.total;
END $$;
