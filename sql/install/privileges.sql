-- Who may do what. The rules go by each object's kind, so a new object needs no grant of its own.
-- They touch only what this transaction wrote, which leaves out what users added to our schemas, and they
-- revoke only PUBLIC's default right to a new routine, which keeps what administrators granted.
DO $$
DECLARE
    reader_routines constant name[] := '{dbscan, djcluster}';  -- volatile only for their temporary tables
    labeller_routines constant name[] := '{label, name_places}';
    has_roles constant boolean := to_regrole('trajseg_operator') IS NOT NULL;
    object record;
BEGIN
    FOR object IN
        SELECT p.oid::regprocedure AS name,
            -- A routine has no list of grants if it was restored without one.
            p.oid <> ALL (current_setting('trajseg.earlier_routines')::oid[]) OR p.proacl IS NULL AS is_new,
            CASE
                WHEN p.provolatile <> 'v' OR p.proname = ANY (reader_routines) THEN 'trajseg_reader'
                WHEN p.proname = ANY (labeller_routines) THEN 'trajseg_labeller'
                -- With its caller's rights, a private routine can do only what the caller could.
                WHEN p.pronamespace = 'trajseg_data'::regnamespace AND NOT p.prosecdef THEN 'trajseg_reader'
                ELSE 'trajseg_operator'
            END AS role
        FROM pg_proc p
        WHERE p.pronamespace IN ('trajseg'::regnamespace, 'trajseg_data'::regnamespace)
            AND age(p.xmin) <= 0 AND p.proname <> 'install'
    LOOP
        IF object.is_new THEN EXECUTE format('REVOKE ALL ON ROUTINE %s FROM PUBLIC', object.name); END IF;
        IF has_roles THEN EXECUTE format('GRANT EXECUTE ON ROUTINE %s TO %I', object.name, object.role); END IF;
    END LOOP;

    -- What administrators had granted on the private routines and views that clear.sql dropped.
    FOR object IN
        SELECT made.target, given.privilege_type, given.is_grantable,
            coalesce(nullif(given.grantee, 0)::regrole::text, 'PUBLIC') AS grantee
        FROM jsonb_to_recordset(current_setting('trajseg.earlier_grants')::jsonb)
            AS given (names name[], grantee oid, privilege_type text, is_grantable boolean, is_on_all_functions boolean)
        JOIN (SELECT proname, pronamespace, 'ROUTINE ' || oid::regprocedure, true FROM pg_proc
              UNION ALL SELECT relname, relnamespace, 'TABLE ' || oid::regclass, false FROM pg_class WHERE relkind = 'v'
        ) made (name, schema, target, is_routine) ON made.is_routine = (given.privilege_type = 'EXECUTE')
        WHERE made.schema = 'trajseg_data'::regnamespace AND made.name = ANY (private_names())
            AND (made.name = ANY (given.names) OR given.is_on_all_functions)
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s %s', object.privilege_type, object.target, object.grantee,
            CASE WHEN object.is_grantable THEN 'WITH GRANT OPTION' END);
    END LOOP;
    IF NOT has_roles THEN RETURN; END IF;

    -- A view is edited only through its triggers, and whatever can be edited is a label or a name.
    FOR object IN
        SELECT c.oid::regclass AS name,
            (SELECT string_agg(DISTINCT action.name, ', ')
             FROM pg_trigger t JOIN (VALUES (4, 'INSERT'), (8, 'DELETE'), (16, 'UPDATE')) AS action (bit, name)
                ON t.tgtype & action.bit <> 0
             WHERE t.tgrelid = c.oid) AS edits
        FROM pg_class c JOIN pg_rewrite definition ON definition.ev_class = c.oid AND age(definition.xmin) <= 0
        WHERE c.relnamespace = 'trajseg'::regnamespace
    LOOP
        EXECUTE format('GRANT SELECT ON %s TO trajseg_reader', object.name);
        IF object.edits IS NOT NULL THEN
            EXECUTE format('GRANT %s ON %s TO trajseg_labeller', object.edits, object.name);
        END IF;
    END LOOP;

    GRANT USAGE ON SCHEMA trajseg, trajseg_data TO trajseg_reader;
    GRANT SELECT ON ALL TABLES IN SCHEMA trajseg_data TO trajseg_reader;

    GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA trajseg_data TO trajseg_operator;
    REVOKE INSERT, UPDATE, DELETE ON alembic_version FROM trajseg_operator;
    GRANT USAGE, UPDATE ON ALL SEQUENCES IN SCHEMA trajseg_data TO trajseg_operator;

    GRANT INSERT, DELETE ON examples TO trajseg_labeller;
    GRANT INSERT ON labels TO trajseg_labeller;
    GRANT UPDATE (name) ON places TO trajseg_labeller;
    GRANT INSERT, UPDATE (finished_at, outcome, error) ON runs TO trajseg_labeller;
    GRANT INSERT, UPDATE ON stale_ranges TO trajseg_labeller;

    -- For the partition that each new dataset gets.
    ALTER DEFAULT PRIVILEGES IN SCHEMA trajseg_data GRANT SELECT ON TABLES TO trajseg_reader;
    ALTER DEFAULT PRIVILEGES IN SCHEMA trajseg_data GRANT INSERT, UPDATE, DELETE ON TABLES TO trajseg_operator;
END
$$;
