-- What users call to change a dataset's points.

-- Runs the user's query, so it must keep the caller's search_path.
CREATE OR REPLACE FUNCTION trajseg.add_points(
    dataset text, points_sql text, trajectory_column text DEFAULT NULL, time_column text DEFAULT NULL,
    geom_column text DEFAULT NULL, lon_column text DEFAULT NULL, lat_column text DEFAULT NULL,
    subject_column text DEFAULT NULL, label_column text DEFAULT NULL, timezone text DEFAULT 'UTC',
    OUT n_rows bigint, OUT n_stored bigint, OUT n_repeats bigint, OUT n_rejected bigint
) LANGUAGE plpgsql AS $$
DECLARE
    dataset_id integer := trajseg_data.dataset_id(dataset);
    query text := trajseg_data.subquery(points_sql);
    shape record;
BEGIN
    EXECUTE pg_catalog.format('CREATE TEMP VIEW users_query AS SELECT * FROM %s AS points_sql', query);
    shape := trajseg_data.point_columns('pg_temp.users_query'::text::regclass, current_user, trajseg_data.column_options(
        trajectory_column, time_column, geom_column, lon_column, lat_column, subject_column, label_column, timezone));
    EXECUTE pg_catalog.format(
        'CREATE TEMP TABLE query_rows ON COMMIT DROP AS
         SELECT pg_catalog.row_number() OVER () AS row, %s FROM pg_temp.users_query', shape.select_list);
    DROP VIEW pg_temp.users_query;
    SELECT * INTO n_rows, n_stored, n_repeats, n_rejected
    FROM trajseg_data.store_query_rows(dataset_id, 'add_points', shape.number_names, timezone);
    IF n_rejected > 0 THEN
        RAISE WARNING '% of % rows were rejected.', n_rejected, n_rows USING HINT = 'trajseg.rejected_rows says why.';
    END IF;
END $$;
COMMENT ON FUNCTION trajseg.add_points IS
    'Adds the rows of a query that gives trajectory, time, and geom (any SRID) or lon and lat; optionally subject, '
    'label and any further columns. Bad rows go to trajseg.rejected_rows. timezone is that of times without one.';


CREATE OR REPLACE FUNCTION trajseg.delete_points(
    dataset text, trajectory text DEFAULT NULL, since timestamptz DEFAULT '-infinity',
    before timestamptz DEFAULT 'infinity'
) RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    dataset_id integer := dataset_id(dataset);
    only_id integer := CASE WHEN trajectory IS NOT NULL THEN trajectory_id(dataset, trajectory) END;
    changes record;
BEGIN
    -- Taking NULL for no limit would let a subquery that found nothing delete everything.
    IF since IS NULL OR before IS NULL THEN
        RAISE '% is NULL.', CASE WHEN since IS NULL THEN 'since' ELSE 'before' END
            USING HINT = 'Give a time, or leave it out for no limit.';
    ELSIF trajectory IS NULL AND since = '-infinity' AND before = 'infinity' THEN
        RAISE 'Give a trajectory or a time.' USING HINT = 'trajseg.drop_dataset deletes everything.';
    END IF;
    PERFORM lock_dataset(dataset_id);
    WITH deleted AS (
        DELETE FROM points p
        WHERE p.dataset_id = dataset_id AND (only_id IS NULL OR p.trajectory_id = only_id)
            AND p.time >= since AND p.time < before
        RETURNING p.trajectory_id, p.time
    )
    SELECT array_agg(c.id) AS ids, array_agg(c.first) AS froms, array_agg(c.last) AS untils,
        array_agg(-c.n) AS added, coalesce(sum(c.n), 0) AS total
    INTO changes
    FROM (SELECT d.trajectory_id AS id, min(d.time) AS first, max(d.time) AS last, count(*) AS n
          FROM deleted d GROUP BY d.trajectory_id) c;
    PERFORM note_changed_points(dataset_id, changes.ids, changes.froms, changes.untils, changes.added);
    RETURN changes.total;
END $$;
COMMENT ON FUNCTION trajseg.delete_points IS
    'Deletes the fixes of one trajectory or of all, from `since` up to but not including `before`, and returns how '
    'many. Examples stay. The next refresh redoes the segments and places.';
