-- What an import of files needs besides adding points. Callers hold the dataset's lock.

-- Whether a spreadsheet that shows whole units would show the one time as the other. It drops the seconds of a
-- minute, and rounds the fractions of a second.
CREATE OR REPLACE FUNCTION trajseg_data.is_shown_as(exact timestamptz, shown timestamptz, unit interval)
RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN exact >= shown - least(unit, interval '1 second') / 2 AND exact < shown + unit;


-- For pg_temp.incoming_points whose times are all whole units: one that is a stored point with its time cut
-- short gets that time back. Returns those.
CREATE OR REPLACE FUNCTION trajseg_data.restore_incoming_times(
    dataset_id integer, unit interval, same_place_degrees float8
) RETURNS TABLE (trajectory_id integer, shown timestamptz, exact timestamptz)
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
                AND greatest(abs(ST_X(s.geom) - ST_X(i.geom)), abs(ST_Y(s.geom) - ST_Y(i.geom))) <= same_place_degrees
            ORDER BY greatest(s.time - i.time, i.time - s.time), s.time LIMIT 1) p
        WHERE p.time <> i.time
    )
    UPDATE pg_temp.incoming_points i SET time = m.exact_time FROM matched m
    WHERE i.trajectory_id = m.trajectory_id AND i.time = m.shown_time
    RETURNING m.trajectory_id, m.shown_time, m.exact_time;
END $$;


