-- Which rows of pg_temp.given_points to store, by the rules of a file import. The others get a fault.

CREATE OR REPLACE FUNCTION trajseg_data.transformed_or_null(geom geometry) RETURNS geometry
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ST_Transform(geom, 4326);
EXCEPTION WHEN internal_error THEN
    RETURN NULL;
END $$;


-- Gives each row a fault, or else a plain point in degrees. `careful` survives a position that its projection
-- cannot take, at the price of a subtransaction a row.
CREATE OR REPLACE FUNCTION trajseg_data.check_given_points(careful boolean) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    first constant timestamptz := vocabulary() ->> 'earliest';
    last constant timestamptz := vocabulary() ->> 'latest';
BEGIN
    UPDATE pg_temp.given_points g SET (fault, geom) = (
        SELECT verdict, CASE WHEN verdict IS NULL THEN ST_SetSRID(wrapped(spot)::geometry, 4326) ELSE g.geom END
        FROM (SELECT CASE
                WHEN ST_SRID(g.geom) = 0 OR ST_IsEmpty(g.geom) OR GeometryType(g.geom) NOT IN ('POINT', 'POINTM') THEN NULL
                WHEN careful THEN transformed_or_null(g.geom)::point
                ELSE ST_Transform(g.geom, 4326)::point END OFFSET 0) position (spot),
            LATERAL (SELECT CASE
                WHEN g.trajectory IS NULL THEN 'no trajectory id'
                WHEN g.time IS NULL THEN 'no time'
                WHEN g.time NOT BETWEEN first AND last THEN 'time out of range'
                WHEN ST_IsEmpty(g.geom) IS NOT FALSE THEN 'no position'
                WHEN ST_SRID(g.geom) = 0 THEN 'no SRID'
                WHEN GeometryType(g.geom) NOT IN ('POINT', 'POINTM') THEN 'not a point'
                WHEN (spot[0] BETWEEN -180 AND 360 AND abs(spot[1]) <= 90) IS NOT TRUE THEN 'position out of range'
                END) _ (verdict))
    WHERE CASE WHEN GeometryType(g.geom) = 'POINT' AND ST_NDims(g.geom) = 2 AND ST_SRID(g.geom) = 4326 THEN
        g.trajectory IS NOT NULL AND g.time BETWEEN first AND last AND abs(ST_X(g.geom)) <= 180 AND abs(ST_Y(g.geom)) <= 90
    END IS NOT TRUE;
END $$;


