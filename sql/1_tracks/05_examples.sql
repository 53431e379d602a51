-- Examples: the time ranges that users labelled.

-- Half-open, so that cutting one range out of another leaves whole microseconds.
CREATE OR REPLACE FUNCTION trajseg_data.example_range(started_at timestamptz, ended_at timestamptz)
RETURNS tstzrange LANGUAGE sql STABLE PARALLEL SAFE
RETURN tstzrange(started_at, ended_at + interval '1 microsecond');


-- Labels time ranges, both ends included, which must not overlap each other. They replace what was there,
-- except that origin 'file' yields to the other origins. A blank label only erases.
-- Returns the number of examples written; a range that was already so labelled is left as it is.
CREATE OR REPLACE FUNCTION trajseg_data.put_examples(
    dataset_id integer, trajectory_ids integer[], starts timestamptz[], ends timestamptz[], names text[],
    origin text
) RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off
SET enable_nestloop = off AS $$  -- the planner cannot see how long the arrays are
#variable_conflict use_variable
DECLARE
    label_for jsonb;
    changes record;
BEGIN
    IF EXISTS (SELECT FROM unnest(starts, ends) AS given (first, last) WHERE (first <= last) IS NOT TRUE) THEN
        RAISE 'An example needs a start and an end, and cannot end before it starts.';
    END IF;
    PERFORM lock_dataset(dataset_id);
    SELECT jsonb_object(array_agg(s.name), put_labels(dataset_id, array_agg(s.name), array_agg(s.n))) INTO label_for
    FROM (SELECT name, count(*) AS n FROM unnest(names) AS name WHERE name IS NOT NULL GROUP BY name) s;

    WITH old AS (
        SELECT e.id, e.trajectory_id, example_range(e.started_at, e.ended_at) AS during, e.label, e.origin,
            e.created_at
        FROM examples e WHERE e.trajectory_id = ANY (trajectory_ids)
    ), protected AS (
        SELECT o.trajectory_id, range_agg(o.during) AS during
        FROM old o WHERE origin = 'file' AND o.origin <> 'file' GROUP BY o.trajectory_id
    ), new AS (
        SELECT given.trajectory_id, label_for ->> given.name AS label, origin AS origin,
            unnest(multirange(example_range(greatest(given.first, earliest()), least(given.last, latest())))
                   - coalesce(p.during, '{}')) AS during
        FROM unnest(trajectory_ids, starts, ends, names) AS given (trajectory_id, first, last, name)
        LEFT JOIN protected p ON p.trajectory_id = given.trajectory_id
        EXCEPT
        SELECT o.trajectory_id, o.label, o.origin, o.during FROM old o
    ), covered AS (
        SELECT n.trajectory_id, range_agg(n.during) AS during FROM new n GROUP BY n.trajectory_id
    ), hit AS (
        SELECT o.*, multirange(o.during) - c.during AS rest
        FROM old o JOIN covered c ON c.trajectory_id = o.trajectory_id AND c.during && o.during
    ), deleted AS (
        DELETE FROM examples e WHERE e.id = ANY (ARRAY(SELECT h.id FROM hit h)) RETURNING 1
    ), written AS (
        INSERT INTO examples (trajectory_id, started_at, ended_at, label, origin, created_at)
        SELECT w.trajectory_id, lower(w.during), upper(w.during) - interval '1 microsecond', w.label, w.origin,
            w.created_at
        FROM (SELECT h.trajectory_id, unnest(h.rest) AS during, h.label, h.origin, h.created_at FROM hit h
              UNION ALL
              SELECT n.trajectory_id, n.during, n.label, n.origin, now() FROM new n WHERE n.label IS NOT NULL) w
        -- Counting makes the deletion finish first, which frees the keys.
        WHERE (SELECT count(*) FROM deleted) >= 0
        ORDER BY 1, 2
    )
    SELECT array_agg(c.trajectory_id) AS ids, array_agg(lower(c.during)) AS froms,
        array_agg(upper(c.during)) AS untils, (SELECT count(n.label) FROM new n) AS total
    INTO changes FROM covered c;
    PERFORM mark_stale(dataset_id, changes.ids, changes.froms, changes.untils);
    RETURN changes.total;
END $$;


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


-- Equal for equal examples and features, so a model can tell whether it has seen the present ones.
CREATE OR REPLACE FUNCTION trajseg_data.examples_digest(dataset_id integer) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT coalesce(sum(hashtextextended(
        concat_ws(' ', t.name, extract(epoch FROM e.started_at), extract(epoch FROM e.ended_at), e.label), 0))::text, '')
        || ARRAY(SELECT c.name FROM dataset_columns c
                 WHERE c.dataset_id = examples_digest.dataset_id AND c.is_feature ORDER BY c.name COLLATE "C")::text
    FROM examples e JOIN trajectories t ON t.id = e.trajectory_id
    WHERE t.dataset_id = examples_digest.dataset_id);


CREATE OR REPLACE FUNCTION trajseg.label(
    dataset text, trajectory text, started_at timestamptz, ended_at timestamptz, label text
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM put_examples(dataset_id(dataset), ARRAY[trajectory_id(dataset, trajectory)], ARRAY[started_at],
        ARRAY[ended_at], ARRAY[label], 'user');
END $$;
COMMENT ON FUNCTION trajseg.label IS
    'Makes a time range an example, both ends included, in place of those that were there. A NULL label erases.';