-- Compares pg_temp.incoming_points with the stored points at the same instants. A stored point in the same
-- place gains the values that it lacks. Returns the instants where the places differ, and those that gained.
CREATE OR REPLACE FUNCTION trajseg_data.reconcile_incoming_points(dataset_id integer, same_place_degrees float8)
RETURNS TABLE (trajectory_id integer, "time" timestamptz, is_conflict boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
#variable_conflict use_variable
DECLARE
    changes record;
BEGIN
    WITH differing AS MATERIALIZED (
        SELECT i.trajectory_id, i.time, p.is_conflict, i.is_invalid OR p.is_invalid AS is_invalid,
            CASE WHEN i.measurements IS NULL THEN p.measurements ELSE ARRAY(
                SELECT coalesce(nullif(m.stored, 'NaN'), m.incoming, 'NaN')
                FROM unnest(p.measurements, i.measurements) AS m (stored, incoming)) END AS measurements,
            coalesce(i.texts || p.texts, p.texts, i.texts) AS texts
        FROM pg_temp.incoming_points i
        JOIN trajectories t ON t.id = i.trajectory_id AND i.time BETWEEN t.started_at AND t.ended_at
        CROSS JOIN LATERAL (
            SELECT s.*, greatest(abs(ST_X(s.geom) - ST_X(i.geom)), abs(ST_Y(s.geom) - ST_Y(i.geom)))
                > same_place_degrees AS is_conflict
            FROM points s WHERE s.dataset_id = dataset_id AND s.trajectory_id = i.trajectory_id AND s.time = i.time
            LIMIT 1) p
        WHERE p.is_conflict
            OR (i.is_invalid, i.measurements, i.texts) IS DISTINCT FROM (p.is_invalid, p.measurements, p.texts)
    ), updated AS (
        UPDATE points p SET is_invalid = d.is_invalid, is_spike = p.is_spike AND NOT d.is_invalid,
            measurements = d.measurements, texts = d.texts
        FROM differing d
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = d.trajectory_id AND p.time = d.time
            AND NOT d.is_conflict
            -- An array that has only grown longer by NaNs holds nothing new.
            AND (p.is_invalid, array_remove(coalesce(p.measurements, '{}'), 'NaN'), p.texts)
                IS DISTINCT FROM (d.is_invalid, array_remove(coalesce(d.measurements, '{}'), 'NaN'), d.texts)
        RETURNING p.trajectory_id, p.time
    )
    SELECT array_agg(c.trajectory_id) AS ids, array_agg(c.time) AS times, array_agg(c.is_conflict) AS conflicts
    INTO changes
    FROM (SELECT u.*, false AS is_conflict FROM updated u
          UNION ALL SELECT d.trajectory_id, d.time, true FROM differing d WHERE d.is_conflict) c;

    PERFORM note_changed_points(
        dataset_id, array_agg(g.id), array_agg(g.first), array_agg(g.last), array_agg(0::bigint))
    FROM (SELECT c.id, min(c.at) AS first, max(c.at) AS last
          FROM unnest(changes.ids, changes.times, changes.conflicts) AS c (id, at, conflicts)
          WHERE NOT c.conflicts GROUP BY c.id) g;
    RETURN QUERY SELECT * FROM unnest(changes.ids, changes.times, changes.conflicts);
END $$;


-- For tracks that are known only by some of their fixes: the stored trajectory that was in the same place at
-- most of those times at which it has a fix. The times are whole units.
CREATE OR REPLACE FUNCTION trajseg_data.match_tracks(
    dataset_id integer, tracks integer[], times timestamptz[], lons float8[], lats float8[], unit interval,
    same_place_degrees float8
) RETURNS TABLE (track integer, name text) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH probes AS (
        SELECT n.track, n.time, ST_Expand(ST_Point(n.lon, n.lat, 4326), same_place_degrees) AS box
        FROM unnest(tracks, times, lons, lats) AS n (track, time, lon, lat)
    ), candidates AS (
        SELECT DISTINCT n.track, p.trajectory_id FROM probes n CROSS JOIN LATERAL (
            SELECT s.trajectory_id FROM points s
            WHERE s.dataset_id = match_tracks.dataset_id AND s.geom && n.box AND is_shown_as(s.time, n.time, unit)
            OFFSET 0) p
    )
    SELECT DISTINCT ON (c.track) c.track, (SELECT t.name FROM trajectories t WHERE t.id = c.trajectory_id)
    FROM candidates c JOIN probes n ON n.track = c.track CROSS JOIN LATERAL (
        SELECT bool_or(ST_Intersects(s.geom, n.box)) AS agrees FROM points s
        WHERE s.dataset_id = match_tracks.dataset_id AND s.trajectory_id = c.trajectory_id
            AND is_shown_as(s.time, n.time, unit)) p
    GROUP BY c.track, c.trajectory_id HAVING avg(p.agrees::integer) > 0.5
    ORDER BY c.track, sum(p.agrees::integer) DESC, c.trajectory_id;
END;


-- Gives a label to the fixes that no example covers: in the given trajectories, or with NULL in all that have
-- an example. As with a file's labels, any later example replaces these. Returns the number of examples written.
CREATE OR REPLACE FUNCTION trajseg_data.label_the_rest(dataset_id integer, trajectory_ids integer[], label text)
RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    IF tidy_label(label) IS NULL THEN
        RAISE 'The label for the rest is blank.';
    ELSIF NOT EXISTS (
        SELECT FROM examples e JOIN trajectories t ON t.id = e.trajectory_id WHERE t.dataset_id = dataset_id
    ) THEN
        RAISE 'The dataset has no examples, so there is no rest to label.' USING HINT = 'Give a file of intervals.';
    END IF;
    RETURN (
        WITH rest AS (
            SELECT t.id, unnest(multirange(example_range(t.started_at, t.ended_at))
                                - range_agg(example_range(e.started_at, e.ended_at))) AS during
            FROM trajectories t JOIN examples e ON e.trajectory_id = t.id
            WHERE t.dataset_id = dataset_id AND t.n_points > 0
                AND (trajectory_ids IS NULL OR t.id = ANY (trajectory_ids))
            GROUP BY t.id
        )
        SELECT put_examples(
            dataset_id, array_agg(r.id), array_agg(fixes.first), array_agg(fixes.last), array_agg(label), 'file')
        FROM rest r CROSS JOIN LATERAL (
            SELECT min(p.time) AS first, max(p.time) AS last FROM points p
            WHERE p.dataset_id = dataset_id AND p.trajectory_id = r.id
                AND p.time >= lower(r.during) AND p.time < upper(r.during)) fixes
        WHERE fixes.first IS NOT NULL);
END $$;


CREATE OR REPLACE VIEW trajseg.rejected_rows AS
SELECT r.id, d.name AS dataset, r.file, r.row, r.reason, r.content, r.rejected_at
FROM rejected_rows r JOIN datasets d ON d.id = r.dataset_id;
COMMENT ON VIEW trajseg.rejected_rows IS
    'The rows that an import could not store, with the reason. content holds their cells, as JSON text.';
