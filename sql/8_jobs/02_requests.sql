-- The procedures by which SQL asks for jobs, and withdraws them.

CREATE OR REPLACE FUNCTION trajseg_data.report_on_job(job_id bigint) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    job trajseg.jobs := (SELECT j FROM trajseg.jobs j WHERE j.id = job_id);
BEGIN
    IF job.status = 'failed' THEN
        RAISE '%', job.error;
    ELSIF job.status = 'done' THEN
        RAISE NOTICE '%', job.note;
    ELSE
        RAISE NOTICE 'Job % (% %) has not run yet. %', job.id, job.action, job.dataset, job.note
            USING HINT = 'trajseg.jobs shows when it is done.';
    END IF;
END $$;


-- This and its callers have no SET clause, which would forbid the commits between batches.
CREATE OR REPLACE PROCEDURE trajseg_data.request(dataset text, action text, arguments jsonb) LANGUAGE plpgsql AS $$
DECLARE
    dataset_id integer := trajseg_data.dataset_id(dataset);
    job_id bigint := trajseg_data.enqueue(dataset_id, action, arguments);
BEGIN
    IF trajseg_data.runs_jobs_in_server() THEN
        CALL trajseg_data.run_jobs_in_server(dataset_id);
    END IF;
    PERFORM trajseg_data.report_on_job(job_id);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.training_arguments(
    method text, name text, features text[], ignore text[], settings jsonb
) RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF jsonb_typeof(settings) <> 'object' THEN
        RAISE 'settings must be a JSON object, such as {"radius_m": 50, "min_duration": "10min"}.';
    END IF;
    RETURN jsonb_build_object('method', method, 'name', name, 'features', array_remove(features, NULL),
        'ignore', array_remove(ignore, NULL), 'settings', settings);
END $$;


CREATE OR REPLACE PROCEDURE trajseg.train(
    dataset text, method text DEFAULT NULL, name text DEFAULT NULL, features text[] DEFAULT NULL,
    ignore text[] DEFAULT NULL, settings jsonb DEFAULT NULL
) LANGUAGE plpgsql AS $$
BEGIN
    CALL trajseg_data.request(dataset, 'train',
        trajseg_data.training_arguments(method, name, features, ignore, settings));
END $$;
COMMENT ON PROCEDURE trajseg.train IS 'A job that learns a model from the examples, without segmenting yet.';


CREATE OR REPLACE PROCEDURE trajseg.segment(
    dataset text, method text DEFAULT NULL, name text DEFAULT NULL, features text[] DEFAULT NULL,
    ignore text[] DEFAULT NULL, settings jsonb DEFAULT NULL, model text DEFAULT NULL
) LANGUAGE plpgsql AS $$
BEGIN
    CALL trajseg_data.request(dataset, 'segment',
        trajseg_data.training_arguments(method, name, features, ignore, settings)
        || pg_catalog.jsonb_build_object('model', model));
END $$;
COMMENT ON PROCEDURE trajseg.segment IS
    'A job that cuts every trajectory, learning first where needed. With neither method nor name, the result '
    'becomes the current one. model names another dataset, or dataset/segmentation, whose model to apply.';


CREATE OR REPLACE PROCEDURE trajseg.refresh(dataset text) LANGUAGE plpgsql AS $$
DECLARE
    -- Read here, so that whatever runs the job needs no rights to a followed table.
    failure text := trajseg_data.try_to_read_followed(trajseg_data.dataset_id(dataset));
BEGIN
    IF failure IS NOT NULL THEN
        RAISE WARNING '%', failure;
    END IF;
    CALL trajseg_data.request(dataset, 'refresh', pg_catalog.jsonb_build_object('read_followed', failure IS NOT NULL));
END $$;
COMMENT ON PROCEDURE trajseg.refresh IS
    'Reads the new rows of a followed table, then a job redoes the segments and places that are out of date.';


CREATE OR REPLACE FUNCTION trajseg.cancel_jobs(dataset text) RETURNS bigint LANGUAGE sql
BEGIN ATOMIC
    WITH cancelled AS (
        DELETE FROM jobs WHERE dataset_id = dataset_id(dataset) AND finished_at IS NULL
            AND (started_at IS NULL OR dataset_id NOT IN (TABLE busy_datasets))
        RETURNING 1
    ) SELECT count(*) FROM cancelled;
END;
COMMENT ON FUNCTION trajseg.cancel_jobs IS 'Withdraws a dataset''s waiting jobs, and returns how many.';
