-- Which given points to store, by the rules of a file import. They move from pg_temp.given_points through
-- checked_points to ranked_points.

CREATE OR REPLACE FUNCTION trajseg_data.transformed_or_null(geom geometry) RETURNS geometry
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ST_Transform(geom, 4326);
EXCEPTION WHEN internal_error THEN
    RETURN NULL;
END $$;


-- Moves the given points to pg_temp.checked_points, with longitude, latitude and any fault. `careful` survives a
-- position that its projection cannot take, at the price of a subtransaction a row.
CREATE OR REPLACE FUNCTION trajseg_data.check_given_points(careful boolean) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    CREATE TEMP TABLE checked_points ON COMMIT DROP AS
    SELECT g.row, g.trajectory, g.subject, g.label, g.time, g.geom, g.numbers, g.texts, g.is_invalid,
        wrapped(g.spot) AS spot, CASE
        WHEN g.trajectory IS NULL THEN 'no trajectory id'
        WHEN g.time IS NULL THEN 'no time'
        WHEN g.time <= earliest() OR g.time >= latest() THEN 'the time is out of range'
        WHEN ST_IsEmpty(g.geom) IS NOT FALSE THEN 'no position'
        WHEN ST_SRID(g.geom) = 0 THEN 'the geometry has no SRID'
        WHEN GeometryType(g.geom) NOT IN ('POINT', 'POINTM') THEN 'the geometry is not a point'
        WHEN (g.spot[0] BETWEEN -180 AND 360 AND abs(g.spot[1]) <= 90) IS NOT TRUE THEN 'the position is out of range'
        END AS fault
    FROM (
        SELECT p.row, nullif(btrim(p.trajectory), '') AS trajectory, p.subject, p.label, p.time, p.geom, p.numbers,
            p.texts, p.is_invalid, CASE
            WHEN ST_SRID(p.geom) = 0 OR ST_IsEmpty(p.geom) OR GeometryType(p.geom) NOT IN ('POINT', 'POINTM') THEN NULL
            WHEN ST_SRID(p.geom) = 4326 THEN p.geom::point
            WHEN careful THEN transformed_or_null(p.geom)::point
            ELSE ST_Transform(p.geom, 4326)::point END AS spot
        FROM pg_temp.given_points p OFFSET 0) g;
    DROP TABLE pg_temp.given_points;
END $$;


