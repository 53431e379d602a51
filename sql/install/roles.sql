-- Roles belong to the whole server, so they may exist already. Without the right to make them, all else works.
DO $$
BEGIN
    IF to_regrole('trajseg_operator') IS NULL THEN
        CREATE ROLE trajseg_reader;
        CREATE ROLE trajseg_labeller IN ROLE trajseg_reader;
        CREATE ROLE trajseg_operator IN ROLE trajseg_labeller;
        COMMENT ON ROLE trajseg_reader IS 'Reads tracks and results in trajseg.';
        COMMENT ON ROLE trajseg_labeller IS 'A trajseg reader who also labels tracks and names places.';
        COMMENT ON ROLE trajseg_operator IS 'A trajseg labeller who also imports, runs, schedules and drops.';
    END IF;
EXCEPTION
    WHEN insufficient_privilege THEN NULL;
    WHEN duplicate_object OR unique_violation THEN NULL;  -- an install in another database was quicker
END
$$;
