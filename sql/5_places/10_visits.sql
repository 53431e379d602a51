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


-- A row for each fix between two instants that is farther than eps from both positions.
CREATE OR REPLACE FUNCTION trajseg_data.strays(
    s trajseg_data.place_settings, trajectory_id integer, since timestamptz, before timestamptz, one point, other point
) RETURNS SETOF boolean LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT true FROM good_fixes(s.dataset_id, trajectory_id, since + '1 microsecond', before - interval '1 microsecond') f
    WHERE NOT is_within(f.xy, one, eps_arc(s.eps_m)) AND NOT is_within(f.xy, other, eps_arc(s.eps_m));
END;


-- Redoes the parts of visits in `ranges`. Points that follow each other in one place are one part, unless the
-- trajectory strays between them. Each range is widened to the unchanged point on either side, where the new parts
-- are spliced onto what remains of the old ones.
CREATE OR REPLACE FUNCTION trajseg_data.redo_visits(s trajseg_data.place_settings, ranges trajseg_data.place_range[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH redone AS MATERIALIZED (
        SELECT r.trajectory_id, range_agg(tstzrange(
            coalesce((SELECT p.time FROM place_points p WHERE p.trajectory_id = r.trajectory_id AND p.time < r.first
                      ORDER BY p.time DESC LIMIT 1), earliest()),
            coalesce((SELECT p.time FROM place_points p WHERE p.trajectory_id = r.trajectory_id AND p.time > r.last
                      ORDER BY p.time LIMIT 1), latest()), '[]')) AS times
        FROM unnest(ranges) r GROUP BY r.trajectory_id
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
        SELECT r.trajectory_id, lower(during) AS part, p.time, p.until, p.place_id,
            point(p.x, p.y) AS xy
        FROM redone r, unnest(r.times) AS during, LATERAL (
            SELECT * FROM place_points p
            WHERE p.trajectory_id = r.trajectory_id AND p.time BETWEEN lower(during) AND upper(during) OFFSET 0) p
        UNION ALL
        SELECT trajectory_id, NULL, lower(remainder), upper(remainder), place_id, NULL
        FROM old, unnest(remains) AS remainder
    ), paired AS (
        SELECT *, lag(until) OVER w AS since, lag(xy) OVER w AS previous,
            place_id = lag(place_id) OVER w AS is_same_place, part = lag(part) OVER w AS follows
        FROM items WINDOW w AS (PARTITION BY trajectory_id ORDER BY time, until)
    ), numbered AS (
        SELECT trajectory_id, place_id, time, until, count(CASE
            WHEN is_same_place AND time <= since THEN NULL
            WHEN (is_same_place AND follows) IS NOT TRUE THEN 1
            WHEN s.source <> 'all' AND EXISTS (SELECT FROM strays(s, i.trajectory_id, since, i.time, previous, i.xy)) THEN 1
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


-- Links the first part of a trajectory to the last part of the one before it, by the same rule, wherever either
-- is in `ranges`.
CREATE OR REPLACE FUNCTION trajseg_data.link_visits(s trajseg_data.place_settings, ranges trajseg_data.place_range[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    changed constant integer[] := ARRAY(SELECT DISTINCT trajectory_id FROM unnest(ranges));
    later constant integer[] := ARRAY(
        SELECT unnest(changed) UNION SELECT next_id FROM successions WHERE trajectory_id = ANY (changed));
BEGIN
    -- Only a first part has a link, but redo_visits() may have put another before it.
    UPDATE visits SET previous_id = NULL WHERE previous_id IS NOT NULL AND trajectory_id = ANY (later);
    INSERT INTO visits (place_id, trajectory_id, arrived_at, left_at, previous_id)
    SELECT opening.place_id, n.next_id, opening.arrived_at, opening.left_at, closing.id
    FROM successions n,
        LATERAL (SELECT * FROM visits WHERE trajectory_id = n.trajectory_id ORDER BY arrived_at DESC LIMIT 1) closing,
        LATERAL (SELECT * FROM visits WHERE trajectory_id = n.next_id ORDER BY arrived_at LIMIT 1) opening,
        LATERAL (SELECT * FROM place_points WHERE trajectory_id = n.trajectory_id ORDER BY time DESC LIMIT 1) a,
        LATERAL (SELECT * FROM place_points WHERE trajectory_id = n.next_id ORDER BY time LIMIT 1) b
    WHERE n.next_id = ANY (later) AND a.place_id = b.place_id AND NOT EXISTS (
        SELECT FROM strays(s, n.trajectory_id, a.until, latest(), point(a.x, a.y), point(b.x, b.y))
        UNION ALL
        SELECT FROM strays(s, n.next_id, earliest(), b.time, point(a.x, a.y), point(b.x, b.y)))
    ON CONFLICT (trajectory_id, arrived_at) DO UPDATE SET previous_id = excluded.previous_id;
END $$;
