-- From clusters to places: their ids, centres and areas.

-- A hull widened by `margin_m`, and cut where it crosses 180 degrees.
CREATE OR REPLACE FUNCTION trajseg_data.place_area(hull geometry, lat float8, margin_m float8) RETURNS geometry
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    world constant geometry := ST_MakeEnvelope(-180, -90, 180, 90, 4326);
    margin float8 := degrees(arc(margin_m));
    squeeze float8 := greatest(cosd(lat), margin / 180);
    area geometry := ST_Scale(ST_Buffer(ST_Scale(hull, squeeze, 1), margin, 'quad_segs=4'), 1 / squeeze, 1);
BEGIN
    IF ST_XMin(area) < -180 OR ST_XMax(area) > 180 OR ST_YMin(area) < -90 OR ST_YMax(area) > 90 THEN
        area := (
            SELECT ST_CollectionExtract(ST_Union(ST_Intersection(ST_Translate(area, shift, 0), world)), 3)
            FROM unnest('{-360, 0, 360}'::float8[]) AS shift);
    END IF;
    RETURN ST_Multi(area);
END $$;


-- Makes pg_temp.cluster_places, the place of each cluster. An old place goes with the cluster that has most of
-- its points or, if none are left, that covers most of its area. Where several go with one cluster, a named
-- place wins, then the one that brings most points, then the oldest. Other clusters get new ids.
CREATE OR REPLACE FUNCTION trajseg_data.identify_places(s trajseg_data.place_settings) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    CREATE TEMP TABLE cluster_places AS
    WITH tally AS MATERIALIZED (
        -- A stay that grew has a new centre, so it left and came back, but it is the same stay.
        SELECT v.cluster, coalesce(v.old_place, d.place_id) AS old_place, v.scope, count(*) AS n, min(v.time) AS first
        FROM pg_temp.place_verdicts v
        LEFT JOIN pg_temp.place_departures d
            ON (d.trajectory_id, d.time, d.until > d.time) = (v.trajectory_id, v.time, v.until > v.time)
        WHERE v.cluster IS NOT NULL GROUP BY 1, 2, 3
    ), kept AS MATERIALIZED (
        SELECT old_place AS id, cluster, n FROM tally WHERE old_place IN (SELECT id FROM pg_temp.places_open)
        UNION ALL
        SELECT j.id, j.cluster, (SELECT n_points FROM places WHERE id = j.id) FROM pg_temp.places_joined j
    ), vacant AS MATERIALIZED (
        (SELECT id FROM pg_temp.places_open EXCEPT SELECT id FROM kept)
        UNION
        SELECT id FROM places WHERE dataset_id = s.dataset_id AND n_points = 0
    ), covering AS (
        SELECT p.id, v.cluster, count(*) AS n
        FROM (
            SELECT DISTINCT ON (cluster, cell) cluster, scope, ST_Point(degrees(x), latitude_at(y), 4326) AS geom
            FROM pg_temp.place_verdicts WHERE cluster IS NOT NULL AND EXISTS (SELECT FROM vacant)
            ORDER BY cluster, cell, time) v,
        LATERAL (SELECT id, scope FROM places WHERE ST_Intersects(area, v.geom) OFFSET 0) p
        WHERE p.id IN (SELECT id FROM vacant) AND (p.scope = v.scope OR least(p.scope, v.scope) < 0)
        GROUP BY p.id, v.cluster
    ), claims AS (
        SELECT DISTINCT ON (id) * FROM (
            SELECT *, true AS has_points FROM kept UNION ALL SELECT *, false FROM covering) claim
        ORDER BY id, n DESC, cluster
    ), winners AS (
        SELECT DISTINCT ON (cluster) cluster, c.id
        FROM claims c, LATERAL (SELECT name, n_points FROM places WHERE id = c.id OFFSET 0) p
        ORDER BY cluster, p.name IS NULL, p.n_points = 0, has_points DESC, n DESC, c.id
    )
    SELECT cluster, coalesce(id, nextval('places_id_seq')) AS id
    FROM (
        SELECT cluster, w.id
        FROM (SELECT cluster, min(scope) AS scope, min(first) AS first FROM tally GROUP BY cluster) c
        FULL JOIN winners w USING (cluster) ORDER BY c.scope, c.first, cluster) ordered;
    ANALYZE pg_temp.cluster_places;
END $$;


