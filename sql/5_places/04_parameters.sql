-- Choosing eps and min_points by the scree criterion, from the points in pg_temp.place_pending.

-- The value of a rising curve that lies farthest below the chord between its ends. Under 20 values show no knee.
CREATE OR REPLACE FUNCTION trajseg_data.knee(curve float8[]) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (
    SELECT value FROM unnest(curve) WITH ORDINALITY AS _ (value, rank)
    WHERE cardinality(curve) >= 20
    ORDER BY (curve[cardinality(curve)] - curve[1]) * (rank - 1) / (cardinality(curve) - 1) - value DESC, rank
    LIMIT 1);


-- Makes tiles of the pending points along a Hilbert curve, which is how geometries sort. Such tiles suit any
-- radius. Copies of a position beyond `most_copies` are left out, or every search there would read them all.
CREATE OR REPLACE FUNCTION trajseg_data.tile_pending(most_copies integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    tile_size constant integer := 32;  -- small, since each probe serves one point
BEGIN
    PERFORM clear_tiles();
    WITH curve AS (
        SELECT scope, point(x, y) AS xy, row_number() OVER (ORDER BY ST_Point(x, y)) AS rank,
            generate_series(1, least(count(*), most_copies))
        FROM pg_temp.place_pending GROUP BY scope, x, y
    ), tiles AS (
        SELECT scope, array_agg(xy) AS positions
        FROM (SELECT scope, xy, row_number() OVER (PARTITION BY scope ORDER BY rank) - 1 AS i FROM curve) numbered
        GROUP BY scope, i / tile_size
    )
    INSERT INTO pg_temp.trajseg_tiles (scope, bounds, geom, positions)
    SELECT scope, bounds, index_geom(scope, bounds), positions FROM tiles, bounds_of(positions) AS bounds;
END $$;


-- The distance from a point of the tiles to its kth nearest neighbour, or NULL if its scope has too few points.
CREATE OR REPLACE FUNCTION trajseg_data.k_distance_m(scope integer, xy point, k integer) RETURNS float8
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan  -- planning would take longer than the search
AS $$
#variable_conflict use_variable
DECLARE
    -- The kth nearest in the point's own tile is seldom much too far, and a metre more covers the map's distortion.
    radius_m float8 := 1 + coalesce(metres_between(xy, (
        SELECT other FROM (SELECT unnest(positions) AS other FROM tiles_near(scope, box(xy), 0)) own
        ORDER BY xy <-> other OFFSET k LIMIT 1)), 0);
    distance_m float8;
BEGIN
    LOOP
        SELECT metres_between(xy, other) INTO distance_m FROM neighbourhood(scope, xy, eps_arc(radius_m)) AS other
        ORDER BY 1 OFFSET k LIMIT 1;
        EXIT WHEN FOUND OR eps_arc(radius_m) = pi();
        radius_m := 4 * radius_m;
    END LOOP;
    RETURN distance_m;
END $$;


-- Whether places are made around anchors, which is so only if the user asked for no particular clustering.
CREATE OR REPLACE FUNCTION trajseg_data.has_anchors(s trajseg_data.place_settings) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN s.source = 'stays' AND s.method = 'dbscan' AND NOT s.options ?| '{method, eps_m, min_points}';


CREATE OR REPLACE FUNCTION trajseg_data.up_to_a_tenth(metres float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN round(metres::numeric + 0.05 - 1e-9, 1);


CREATE OR REPLACE FUNCTION trajseg_data.stay_eps_m(s trajseg_data.place_settings, radius_m float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN up_to_a_tenth(CASE WHEN has_anchors(s) OR s.method = 'djcluster' OR s.knee_m IS NULL THEN radius_m
    ELSE least(greatest(s.knee_m, radius_m / 2), radius_m) END);


-- docs/places.md has these rules as a table.
CREATE OR REPLACE FUNCTION trajseg_data.choose_place_parameters(s trajseg_data.place_settings)
RETURNS trajseg_data.place_settings LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    sample_size constant integer := 2000;
    counted_size constant integer := 500;  -- counting neighbours costs more, so it takes a part of the sample
    most_k constant integer := 200;
    most_counted constant integer := 202;  -- where the curve of counts ends, which sways its knee
    most_min_points constant integer := 100;
    usual_min_points constant integer := 5;
    usual_eps_m constant float8 := 50;
    least_eps_m constant float8 := 10;
    most_eps_m constant float8 := 150;
    stay_radius_m constant float8 := (
        SELECT coalesce(percentile_disc(0.5) WITHIN GROUP (ORDER BY u.stay_radius_m), (s.options ->> 'stay_radius_m')::float8)
        FROM place_subjects u WHERE u.dataset_id = s.dataset_id);
    sample record;
    median_m float8;
BEGIN
    s.eps_m := s.options ->> 'eps_m';
    s.min_points := s.options ->> 'min_points';
    s.k := least(coalesce(nullif(s.min_points, 1), usual_min_points) - 1, most_k);

    PERFORM tile_pending(most_counted);
    -- The draw depends on the points alone, not on their order or ids.
    SELECT array_agg(scope) AS scopes, array_agg(point(x, y)) AS positions INTO sample
    FROM (
        SELECT * FROM pg_temp.place_pending ORDER BY hashfloat8(x + y + date_part('epoch', time) / 1e9)
        LIMIT sample_size) drawn;
    s.k_distances_m := array_remove(ARRAY(
        SELECT k_distance_m(scope, xy, s.k) FROM unnest(sample.scopes, sample.positions) AS _ (scope, xy)
        ORDER BY 1), NULL);
    s.knee_m := knee(s.k_distances_m);
    median_m := s.k_distances_m[(cardinality(s.k_distances_m) + 1) / 2];

    -- A few remote points drag the knee out to distances that would join separate places, hence the bounds.
    s.eps_m := coalesce(s.eps_m, up_to_a_tenth(CASE
        WHEN s.source = 'stays' THEN stay_eps_m(s, stay_radius_m)
        WHEN s.knee_m IS NULL THEN usual_eps_m
        WHEN s.method = 'djcluster' THEN greatest(usual_eps_m, 2 * median_m)
        ELSE least(greatest(s.knee_m, least_eps_m), greatest(most_eps_m, 2 * median_m))
    END));
    s.min_points := coalesce(s.min_points, CASE
        WHEN s.source = 'stays' THEN 1
        WHEN s.method = 'dbscan' THEN usual_min_points
        ELSE least(greatest(usual_min_points, 1 + knee(ARRAY(
            SELECT (SELECT count(*) FROM (
                SELECT FROM neighbourhood(scope, xy, eps_arc(s.eps_m)) LIMIT most_counted) _)
            FROM unnest(sample.scopes[:counted_size], sample.positions[:counted_size]) AS drawn (scope, xy)
            ORDER BY 1))), most_min_points)
    END);
    RETURN s;
END $$;
