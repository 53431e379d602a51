-- Clears away the routines, views and triggers of the earlier install, so that nothing of ours depends on a table
-- while the migrations run, and nothing obsolete is left afterwards. The SQL files then define everything anew.
-- Public objects are emptied rather than dropped, because users' objects and grants hang on them.
-- Nothing is dropped with CASCADE: a user's object that depends on a private one stops the upgrade instead.
DO $$
DECLARE
    public_names constant name[] := current_setting('trajseg.public_names');
    private_names name[] := '{}';
    public_schema constant oid := 'trajseg'::regnamespace;
    private_schema constant oid := 'trajseg_data'::regnamespace;
    private_routines regprocedure[];
    private_views regclass[];
    statement text;
    dependants text;
BEGIN
    IF to_regprocedure('trajseg_data.private_names()') IS NOT NULL THEN
        private_names := trajseg_data.private_names();
    END IF;
    private_routines := ARRAY(
        SELECT oid FROM pg_proc WHERE pronamespace = private_schema AND proname = ANY (private_names));
    private_views := ARRAY(
        SELECT oid FROM pg_class WHERE relnamespace = private_schema AND relname = ANY (private_names) AND relkind = 'v');

    -- privileges.sql gives these back, by name. A role that could run every private function gets new ones too.
    PERFORM set_config('trajseg.earlier_grants', coalesce(jsonb_agg(noted), '[]')::text, true)
    FROM (
        SELECT array_agg(object.name) AS names, given.grantee, given.privilege_type, given.is_grantable,
            array_agg(object.name) @> ARRAY(
                SELECT proname FROM pg_proc WHERE oid = ANY (private_routines) AND prokind = 'f'
                    AND proname <> 'private_names') AS is_on_all_functions
        FROM (SELECT proname, proacl FROM pg_proc WHERE oid = ANY (private_routines)
              UNION ALL SELECT relname, relacl FROM pg_class WHERE oid = ANY (private_views)
        ) object (name, acl), aclexplode(object.acl) AS given
        WHERE pg_get_userbyid(given.grantee)
            NOT IN (current_user, 'trajseg_reader', 'trajseg_labeller', 'trajseg_operator')
        GROUP BY given.grantee, given.privilege_type, given.is_grantable) noted;

    SET LOCAL check_function_bodies = off;  -- an empty body does not return what its function declares
    FOREACH statement IN ARRAY ARRAY(
        SELECT format('DROP TRIGGER %I ON %s', t.tgname, t.tgrelid::regclass)
        FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
        WHERE t.tgfoid = ANY (private_routines) AND c.relnamespace IN (public_schema, private_schema)
            AND t.tgparentid = 0  -- a partition's trigger goes with its table's
        UNION ALL
        -- Private views too, since they and the private routines depend on each other.
        SELECT format('CREATE OR REPLACE VIEW %s.%I AS SELECT %s', c.relnamespace::regnamespace, c.relname, string_agg(
            format('NULL::%s %s AS %I', format_type(a.atttypid, a.atttypmod),
                'COLLATE ' || nullif(a.attcollation, 0)::regcollation, a.attname), ', ' ORDER BY a.attnum))
        FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.oid = ANY (private_views)
            OR c.relnamespace = public_schema AND c.relname = ANY (public_names) AND c.relkind = 'v'
        GROUP BY c.oid
        UNION ALL
        -- PostgreSQL tracks what a body depends on only if it is parsed: RETURN or BEGIN ATOMIC.
        SELECT format('CREATE OR REPLACE %s trajseg.%I(%s) %s LANGUAGE sql AS %L',
            CASE prokind WHEN 'p' THEN 'PROCEDURE' ELSE 'FUNCTION' END, proname, pg_get_function_arguments(oid),
            'RETURNS ' || pg_get_function_result(oid), '')
        FROM pg_proc WHERE pronamespace = public_schema AND proname = ANY (public_names) AND prosqlbody IS NOT NULL
    ) LOOP
        EXECUTE statement;
    END LOOP;
    SET LOCAL check_function_bodies = on;

    IF private_routines <> '{}' THEN EXECUTE 'DROP ROUTINE ' || array_to_string(private_routines, ', '); END IF;
    IF private_views <> '{}' THEN EXECUTE 'DROP VIEW ' || array_to_string(private_views, ', '); END IF;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS dependants = PG_EXCEPTION_DETAIL;
    RAISE 'An upgrade replaces the routines and views of schema trajseg_data, but %.', replace(dependants, E'\n', '; ')
        USING HINT = 'Drop what depends on them, or build it on schema trajseg instead.';
END
$$;
