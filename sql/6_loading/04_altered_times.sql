-- Stored fixes that are given again with altered times: cut short by a spreadsheet, or read in another zone.

-- What the given times may have been cut to. A spreadsheet saves a CSV file without seconds.
CREATE OR REPLACE FUNCTION trajseg_data.given_time_unit() RETURNS interval
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN (
        SELECT unit FROM unnest('{1 minute, 1 second, 1 millisecond, 1 microsecond}'::interval[]) AS unit
        WHERE NOT EXISTS (
            SELECT FROM pg_temp.given_points g WHERE g.fault IS NULL AND date_bin(unit, g.time, 'epoch') <> g.time OFFSET 0)
        LIMIT 1);
END $$;

-- Whether a spreadsheet that shows whole units would show the one time as the other. It drops the seconds of a
-- minute, and rounds the fractions of a second.
CREATE OR REPLACE FUNCTION trajseg_data.is_shown_as(exact timestamptz, shown timestamptz, unit interval)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN exact >= shown - least(unit, interval '1 second') / 2 AND exact < shown + unit;


-- A row that is a stored point with its time cut short gets that time back.
CREATE OR REPLACE FUNCTION trajseg_data.restore_cut_times(dataset_id integer, trajectory_ids integer[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    enough_times constant integer := 3;  -- fewer may be whole minutes by chance, and new fixes of a parked device
    n_stored constant integer := 20;  -- that are looked at to see whether a trajectory has finer times
    unit constant interval := given_time_unit();
    finer_ids constant integer[] := ARRAY(
        SELECT DISTINCT given.id FROM unnest(trajectory_ids) AS given (id) WHERE EXISTS (
            SELECT FROM (SELECT p.time FROM points p WHERE p.dataset_id = dataset_id AND p.trajectory_id = given.id
                         ORDER BY p.time DESC LIMIT n_stored) latest
            WHERE date_bin(unit, latest.time, 'epoch') <> latest.time));
BEGIN
    IF finer_ids = '{}' OR (SELECT count(DISTINCT g.time) FROM pg_temp.given_points g WHERE g.fault IS NULL) < enough_times THEN
        RETURN;
    END IF;
    -- An object at rest has several rows that look alike. In their order, they are its fixes of that minute.
    WITH numbered AS (
        SELECT g.ctid AS address, trajectory_ids[g.track] AS id, g.time, g.lon_lat,
            row_number() OVER (PARTITION BY g.track, g.time, g.lon_lat[0], g.lon_lat[1] ORDER BY g.row) AS n
        FROM pg_temp.given_points g WHERE g.fault IS NULL AND trajectory_ids[g.track] IN (SELECT unnest(finer_ids))
    ), matched AS MATERIALIZED (
        SELECT r.address, r.time AS shown, stored.times[least(r.n, cardinality(stored.times))] AS exact
        FROM numbered r, LATERAL (
            SELECT array_agg(p.time ORDER BY greatest(p.time - r.time, r.time - p.time), p.time) AS times FROM points p
            WHERE p.dataset_id = dataset_id AND p.trajectory_id = r.id AND is_shown_as(p.time, r.time, unit)
                AND is_same_place(p.geom::point, r.lon_lat)) stored
    )
    UPDATE pg_temp.given_points g SET time = m.exact FROM matched m WHERE g.ctid = m.address AND m.exact <> m.shown;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.note_time_zone(dataset_id integer, zone text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE datasets SET time_zones = time_zones || lower(zone) WHERE id = dataset_id AND lower(zone) <> ALL (time_zones);
END;


-- The same rows read in another zone would be stored twice. They show as a track that passes through the positions
-- of a stored one, always the same number of quarter hours apart.
CREATE OR REPLACE FUNCTION trajseg_data.refuse_if_shifted(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    n_probes constant integer := 500;
    enough_matches constant integer := 5;
    widest_shift constant interval := '26 hours';  -- from UTC-12 to UTC+14
    twin record;
BEGIN
    IF (SELECT cardinality(d.time_zones) FROM datasets d WHERE d.id = dataset_id) < 2 THEN
        RETURN;
    END IF;
    WITH probes AS MATERIALIZED (
        SELECT s.*, count(*) OVER (PARTITION BY s.track) AS n FROM (
            SELECT DISTINCT ON (g.track, g.lon_lat[0], g.lon_lat[1]) g.track, g.time, g.lon_lat
            FROM pg_temp.given_points g, (SELECT count(*) / n_probes + 1 AS every FROM pg_temp.given_points) thinning
            WHERE g.fault IS NULL AND hashint8(extract(epoch FROM g.time)::bigint) % thinning.every = 0
            LIMIT 4 * n_probes) s
    ), candidates AS (
        SELECT DISTINCT n.track, p.trajectory_id, n.time - p.time AS shift FROM probes n CROSS JOIN LATERAL (
            SELECT s.trajectory_id, s.time FROM points s
            WHERE s.dataset_id = dataset_id AND s.geom && same_place_box(n.lon_lat) AND is_same_place(s.geom::point, n.lon_lat)
                AND s.time <> n.time AND s.time BETWEEN n.time - widest_shift AND n.time + widest_shift
                AND date_bin('15 minutes', s.time, n.time) = s.time
            LIMIT 10) p  -- a moored boat would offer every shift
    )
    SELECT c.trajectory_id, c.shift INTO twin
    FROM candidates c JOIN probes n ON n.track = c.track CROSS JOIN LATERAL (
        SELECT is_same_place(s.geom::point, n.lon_lat) AS agrees FROM points s
        WHERE s.dataset_id = dataset_id AND s.trajectory_id = c.trajectory_id AND s.time = n.time - c.shift LIMIT 1) p
    GROUP BY c.track, c.trajectory_id, c.shift, n.n
    HAVING avg(p.agrees::integer) > 0.5 AND sum(p.agrees::integer) >= greatest(least(n.n, enough_matches), 2)
    ORDER BY sum(p.agrees::integer) DESC LIMIT 1;
    IF FOUND THEN
        RAISE 'Trajectory "%" already has these fixes, % hours %, so they seem to have been read in another time zone.',
            (SELECT t.name FROM trajectories t WHERE t.id = twin.trajectory_id),
            trim_scale(abs(extract(epoch FROM twin.shift)) / 3600),
            CASE WHEN twin.shift > interval '0' THEN 'earlier' ELSE 'later' END
            USING HINT = 'Give the same zone as before. If that one was wrong, first delete those points or drop the dataset.';
    END IF;
END $$;
