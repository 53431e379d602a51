-- Which trajectory each given track is. A real id names its trajectory. A track without one is known by its fixes:
-- it joins a stored trajectory, or a track of another file, that has the same positions at the same times.

-- The id of each track's trajectory in turn, adding those that are new, or 0 if all its rows are rejected.
CREATE OR REPLACE FUNCTION trajseg_data.identify_tracks(dataset_id integer, tracks_with_faults integer[]) RETURNS integer[]
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    unsure integer[];
    names text[];
    ids integer[];
BEGIN
    PERFORM check_given_ids(), name_by_ids(dataset_id, tracks_with_faults);
    -- A spreadsheet saves the id 007 as 7, so that id is not sure either.
    unsure := ARRAY(
        SELECT g.track FROM pg_temp.given_tracks g WHERE g.trajectory IS NOT NULL AND (g.is_local OR g.trajectory IN (
            SELECT ltrim(t.name, '0') FROM trajectories t WHERE t.dataset_id = dataset_id AND starts_with(t.name, '0')
            EXCEPT SELECT t.name FROM trajectories t WHERE t.dataset_id = dataset_id)));
    PERFORM name_by_fixes(dataset_id, unsure) WHERE unsure <> '{}';

    -- Any other collation would pass into the call, and keep it from using the index of names.
    SELECT array_agg(n.name), put_trajectories(dataset_id, array_agg(n.name), array_agg(n.subject)) INTO names, ids
    FROM (SELECT g.trajectory AS name, min(g.subject COLLATE "C") COLLATE "default" AS subject FROM pg_temp.given_tracks g
          WHERE g.trajectory IS NOT NULL GROUP BY g.trajectory ORDER BY g.trajectory COLLATE "C") n;
    RETURN ARRAY(
        SELECT coalesce(t.id, 0) FROM pg_temp.given_tracks g LEFT JOIN unnest(names, ids) AS t (name, id) ON t.name = g.trajectory
        ORDER BY g.track);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.check_given_ids() RETURNS void
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    longest constant integer := 500;
    bad record;
BEGIN
    SELECT * INTO bad FROM pg_temp.given_tracks g WHERE greatest(octet_length(g.name), octet_length(g.subject)) > longest;
    IF FOUND THEN
        RAISE '%: an id or subject has more than % bytes, which is the limit. It begins %.', bad.file, longest,
            quote_literal(left(CASE WHEN octet_length(bad.name) > longest THEN bad.name ELSE bad.subject END, 30));
    END IF;
    SELECT * INTO bad FROM pg_temp.given_tracks g WHERE g.name LIKE '%E+__' AND g.name ~ '^\d[.,]\d+E\+\d\d$';
    IF FOUND THEN
        RAISE '%: a spreadsheet has rounded its ids, as in %. Save that column as text.', bad.file, quote_literal(bad.name);
    END IF;
END $$;


