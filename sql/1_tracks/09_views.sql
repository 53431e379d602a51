-- Views of what users brought.

CREATE OR REPLACE VIEW trajseg.datasets AS
SELECT d.id, d.name, d.name AS dataset, totals.n_trajectories, totals.n_points, totals.started_at, totals.ended_at,
    (SELECT s.name FROM segmentations s WHERE s.dataset_id = d.id AND s.is_current) AS current_segmentation,
    d.max_gap, d.max_speed_mps, d.created_at
FROM datasets d
LEFT JOIN LATERAL (
    SELECT count(*) AS n_trajectories, coalesce(sum(t.n_points), 0)::bigint AS n_points,
        min(t.started_at) AS started_at, max(t.ended_at) AS ended_at
    FROM trajectories t WHERE t.dataset_id = d.id) totals ON true;
COMMENT ON VIEW trajseg.datasets IS
    'One row a dataset. max_gap and max_speed_mps are NULL unless the user set them; the fixes nearby then decide.';


CREATE OR REPLACE VIEW trajseg.trajectories AS
SELECT t.id, d.name AS dataset, t.subject, t.name, t.name AS trajectory, t.n_points, t.started_at, t.ended_at,
    t.ended_at - t.started_at AS duration, t.max_gap, t.max_speed_mps,
    (SELECT justify_hours(coalesce(sum(g.ended_at - g.started_at), '0')) FROM gaps g WHERE g.trajectory_id = t.id)
        AS unobserved_duration
FROM trajectories t JOIN datasets d ON d.id = t.dataset_id;
COMMENT ON VIEW trajseg.trajectories IS
    'One row a trajectory, with the limits for gaps and speed at its last fix. unobserved_duration is its time in gaps.';


CREATE OR REPLACE VIEW trajseg.points AS
SELECT p.id, d.name AS dataset, t.subject, t.name AS trajectory, p.time, p.is_invalid OR p.is_spike AS is_outlier,
    CASE WHEN p.measurements IS NULL THEN p.texts ELSE (
        SELECT coalesce(jsonb_object_agg(c.name, nullif(p.measurements[c.slot], 'NaN')), '{}')
        FROM dataset_columns c WHERE c.dataset_id = p.dataset_id) || coalesce(p.texts, '{}') END AS attributes,
    p.geom
FROM points p
JOIN datasets d ON d.id = p.dataset_id
JOIN trajectories t ON t.id = p.trajectory_id AND t.dataset_id = d.id;
COMMENT ON VIEW trajseg.points IS 'One row a fix. attributes holds the further columns of its source.';


CREATE OR REPLACE VIEW trajseg.examples AS
SELECT e.id, d.name AS dataset, t.subject, t.name AS trajectory, e.label, e.started_at, e.ended_at, e.origin,
    e.created_at
FROM examples e JOIN trajectories t ON t.id = e.trajectory_id JOIN datasets d ON d.id = t.dataset_id;
COMMENT ON VIEW trajseg.examples IS
    'The time ranges that users labelled, both ends included. origin is file, user or correction.';


CREATE OR REPLACE VIEW trajseg.runs AS
SELECT r.id, d.name AS dataset, r.action,
    CASE WHEN r.error IS NOT NULL THEN 'failed'
         WHEN r.finished_at IS NOT NULL THEN 'done'
         WHEN r.backend_pid IN (SELECT a.pid FROM pg_stat_activity a) THEN 'running'
         ELSE 'interrupted' END AS status,
    r.parameters, r.seed, r.started_at, r.finished_at, r.finished_at - r.started_at AS duration, r.outcome, r.error
FROM runs r JOIN datasets d ON d.id = r.dataset_id;
COMMENT ON VIEW trajseg.runs IS
    'What was done to each dataset, with its parameters, timing and outcome. Each action keeps its last 100 successes '
    'and failures.';
