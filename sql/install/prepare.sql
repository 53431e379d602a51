-- Readies a transaction for the migrations and the SQL files. `trajseg.release` names the release to install.
DO $$
DECLARE
    postgis pg_extension;
    installed text;
    release constant text := current_setting('trajseg.release');
BEGIN
    IF current_setting('server_version_num')::int < 150000 THEN
        RAISE 'trajseg needs PostgreSQL 15 or later, and this is %.', current_setting('server_version');
    END IF;

    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'postgis') THEN
        BEGIN
            CREATE EXTENSION postgis SCHEMA public;
        EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR undefined_file OR invalid_schema_name THEN
            RAISE 'Database % has no PostGIS, and it could not be added: %.', current_database(), SQLERRM
                USING HINT = 'Ask an administrator to install PostGIS and to run CREATE EXTENSION postgis there.';
        END;
    END IF;
    SELECT * INTO postgis FROM pg_extension WHERE extname = 'postgis';
    IF string_to_array(substring(postgis.extversion FROM '^\d+\.\d+'), '.')::int[] < '{3,3}' THEN
        RAISE 'trajseg needs PostGIS 3.3 or later, and this is %.', postgis.extversion;
    ELSIF NOT has_schema_privilege(postgis.extnamespace, 'USAGE') THEN
        RAISE 'PostGIS is in schema %, which you may not use.', postgis.extnamespace::regnamespace USING HINT = format(
            'Ask an administrator to GRANT USAGE ON SCHEMA %s TO %I.', postgis.extnamespace::regnamespace, current_user);
    END IF;

    IF to_regprocedure('trajseg.version()') IS NOT NULL THEN
        installed := split_part(trajseg.version(), '+', 1);
        IF string_to_array(installed, '.')::int[] > string_to_array(release, '.')::int[] THEN
            RAISE 'The database holds trajseg %, which is newer than this trajseg (%).', installed, release
                USING HINT = 'Install the newer trajseg. A database cannot be downgraded.';
        END IF;
        -- Whoever upgrades, everything keeps one owner, and so the rights with which its functions run.
        PERFORM set_config('role', pg_get_userbyid(proowner), true)
        FROM pg_proc WHERE oid = to_regprocedure('trajseg.version()');
    END IF;

    -- IF NOT EXISTS would ask for the right to create schemas even where an administrator has made them.
    IF to_regnamespace('trajseg') IS NULL THEN CREATE SCHEMA trajseg; END IF;
    IF to_regnamespace('trajseg_data') IS NULL THEN CREATE SCHEMA trajseg_data; END IF;
    COMMENT ON SCHEMA trajseg IS 'Segmented tracks and their places: the views and functions for users.';
    COMMENT ON SCHEMA trajseg_data IS 'The tables and private functions behind schema trajseg.';

    SET LOCAL client_min_messages = warning;  -- notices about our own objects tell the user nothing
    PERFORM set_config('trajseg.earlier_routines', coalesce(array_agg(oid), '{}')::text, true)
    FROM pg_proc WHERE pronamespace IN (to_regnamespace('trajseg'), to_regnamespace('trajseg_data'));
    PERFORM set_config(
        'search_path', format('pg_catalog, trajseg_data, %s, pg_temp', postgis.extnamespace::regnamespace), true
    );
END
$$;
