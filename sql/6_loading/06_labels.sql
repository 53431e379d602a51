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
DECLARE
    sinces timestamptz[];  -- by track: the labelled part of its trajectory
    untils timestamptz[];
BEGIN
    SELECT array_agg(coalesce(s.since, 'infinity') ORDER BY t.track), array_agg(coalesce(s.until, '-infinity') ORDER BY t.track)
    INTO sinces, untils FROM unnest(trajectory_ids) WITH ORDINALITY AS t (id, track) LEFT JOIN (
        SELECT l.trajectory_id AS id, min(l.first) AS since, max(l.last) AS until FROM pg_temp.tallies l
        WHERE l.label IS NOT NULL AND l.fault IS NULL GROUP BY 1) s USING (id);
    RETURN QUERY
    WITH fixes AS (
        SELECT DISTINCT ON (f.id, f.time) f.* FROM (
            SELECT trajectory_ids[g.track] AS id, g.time, g.label, g.track FROM pg_temp.given_points g
            WHERE g.time >= sinces[g.track] AND g.time <= untils[g.track] AND g.fault IS NULL
            UNION ALL
            SELECT s.id, stored.time, NULL, NULL
            FROM (SELECT DISTINCT * FROM unnest(trajectory_ids, sinces, untils) AS u (id, since, until) WHERE since <= until) s, LATERAL (
                SELECT p.time FROM points p
                WHERE p.dataset_id = dataset_id AND p.trajectory_id = s.id AND p.time BETWEEN s.since AND s.until
                OFFSET 0) stored) f  -- keeps this a look-up for each trajectory
        ORDER BY f.id, f.time, f.label NULLS LAST
    ), steps AS (
        SELECT f.*, lag(f.time) OVER w AS time_before, lag(f.label) OVER w AS label_before
        FROM fixes f WINDOW w AS (PARTITION BY f.id ORDER BY f.time)
    ), changes AS (
        SELECT s.id, s.time, names ->> s.label AS name,
            coalesce(lead(s.time_before) OVER (PARTITION BY s.id ORDER BY s.time), untils[s.track]) AS until
        FROM steps s
        WHERE CASE WHEN s.label IS DISTINCT FROM s.label_before THEN names ->> s.label IS DISTINCT FROM names ->> s.label_before END
    )
    SELECT c.id, c.time, c.until, c.name FROM changes c WHERE c.name IS NOT NULL;
END $$;
