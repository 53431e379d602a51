-- CREATE OR REPLACE cannot change a routine's arguments or result, and DROP fails where a user has built on it.
-- So a public routine whose signature changes is renamed here. The SQL files make the new one, and rebind.sql
-- moves grants and users' objects over. `trajseg.signatures` has the heads of the routines to be installed.
DO $$
DECLARE
    wanted record;
    old pg_proc;
    is_changed boolean;
    set_aside jsonb := '[]';
BEGIN
    SET LOCAL check_function_bodies = off;
    FOR wanted IN
        SELECT s.*, p.oid FROM jsonb_to_recordset(current_setting('trajseg.signatures')::jsonb)
            AS s (kind text, name name, signature text)
        JOIN pg_proc p ON p.pronamespace = 'trajseg'::regnamespace AND p.proname = s.name
    LOOP
        -- An empty routine with the new signature, so that PostgreSQL spells both alike.
        EXECUTE format('CREATE %s trajseg_data.new_signature %s LANGUAGE sql AS %L', wanted.kind, wanted.signature, '');
        SELECT count(DISTINCT (pg_get_function_identity_arguments(oid), pg_get_function_result(oid))) > 1 INTO is_changed
        FROM pg_proc WHERE oid IN (wanted.oid, to_regproc('trajseg_data.new_signature'));
        DROP ROUTINE trajseg_data.new_signature;
        CONTINUE WHEN NOT is_changed;

        -- The dependants' definitions are noted while they still call the routine by its own name.
        set_aside := set_aside || jsonb_build_object(
            'old', wanted.oid, 'name', wanted.name, 'grants', (SELECT proacl FROM pg_proc WHERE oid = wanted.oid),
            'dependants', ARRAY(
                SELECT pg_get_functiondef(d.objid) FROM pg_depend d
                WHERE (d.classid, d.refclassid, d.refobjid) = ('pg_proc'::regclass, 'pg_proc'::regclass, wanted.oid)
                UNION
                SELECT format('CREATE OR REPLACE VIEW %s.%I %s AS %s', c.relnamespace::regnamespace, c.relname,
                    'WITH (' || array_to_string(c.reloptions, ', ') || ')', pg_get_viewdef(c.oid))
                FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid JOIN pg_class c ON c.oid = r.ev_class
                WHERE (d.classid, d.refclassid, d.refobjid) = ('pg_rewrite'::regclass, 'pg_proc'::regclass, wanted.oid)
                    AND c.relkind = 'v'));
    END LOOP;
    SET LOCAL check_function_bodies = on;

    -- Only now, since one dependant may call several of them.
    FOR old IN SELECT p.* FROM pg_proc p JOIN jsonb_to_recordset(set_aside) AS s (old oid) ON s.old = p.oid LOOP
        EXECUTE format('ALTER ROUTINE %s RENAME TO %I', old.oid::regprocedure, old.proname || '_replaced_' || old.oid);
    END LOOP;
    PERFORM set_config('trajseg.set_aside', set_aside::text, true);
END
$$;
