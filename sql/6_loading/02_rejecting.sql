-- The given rows that are no fixes. `trajectory_ids` has the trajectory of each track in turn.

-- Also says whether any other row has a position that only its trajectory can show to be real or not.
CREATE OR REPLACE FUNCTION trajseg_data.reject_unusable_rows(OUT tracks_with_faults integer[], OUT has_odd_positions boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    first constant timestamptz := vocabulary() ->> 'earliest';
    last constant timestamptz := vocabulary() ->> 'latest';
    nameless constant integer[] := ARRAY(SELECT t.track FROM pg_temp.given_tracks t WHERE t.name IS NULL);
BEGIN
    WITH doubtful AS (
        UPDATE pg_temp.given_points g SET fault = CASE
            WHEN g.fault IS NOT NULL THEN g.fault
            WHEN g.time IS NULL THEN 'no time'
            WHEN g.time NOT BETWEEN first AND last THEN 'time out of range'
            WHEN g.lon_lat IS NULL THEN 'no position'
            WHEN NOT g.lon_lat <@ box '(-180, -90), (360, 90)' THEN 'position out of range'
            WHEN g.track = ANY (nameless) THEN 'no trajectory id' END
        WHERE g.fault IS NOT NULL OR g.is_zero OR g.track = ANY (nameless)
            OR (g.time BETWEEN first AND last AND g.lon_lat <@ box '(-180, -90), (180, 90)') IS NOT TRUE
        RETURNING g.track, g.fault
    )
    SELECT array_agg(DISTINCT d.track) FILTER (WHERE d.fault IS NOT NULL), count(*) > count(d.fault)
    INTO tracks_with_faults, has_odd_positions FROM doubtful d;
END $$;


-- Where the doubted trajectories have been: their given rows, but for those at 0, 0, and their last stored fixes.
CREATE OR REPLACE FUNCTION trajseg_data.known_positions(
    dataset_id integer, trajectory_ids integer[], doubted_ids integer[], n_stored integer
) RETURNS TABLE (trajectory_id integer, lon float8, lat float8) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    RETURN QUERY
        SELECT trajectory_ids[g.track], g.lon_lat[0], g.lon_lat[1] FROM pg_temp.given_points g
        WHERE g.fault IS NULL AND NOT g.is_zero AND trajectory_ids[g.track] IN (SELECT unnest(doubted_ids))
        UNION ALL
        SELECT doubted.id, ST_X(latest.geom), ST_Y(latest.geom) FROM unnest(doubted_ids) AS doubted (id), LATERAL (
            SELECT p.geom FROM points p WHERE p.dataset_id = dataset_id AND p.trajectory_id = doubted.id
            ORDER BY p.time DESC LIMIT n_stored) latest;
END $$;


-- Rounded, since 350.1 - 360 is not quite the float that -9.9 is.
CREATE OR REPLACE FUNCTION trajseg_data.from_0_to_360(lon_lat point) RETURNS point
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN lon_lat[0] > 180 THEN point(round((lon_lat[0] - 360) * 1e12) / 1e12, lon_lat[1]) ELSE lon_lat END;

-- Longitudes over 180 are on a scale of 0 to 360 if they are most of their trajectory, or lie near the rest of it.
-- Otherwise they are slips.
CREATE OR REPLACE FUNCTION trajseg_data.wrap_longitudes(dataset_id integer, trajectory_ids integer[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    near_degrees constant float8 := 30;
    n_stored constant integer := 4;  -- outvotes a stray row that comes alone, but not a file of them
    doubted_ids constant integer[] := ARRAY(
        SELECT DISTINCT trajectory_ids[g.track] FROM pg_temp.given_points g WHERE g.fault IS NULL AND g.lon_lat[0] > 180);
BEGIN
    IF doubted_ids = '{}' THEN RETURN; END IF;
    WITH sides AS MATERIALIZED (
        SELECT k.trajectory_id, k.lon > 180 AS is_over, count(*) AS n, ARRAY[min(k.lon), max(k.lon)] AS ends
        FROM known_positions(dataset_id, trajectory_ids, doubted_ids, n_stored) k GROUP BY 1, 2
    ), slipped AS (
        SELECT high.trajectory_id FROM sides high JOIN sides low USING (trajectory_id)
        WHERE high.is_over AND NOT low.is_over AND high.n < low.n AND NOT EXISTS (
            SELECT FROM unnest(high.ends) AS a, unnest(low.ends) AS b WHERE cosd(a - b) > cosd(near_degrees))
    )
    UPDATE pg_temp.given_points g SET (lon_lat, fault) = (
        SELECT CASE WHEN is_slip THEN g.lon_lat ELSE from_0_to_360(g.lon_lat) END,
            CASE WHEN is_slip THEN 'position out of range' END
        FROM (SELECT trajectory_ids[g.track] IN (TABLE slipped) AS is_slip) verdict)
    WHERE g.fault IS NULL AND g.lon_lat[0] > 180;
END $$;


-- Loggers write 0, 0 when they have no fix. It is a real position only for a trajectory that comes near it,
-- or has too few other positions to tell.
CREATE OR REPLACE FUNCTION trajseg_data.reject_placeholders(dataset_id integer, trajectory_ids integer[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = off AS $$  -- both sides of the join may be large
DECLARE
    near_degrees constant float8 := 2;
    enough_positions constant integer := 4;
    n_stored constant integer := 1000;
BEGIN
    -- The zero of a projection lies elsewhere on Earth.
    WITH zeros AS MATERIALIZED (
        SELECT DISTINCT trajectory_ids[g.track] AS trajectory_id, g.lon_lat[0] AS lon, g.lon_lat[1] AS lat
        FROM pg_temp.given_points g WHERE g.fault IS NULL AND g.is_zero
    )
    UPDATE pg_temp.given_points g SET fault = 'no position'
    WHERE g.fault IS NULL AND g.is_zero AND trajectory_ids[g.track] IN (
        SELECT z.trajectory_id
        FROM (SELECT DISTINCT * FROM known_positions(
            dataset_id, trajectory_ids, ARRAY(SELECT trajectory_id FROM zeros), n_stored)) k
        JOIN zeros z ON z.trajectory_id = k.trajectory_id AND (z.lon, z.lat) <> (k.lon, k.lat)
        GROUP BY z.trajectory_id
        HAVING count(*) >= enough_positions AND min(greatest(abs(k.lon - z.lon), abs(k.lat - z.lat))) >= near_degrees);
END $$;


-- For each reason, the first file with such rows, their number there, and the first and last of them.
CREATE OR REPLACE FUNCTION trajseg_data.first_rejected_rows() RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_nestloop = off AS $$  -- both sides may be large
BEGIN
    RETURN (
        SELECT jsonb_object_agg(r.fault, to_jsonb(r) - 'fault') FROM (
            SELECT DISTINCT ON (g.fault) g.fault, t.file, count(*) AS n_rows, min(g.row) AS first, max(g.row) AS last
            FROM pg_temp.given_points g JOIN pg_temp.given_tracks t USING (track) WHERE g.fault IS NOT NULL
            GROUP BY g.fault, t.file ORDER BY g.fault, min(t.track)) r);
END $$;


-- A row that an earlier load of the same file rejected is not recorded again.
CREATE OR REPLACE FUNCTION trajseg_data.put_rejected_rows(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = off  -- both sides of the join may be large
SET timezone = 'UTC' AS $$  -- so that a row is spelt, and recognised, alike in every session
#variable_conflict use_variable
BEGIN
    INSERT INTO rejected_rows (dataset_id, file, row, reason, content)
    SELECT dataset_id, fresh.* FROM (
        SELECT t.file, g.row, g.fault, coalesce(g.cells, jsonb_strip_nulls(
            coalesce(g.texts, '{}')
            || (SELECT coalesce(jsonb_object_agg(c.name, nullif(g.measurements[c.slot], 'NaN')), '{}')
                FROM dataset_columns c WHERE c.dataset_id = dataset_id AND g.measurements IS NOT NULL)
            || jsonb_build_object('trajectory', t.name, 'subject', t.subject, 'label', g.label, 'time', g.time,
                'lon', g.lon_lat[0], 'lat', g.lon_lat[1]))::text)
        FROM pg_temp.given_points g JOIN pg_temp.given_tracks t USING (track) WHERE g.fault IS NOT NULL
        EXCEPT
        SELECT r.file, r.row, r.reason, r.content FROM rejected_rows r
        WHERE r.dataset_id = dataset_id AND r.file IN (SELECT t.file FROM pg_temp.given_tracks t)) fresh
    ORDER BY fresh.file, fresh.row;
END $$;


CREATE OR REPLACE VIEW trajseg.rejected_rows AS
SELECT r.id, d.name AS dataset, r.file, r.row, r.reason, r.content, r.rejected_at
FROM rejected_rows r JOIN datasets d ON d.id = r.dataset_id;
COMMENT ON VIEW trajseg.rejected_rows IS
    'The rows that an import could not store, with the reason. content holds their cells, as JSON text.';
