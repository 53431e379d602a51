-- From the points of places to visits.

-- The times of the stored points that were deleted or changed place, as at most one range an hour.
CREATE OR REPLACE FUNCTION trajseg_data.times_of_moves(place_ids bigint[]) RETURNS trajseg_data.place_range[]
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ARRAY(
        SELECT (trajectory_id, min(time), max(until))::place_range FROM (
            SELECT trajectory_id, time, until FROM pg_temp.place_clustered
            WHERE cell IS NOT NULL AND place_ids[cluster] IS DISTINCT FROM place_id
            UNION ALL
            SELECT trajectory_id, time, until FROM pg_temp.place_deleted) moved
        GROUP BY trajectory_id, date_bin('1 hour', time, earliest()));
END $$;


-- Redoes the visits in `ranges`. Points that follow each other in one place are one visit, unless
-- between them there is a gap, or a fix farther than eps from both. Each range is widened to the unchanged point
-- on either side, where the new visits are spliced onto what remains of the old ones.
CREATE OR REPLACE FUNCTION trajseg_data.redo_visits(s trajseg_data.place_settings, ranges trajseg_data.place_range[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    tick constant interval := '1 microsecond';
    eps float8 := eps_arc(s.eps_m);
BEGIN
    WITH redone AS MATERIALIZED (
        SELECT r.trajectory_id, t.max_gap, t.unsurveyed, range_agg(tstzrange(
            coalesce((SELECT p.time FROM place_points p WHERE p.trajectory_id = r.trajectory_id AND p.time < r.first
                      ORDER BY p.time DESC LIMIT 1), earliest()),
            coalesce((SELECT p.time FROM place_points p WHERE p.trajectory_id = r.trajectory_id AND p.time > r.last
                      ORDER BY p.time LIMIT 1), latest()), '[]')) AS times
        FROM unnest(ranges) r, LATERAL (
            -- Where no driver has looked for gaps yet, a long enough silence counts as one.
            SELECT coalesce(d.max_gap, t.max_gap, '1 day') AS max_gap,
                CASE WHEN t.unsurveyed_from IS NOT NULL
                    THEN tstzrange(t.unsurveyed_from, t.unsurveyed_until, '[]') END AS unsurveyed
            FROM trajectories t JOIN datasets d ON d.id = t.dataset_id WHERE t.id = r.trajectory_id OFFSET 0) t
        GROUP BY r.trajectory_id, t.max_gap, t.unsurveyed
    ), old AS MATERIALIZED (
        SELECT v.*, multirange(tstzrange(v.arrived_at, v.left_at, '[]')) - r.times AS remains
        FROM redone r, LATERAL (
            SELECT DISTINCT v.* FROM unnest(r.times) AS during, LATERAL (
                SELECT * FROM visits v
                WHERE v.trajectory_id = r.trajectory_id AND v.left_at >= lower(during)
                AND v.arrived_at BETWEEN coalesce(
                    (SELECT e.arrived_at FROM visits e WHERE e.trajectory_id = r.trajectory_id
                        AND e.arrived_at <= lower(during) ORDER BY e.arrived_at DESC LIMIT 1), lower(during)
                ) AND upper(during) OFFSET 0) v) v
    ), items AS (
        SELECT r.trajectory_id, r.max_gap, r.unsurveyed, lower(during) AS part, p.time, p.until, p.place_id,
            point(p.x, p.y) AS xy
        FROM redone r, unnest(r.times) AS during, LATERAL (
            SELECT * FROM place_points p
            WHERE p.trajectory_id = r.trajectory_id AND p.time BETWEEN lower(during) AND upper(during) OFFSET 0) p
        UNION ALL
        SELECT trajectory_id, NULL, NULL, NULL, lower(remainder), upper(remainder), place_id, NULL
        FROM old, unnest(remains) AS remainder
    ), paired AS (
        SELECT *, lag(until) OVER w AS since, lag(xy) OVER w AS previous,
            (part, place_id) = (lag(part) OVER w, lag(place_id) OVER w) AS follows
        FROM items WINDOW w AS (PARTITION BY trajectory_id ORDER BY time, until)
    ), numbered AS (
        SELECT trajectory_id, place_id, time, until, count(CASE
            WHEN time <= since THEN NULL
            WHEN follows IS NOT TRUE THEN 1
            WHEN time - since > max_gap AND (tstzrange(since, time, '[]') && unsurveyed OR EXISTS (
                SELECT FROM gaps g WHERE g.trajectory_id = i.trajectory_id AND g.started_at >= since
                    AND g.started_at < i.time)) THEN 1
            WHEN s.source <> 'all' AND EXISTS (
                SELECT FROM good_fixes(s.dataset_id, i.trajectory_id, since + tick, i.time - tick) f
                WHERE NOT is_within(f.xy, i.xy, eps) AND NOT is_within(f.xy, previous, eps)) THEN 1
        END) OVER (PARTITION BY trajectory_id ORDER BY time, until ROWS UNBOUNDED PRECEDING) AS visit
        FROM paired i WHERE place_id IS NOT NULL
    ), compared AS MATERIALIZED (
        SELECT old.id, new.*, (new.place_id, new.left_at) = (old.place_id, old.left_at) AS is_same
        FROM (
            SELECT trajectory_id, min(place_id) AS place_id, min(time) AS arrived_at, max(until) AS left_at
            FROM numbered GROUP BY trajectory_id, visit) new
        FULL JOIN old ON (old.trajectory_id, old.arrived_at) = (new.trajectory_id, new.arrived_at)
    ), ended AS (
        DELETE FROM visits WHERE id = ANY (ARRAY(SELECT id FROM compared WHERE arrived_at IS NULL))
    )
    INSERT INTO visits (place_id, trajectory_id, arrived_at, left_at)
    SELECT place_id, trajectory_id, arrived_at, left_at FROM compared
    WHERE arrived_at IS NOT NULL AND is_same IS NOT TRUE ORDER BY trajectory_id, arrived_at
    ON CONFLICT (trajectory_id, arrived_at) DO UPDATE SET (place_id, left_at) = (excluded.place_id, excluded.left_at);
END $$;
