-- The queue of jobs: the steps that need Python. Those of one dataset run one at a time, in order.

-- Whoever runs a dataset's jobs holds the advisory lock (job_lock(), dataset id).
CREATE OR REPLACE FUNCTION trajseg_data.job_lock() RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN hashtext('trajseg jobs');

-- In pg_locks, such a lock has its two keys as classid and objid, and objsubid 2.
CREATE OR REPLACE VIEW trajseg_data.busy_datasets AS
SELECT l.objid::integer AS id FROM pg_locks l JOIN pg_database d ON d.oid = l.database
WHERE l.locktype = 'advisory' AND l.classid = job_lock()::oid AND l.objsubid = 2 AND l.granted
    AND d.datname = current_database();

CREATE OR REPLACE FUNCTION trajseg_data.has_worker() RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'trajseg worker');

-- `trajseg db enable-python` makes this procedure.
CREATE OR REPLACE FUNCTION trajseg_data.runs_jobs_in_server() RETURNS boolean LANGUAGE sql STABLE
RETURN to_regprocedure('trajseg_data.run_jobs_in_server(integer)') IS NOT NULL;

-- Roughly how many fixes wait to be cut.
CREATE OR REPLACE FUNCTION trajseg_data.backlog(dataset_id integer) RETURNS float8 LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(sum(estimate_points(t, r.changed_from, r.changed_until)), 0)
    FROM stale_ranges r JOIN trajectories t ON t.id = r.trajectory_id WHERE t.dataset_id = backlog.dataset_id);


CREATE OR REPLACE VIEW trajseg.jobs AS
SELECT j.id, d.name AS dataset, j.action, j.arguments, state.status, CASE state.status
        WHEN 'done' THEN j.outcome
        WHEN 'running' THEN j.step
        WHEN 'waiting' THEN CASE
            WHEN j.dataset_id IN (TABLE busy_datasets) THEN 'It waits for an earlier job.'
            WHEN has_worker() THEN 'It waits for a worker, which is connected.'
            ELSE 'Nothing is running it. Start `trajseg worker`, or run `trajseg refresh`.' END END AS note,
    CASE WHEN state.status = 'done' THEN 1 WHEN state.status = 'running' AND j.step_points > 0 THEN
        round(least(1, greatest(0, (j.step_backlog - backlog(j.dataset_id)) / j.step_points))::numeric, 2)
        END AS progress,
    j.error, j.attempts, j.requested_by, j.requested_at, j.started_at, j.finished_at
FROM jobs j
JOIN datasets d ON d.id = j.dataset_id
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN j.finished_at IS NOT NULL THEN CASE WHEN j.error IS NULL THEN 'done' ELSE 'failed' END
        WHEN j.started_at IS NOT NULL AND j.dataset_id IN (TABLE busy_datasets) THEN 'running'
        ELSE 'waiting' END) state (status);
COMMENT ON VIEW trajseg.jobs IS
    'Work asked for in SQL or by a schedule: waiting, running, done or failed. note says what a job waits for, is '
    'doing or did, and progress how much of that step is done. Each dataset keeps its last 100.';


-- A request joins the last job in the queue if that is the same and has not started, so that schedules with
-- nothing to run them do not pile up. Its row stays locked, so it cannot start without the caller's changes.
CREATE OR REPLACE FUNCTION trajseg_data.enqueue(dataset_id integer, action text, arguments jsonb) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    job_id bigint;
BEGIN
    arguments := jsonb_strip_nulls(arguments);
    SELECT j.id INTO job_id FROM jobs j
    WHERE j.id = (SELECT max(last.id) FROM jobs last WHERE last.dataset_id = dataset_id)
        AND (j.action, j.arguments) = (action, arguments) AND j.started_at IS NULL AND j.finished_at IS NULL
    FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        INSERT INTO jobs AS j (dataset_id, action, arguments) VALUES (dataset_id, action, arguments)
        RETURNING j.id INTO job_id;
    END IF;
    RETURN job_id;
END $$;


-- How many finished jobs, and how many runs of each kind, a dataset keeps.
CREATE OR REPLACE FUNCTION trajseg_data.history_length() RETURNS integer LANGUAGE sql IMMUTABLE RETURN 100;

CREATE OR REPLACE FUNCTION trajseg_data.finish_job(job_id bigint, outcome text, error text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE jobs j SET finished_at = clock_timestamp(), outcome = finish_job.outcome, error = finish_job.error
    WHERE j.id = job_id;
    DELETE FROM jobs WHERE id IN (
        SELECT old.id FROM jobs j JOIN jobs old ON old.dataset_id = j.dataset_id
        WHERE j.id = job_id AND old.finished_at IS NOT NULL ORDER BY old.id DESC OFFSET history_length());
END;


-- Starts the oldest unfinished job; the caller holds the job lock. An attempt counts from its start, so that a
-- job that kills its runner is not tried for ever.
CREATE OR REPLACE FUNCTION trajseg_data.start_next_job(dataset_id integer)
RETURNS TABLE (id bigint, dataset text, action text, arguments text, attempts integer) LANGUAGE sql
BEGIN ATOMIC
    UPDATE jobs j SET attempts = j.attempts + 1, started_at = clock_timestamp(), step = NULL, step_points = NULL
    FROM datasets d
    WHERE d.id = j.dataset_id AND j.finished_at IS NULL AND j.id = (
        SELECT min(w.id) FROM jobs w WHERE w.dataset_id = start_next_job.dataset_id AND w.finished_at IS NULL)
    RETURNING j.id, d.name, j.action, j.arguments::text, j.attempts;
END;
