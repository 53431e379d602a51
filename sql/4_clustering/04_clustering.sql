-- DBSCAN and DJCluster.

CREATE OR REPLACE FUNCTION trajseg_data.check_density(eps_m float8, min_points integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF (eps_m > 0 AND eps_m < 'Infinity') IS NOT TRUE THEN
        RAISE 'eps must be a positive number of metres, not %.', eps_m;
    ELSIF (min_points >= 1) IS NOT TRUE THEN
        RAISE 'min_points must be at least 1, not %.', min_points;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION trajseg_data.check_points(ids bigint[], lon_lats point[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan  -- a custom plan would hold a copy of the arrays
AS $$
DECLARE
    world constant box := '(-360, -90), (360, 90)';
    fault text;
BEGIN
    fault := coalesce(
        CASE WHEN array_position(ids, NULL) IS NOT NULL THEN 'A point has a NULL id.' END,
        (SELECT format('Point %s is at %s, which is no longitude and latitude: is its SRID right?', id, lon_lat)
         FROM (SELECT unnest(ids) AS id, unnest(lon_lats) AS lon_lat) AS _
         WHERE NOT world @> ALL (lon_lats) AND NOT world @> lon_lat LIMIT 1),
        (SELECT format('The id %s is repeated. Each point needs its own, such as row_number() OVER ().', id)
         FROM (SELECT unnest(ids) AS id ORDER BY 1) AS _ GROUP BY id HAVING count(*) > 1 LIMIT 1));
    IF fault IS NOT NULL THEN
        RAISE '%', fault;
    END IF;
END $$;

-- The most points that one call takes, which keeps their arrays under PostgreSQL's 1 GB for one value.
CREATE OR REPLACE FUNCTION trajseg_data.most_points() RETURNS integer LANGUAGE sql IMMUTABLE RETURN 20000000;

CREATE OR REPLACE FUNCTION trajseg_data.check_size(n_points numeric) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF n_points > most_points() THEN
        RAISE 'More than % million points cannot be clustered together.', most_points() / 1000000
            USING HINT = 'Cluster stays instead of fixes, or one subject or region at a time.';
    END IF;
END $$;

-- The one worker, for first runs and updates alike. Points of different `scopes` are never neighbours, so one call
-- serves many subjects. Where `places` is not 0, the point is known to be a core point of that stored place.
-- Either array may be NULL. With `join_borders`, clusters that share a border point merge: DJCluster.
CREATE OR REPLACE FUNCTION trajseg_data.cluster_points(
    point_ids bigint[], lon_lats point[], scopes integer[], places bigint[],
    eps_m float8, min_points integer, join_borders boolean
) RETURNS TABLE (id bigint, cluster integer, is_core boolean) LANGUAGE plpgsql SET search_path FROM CURRENT
SET jit = off  -- PostGIS's high costs would have even the smallest query compiled
SET work_mem = '128MB'  -- a million points are sorted in memory
SET plan_cache_mode = force_generic_plan  -- a custom plan would hold a copy of every array
SET enable_seqscan = off  -- the tiles have no statistics, and a probe must use their index
SET enable_bitmapscan = off  -- a probe finds too few tiles to pay for a bitmap
AS $$
DECLARE
    points record;
    kinds record;
    chains record;
    clusters integer[];
BEGIN
    PERFORM check_density(eps_m, min_points);
    PERFORM check_size(cardinality(point_ids));
    RETURN QUERY SELECT given.id, NULL::integer, false
    FROM (SELECT unnest(point_ids) AS id, unnest(lon_lats) AS lon_lat) AS given WHERE lon_lat IS NULL;

    points := sort_points(point_ids, lon_lats, scopes, places, eps_m);
    IF points.ids IS NULL THEN
        RETURN;
    END IF;
    kinds := classify_points(points, least(min_points, most_points() + 1), join_borders);
    chains := find_chains(points, kinds.is_core);
    clusters := cluster_chains(points, chains, kinds.sharers, kinds.shared_with);
    RETURN QUERY
        SELECT unnest(points.ids[first:last]), number, true
        FROM unnest(chains.firsts, chains.lasts, clusters) AS chain (first, last, number)
        UNION ALL
        SELECT points.ids[i], clusters[width_bucket(nearest_core, chains.firsts)], false
        FROM unnest(kinds.non_cores, kinds.nearest_cores) AS non_core (i, nearest_core);
END $$;

-- Runs the user's query, so it must keep the caller's search_path.
CREATE OR REPLACE FUNCTION trajseg_data.read_points(points_sql text, OUT ids bigint[], OUT lon_lats point[])
LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    EXECUTE pg_catalog.format(
        'SELECT pg_catalog.array_agg(id), pg_catalog.array_agg(trajseg_data.lon_lat(geom))
         FROM (SELECT id::bigint, trajseg_data.as_geometry(geom) AS geom FROM %s AS points_sql LIMIT %s) AS given',
        trajseg_data.subquery(points_sql), trajseg_data.most_points() + 1)
    INTO ids, lon_lats;
    PERFORM trajseg_data.check_points(ids, lon_lats);
END $$;

CREATE OR REPLACE FUNCTION trajseg.dbscan(points_sql text, eps_m float8, min_points integer)
RETURNS TABLE (id bigint, cluster integer, is_core boolean) LANGUAGE sql SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT found.*
    FROM trajseg_data.read_points(points_sql) AS given,
        trajseg_data.cluster_points(given.ids, given.lon_lats, NULL, NULL, eps_m, min_points, false) AS found;
END;
COMMENT ON FUNCTION trajseg.dbscan IS
    'Exact DBSCAN in metres on the sphere; a border point joins its nearest core point. '
    'The query gives a unique integer id and a point geom in any SRID; cluster is NULL for noise.';

CREATE OR REPLACE FUNCTION trajseg.djcluster(points_sql text, eps_m float8, min_points integer)
RETURNS TABLE (id bigint, cluster integer, is_core boolean) LANGUAGE sql SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT found.*
    FROM trajseg_data.read_points(points_sql) AS given,
        trajseg_data.cluster_points(given.ids, given.lon_lats, NULL, NULL, eps_m, min_points, true) AS found;
END;
COMMENT ON FUNCTION trajseg.djcluster IS
    'Exact DJCluster in metres on the sphere: dense neighbourhoods that share any point merge. '
    'The query gives a unique integer id and a point geom in any SRID; cluster is NULL for noise.';