-- Names the tracks that have a fix. Where two subjects each have a trip 1, those become "subject/1".
CREATE OR REPLACE FUNCTION trajseg_data.name_by_ids(dataset_id integer, tracks_with_faults integer[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = off AS $$  -- there may be millions of tracks
#variable_conflict use_variable
BEGIN
    UPDATE pg_temp.given_tracks g SET trajectory = g.name
    WHERE g.track NOT IN (SELECT unnest(tracks_with_faults))
        OR g.track IN (SELECT DISTINCT p.track FROM pg_temp.given_points p WHERE p.fault IS NULL);

    -- Again, since a trip may be called "A/1" already.
    LOOP
        WITH claims AS (
            SELECT g.track, g.name, g.subject, g.subject || '/' || g.name AS full_name,
                min(g.subject) OVER w <> max(g.subject) OVER w AS is_shared,
                (SELECT t.subject FROM trajectories t WHERE t.dataset_id = dataset_id AND t.name = g.name) AS stored_subject
            FROM pg_temp.given_tracks g WHERE g.trajectory IS NOT NULL AND g.subject IS NOT NULL
            WINDOW w AS (PARTITION BY g.trajectory)
        )
        UPDATE pg_temp.given_tracks g SET trajectory = c.full_name FROM claims c
        WHERE g.track = c.track AND g.trajectory = g.name AND c.stored_subject IS DISTINCT FROM c.subject AND (
            -- A trajectory that is its own subject has not been given one yet.
            c.is_shared OR c.stored_subject <> c.name
            OR EXISTS (SELECT FROM trajectories t WHERE t.dataset_id = dataset_id AND t.name = c.full_name));
        EXIT WHEN NOT FOUND;
    END LOOP;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.name_by_fixes(dataset_id integer, unsure integer[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    at_each_end constant integer := 3;
    n_between constant integer := 8;
    unnamed record;
    previous_name text;
    n integer;
BEGIN
    CREATE TEMP TABLE probes ON COMMIT DROP AS
    SELECT f.track, f.time, from_0_to_360(f.lon_lat) AS lon_lat FROM (
        SELECT g.track, g.time, g.lon_lat, row_number() OVER w - 1 AS position, count(*) OVER (PARTITION BY g.track) AS size
        FROM pg_temp.given_points g WHERE g.fault IS NULL AND g.track IN (SELECT unnest(unsure))
        WINDOW w AS (PARTITION BY g.track ORDER BY g.time)) f
    WHERE least(f.position, f.size - 1 - f.position) < at_each_end OR f.position % (f.size / n_between + 1) = 0;
    ANALYZE pg_temp.probes;

    -- A track takes the name of its stored twin, else that of a twin of its group, else its leader's real id.
    CREATE TEMP TABLE groups ON COMMIT DROP AS
    SELECT l.track, l.leader, coalesce(s.name, min(s.name) OVER (PARTITION BY l.leader),
        CASE WHEN NOT leader.is_local THEN leader.trajectory END) AS name, leader.trajectory AS leaders_name
    FROM group_leaders(unsure) l JOIN pg_temp.given_tracks leader ON leader.track = l.leader
    LEFT JOIN stored_twins(dataset_id, given_time_unit()) s ON s.track = l.track;
    UPDATE pg_temp.given_tracks g SET trajectory = m.name FROM pg_temp.groups m WHERE m.track = g.track;

    -- Any other group gets a name of its own: "log", else "log (2)"...
    CREATE INDEX ON pg_temp.given_tracks (track);
    CREATE INDEX ON pg_temp.given_tracks (trajectory);
    FOR unnamed IN
        SELECT m.leaders_name AS name, array_agg(m.track) AS tracks FROM pg_temp.groups m WHERE m.name IS NULL
        GROUP BY m.leaders_name, m.leader ORDER BY m.leaders_name COLLATE "C", m.leader
    LOOP
        n := CASE WHEN unnamed.name = previous_name THEN n + 1 ELSE 1 END;
        WHILE EXISTS (SELECT FROM trajectories t WHERE t.dataset_id = dataset_id AND t.name = numbered(unnamed.name, n))
            OR EXISTS (SELECT FROM pg_temp.given_tracks g WHERE g.trajectory = numbered(unnamed.name, n))
        LOOP
            n := n + 1;
        END LOOP;
        UPDATE pg_temp.given_tracks g SET trajectory = numbered(unnamed.name, n) WHERE g.track = ANY (unnamed.tracks);
        previous_name := unnamed.name;
    END LOOP;
    DROP TABLE pg_temp.probes, pg_temp.groups;
END $$;

CREATE OR REPLACE FUNCTION trajseg_data.numbered(name text, n integer) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN CASE WHEN n = 1 THEN name ELSE name || ' (' || n::text || ')' END;


-- For each track of pg_temp.probes, the stored trajectory that was in the same place at most of those times at
-- which it has a fix.
CREATE OR REPLACE FUNCTION trajseg_data.stored_twins(dataset_id integer, unit interval)
RETURNS TABLE (track integer, name text) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    RETURN QUERY
    WITH candidates AS (
        SELECT DISTINCT n.track, p.trajectory_id FROM pg_temp.probes n CROSS JOIN LATERAL (
            SELECT s.trajectory_id FROM points s
            WHERE s.dataset_id = dataset_id AND s.geom && same_place_box(n.lon_lat) AND is_shown_as(s.time, n.time, unit)
            OFFSET 0) p  -- keeps this a look-up for each probe
    )
    SELECT DISTINCT ON (c.track) c.track, (SELECT t.name FROM trajectories t WHERE t.id = c.trajectory_id)
    FROM candidates c JOIN pg_temp.probes n ON n.track = c.track CROSS JOIN LATERAL (
        SELECT bool_or(is_same_place(s.geom::point, n.lon_lat)) AS agrees FROM points s
        WHERE s.dataset_id = dataset_id AND s.trajectory_id = c.trajectory_id AND is_shown_as(s.time, n.time, unit)) p
    GROUP BY c.track, c.trajectory_id HAVING avg(p.agrees::integer) > 0.5
    ORDER BY c.track, sum(p.agrees::integer) DESC, c.trajectory_id;
END $$;


-- For each unsure track, the leader of the group that it shares fixes with across files: a track with a real id,
-- else the first. Two real ids never join.
CREATE OR REPLACE FUNCTION trajseg_data.group_leaders(unsure integer[]) RETURNS TABLE (track integer, leader integer)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_nestloop = off AS $$  -- each side may be large
#variable_conflict use_column
DECLARE
    has_several_files constant boolean := (SELECT min(g.file_number) <> max(g.file_number) FROM pg_temp.given_tracks g);
    cells_per_degree constant float8 := 1e4;
BEGIN
    RETURN QUERY
    WITH RECURSIVE fixes AS NOT MATERIALIZED (
        SELECT g.track, g.time, from_0_to_360(g.lon_lat) AS lon_lat FROM pg_temp.given_points g
        WHERE g.fault IS NULL AND has_several_files
    ), candidates AS (
        -- Tracks with one schedule all meet in time, so pairs are first narrowed to those that meet in space too.
        SELECT DISTINCT n.track, f.track AS other FROM pg_temp.probes n JOIN fixes f ON f.time = n.time
            AND round(f.lon_lat[0] * cells_per_degree) = round(n.lon_lat[0] * cells_per_degree)
            AND round(f.lon_lat[1] * cells_per_degree) = round(n.lon_lat[1] * cells_per_degree)
        WHERE f.track <> n.track
    ), twins AS (
        SELECT c.track, c.other FROM candidates c JOIN pg_temp.probes n USING (track)
        JOIN fixes f ON (f.track, f.time) = (c.other, n.time)
        GROUP BY c.track, c.other HAVING avg(is_same_place(n.lon_lat, f.lon_lat)::integer) > 0.5
    ), links AS MATERIALIZED (
        SELECT a.track, b.track AS other
        FROM (TABLE twins UNION SELECT other, track FROM twins) both_ways
        JOIN pg_temp.given_tracks a ON a.track = both_ways.track AND a.is_local
        JOIN pg_temp.given_tracks b ON b.track = both_ways.other AND b.file_number <> a.file_number
    ), reached (track, other) AS (
        SELECT u, u FROM unnest(unsure) AS u
        UNION SELECT r.track, l.other FROM reached r JOIN links l ON l.track = r.other
    )
    SELECT DISTINCT ON (r.track) r.track, r.other FROM reached r JOIN pg_temp.given_tracks g ON g.track = r.other
    ORDER BY r.track, g.is_local, r.other;
END $$;


-- The ids of these trajectories, in the same order, adding those that are new. A NULL subject is the
-- trajectory itself, until one is given.
CREATE OR REPLACE FUNCTION trajseg_data.put_trajectories(dataset_id integer, names text[], subjects text[])
RETURNS integer[] LANGUAGE plpgsql SET search_path FROM CURRENT
SET enable_seqscan = off AS $$  -- look each name up, even if the table was small when it was analyzed
#variable_conflict use_variable
DECLARE
    ids integer[];
    adopted_ids integer[];
BEGIN
    WITH given AS MATERIALIZED (
        SELECT g.*, stored.id, stored.subject = g.name AND g.subject <> g.name AS gains_subject
        FROM unnest(names, subjects) WITH ORDINALITY AS g (name, subject, position) LEFT JOIN LATERAL (
            SELECT t.id, t.subject FROM trajectories t WHERE t.dataset_id = dataset_id AND t.name = g.name LIMIT 1) stored ON true
    ), added AS (
        INSERT INTO trajectories AS t (dataset_id, name, subject)
        SELECT dataset_id, g.name, coalesce(g.subject, g.name) FROM given g WHERE g.id IS NULL ORDER BY g.position
        RETURNING t.id, t.name
    )
    SELECT array_agg(coalesce(g.id, a.id) ORDER BY g.position), array_agg(g.id) FILTER (WHERE g.gains_subject)
    INTO ids, adopted_ids FROM given g FULL JOIN added a USING (name);
    UPDATE trajectories t SET subject = g.subject FROM unnest(ids, subjects) AS g (id, subject)
    WHERE t.id = g.id AND g.id IN (SELECT unnest(adopted_ids)) AND adopted_ids IS NOT NULL;
    PERFORM note_changed_points(dataset_id, array_agg(id), array_agg(earliest()), array_agg(latest()), array_agg(0::bigint))
    FROM unnest(adopted_ids) AS id HAVING count(*) > 0;
    RETURN ids;
END $$;
