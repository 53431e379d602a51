-- Moves grants and users' objects from each routine that set_aside.sql renamed to its successor, and drops it.
DO $$
DECLARE
    routine record;
    statement text;
BEGIN
    FOR routine IN
        SELECT s.*, p.proname, p.pronargs, p.proargnames, p.proargmodes
        FROM jsonb_to_recordset(current_setting('trajseg.set_aside')::jsonb)
            AS s (old oid, name name, grants aclitem[], dependants text[])
        JOIN pg_proc p ON p.oid = s.old
    LOOP
        FOR statement IN
            SELECT format('GRANT EXECUTE ON ROUTINE trajseg.%I TO %s %s', routine.name,
                coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
            FROM aclexplode(routine.grants)
        LOOP
            EXECUTE statement;
        END LOOP;
        FOREACH statement IN ARRAY routine.dependants LOOP
            BEGIN
                EXECUTE statement;
            EXCEPTION WHEN insufficient_privilege THEN NULL;  -- it belongs to another role
            END;
        END LOOP;

        BEGIN
            EXECUTE format('DROP ROUTINE %s', routine.old::regprocedure);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            -- Another role's object, or a materialized view, cannot be redefined. The old routine serves it from the new.
            EXECUTE format('CREATE OR REPLACE FUNCTION trajseg.%I(%s) RETURNS %s LANGUAGE sql AS %L',
                routine.proname, pg_get_function_arguments(routine.old), pg_get_function_result(routine.old),
                format('SELECT %s FROM trajseg.%I(%s)',
                    (SELECT coalesce(string_agg(quote_ident(name), ', '), '*')
                     FROM unnest(routine.proargnames, routine.proargmodes) AS argument (name, mode) WHERE mode <> 'i'),
                    routine.name, (SELECT string_agg('$' || n, ', ') FROM generate_series(1, routine.pronargs) AS n)));
            EXECUTE format('COMMENT ON FUNCTION %s IS %L', routine.old::regprocedure, format(
                'Calls trajseg.%s for objects that were built on an earlier release. Drop it once none needs it.',
                routine.name));
        END;
    END LOOP;
END
$$;