-- Loggers write 0, 0 when they have no fix. It is a real position only for a track that comes near it.
CREATE OR REPLACE FUNCTION trajseg_data.reject_placeholders(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    zero constant geometry := point_at(0, 0);
    near constant geometry := ST_Expand(zero, (vocabulary() -> 'near_zero_degrees')::float8);
BEGIN
    UPDATE pg_temp.given_points c SET fault = 'no position'
    WHERE c.fault IS NULL AND c.geom ~= zero AND c.trajectory IN (
        WITH doubted AS (SELECT DISTINCT z.trajectory FROM pg_temp.given_points z WHERE z.fault IS NULL AND z.geom ~= zero)
        SELECT known.trajectory FROM (
            SELECT g.trajectory, g.geom FROM pg_temp.given_points g WHERE g.fault IS NULL AND g.trajectory IN (TABLE doubted)
            UNION ALL
            SELECT t.name, latest.geom FROM trajectories t, LATERAL (
                SELECT p.geom FROM points p WHERE p.dataset_id = dataset_id AND p.trajectory_id = t.id
                ORDER BY p.time DESC LIMIT 1000) latest
            WHERE t.dataset_id = dataset_id AND t.name IN (TABLE doubted)) known
        WHERE NOT known.geom ~= zero GROUP BY known.trajectory
        HAVING count(DISTINCT known.geom) >= (vocabulary() -> 'enough_positions')::integer
            AND NOT bool_or(known.geom && near));
END $$;


-- Metres from a position to the incoming points before and after it.
CREATE OR REPLACE FUNCTION trajseg_data.detour_m(trajectory_id integer, instant timestamptz, geom geometry) RETURNS float8
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    RETURN (
        SELECT coalesce(sum(metres_between(mercator(geom::point), mercator(neighbours.geom::point))), 0) FROM (
            (SELECT i.geom FROM pg_temp.incoming_points i
             WHERE i.trajectory_id = trajectory_id AND i.time < instant ORDER BY i.time DESC LIMIT 1)
            UNION ALL
            (SELECT i.geom FROM pg_temp.incoming_points i
             WHERE i.trajectory_id = trajectory_id AND i.time > instant ORDER BY i.time LIMIT 1)) neighbours);
END $$;


-- pooled() has for each column the last value that is not NULL.
CREATE OR REPLACE FUNCTION trajseg_data.overlaid(earlier float8[], later float8[]) RETURNS float8[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE WHEN earlier = later THEN later
    ELSE ARRAY(SELECT coalesce(pair.second, pair.first) FROM unnest(earlier, later) AS pair (first, second)) END;

CREATE OR REPLACE AGGREGATE trajseg_data.pooled(float8[]) (SFUNC = overlaid, STYPE = float8[]);
CREATE OR REPLACE AGGREGATE trajseg_data.pooled(jsonb) (SFUNC = jsonb_concat, STYPE = jsonb);


-- Fills pg_temp.incoming_points. `ids` are those of the trajectories in `names`, and `measurements` is an expression.
-- One row wins each instant, whatever the order of the rows: a valid one, and then the one with the least detour.
-- Those elsewhere are rejected. The rest are repeats, and lend it the values that it lacks.
CREATE OR REPLACE FUNCTION trajseg_data.choose_given_points(ids integer[], names text[], measurements text)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = off AS $$
DECLARE
    insertion constant text := format(
        'INSERT INTO pg_temp.incoming_points (trajectory_id, time, is_invalid, geom, measurements, texts)
         SELECT id, time, is_invalid, geom, %s, nullif(jsonb_strip_nulls(texts), ''{}'') FROM ', measurements);
    n_undisputed bigint;
BEGIN
    PERFORM begin_incoming_points();
    EXECUTE insertion || '(
        SELECT t.id, g.*, g.time IN (lag(g.time) OVER track, lead(g.time) OVER track) AS is_disputed
        FROM pg_temp.given_points g JOIN unnest($1, $2) AS t (id, name) ON t.name = g.trajectory
        WHERE g.fault IS NULL WINDOW track AS (PARTITION BY t.id ORDER BY g.time)) good
        WHERE is_disputed IS NOT TRUE' USING ids, names;
    GET DIAGNOSTICS n_undisputed = ROW_COUNT;
    IF n_undisputed = (SELECT count(*) FROM pg_temp.given_points g WHERE g.fault IS NULL) THEN
        RETURN;
    END IF;

    CREATE INDEX ON pg_temp.incoming_points (trajectory_id, time);
    ANALYZE pg_temp.incoming_points (trajectory_id, time);
    CREATE TEMP TABLE ranked_points ON COMMIT DROP AS
    SELECT d.*, row_number() OVER instant AS rank, NOT is_same_place(d.geom, first_value(d.geom) OVER instant) AS is_elsewhere
    FROM (
        SELECT t.id, g.ctid AS address, g.*, CASE
            WHEN (min(ST_X(g.geom)) OVER w, min(ST_Y(g.geom)) OVER w) <> (max(ST_X(g.geom)) OVER w, max(ST_Y(g.geom)) OVER w)
            THEN detour_m(t.id, g.time, g.geom) END AS detour
        FROM pg_temp.given_points g JOIN unnest(ids, names) AS t (id, name) ON t.name = g.trajectory
        WHERE g.fault IS NULL
            AND NOT EXISTS (SELECT FROM pg_temp.incoming_points i WHERE i.trajectory_id = t.id AND i.time = g.time)
        WINDOW w AS (PARTITION BY t.id, g.time)) d
    WINDOW instant AS (
        PARTITION BY d.id, d.time ORDER BY d.is_invalid, d.detour, ST_X(d.geom), ST_Y(d.geom), d.numbers, d.texts, d.row);
    EXECUTE insertion || '(
        SELECT id, time, is_invalid, geom, rank, pooled(numbers) OVER repeats AS numbers,
            pooled(jsonb_strip_nulls(texts)) OVER repeats AS texts
        FROM pg_temp.ranked_points WHERE NOT is_elsewhere
        WINDOW repeats AS (PARTITION BY id, time ORDER BY rank DESC)) winners WHERE rank = 1';
    UPDATE pg_temp.given_points g SET fault = vocabulary() ->> 'given_elsewhere'
    WHERE g.ctid = ANY (ARRAY(SELECT r.address FROM pg_temp.ranked_points r WHERE r.is_elsewhere));
    DROP TABLE pg_temp.ranked_points;
END $$;


-- Where an instant was stored already, that position is the winner.
CREATE OR REPLACE FUNCTION trajseg_data.yield_to_stored(dataset_id integer, ids integer[], times timestamptz[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = off AS $$
#variable_conflict use_variable
BEGIN
    WITH stored AS MATERIALIZED (
        SELECT (SELECT t.name FROM trajectories t WHERE t.id = c.id) AS name, c.time, (
            SELECT p.geom FROM points p WHERE (p.dataset_id, p.trajectory_id, p.time) = (dataset_id, c.id, c.time)) AS geom
        FROM unnest(ids, times) AS c (id, time)
    )
    UPDATE pg_temp.given_points g
    SET fault = CASE WHEN NOT is_same_place(s.geom, g.geom) THEN vocabulary() ->> 'stored_elsewhere' END
    FROM stored s
    WHERE (g.trajectory, g.time) = (s.name, s.time) AND (g.fault IS NULL OR g.fault = vocabulary() ->> 'given_elsewhere');
END $$;
