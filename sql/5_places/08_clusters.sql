-- Clustering the pending points into pg_temp.place_clustered, where each has what was stored about it, and its
-- new_cell, cluster and now_core.

-- Many scopes share a call of cluster_points(). Of the surroundings only the core points are kept: they tell which
-- clusters belong to a stored place.
CREATE OR REPLACE FUNCTION trajseg_data.cluster_pending(s trajseg_data.place_settings) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    batch_size constant integer := 1000000;
    has_anchors constant boolean := has_anchors(s);
    eps constant float8 := eps_arc(s.eps_m);
    side constant float8 := cell_side(eps);
    n_clusters integer := 0;
    span record;
    batch record;
BEGIN
    CREATE INDEX IF NOT EXISTS place_pending_scope ON pg_temp.place_pending (scope);
    FOR span IN
        SELECT min(scope) AS first, max(scope) AS last
        FROM (SELECT scope, sum(count(*)) OVER (ORDER BY scope) AS n FROM pg_temp.place_pending GROUP BY scope) counted
        GROUP BY div(n, batch_size) ORDER BY first
    LOOP
        PERFORM clear_tiles();  -- with no anchors too, since the query below is planned with their table
        IF has_anchors THEN
            PERFORM choose_anchors(span.first, span.last, eps);
        END IF;
        -- The order settles which of two equally near core points a border point joins.
        SELECT array_agg(ctid) AS addresses, array_agg(point(degrees(xy[0]), latitude_at(xy[1]))) AS lon_lats,
            array_agg(scope) AS scopes, array_agg(known_place) AS places INTO batch
        FROM (
            SELECT ctid, scope, CASE WHEN is_surrounding AND is_core THEN place_id ELSE 0 END AS known_place,
                CASE WHEN has_anchors AND until - time < long_stay() THEN (SELECT * FROM nearest_anchor(scope, point(x, y), eps))
                    ELSE point(x, y) END AS xy
            FROM pg_temp.place_pending WHERE scope BETWEEN span.first AND span.last
            ORDER BY trajectory_id, time) ordered;
        WITH added AS (
            INSERT INTO pg_temp.place_clustered
            SELECT p.*, cell_at(x, y, side), n_clusters + found.cluster, found.is_core
            FROM (
                SELECT * FROM cluster_points(
                    ARRAY(SELECT generate_series(1::bigint, cardinality(batch.addresses))), batch.lon_lats,
                    batch.scopes, batch.places, s.eps_m, s.min_points, s.method = 'djcluster') ORDER BY id) found,
            LATERAL (SELECT * FROM pg_temp.place_pending WHERE ctid = batch.addresses[found.id] OFFSET 0) p
            WHERE p.is_core OR NOT p.is_surrounding
            RETURNING cluster
        ) SELECT greatest(n_clusters, max(cluster)) INTO n_clusters FROM added;
    END LOOP;
    ANALYZE pg_temp.place_clustered (cluster, is_surrounding);
END $$;
