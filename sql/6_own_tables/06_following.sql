-- Datasets that follow a user's table or view.

-- Operators can write this table, so without this they could have anything read as anyone.
CREATE OR REPLACE FUNCTION trajseg_data.guard_reader() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NEW.reader <> current_user AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE insufficient_privilege USING MESSAGE = format('Only %I may say what is read with its rights.', NEW.reader);
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER guard_reader
BEFORE INSERT OR UPDATE OF dataset_id, source_schema, source_name, options, reader, search_path ON trajseg_data.follows
FOR EACH ROW EXECUTE FUNCTION guard_reader();


-- Runs a query with the reader's rights and no others, and lets nothing out but its rows, of the type of `shape`.
-- SET ROLE alone would not do, since a function in the query could reset it; inside a SECURITY DEFINER function it
-- cannot. The rollback then undoes what could run later as the caller: settings, temporary objects, triggers.
CREATE OR REPLACE FUNCTION trajseg_data.read_as_reader(f trajseg_data.follows, query text, shape anyelement)
RETURNS SETOF anyelement LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
BEGIN
    -- Where it can be done, policies and views that ask for session_user get the reader too.
    PERFORM set_config(CASE WHEN rolsuper THEN 'session_authorization' ELSE 'role' END, f.reader, true)
    FROM pg_roles WHERE rolname = session_user;
    IF current_user <> f.reader THEN
        RAISE 'There is no role "%".', f.reader;
    END IF;
    CREATE FUNCTION pg_temp.trajseg_read(path text, query text, shape anyelement) RETURNS SETOF anyelement
    LANGUAGE plpgsql SECURITY DEFINER AS $read$
    BEGIN
        PERFORM pg_catalog.set_config('search_path', path, true);
        RETURN QUERY EXECUTE query;
    END $read$;
    SET LOCAL transaction_read_only = on;
    RETURN QUERY EXECUTE 'SELECT * FROM pg_temp.trajseg_read($1, $2, $3)' USING f.search_path, query, shape;
    RAISE SQLSTATE 'TS000';
EXCEPTION WHEN SQLSTATE 'TS000' THEN
    RETURN;
END $$;


