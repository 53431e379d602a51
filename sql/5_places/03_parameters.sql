-- Choosing eps and min_points by the scree criterion, from the points in pg_temp.place_arrivals.

-- The value of a rising curve that lies farthest below the chord between its ends.
CREATE OR REPLACE FUNCTION trajseg_data.knee(curve float8[]) RETURNS float8
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (
    SELECT value FROM unnest(curve) WITH ORDINALITY AS _ (value, rank)
    WHERE cardinality(curve) >= 20
    ORDER BY (curve[cardinality(curve)] - curve[1]) * (rank - 1) / (cardinality(curve) - 1) - value DESC, rank
    LIMIT 1);


-- Scopes lie one above another, far apart, so that one index serves them all.
CREATE OR REPLACE FUNCTION trajseg_data.stacked(scope integer, x float8, y float8) RETURNS point
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN point(x, y + 200::float8 * scope);


-- The distances from a point to about its n nearest arrivals, itself included.
CREATE OR REPLACE FUNCTION trajseg_data.nearest_metres(scope integer, spot point, n integer) RETURNS float8[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_variable
BEGIN
    RETURN ARRAY(
        SELECT metres_between(spot, point(near.x, near.y))
        FROM (
            SELECT DISTINCT ON (a.ctid) a.*
            FROM unnest(shifts(spot[0], spot[0], 0.5)) AS shift,
            LATERAL (
                SELECT a.ctid, a.scope, a.x, a.y FROM pg_temp.place_arrivals a
                ORDER BY stacked(a.scope, a.x, a.y) <-> stacked(scope, spot[0] + shift, spot[1]) LIMIT n + 2) a
        ) near
        WHERE near.scope = scope ORDER BY 1);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.choose_place_parameters(s trajseg_data.place_settings)
RETURNS trajseg_data.place_settings LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    sample_size constant integer := 2000;
    most_neighbours constant integer := 200;
    stay_radius_m float8 := s.options ->> 'stay_radius_m';
    sample record;
    typical_m float8;
BEGIN
    s.eps_m := s.options ->> 'eps_m';
    s.min_points := s.options ->> 'min_points';
    s.k := CASE WHEN s.min_points > 1 THEN least(s.min_points - 1, most_neighbours) ELSE 4 END;

    CREATE INDEX arrivals_by_position ON pg_temp.place_arrivals USING gist (stacked(scope, x, y));
    -- The draw depends on the points alone, not on their order or ids.
    SELECT array_agg(scope) AS scopes, array_agg(point(x, y)) AS spots INTO sample
    FROM (
        SELECT * FROM pg_temp.place_arrivals ORDER BY hashfloat8(x + y + date_part('epoch', time) / 1e9)
        LIMIT sample_size) drawn;

    s.k_distances_m := array_remove(ARRAY(
        SELECT (nearest_metres(scope, spot, s.k + 1))[s.k + 1]
        FROM unnest(sample.scopes, sample.spots) AS _ (scope, spot) ORDER BY 1), NULL);
    s.knee_m := knee(s.k_distances_m);
    typical_m := s.k_distances_m[(cardinality(s.k_distances_m) + 1) / 2];

    -- A few remote points drag the knee out to distances that would join separate places, hence the bounds.
    s.eps_m := coalesce(s.eps_m, round(CASE
        WHEN s.source = 'stays' AND (s.method = 'djcluster' OR s.knee_m IS NULL) THEN stay_radius_m
        WHEN s.source = 'stays' THEN least(greatest(s.knee_m, stay_radius_m / 2), stay_radius_m)
        WHEN s.knee_m IS NULL THEN 50
        WHEN s.method = 'djcluster' THEN greatest(50, 2 * typical_m)
        ELSE least(greatest(s.knee_m, 10), greatest(150, 2 * typical_m))
    END::numeric + 0.05 - 1e-9, 1));
    s.min_points := coalesce(s.min_points, CASE
        WHEN s.source = 'stays' THEN 1
        WHEN s.method = 'dbscan' THEN 5
        ELSE least(greatest(5, 1 + knee(ARRAY(
            SELECT width_bucket(s.eps_m, nearest_metres(scope, spot, most_neighbours))
            FROM unnest(sample.scopes[:sample_size / 4], sample.spots[:sample_size / 4]) AS _ (scope, spot)
            ORDER BY 1))), most_neighbours / 2)
    END);
    DROP INDEX pg_temp.arrivals_by_position;
    RETURN s;
END $$;