-- Loggers write 0, 0 when they have no fix. It is a real position only for a track that comes near it.
CREATE OR REPLACE FUNCTION trajseg_data.reject_placeholders(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    near constant geometry := ST_MakeEnvelope(-2, -2, 2, 2, 4326);
    zero constant point := point(0, 0);
BEGIN
    UPDATE pg_temp.checked_points c SET fault = 'position 0, 0, far from the rest of the trajectory'
    WHERE c.fault IS NULL AND c.spot ~= zero AND c.trajectory IN (
        WITH doubted AS (SELECT DISTINCT z.trajectory FROM pg_temp.checked_points z WHERE z.fault IS NULL AND z.spot ~= zero)
        SELECT known.trajectory FROM (
            SELECT g.trajectory, point_at(g.spot[0], g.spot[1]) AS geom
            FROM pg_temp.checked_points g WHERE g.fault IS NULL AND g.trajectory IN (TABLE doubted)
            UNION ALL
            SELECT t.name, latest.geom FROM trajectories t, LATERAL (
                SELECT p.geom FROM points p WHERE p.dataset_id = dataset_id AND p.trajectory_id = t.id
                ORDER BY p.time DESC LIMIT 1000) latest
            WHERE t.dataset_id = dataset_id AND t.name IN (TABLE doubted)) known
        WHERE NOT known.geom::point ~= zero GROUP BY known.trajectory
        HAVING count(DISTINCT known.geom) >= 4 AND NOT bool_or(known.geom && near));
END $$;


-- Metres from a ranked point to the undisputed ones before and after it.
CREATE OR REPLACE FUNCTION trajseg_data.detour_m(trajectory_id integer, instant timestamptz, spot point) RETURNS float8
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    RETURN (
        SELECT coalesce(sum(metres_between(spot_of(spot), spot_of(neighbours.spot))), 0) FROM (
            (SELECT r.spot FROM pg_temp.ranked_points r
             WHERE r.is_alone AND r.trajectory_id = trajectory_id AND r.time < instant ORDER BY r.time DESC LIMIT 1)
            UNION ALL
            (SELECT r.spot FROM pg_temp.ranked_points r
             WHERE r.is_alone AND r.trajectory_id = trajectory_id AND r.time > instant ORDER BY r.time LIMIT 1)) neighbours);
END $$;


-- pooled() has for each column the last value that is not NULL.
CREATE OR REPLACE FUNCTION trajseg_data.overlaid(earlier float8[], later float8[]) RETURNS float8[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE WHEN earlier = later THEN later
    ELSE ARRAY(SELECT coalesce(pair.second, pair.first) FROM unnest(earlier, later) AS pair (first, second)) END;

CREATE OR REPLACE AGGREGATE trajseg_data.pooled(float8[]) (SFUNC = overlaid, STYPE = float8[]);
CREATE OR REPLACE AGGREGATE trajseg_data.pooled(jsonb) (SFUNC = jsonb_concat, STYPE = jsonb);


-- One point wins each instant, whatever the order of the rows: a valid one, and then the one with the least detour.
-- Those elsewhere are its rivals. The rest are repeats, and lend it the values that it lacks.
CREATE OR REPLACE FUNCTION trajseg_data.rank_checked_points(ids integer[], names text[], same_place_degrees float8)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    CREATE TEMP TABLE ranked_points ON COMMIT DROP AS
    SELECT r.*, r.is_alone AS wins, false AS is_rival
    FROM (
        SELECT t.id AS trajectory_id, c.*, count(*) OVER (PARTITION BY t.id, c.time) = 1 AS is_alone
        FROM pg_temp.checked_points c JOIN unnest(ids, names) AS t (id, name) ON t.name = c.trajectory
        WHERE c.fault IS NULL) r;
    IF NOT EXISTS (SELECT FROM pg_temp.ranked_points WHERE NOT is_alone) THEN
        RETURN;
    END IF;
    CREATE INDEX ON pg_temp.ranked_points (trajectory_id, time) WHERE is_alone;
    ANALYZE pg_temp.ranked_points (trajectory_id, time, is_alone);

    WITH disputed AS (
        DELETE FROM pg_temp.ranked_points WHERE NOT is_alone RETURNING *
    ), ranked AS (
        SELECT d.*, row_number() OVER instant AS rank,
            d.spot <-> first_value(d.spot) OVER instant > same_place_degrees * sqrt(2) AS is_elsewhere
        FROM (
            SELECT o.*, CASE WHEN (min(o.spot[0]) OVER w, min(o.spot[1]) OVER w) <> (max(o.spot[0]) OVER w, max(o.spot[1]) OVER w)
                THEN detour_m(o.trajectory_id, o.time, o.spot) END AS detour
            FROM disputed o WINDOW w AS (PARTITION BY o.trajectory_id, o.time)) d
        WINDOW instant AS (
            PARTITION BY d.trajectory_id, d.time
            ORDER BY d.is_invalid, d.detour, d.spot[0], d.spot[1], d.numbers, d.texts, d.row)
    )
    INSERT INTO pg_temp.ranked_points (
        trajectory_id, row, trajectory, subject, label, time, geom, is_invalid, spot, is_alone, wins, is_rival, numbers, texts)
    SELECT r.trajectory_id, r.row, r.trajectory, r.subject, r.label, r.time, r.geom, r.is_invalid, r.spot, false, r.rank = 1,
        r.is_elsewhere, CASE WHEN r.rank = 1 THEN pooled(r.numbers) OVER repeats ELSE r.numbers END,
        CASE WHEN r.rank = 1 THEN pooled(jsonb_strip_nulls(r.texts)) OVER repeats ELSE r.texts END
    FROM ranked r WINDOW repeats AS (PARTITION BY r.trajectory_id, r.time, r.is_elsewhere ORDER BY r.rank DESC);
END $$;
