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
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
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

-- The most points that one call takes, which keeps a cloud under PostgreSQL's 1 GB for one value.
CREATE OR REPLACE FUNCTION trajseg_data.most_points() RETURNS integer LANGUAGE sql IMMUTABLE RETURN 20000000;

CREATE OR REPLACE FUNCTION trajseg_data.check_size(n_points numeric) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF n_points > most_points() THEN
        RAISE 'More than % million points cannot be clustered together.', most_points() / 1000000
            USING HINT = 'Cluster stays instead of fixes, or one subject or region at a time.';
    END IF;
END $$;

-- The one worker. Points of different `layers` (0 to 127; NULL for one layer) are never neighbours, so one
-- call serves many subjects. With `join_borders`, clusters that share a border point merge: DJCluster.
-- The planner knows nothing about arrays, so the settings leave it only the plans that are meant.
CREATE OR REPLACE FUNCTION trajseg_data.cluster_points(
    point_ids bigint[], lon_lats point[], layers integer[], eps_m float8, min_points integer, join_borders boolean)
RETURNS TABLE (id bigint, cluster integer, is_core boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '128MB'
SET plan_cache_mode = force_generic_plan SET max_parallel_workers_per_gather = 0
SET enable_mergejoin = off SET enable_nestloop = off SET enable_bitmapscan = off SET enable_seqscan = off AS $$
DECLARE
    cloud record;
    cores record;
    pieces record;
    borders record;
    roots integer[];
    clusters integer[];
BEGIN
    PERFORM check_density(eps_m, min_points);
    PERFORM check_size(cardinality(point_ids));
    min_points := least(min_points, most_points() + 1);
    RETURN QUERY SELECT given.id, NULL::integer, false
    FROM (SELECT unnest(point_ids) AS id, unnest(lon_lats) AS lon_lat) AS given WHERE lon_lat IS NULL;

    cloud := make_cloud(point_ids, lon_lats, layers, eps_m, min_points);
    IF cloud.ids IS NULL THEN
        RETURN;
    END IF;
    -- One table serves the whole transaction, since each new one would hold locks until its end.
    IF to_regclass('pg_temp.trajseg_piece') IS NULL THEN
        CREATE TEMP TABLE trajseg_piece (
            first integer, last integer, is_crowd boolean, band float8, west float8, east float8, radius float8,
            geom geometry
        ) ON COMMIT DROP;
        CREATE INDEX trajseg_piece_geom ON pg_temp.trajseg_piece USING gist (geom);
    END IF;
    PERFORM add_crowds(cloud);
    cores := find_cores(cloud, min_points);
    PERFORM add_runs(cloud, cores.core);
    SELECT ARRAY(SELECT first FROM pg_temp.trajseg_piece ORDER BY first) AS firsts,
           ARRAY(SELECT last FROM pg_temp.trajseg_piece ORDER BY first) AS lasts INTO pieces;
    borders := find_borders(cloud, cores, pieces);
    roots := connect_pieces(cloud, cores.core, pieces, CASE WHEN join_borders THEN borders.sharers END,
                            CASE WHEN join_borders THEN borders.shared_with END);
    TRUNCATE pg_temp.trajseg_piece;

    -- Clusters are numbered by their lowest core id, so that the order of the rows does not matter.
    clusters := ARRAY(
        SELECT dense_rank() OVER (ORDER BY lowest)
        FROM (
            SELECT piece, min((
                SELECT min(cloud.ids[i])
                FROM (SELECT generate_series(pieces.firsts[piece], pieces.lasts[piece]) AS i) AS _ WHERE cores.core[i]
            )) OVER (PARTITION BY roots[piece]) AS lowest
            FROM generate_series(1, cardinality(roots)) AS piece
        ) AS _ ORDER BY piece);
    RETURN QUERY
        SELECT cloud.ids[i], number, true
        FROM (SELECT clusters[piece] AS number, generate_series(pieces.firsts[piece], pieces.lasts[piece]) AS i
              FROM generate_series(1, cardinality(roots)) AS piece) AS _
        WHERE cores.core[i]
        UNION ALL
        SELECT cloud.ids[i], clusters[owner], false
        FROM unnest(array_positions(cores.core, false)) AS i
        LEFT JOIN unnest(borders.points, borders.owners) AS border (i, owner) USING (i);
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
        trajseg_data.cluster_points(given.ids, given.lon_lats, NULL, eps_m, min_points, false) AS found;
END;
COMMENT ON FUNCTION trajseg.dbscan IS
    'Exact DBSCAN in metres on the sphere; a border point joins its nearest core point. '
    'The query gives a unique integer id and a point geom in any SRID; cluster is NULL for noise.';

CREATE OR REPLACE FUNCTION trajseg.djcluster(points_sql text, eps_m float8, min_points integer)
RETURNS TABLE (id bigint, cluster integer, is_core boolean) LANGUAGE sql SET work_mem = '64MB'
BEGIN ATOMIC
    SELECT found.*
    FROM trajseg_data.read_points(points_sql) AS given,
        trajseg_data.cluster_points(given.ids, given.lon_lats, NULL, eps_m, min_points, true) AS found;
END;
COMMENT ON FUNCTION trajseg.djcluster IS
    'Exact DJCluster in metres on the sphere: dense neighbourhoods that share any point merge. '
    'The query gives a unique integer id and a point geom in any SRID; cluster is NULL for noise.';
