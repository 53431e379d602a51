-- Adding points. Callers hold the dataset's lock.

-- The ids of these trajectories, in the same order, adding those that are new. A NULL subject is the
-- trajectory itself, until one is given.
CREATE OR REPLACE FUNCTION trajseg_data.put_trajectories(dataset_id integer, names text[], subjects text[])
RETURNS integer[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    adopted_ids integer[];
BEGIN
    INSERT INTO trajectories (dataset_id, name, subject)
    SELECT dataset_id, given.name, coalesce(given.subject, given.name)
    FROM unnest(names, subjects) WITH ORDINALITY AS given (name, subject, position)
    WHERE (SELECT t.id FROM trajectories t WHERE t.dataset_id = dataset_id AND t.name = given.name) IS NULL
    ORDER BY given.position;
    WITH adopted AS (
        UPDATE trajectories t SET subject = given.subject FROM unnest(names, subjects) AS given (name, subject)
        WHERE t.dataset_id = dataset_id AND t.name = given.name AND t.subject = t.name AND given.subject <> t.name
        RETURNING t.id
    ) SELECT array_agg(a.id) INTO adopted_ids FROM adopted a;
    IF adopted_ids IS NOT NULL THEN
        PERFORM note_changed_points(
            dataset_id, array_agg(id), array_agg(earliest()), array_agg(latest()), array_agg(0::bigint))
        FROM unnest(adopted_ids) AS id;
    END IF;
    RETURN ARRAY(
        SELECT (SELECT t.id FROM trajectories t WHERE t.dataset_id = dataset_id AND t.name = given.name)
        FROM unnest(names) AS given (name));
END $$;


-- The slots in points.measurements of these numeric columns, in the same order, adding those that are new.
CREATE OR REPLACE FUNCTION trajseg_data.put_columns(
    dataset_id integer, names text[], are_features boolean[], are_angles boolean[]
) RETURNS integer[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    INSERT INTO dataset_columns (dataset_id, name, slot, is_feature, is_angle)
    SELECT dataset_id, given.name,
        (SELECT coalesce(max(c.slot), 0) FROM dataset_columns c WHERE c.dataset_id = dataset_id)
            + row_number() OVER (ORDER BY given.position),
        given.is_feature, given.is_angle
    FROM unnest(names, are_features, are_angles) WITH ORDINALITY AS given (name, is_feature, is_angle, position)
    WHERE NOT EXISTS (SELECT FROM dataset_columns c WHERE c.dataset_id = dataset_id AND c.name = given.name);
    RETURN ARRAY(
        SELECT (SELECT c.slot FROM dataset_columns c WHERE c.dataset_id = dataset_id AND c.name = given.name)
        FROM unnest(names) AS given (name));
END $$;


-- The first of n ids in a row. A nextval() for each point would be a fifth of the time of writing it.
CREATE OR REPLACE FUNCTION trajseg_data.reserve_point_ids(n bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    first bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('trajseg point ids'));
    first := nextval('point_ids');
    PERFORM setval('point_ids', first + n, false);
    RAISE SQLSTATE 'TS000';  -- The rollback frees the lock at once, and leaves the sequence as it is.
EXCEPTION WHEN SQLSTATE 'TS000' THEN
    RETURN first;
END $$;


-- Makes pg_temp.incoming_points, for the caller to fill with one row per trajectory and instant.
CREATE OR REPLACE FUNCTION trajseg_data.begin_incoming_points() RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    CREATE TEMP TABLE incoming_points (
        time timestamptz NOT NULL, trajectory_id integer NOT NULL, is_invalid boolean NOT NULL DEFAULT false,
        geom geometry NOT NULL, measurements float8[], texts jsonb
    ) ON COMMIT DROP;
END $$;


-- Stores the incoming points that are new, and drops their table. The rest is as for reconcile_incoming_points().
CREATE OR REPLACE FUNCTION trajseg_data.merge_incoming_points(
    dataset_id integer,
    OUT n_stored bigint, OUT n_enriched bigint, OUT conflict_ids integer[], OUT conflict_times timestamptz[]
) LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    are_first constant boolean := EXISTS (SELECT FROM pg_temp.incoming_points) AND make_points_table(dataset_id);
    changes record;
BEGIN
    n_enriched := 0;
    IF NOT are_first THEN
        PERFORM refuse_if_shifted(dataset_id);
        SELECT * INTO n_enriched, conflict_ids, conflict_times FROM reconcile_incoming_points(dataset_id);
    END IF;
    SELECT array_agg(c.trajectory_id) AS ids, array_agg(c.first) AS froms, array_agg(c.last) AS untils,
        array_agg(c.added) AS added, coalesce(sum(c.added), 0)::bigint AS total
    INTO changes
    FROM (SELECT i.trajectory_id, min(i.time) AS first, max(i.time) AS last, count(*) AS added
          FROM pg_temp.incoming_points i GROUP BY i.trajectory_id) c;
    IF changes.total > 0 THEN
        EXECUTE format(
            'INSERT INTO trajseg_data.%s (id, time, dataset_id, trajectory_id, is_invalid, geom, measurements, texts)
             SELECT $1 + row_number() OVER (), time, $2, trajectory_id, is_invalid, geom, measurements, texts
             FROM pg_temp.incoming_points', CASE WHEN are_first THEN 'points_' || dataset_id ELSE 'points' END)
        USING reserve_point_ids(changes.total) - 1, dataset_id;
        PERFORM attach_points(dataset_id) WHERE are_first;
    END IF;
    PERFORM note_changed_points(dataset_id, changes.ids, changes.froms, changes.untils, changes.added);
    DROP TABLE pg_temp.incoming_points;
    n_stored := changes.total;
END $$;


-- Takes note of the points that the driver copied into trajectories that had none.
CREATE OR REPLACE FUNCTION trajseg_data.note_uncounted_points(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    PERFORM note_changed_points(dataset_id, array_agg(t.id), array_agg(c.first), array_agg(c.last), array_agg(c.n))
    FROM trajectories t, LATERAL (
        SELECT min(p.time) AS first, max(p.time) AS last, count(*) AS n FROM points p
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = t.id) c
    WHERE t.dataset_id = dataset_id AND t.n_points = 0 AND c.n > 0;
END $$;


-- Moves to rejected_rows what it lacks of pg_temp.incoming_rejects (file, row, reason, content).
CREATE OR REPLACE FUNCTION trajseg_data.merge_incoming_rejects(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    INSERT INTO rejected_rows (dataset_id, file, row, reason, content)
    SELECT dataset_id, fresh.* FROM (
        TABLE pg_temp.incoming_rejects EXCEPT
        SELECT r.file, r.row, r.reason, r.content FROM rejected_rows r WHERE r.dataset_id = dataset_id
            AND r.file = ANY (ARRAY(SELECT DISTINCT i.file FROM pg_temp.incoming_rejects i))) fresh
    ORDER BY fresh.file, fresh.row;
    DROP TABLE pg_temp.incoming_rejects;
END $$;


CREATE OR REPLACE VIEW trajseg.rejected_rows AS
SELECT r.id, d.name AS dataset, r.file, r.row, r.reason, r.content, r.rejected_at
FROM rejected_rows r JOIN datasets d ON d.id = r.dataset_id;
COMMENT ON VIEW trajseg.rejected_rows IS
    'The rows that an import could not store, with the reason. content holds their cells, as JSON text.';
