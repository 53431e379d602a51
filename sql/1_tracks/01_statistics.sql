-- The planner's statistics.

-- Analyzes the keys of each table that has outgrown its statistics. Autovacuum comes too late for the step
-- after a bulk write, and statistics that describe a small earlier dataset make that step's joins quadratic.
CREATE OR REPLACE FUNCTION trajseg_data.update_statistics() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET default_statistics_target = 20 AS $$
DECLARE
    harmless_pages constant integer := 8;
    own record;
BEGIN
    FOR own IN
        SELECT oid::regclass AS name, CASE WHEN reltuples > 0 THEN relpages::bigint ELSE 0 END AS known_pages
        FROM pg_class
        WHERE relnamespace = 'trajseg_data'::regnamespace AND relkind = 'r' AND NOT relispartition
            AND pg_has_role(relowner, 'USAGE')
    LOOP
        CONTINUE WHEN pg_relation_size(own.name) / current_setting('block_size')::integer
            <= 2 * own.known_pages + harmless_pages;
        EXECUTE format('ANALYZE (SKIP_LOCKED) %s %s', own.name, (
            SELECT '(' || string_agg(DISTINCT quote_ident(a.attname), ', ') || ')'
            FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey)
            WHERE i.indrelid = own.name AND a.atttypid <> 'geometry'::regtype));
    END LOOP;
END $$;
