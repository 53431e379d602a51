-- Recognising incoming fixes among the stored ones. Callers hold the dataset's lock.

CREATE OR REPLACE FUNCTION trajseg_data.same_place_box(geom geometry) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ST_Expand(geom, (vocabulary() -> 'same_place_degrees')::float8);

CREATE OR REPLACE FUNCTION trajseg_data.is_same_place(a geometry, b geometry) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(abs(ST_X(a) - ST_X(b)), abs(ST_Y(a) - ST_Y(b))) <= (vocabulary() -> 'same_place_degrees')::float8;


-- Whether a spreadsheet that shows whole units would show the one time as the other. It drops the seconds of a
-- minute, and rounds the fractions of a second.
CREATE OR REPLACE FUNCTION trajseg_data.is_shown_as(exact timestamptz, shown timestamptz, unit interval)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN exact >= shown - least(unit, interval '1 second') / 2 AND exact < shown + unit;


-- For pg_temp.incoming_points whose times are all whole units: one that is a stored point with its time cut
-- short gets that time back. Returns those.
CREATE OR REPLACE FUNCTION trajseg_data.restore_incoming_times(dataset_id integer, unit interval)
RETURNS TABLE (trajectory_id integer, shown timestamptz, exact timestamptz)
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    RETURN QUERY
    WITH finer AS MATERIALIZED (
        SELECT t.id, t.started_at, t.ended_at FROM trajectories t
        WHERE t.id IN (SELECT DISTINCT i.trajectory_id FROM pg_temp.incoming_points i) AND EXISTS (
            SELECT FROM (SELECT s.time FROM points s WHERE s.dataset_id = dataset_id AND s.trajectory_id = t.id
                         ORDER BY s.time DESC LIMIT 20) latest
            WHERE date_bin(unit, latest.time, 'epoch') <> latest.time)
    ), matched AS MATERIALIZED (
        SELECT i.trajectory_id, i.time AS shown_time, p.time AS exact_time
        FROM pg_temp.incoming_points i
        JOIN finer t ON t.id = i.trajectory_id AND i.time BETWEEN t.started_at - unit AND t.ended_at + unit
        CROSS JOIN LATERAL (
            SELECT s.time FROM points s
            WHERE s.dataset_id = dataset_id AND s.trajectory_id = i.trajectory_id AND is_shown_as(s.time, i.time, unit)
                AND is_same_place(s.geom, i.geom)
            ORDER BY greatest(s.time - i.time, i.time - s.time), s.time LIMIT 1) p
        WHERE p.time <> i.time
    )
    UPDATE pg_temp.incoming_points i SET time = m.exact_time FROM matched m
    WHERE i.trajectory_id = m.trajectory_id AND i.time = m.shown_time
    RETURNING m.trajectory_id, m.shown_time, m.exact_time;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.filled_in(stored float8[], incoming float8[]) RETURNS float8[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN incoming IS NULL THEN stored ELSE ARRAY(
    SELECT coalesce(nullif(pair.old, 'NaN'), pair.new, 'NaN') FROM unnest(stored, incoming) AS pair (old, new)) END;


-- Takes out of pg_temp.incoming_points those whose instants are stored. A stored point in the same place gains the
-- values that it lacks. Returns how many gained, and the instants where the places differ.
CREATE OR REPLACE FUNCTION trajseg_data.reconcile_incoming_points(
    dataset_id integer, OUT n_enriched bigint, OUT conflict_ids integer[], OUT conflict_times timestamptz[]
) LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
#variable_conflict use_variable
DECLARE
    changes record;
BEGIN
    WITH met AS MATERIALIZED (
        SELECT i.ctid AS address, i.trajectory_id, i.time, NOT is_same_place(p.geom, i.geom) AS is_conflict,
            i.is_invalid, i.measurements, i.texts,
            (i.is_invalid, i.measurements, i.texts) IS DISTINCT FROM (p.is_invalid, p.measurements, p.texts) AS differs
        FROM pg_temp.incoming_points i
        JOIN trajectories t ON t.id = i.trajectory_id AND i.time BETWEEN t.started_at AND t.ended_at
        CROSS JOIN LATERAL (
            SELECT * FROM points s WHERE s.dataset_id = dataset_id AND s.trajectory_id = i.trajectory_id AND s.time = i.time
            LIMIT 1) p
    ), taken_out AS (
        DELETE FROM pg_temp.incoming_points i WHERE i.ctid = ANY (ARRAY(SELECT m.address FROM met m))
    ), updated AS (
        UPDATE points p SET is_invalid = p.is_invalid OR m.is_invalid, is_spike = p.is_spike AND NOT m.is_invalid,
            measurements = filled_in(p.measurements, m.measurements), texts = coalesce(m.texts || p.texts, p.texts, m.texts)
        FROM met m
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = m.trajectory_id AND p.time = m.time
            AND m.differs AND NOT m.is_conflict AND (
                m.is_invalid > p.is_invalid OR coalesce(m.texts || p.texts, p.texts, m.texts) IS DISTINCT FROM p.texts
                -- An array that has only grown longer by NaNs holds nothing new.
                OR array_remove(filled_in(p.measurements, m.measurements), 'NaN')
                    <> array_remove(coalesce(p.measurements, '{}'), 'NaN'))
        RETURNING p.trajectory_id, p.time
    )
    SELECT * INTO changes
    FROM (SELECT array_agg(u.id) AS ids, array_agg(u.first) AS froms, array_agg(u.last) AS untils,
              array_agg(0::bigint) AS added, coalesce(sum(u.n), 0) AS total
          FROM (SELECT trajectory_id AS id, min(time) AS first, max(time) AS last, count(*) AS n FROM updated GROUP BY 1) u) gains,
        (SELECT array_agg(m.trajectory_id) AS disputed_ids, array_agg(m.time) AS times FROM met m WHERE m.is_conflict) conflicts;
    PERFORM note_changed_points(dataset_id, changes.ids, changes.froms, changes.untils, changes.added);
    SELECT changes.total, changes.disputed_ids, changes.times INTO n_enriched, conflict_ids, conflict_times;
END $$;


-- To be called with the zone in which times that have none are about to be read.
CREATE OR REPLACE FUNCTION trajseg_data.note_time_zone(dataset_id integer, zone text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE datasets SET time_zones = time_zones || lower(zone) WHERE id = dataset_id AND lower(zone) <> ALL (time_zones);
END;


-- The same rows read in another zone would be stored twice. They show as a track that passes through the positions
-- of a stored one, always the same number of quarter hours apart.
CREATE OR REPLACE FUNCTION trajseg_data.refuse_if_shifted(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    twin record;
BEGIN
    IF (SELECT cardinality(d.time_zones) FROM datasets d WHERE d.id = dataset_id) < 2 THEN
        RETURN;
    END IF;
    WITH probes AS MATERIALIZED (
        SELECT s.*, count(*) OVER (PARTITION BY s.track) AS n FROM (
            SELECT DISTINCT ON (i.trajectory_id, i.geom) i.trajectory_id AS track, i.time, i.geom
            FROM pg_temp.incoming_points i, (SELECT count(*) / 500 + 1 AS every FROM pg_temp.incoming_points) thinning
            WHERE hashint8(extract(epoch FROM i.time)::bigint) % thinning.every = 0 LIMIT 2000) s
    ), candidates AS (
        SELECT DISTINCT n.track, p.trajectory_id, n.time - p.time AS shift FROM probes n CROSS JOIN LATERAL (
            SELECT s.trajectory_id, s.time FROM points s
            WHERE s.dataset_id = dataset_id AND s.geom && same_place_box(n.geom) AND is_same_place(s.geom, n.geom)
                AND s.time <> n.time AND s.time BETWEEN n.time - interval '26 hours' AND n.time + interval '26 hours'
                AND date_bin('15 minutes', s.time, n.time) = s.time
            LIMIT 10) p
    )
    SELECT c.trajectory_id, c.shift INTO twin
    FROM candidates c JOIN probes n ON n.track = c.track CROSS JOIN LATERAL (
        SELECT is_same_place(s.geom, n.geom) AS agrees FROM points s
        WHERE s.dataset_id = dataset_id AND s.trajectory_id = c.trajectory_id AND s.time = n.time - c.shift LIMIT 1) p
    GROUP BY c.track, c.trajectory_id, c.shift, n.n
    HAVING avg(p.agrees::integer) > 0.5 AND sum(p.agrees::integer) >= greatest(least(n.n, 5), 2)
    ORDER BY sum(p.agrees::integer) DESC LIMIT 1;
    IF FOUND THEN
        RAISE 'Trajectory "%" already has these fixes, % hours %, so they seem to have been read in another time zone.',
            (SELECT t.name FROM trajectories t WHERE t.id = twin.trajectory_id),
            trim_scale(abs(extract(epoch FROM twin.shift)) / 3600),
            CASE WHEN twin.shift > interval '0' THEN 'earlier' ELSE 'later' END
            USING HINT = 'Give the same zone as before. If that one was wrong, first delete those points or drop the dataset.';
    END IF;
END $$;


-- For tracks that are known only by some of their fixes: the stored trajectory that was in the same place at
-- most of those times at which it has a fix. The times are whole units.
CREATE OR REPLACE FUNCTION trajseg_data.match_tracks(
    dataset_id integer, tracks integer[], times timestamptz[], lons float8[], lats float8[], unit interval
) RETURNS TABLE (track integer, name text) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH probes AS (
        SELECT n.track, n.time, ST_Point(n.lon, n.lat, 4326) AS geom
        FROM unnest(tracks, times, lons, lats) AS n (track, time, lon, lat)
    ), candidates AS (
        SELECT DISTINCT n.track, p.trajectory_id FROM probes n CROSS JOIN LATERAL (
            SELECT s.trajectory_id FROM points s
            WHERE s.dataset_id = match_tracks.dataset_id AND s.geom && same_place_box(n.geom)
                AND is_shown_as(s.time, n.time, unit)
            OFFSET 0) p
    )
    SELECT DISTINCT ON (c.track) c.track, (SELECT t.name FROM trajectories t WHERE t.id = c.trajectory_id)
    FROM candidates c JOIN probes n ON n.track = c.track CROSS JOIN LATERAL (
        SELECT bool_or(is_same_place(s.geom, n.geom)) AS agrees FROM points s
        WHERE s.dataset_id = match_tracks.dataset_id AND s.trajectory_id = c.trajectory_id
            AND is_shown_as(s.time, n.time, unit)) p
    GROUP BY c.track, c.trajectory_id HAVING avg(p.agrees::integer) > 0.5
    ORDER BY c.track, sum(p.agrees::integer) DESC, c.trajectory_id;
END;
