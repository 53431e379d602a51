-- What is out of date, and what failed.

CREATE OR REPLACE VIEW trajseg.stale_trajectories AS
SELECT (n.id::bigint << 32) + t.id AS id, d.name AS dataset, n.name AS segmentation, t.name AS trajectory,
    greatest(r.changed_from, t.started_at) AS changed_from, least(r.changed_until, t.ended_at) AS changed_until,
    r.failures, r.error
FROM stale_ranges r
JOIN segmentations n ON n.id = r.segmentation_id AND (n.is_current OR n.is_internal)
JOIN datasets d ON d.id = n.dataset_id
JOIN trajectories t ON t.id = r.trajectory_id;
COMMENT ON VIEW trajseg.stale_trajectories IS
    'The times that the next refresh will cut again, with the error of each trajectory that could not be cut.';


CREATE OR REPLACE VIEW trajseg.status AS
SELECT d.id, d.name AS dataset, d.n_trajectories, d.n_points, d.current_segmentation,
    CASE WHEN d.current_segmentation IS NULL THEN d.n_trajectories ELSE stale.n END AS n_stale_trajectories,
    stale.n_failed AS n_failed_trajectories, p.is_stale AS places_are_stale,
    (SELECT count(*) FROM jobs j WHERE j.dataset_id = d.id AND j.finished_at IS NULL) AS n_unfinished_jobs,
    coalesce(f.error, last.error) AS error
FROM trajseg.datasets d
CROSS JOIN LATERAL (
    SELECT count(DISTINCT s.trajectory) AS n, count(DISTINCT s.trajectory) FILTER (WHERE s.failures > 0) AS n_failed
    FROM trajseg.stale_trajectories s WHERE s.dataset = d.name) stale
LEFT JOIN trajseg.place_parameters p ON p.id = d.id
LEFT JOIN follows f ON f.dataset_id = d.id
LEFT JOIN LATERAL (
    SELECT ended.error FROM (
        SELECT j.finished_at, j.error FROM jobs j WHERE j.dataset_id = d.id
        UNION ALL
        (SELECT r.finished_at, r.error FROM runs r WHERE r.dataset_id = d.id ORDER BY r.id DESC LIMIT 1)) ended
    WHERE ended.finished_at IS NOT NULL ORDER BY ended.finished_at DESC LIMIT 1) last ON true;
COMMENT ON VIEW trajseg.status IS
    'One row a dataset: what a refresh would redo, and the error of its followed table or of its last job or run.';
