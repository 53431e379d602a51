-- Bringing the clusters up to date. Both ways, clustering a scope anew and repairing it around the changes,
-- leave their result in three tables for settle_places():
--   pg_temp.place_verdicts   points, each with its cluster and with what is stored about it
--   pg_temp.places_open      places whose points all have a verdict, since they may have split or vanished
--   pg_temp.places_joined    places that are still whole, with the cluster that each is now part of

-- Clusters pg_temp.place_pending into pg_temp.place_verdicts, many scopes to a call, and empties it.
CREATE OR REPLACE FUNCTION trajseg_data.judge_pending(eps_m float8, min_points integer, join_borders boolean)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    scopes integer[];
    batch record;
    last_cluster bigint;
BEGIN
    CREATE INDEX pending_scopes ON pg_temp.place_pending (scope);
    last_cluster := (SELECT coalesce(max(cluster), 0) FROM pg_temp.place_verdicts);
    FOR scopes IN
        SELECT array_agg(scope) FROM (
            SELECT scope, (row_number() OVER w - 1) / 128 AS by_count, div(sum(count(*)) OVER w, 1e6) AS by_size
            FROM pg_temp.place_pending GROUP BY scope WINDOW w AS (ORDER BY scope)) counted
        GROUP BY by_count, by_size ORDER BY by_count, by_size
    LOOP
        -- The order settles which of two equally near core points a border point joins.
        SELECT array_agg(ctid) AS addresses, array_agg(point(degrees(x), latitude_at(y))) AS lon_lats,
            array_agg(width_bucket(scope, scopes) - 1) AS layers INTO batch
        FROM (
            SELECT ctid, scope, x, y FROM pg_temp.place_pending
            WHERE scope BETWEEN scopes[1] AND scopes[cardinality(scopes)] ORDER BY trajectory_id, time) ordered;
        WITH judged AS (
            INSERT INTO pg_temp.place_verdicts
            SELECT p.*, last_cluster + found.cluster, found.is_core
            FROM (
                SELECT * FROM cluster_points(
                    ARRAY(SELECT generate_series(1::bigint, cardinality(batch.addresses))), batch.lon_lats,
                    batch.layers, eps_m, min_points, join_borders) ORDER BY id) found,
            LATERAL (SELECT * FROM pg_temp.place_pending WHERE ctid = batch.addresses[found.id] OFFSET 0) p
            RETURNING cluster
        ) SELECT greatest(last_cluster, max(cluster)) INTO last_cluster FROM judged;
    END LOOP;
    DROP INDEX pg_temp.pending_scopes;
    TRUNCATE pg_temp.place_pending;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.recluster_scopes(s trajseg_data.place_settings, scopes integer[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    side float8 := cell_side(eps_arc(s.eps_m));
BEGIN
    -- A new eps moves a point to another cell; a NULL is_core sees to it that the row is written.
    INSERT INTO pg_temp.place_pending
    SELECT trajectory_id, scope, time, until, x, y, new_cell, place_id, CASE cell WHEN new_cell THEN is_core END,
        cell IS NOT NULL, place_id
    FROM (
        SELECT *, cell_at(x, y, side) AS new_cell
        FROM (
            SELECT * FROM place_points WHERE scope = ANY (scopes)
            UNION ALL
            SELECT *, NULL, NULL, NULL FROM pg_temp.place_arrivals WHERE scope IN (SELECT unnest(scopes))) p
        OFFSET 0) p;
    PERFORM judge_pending(s.eps_m, s.min_points, s.method = 'djcluster');
    INSERT INTO pg_temp.places_open
    SELECT id FROM places WHERE dataset_id = s.dataset_id AND scope = ANY (scopes) AND n_points > 0;
END $$;
