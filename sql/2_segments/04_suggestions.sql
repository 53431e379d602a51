-- The stretches most worth labelling next. The driver chooses them.

-- About max_points fixes of a dataset, in pieces of about piece_points drawn evenly from all of it.
-- JIT is off because compiling takes longer than the query runs.
CREATE OR REPLACE FUNCTION trajseg_data.scattered_ranges(dataset_id integer, max_points integer, piece_points integer)
RETURNS TABLE (trajectory_id integer, first timestamptz, last timestamptz) LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    WITH pieces AS (
        SELECT t.id, t.name, t.started_at + span * i / n AS first,
            t.started_at + span * (i + 1) / n - interval '1 microsecond' AS last,
            sum(t.n_points / n) OVER (ORDER BY hashtextextended(t.name, i), t.name, i) AS running_points
        FROM trajectories t
        CROSS JOIN LATERAL (
            SELECT ceil(t.n_points::float8 / piece_points) AS n,
                make_interval(secs => date_part('epoch', t.ended_at - t.started_at) + 1) AS span) size
        CROSS JOIN generate_series(0, n::integer - 1) AS i
        WHERE t.dataset_id = scattered_ranges.dataset_id
    )
    SELECT p.id, p.first, p.last FROM pieces p WHERE p.running_points <= max_points
    ORDER BY p.name COLLATE "C", p.first;
END;


CREATE OR REPLACE VIEW trajseg.suggestions AS
SELECT s.id, d.name AS dataset, s.rank, t.subject, t.name AS trajectory, s.started_at, s.ended_at,
    s.ended_at - s.started_at AS duration, s.n_points, s.confidence, s.geom
FROM suggestions s
JOIN trajectories t ON t.id = s.trajectory_id
JOIN datasets d ON d.id = t.dataset_id
WHERE (
    SELECT sum(least(e.ended_at, s.ended_at) - greatest(e.started_at, s.started_at)) >= (s.ended_at - s.started_at) / 2
    FROM examples e
    WHERE e.trajectory_id = s.trajectory_id AND e.started_at <= s.ended_at AND e.ended_at >= s.started_at) IS NOT TRUE;
COMMENT ON VIEW trajseg.suggestions IS
    'The stretches most worth labelling next, as `trajseg suggest` ranked them. One leaves the view once half of it '
    'is labelled. confidence is the model''s there, and NULL while there is none.';
