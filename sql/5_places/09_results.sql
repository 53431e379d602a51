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


-- The place of each cluster, by the cluster's number. An old place goes with the cluster that has most of
-- its points or, if none are left, that covers most of its area. Where several go with one cluster, a named
-- place wins, then the one that brings most points, then the oldest. Other clusters get new ids.
CREATE OR REPLACE FUNCTION trajseg_data.identify_places(s trajseg_data.place_settings, opened bigint[])
RETURNS bigint[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ARRAY(WITH tally AS MATERIALIZED (
        -- A stay that grew has a new centre, so it was deleted and is new, but it is the same stay.
        SELECT v.cluster, coalesce(v.place_id, d.place_id) AS id, v.scope, count(*) AS n, min(v.time) AS first,
            bool_or(v.is_surrounding) AS is_whole
        FROM pg_temp.place_clustered v
        LEFT JOIN pg_temp.place_deleted d
            ON (d.trajectory_id, d.time, d.until > d.time) = (v.trajectory_id, v.time, v.until > v.time)
        WHERE v.cluster IS NOT NULL GROUP BY 1, 2, 3
    ), kept AS MATERIALIZED (
        -- A place that was not opened is whole, and brings all its points to the cluster that it surrounds.
        SELECT id, cluster, n FROM tally WHERE id IN (SELECT unnest(opened))
        UNION ALL
        SELECT id, cluster, (SELECT n_points FROM places WHERE id = tally.id) FROM tally WHERE is_whole
    ), vacant AS MATERIALIZED (
        (SELECT unnest(opened) AS id EXCEPT SELECT id FROM kept)
        UNION
        SELECT id FROM places WHERE dataset_id = s.dataset_id AND n_points = 0
    ), covering AS (
        SELECT p.id, v.cluster, count(*) AS n
        FROM (
            SELECT DISTINCT ON (cluster, new_cell) cluster, scope, ST_Point(degrees(x), latitude_at(y), 4326) AS geom
            FROM pg_temp.place_clustered WHERE cluster IS NOT NULL AND NOT is_surrounding
                AND EXISTS (SELECT FROM vacant) ORDER BY cluster, new_cell, time) v,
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
    ), identified AS MATERIALIZED (
        SELECT cluster, coalesce(id, nextval('places_id_seq')) AS id
        FROM (
            SELECT cluster, w.id
            FROM (SELECT cluster, min(scope) AS scope, min(first) AS first FROM tally GROUP BY cluster) c
            LEFT JOIN winners w USING (cluster) ORDER BY c.scope, c.first, cluster) ordered
    )
    SELECT id FROM identified ORDER BY cluster);
END $$;


-- A whole place that lost its id in a merge takes along its points that were not clustered.
CREATE OR REPLACE FUNCTION trajseg_data.add_merged_places(place_ids bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO pg_temp.place_clustered
    SELECT p.*, true, p.cell, merged.cluster, p.is_core
    FROM (
        SELECT DISTINCT place_id, cluster FROM pg_temp.place_clustered
        WHERE is_surrounding AND place_ids[cluster] <> place_id) merged,
    LATERAL (SELECT * FROM place_points WHERE place_id = merged.place_id OFFSET 0) p
    WHERE (p.trajectory_id, p.time) NOT IN (
        SELECT trajectory_id, time FROM pg_temp.place_clustered WHERE place_id IS NOT NULL);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.store_place_points(place_ids bigint[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO place_points
    SELECT trajectory_id, scope, time, until, x, y, new_cell, place_ids[cluster], now_core
    FROM pg_temp.place_clustered WHERE cell IS NULL;
    -- These rows all exist. An upsert finds each by its key, where an UPDATE would be planned as a join.
    INSERT INTO place_points
    SELECT trajectory_id, scope, time, until, x, y, new_cell, place_ids[cluster], now_core
    FROM pg_temp.place_clustered
    WHERE cell IS NOT NULL AND (new_cell, place_ids[cluster], now_core) IS DISTINCT FROM (cell, place_id, is_core)
    ON CONFLICT (trajectory_id, time)
    DO UPDATE SET (cell, place_id, is_core) = (excluded.cell, excluded.place_id, excluded.is_core);
END $$;


-- Grows the cells around the points that entered them, and deletes the cells that points have left empty.
CREATE OR REPLACE FUNCTION trajseg_data.store_place_cells() RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM place_cells WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM place_cells WHERE (scope, cell) = (former.scope, former.cell))
        FROM (SELECT scope, cell FROM pg_temp.place_deleted
              UNION SELECT scope, cell FROM pg_temp.place_clustered WHERE cell <> new_cell) former
        WHERE NOT EXISTS (SELECT FROM place_points WHERE (scope, cell) = (former.scope, former.cell) OFFSET 0)));
    INSERT INTO place_cells AS c
    SELECT scope, new_cell, ST_Envelope(index_geom(scope, box(point(min(x), min(y)), point(max(x), max(y)))))
    FROM pg_temp.place_clustered WHERE cell IS DISTINCT FROM new_cell GROUP BY scope, new_cell ORDER BY scope, new_cell
    ON CONFLICT (scope, cell) DO UPDATE SET geom = ST_Envelope(ST_Collect(c.geom, excluded.geom));
END $$;


-- Works out the centre and area of the places that gained or lost points. A place that only grew is extended from
-- its stored sums and hull; those in `shrunk` are made anew from their points, and retired if they have none.
CREATE OR REPLACE FUNCTION trajseg_data.reshape_places(
    s trajseg_data.place_settings, place_ids bigint[], shrunk bigint[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    unit constant float8 := 1e15;  -- the length of a unit vector, which is summed in whole numbers
    wide bigint[];
BEGIN
    UPDATE places SET n_points = 0, sum_x = 0, sum_y = 0, sum_z = 0 WHERE id = ANY (shrunk);
    WITH gained AS MATERIALIZED (
        SELECT place_ids[cluster] AS id, scope, x, y FROM pg_temp.place_clustered
        WHERE place_ids[cluster] <> coalesce(place_id, 0) AND place_ids[cluster] NOT IN (SELECT unnest(shrunk))
        UNION ALL
        SELECT place_id, scope, x, y FROM place_points WHERE place_id = ANY (shrunk)
    ), summed AS (
        SELECT g.id, g.scope, g.n + coalesce(p.n_points, 0) AS n, g.sum_x + coalesce(p.sum_x, 0) AS sum_x,
            g.sum_y + coalesce(p.sum_y, 0) AS sum_y, g.sum_z + coalesce(p.sum_z, 0) AS sum_z, p.hull, p.centre
        FROM (
            SELECT id, scope, count(*) AS n, sum((unit * cos(x) / cosh(y))::bigint) AS sum_x,
                sum((unit * sin(x) / cosh(y))::bigint) AS sum_y, sum((unit * tanh(y))::bigint) AS sum_z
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
    ), stored AS (
        INSERT INTO places (id, dataset_id, scope, n_points, sum_x, sum_y, sum_z, centre, hull, area)
        SELECT id, s.dataset_id, scope, n, sum_x, sum_y, sum_z, ST_Point(lon, lat, 4326), grown.hull,
            place_area(grown.hull, lat, s.eps_m / 2)
        FROM centred c JOIN outlined USING (id), LATERAL (
            SELECT ST_ConvexHull(ST_Collect(line, ST_Translate(c.hull, 360 * round((lon - ST_X(centre)) / 360), 0)))
                AS hull OFFSET 0) grown
        ON CONFLICT (id) DO UPDATE SET (scope, n_points, sum_x, sum_y, sum_z, centre, hull, area) = (
            excluded.scope, excluded.n_points, excluded.sum_x, excluded.sum_y, excluded.sum_z, excluded.centre,
            excluded.hull, excluded.area)
        RETURNING id, hull
    )
    SELECT array_agg(id) INTO wide FROM stored WHERE ST_XMax(hull) - ST_XMin(hull) > 180 AND id <> ALL (shrunk);
    DELETE FROM places WHERE dataset_id = s.dataset_id AND n_points = 0 AND name IS NULL;

    -- The hull of a place around a pole depends on where its centre lies, so it cannot be extended.
    IF wide IS NOT NULL THEN
        PERFORM reshape_places(s, '{}', wide);
    END IF;
END $$;