-- For a table: the rows written by transactions that had not ended at the last reading, whenever they committed
-- and whatever their times, and all rows of partitions that are new. NULL where rows can appear without being
-- written: in views, foreign tables and under row security.
CREATE OR REPLACE FUNCTION trajseg_data.unread_by_transaction(
    f trajseg_data.follows, source regclass, OUT condition text, OUT bookmark jsonb
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    horizon bigint := pg_snapshot_xmin(pg_current_snapshot())::text::bigint;
    -- Transaction numbers mean nothing after a restore on another server.
    server text := (pg_control_system()).system_identifier;
    last_horizon bigint := f.bookmark ->> 'horizon';
BEGIN
    WITH RECURSIVE family (id) AS (
        SELECT source::oid UNION SELECT i.inhrelid FROM pg_inherits i JOIN family ON i.inhparent = family.id
    )
    SELECT jsonb_build_object('server', server, 'horizon', horizon, 'tables', array_agg(c.oid)::text) INTO bookmark
    FROM family JOIN pg_class c ON c.oid = family.id
    HAVING bool_and(c.relkind IN ('r', 'p') AND NOT c.relrowsecurity) AND has_table_privilege(f.reader, source, 'SELECT');
    IF bookmark IS NULL THEN
        RETURN;
    ELSIF (f.bookmark ->> 'server' = server AND horizon - last_horizon BETWEEN 0 AND 1e9) IS NOT TRUE THEN
        condition := 'true';
    ELSE
        condition := format(
            'pg_catalog.age(xmin) <= (SELECT pg_catalog.age(%L::pg_catalog.xid))', last_horizon % (1::bigint << 32));
        IF bookmark -> 'tables' <> f.bookmark -> 'tables' THEN
            condition := condition || format(' OR tableoid <> ALL (%L::pg_catalog.oid[])', f.bookmark ->> 'tables');
        END IF;
    END IF;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.hour_number(instant timestamptz) RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE RETURN coalesce(floor(date_part('epoch', instant) / 3600), 'Infinity');

-- For anything else: the points of each hour whose checksum is not what it was.
CREATE OR REPLACE FUNCTION trajseg_data.unread_by_checksum(
    f trajseg_data.follows, points_sql text, OUT condition text, OUT bookmark jsonb
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    SELECT jsonb_build_object('hours', coalesce(jsonb_object_agg(pair[1], pair[2]), '{}')),
        CASE WHEN bool_or(is_unread) THEN format('trajseg_data.hour_number(time) = ANY (%L::pg_catalog.float8[])',
            array_agg(pair[1]) FILTER (WHERE is_unread)) ELSE 'false' END
    INTO bookmark, condition
    FROM read_as_reader(f, format(
        'SELECT ARRAY[hour::pg_catalog.text, pg_catalog.concat(n, '' '', checksum)] FROM (
            SELECT trajseg_data.hour_number(time) AS hour, pg_catalog.count(*) AS n,
                pg_catalog.sum(pg_catalog.hash_record(ROW(trajectory, time, geom, label))) AS checksum
            FROM (%s) AS points GROUP BY 1) AS hours', points_sql), NULL::text[]) AS pair,
        LATERAL (SELECT f.bookmark -> 'hours' ->> pair[1] IS DISTINCT FROM pair[2]) _ (is_unread);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.read_followed(
    dataset_id integer, OUT n_rows bigint, OUT n_stored bigint, OUT n_repeats bigint, OUT n_rejected bigint
) LANGUAGE plpgsql SET search_path FROM CURRENT SET work_mem = '64MB' AS $$
#variable_conflict use_variable
DECLARE
    f follows;
    source_name text;
    source regclass;
    shape record;
    unread record;
    query text;
BEGIN
    PERFORM lock_dataset(dataset_id);
    SELECT * INTO STRICT f FROM follows o WHERE o.dataset_id = dataset_id;
    source_name := format('%I.%I', f.source_schema, f.source_name);
    -- From the catalog, since the caller may have no rights to that schema.
    SELECT c.oid INTO source FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = f.source_schema AND c.relname = f.source_name;
    IF source IS NULL THEN
        RAISE 'It no longer exists.' USING HINT = 'If it was renamed, call trajseg.follow again; if not, trajseg.unfollow.';
    ELSIF NOT pg_has_role(session_user, f.reader, 'MEMBER') THEN
        RAISE 'It is read with the rights of %, which % does not have.', f.reader, session_user
            USING HINT = format('Refresh as %1$I, or GRANT %1$I TO %2$I.', f.reader, session_user);
    ELSIF NOT has_any_column_privilege(f.reader, source, 'SELECT') THEN
        RAISE insufficient_privilege USING MESSAGE = format('%s may not read %s.', f.reader, source_name);
    END IF;

    shape := point_columns(source, f.reader, f.options);
    query := format('SELECT 0::pg_catalog.int8, %s FROM %s', shape.select_list, source_name);
    unread := unread_by_transaction(f, source);
    IF unread.condition IS NULL THEN
        unread := unread_by_checksum(f, query);
        query := format('SELECT * FROM (%s) AS points', query);
    END IF;
    CREATE TEMP TABLE query_rows ON COMMIT DROP AS
    SELECT * FROM read_as_reader(f, query || ' WHERE ' || unread.condition, NULL::query_row);
    IF EXISTS (SELECT FROM pg_temp.query_rows) THEN
        SELECT * INTO n_rows, n_stored, n_repeats, n_rejected
        FROM store_query_rows(dataset_id, source_name, shape.number_names, f.options ->> 'timezone');
    ELSE
        DROP TABLE pg_temp.query_rows;
        SELECT 0, 0, 0, 0 INTO n_rows, n_stored, n_repeats, n_rejected;
    END IF;
    UPDATE follows o SET bookmark = unread.bookmark, read_at = clock_timestamp(), error = NULL
    WHERE o.dataset_id = dataset_id;
END $$;


-- Reads what the dataset follows, if anything. A failure is stored and returned, so that the refresh goes on.
CREATE OR REPLACE FUNCTION trajseg_data.try_to_read_followed(dataset_id integer) RETURNS text
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    hint text;
    failure text;
BEGIN
    PERFORM read_followed(o.dataset_id) FROM follows o WHERE o.dataset_id = dataset_id;
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    UPDATE follows o SET error = btrim(format('Cannot read %I.%I: %s %s', o.source_schema, o.source_name, SQLERRM, hint))
    WHERE o.dataset_id = dataset_id RETURNING o.error INTO failure;
    RETURN failure;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.put_follow(dataset_id integer, source regclass, options jsonb, path text)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    PERFORM lock_dataset(dataset_id);
    DELETE FROM follows o WHERE o.dataset_id = dataset_id;
    INSERT INTO follows (dataset_id, source_schema, source_name, options, reader, search_path)
    SELECT dataset_id, n.nspname, c.relname, options, current_user, path
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = source AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't';
    IF NOT FOUND THEN
        RAISE 'Only a table or a view can be followed, and not a temporary one.';
    END IF;
END $$;


-- Without a SET clause, so that it sees the caller's search_path.
CREATE OR REPLACE FUNCTION trajseg.follow(
    dataset text, source regclass, trajectory_column text DEFAULT NULL, time_column text DEFAULT NULL,
    geom_column text DEFAULT NULL, lon_column text DEFAULT NULL, lat_column text DEFAULT NULL,
    subject_column text DEFAULT NULL, label_column text DEFAULT NULL, timezone text DEFAULT 'UTC',
    OUT n_rows bigint, OUT n_stored bigint, OUT n_repeats bigint, OUT n_rejected bigint
) LANGUAGE sql
BEGIN ATOMIC
    SELECT put_follow(dataset_id(dataset), source, column_options(
        trajectory_column, time_column, geom_column, lon_column, lat_column, subject_column, label_column, timezone
    ), current_setting('search_path'));
    SELECT * FROM read_followed(dataset_id(dataset));
END;
COMMENT ON FUNCTION trajseg.follow IS
    'Adds the rows of a table or view now, and its new rows at every refresh, always with the caller''s rights. '
    'Columns are as for add_points.';


CREATE OR REPLACE FUNCTION trajseg.unfollow(dataset text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT lock_dataset(dataset_id(dataset));
    DELETE FROM follows f WHERE f.dataset_id = dataset_id(dataset);
END;
COMMENT ON FUNCTION trajseg.unfollow IS 'Stops following. The points that were read stay.';


CREATE OR REPLACE VIEW trajseg.follows AS
SELECT d.id, d.name AS dataset, format('%I.%I', f.source_schema, f.source_name) AS source, f.options, f.reader,
    f.read_at, f.error
FROM follows f JOIN datasets d ON d.id = f.dataset_id;
COMMENT ON VIEW trajseg.follows IS
    'The table or view that each dataset follows, whose rights it is read with, when it last was, and any error since.';