-- Works out the centre and area of the places in pg_temp.place_moves. A place that only grew is extended from its
-- stored sums and hull; those in `shrunk` are made anew from their points, and retired if they have none.
CREATE OR REPLACE FUNCTION trajseg_data.reshape_places(s trajseg_data.place_settings, shrunk bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    wide bigint[];
BEGIN
    UPDATE places SET n_points = 0, sum_x = 0, sum_y = 0, sum_z = 0 WHERE id = ANY (shrunk);
    WITH gained AS MATERIALIZED (
        SELECT place_id AS id, scope, x, y FROM pg_temp.place_moves
        WHERE place_id IS NOT NULL AND place_id NOT IN (SELECT unnest(shrunk))
        UNION ALL
        SELECT place_id, scope, x, y FROM place_points WHERE place_id = ANY (shrunk)
    ), summed AS (
        SELECT g.id, g.scope, g.n + coalesce(p.n_points, 0) AS n, g.sum_x + coalesce(p.sum_x, 0) AS sum_x,
            g.sum_y + coalesce(p.sum_y, 0) AS sum_y, g.sum_z + coalesce(p.sum_z, 0) AS sum_z, p.hull, p.centre
        FROM (
            SELECT id, scope, count(*) AS n, sum((1e15::float8 * cos(x) / cosh(y))::bigint) AS sum_x,
                sum((1e15::float8 * sin(x) / cosh(y))::bigint) AS sum_y, sum((1e15::float8 * tanh(y))::bigint) AS sum_z
            FROM gained GROUP BY id, scope) g
        LEFT JOIN LATERAL (SELECT * FROM places WHERE id = g.id AND n_points > 0 OFFSET 0) p ON true
    ), centred AS MATERIALIZED (
        SELECT *, atan2d(sum_y, sum_x) AS lon, atan2d(sum_z, sqrt(sum_x::float8 ^ 2 + sum_y::float8 ^ 2)) AS lat
        FROM summed
    ), outlined AS MATERIALIZED (
        -- Longitudes are taken within 180 degrees of the centre, so that a hull never goes round the back.
        SELECT id, ST_MakeLine(
            ST_Point(degrees(x) + 360 * round((lon - degrees(x)) / 360), latitude_at(y), 4326)) AS line
        FROM gained JOIN centred USING (id) GROUP BY id
    )
    INSERT INTO places AS p (id, dataset_id, scope, n_points, sum_x, sum_y, sum_z, centre, hull, area)
    SELECT id, s.dataset_id, scope, n, sum_x, sum_y, sum_z, ST_Point(lon, lat, 4326), grown.hull,
        place_area(grown.hull, lat, s.eps_m / 2)
    FROM centred c JOIN outlined USING (id), LATERAL (
        SELECT ST_ConvexHull(ST_Collect(line, ST_Translate(c.hull, 360 * round((lon - ST_X(centre)) / 360), 0)))
            AS hull OFFSET 0) grown
    ON CONFLICT (id) DO UPDATE SET (scope, n_points, sum_x, sum_y, sum_z, centre, hull, area) = (
        excluded.scope, excluded.n_points, excluded.sum_x, excluded.sum_y, excluded.sum_z, excluded.centre,
        excluded.hull, excluded.area);
    DELETE FROM places WHERE dataset_id = s.dataset_id AND n_points = 0 AND name IS NULL;

    -- The hull of a place around a pole depends on where its centre lies, so it cannot be extended.
    wide := ARRAY(
        SELECT id FROM places WHERE id = ANY (ARRAY(SELECT DISTINCT place_id FROM pg_temp.place_moves))
            AND ST_XMax(hull) - ST_XMin(hull) > 180);
    IF wide <> '{}' THEN
        DELETE FROM pg_temp.place_moves;
        PERFORM reshape_places(s, wide);
    END IF;
END $$;


-- Stores the verdicts, and adds to pg_temp.place_ranges the times of the points that changed place.
CREATE OR REPLACE FUNCTION trajseg_data.settle_places(s trajseg_data.place_settings, is_rebuild boolean) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    ANALYZE pg_temp.place_verdicts (cluster), pg_temp.places_open, pg_temp.places_joined;
    PERFORM identify_places(s);

    -- A whole place that lost its id in a merge takes along the points that have no verdict of their own.
    INSERT INTO pg_temp.place_verdicts
    SELECT p.*, true, p.place_id, j.cluster, p.is_core
    FROM pg_temp.places_joined j JOIN pg_temp.cluster_places c ON c.cluster = j.cluster AND c.id <> j.id,
        LATERAL (SELECT * FROM place_points WHERE place_id = j.id OFFSET 0) p
    WHERE (p.trajectory_id, p.time) NOT IN (SELECT trajectory_id, time FROM pg_temp.place_verdicts WHERE is_stored);

    CREATE TEMP TABLE place_moves (LIKE pg_temp.place_arrivals, old_place bigint, place_id bigint, is_stored boolean);
    WITH final AS NOT MATERIALIZED (
        SELECT v.*, c.id FROM pg_temp.place_verdicts v LEFT JOIN pg_temp.cluster_places c USING (cluster)
    ), added AS (
        INSERT INTO place_points SELECT trajectory_id, scope, time, until, x, y, cell, id, now_core FROM final
        WHERE NOT is_stored
    ), altered AS (
        INSERT INTO place_points SELECT trajectory_id, scope, time, until, x, y, cell, id, now_core FROM final
        WHERE is_stored AND (id, now_core) IS DISTINCT FROM (place_id, is_core)
        ON CONFLICT (trajectory_id, time)
        DO UPDATE SET (cell, place_id, is_core) = (excluded.cell, excluded.place_id, excluded.is_core)
    )
    INSERT INTO pg_temp.place_moves
    SELECT trajectory_id, scope, time, until, x, y, old_place, id, is_stored FROM final
    WHERE id IS DISTINCT FROM old_place;
    ANALYZE pg_temp.place_moves (place_id, scope);

    INSERT INTO pg_temp.place_ranges
    SELECT trajectory_id, min(time), max(until) FROM (
        SELECT trajectory_id, time, until FROM pg_temp.place_moves WHERE is_stored
        UNION ALL
        SELECT trajectory_id, time, until FROM pg_temp.place_departures) moved
    GROUP BY trajectory_id, date_bin('1 hour', time, earliest());
    PERFORM reshape_places(s, ARRAY(
        SELECT old_place FROM pg_temp.place_moves WHERE old_place IS NOT NULL
        UNION SELECT place_id FROM pg_temp.place_departures WHERE place_id IS NOT NULL
        UNION SELECT id FROM pg_temp.places_open WHERE is_rebuild));
    DROP TABLE pg_temp.cluster_places, pg_temp.place_moves;
END $$;
