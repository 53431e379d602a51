-- The labels of the given rows, as examples.

CREATE OR REPLACE FUNCTION trajseg_data.put_given_labels(
    dataset_id integer, trajectory_ids integer[], OUT n_examples bigint, OUT labels text[]
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    spellings text[];
    names text[];
    runs record;
BEGIN
    SELECT array_agg(s.label), put_labels(dataset_id, array_agg(s.label), array_agg(s.n)) INTO spellings, names
    FROM (SELECT l.label, sum(l.n)::bigint AS n FROM pg_temp.tallies l
          WHERE l.label IS NOT NULL AND l.fault IS NULL GROUP BY l.label) s;
    labels := ARRAY(SELECT DISTINCT name COLLATE "C" FROM unnest(names) AS name WHERE name IS NOT NULL ORDER BY 1);
    n_examples := 0;
    IF labels <> '{}' THEN
        SELECT array_agg(r.trajectory_id) AS ids, array_agg(r.first) AS starts, array_agg(r.last) AS ends,
            array_agg(r.label) AS labels
        INTO runs FROM label_runs(dataset_id, trajectory_ids, jsonb_object(spellings, names)) r;
        n_examples := put_examples(dataset_id, runs.ids, runs.starts, runs.ends, runs.labels, 'file');
    END IF;
END $$;


-- The runs of fixes with one label, where `names` has the label for each spelling. Any fix that is not given that
-- label ends a run, also a stored one. To be called while the new points are not yet stored.
CREATE OR REPLACE FUNCTION trajseg_data.label_runs(dataset_id integer, trajectory_ids integer[], names jsonb)
RETURNS TABLE (trajectory_id integer, first timestamptz, last timestamptz, label text)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    RETURN QUERY
    WITH spans AS MATERIALIZED (
        SELECT l.trajectory_id AS id, min(l.first) AS since, max(l.last) AS until FROM pg_temp.tallies l
        WHERE l.label IS NOT NULL AND l.fault IS NULL GROUP BY 1
    ), fixes AS (
        SELECT DISTINCT ON (f.id, f.time) f.* FROM (
            SELECT s.id, g.time, names ->> g.label AS name FROM pg_temp.given_points g
            JOIN spans s ON s.id = trajectory_ids[g.track] AND g.time BETWEEN s.since AND s.until WHERE g.fault IS NULL
            UNION ALL
            SELECT s.id, stored.time, NULL FROM spans s, LATERAL (
                SELECT p.time FROM points p
                WHERE p.dataset_id = dataset_id AND p.trajectory_id = s.id AND p.time BETWEEN s.since AND s.until
                OFFSET 0) stored) f  -- keeps this a look-up for each span
        ORDER BY f.id, f.time, f.name NULLS LAST
    ), marked AS (
        SELECT f.*, f.name IS DISTINCT FROM lag(f.name) OVER w AS is_first, f.name IS DISTINCT FROM lead(f.name) OVER w AS is_last
        FROM fixes f WINDOW w AS (PARTITION BY f.id ORDER BY f.time)
    ), edges AS (
        SELECT m.*, CASE WHEN m.is_last THEN m.time ELSE lead(m.time) OVER (PARTITION BY m.id ORDER BY m.time) END AS until
        FROM marked m WHERE m.name IS NOT NULL AND (m.is_first OR m.is_last)
    )
    SELECT e.id, e.time, e.until, e.name FROM edges e WHERE e.is_first;
END $$;
