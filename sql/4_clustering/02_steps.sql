-- The steps of cluster_points(); docs/places.md explains the method.
--
-- The steps share `points`, the result of sort_points(), and know a point by its number in those arrays. The
-- arrays stay inside records because PL/pgSQL would copy the whole of an array variable for every slice of it.
-- Sets are made in select lists, as in (SELECT unnest(a)), which streams them where FROM would store them first.

-- Sorts the points along bands of latitude that are just under eps high. Every other band runs westward, so that
-- points that follow each other lie close together at the ends of bands too.
CREATE OR REPLACE FUNCTION trajseg_data.sort_points(
    point_ids bigint[], lon_lats point[], point_scopes integer[], point_places bigint[], eps_m float8, OUT eps float8,
    OUT ids bigint[], OUT positions point[], OUT scopes integer[], OUT places bigint[], OUT bands bigint[]
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    band_height constant float8 := 0.999 * degrees(eps_arc(eps_m));
BEGIN
    eps := eps_arc(eps_m);
    SELECT array_agg(id), array_agg(mercator(lon_lat)), array_agg(scope),
        array_agg(place) FILTER (WHERE point_places IS NOT NULL), array_agg(scope_and_band)
    INTO ids, positions, scopes, places, bands
    FROM (
        SELECT * FROM (
            SELECT id, lon_lat, scope, place, pair_key(scope, band) AS scope_and_band,
                CASE band % 2 WHEN 0 THEN lon_lat[0] ELSE -lon_lat[0] END AS along
            FROM (
                SELECT id, wrapped(lon_lat) AS lon_lat, coalesce(scope, 0) AS scope, place,
                    floor(lon_lat[1] / band_height)::bigint AS band
                FROM (SELECT unnest(point_ids) AS id, unnest(lon_lats) AS lon_lat, unnest(point_scopes) AS scope,
                    unnest(point_places) AS place) given
                WHERE lon_lat IS NOT NULL OFFSET 0) banded) placed
        -- The first key is the other two in one, rounded. It sorts faster than a key that many points share.
        ORDER BY scope_and_band + along / 360, scope_and_band, along) sorted;
END $$;


-- Makes a tile of the points from each of `firsts` to the same element of `lasts`, in place of any earlier tiles.
CREATE OR REPLACE FUNCTION trajseg_data.index_tiles(points record, firsts integer[], lasts integer[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM clear_tiles();
    INSERT INTO pg_temp.trajseg_tiles
    SELECT points.scopes[first], first, last, bounds, index_geom(points.scopes[first], bounds),
        points.positions[first:last]
    FROM unnest(firsts, lasts) AS _ (first, last), bounds_of(points.positions[first:last]) AS bounds;
END $$;


-- The points that are not core, each with its whole neighbourhood.
CREATE OR REPLACE FUNCTION trajseg_data.sparse_neighbourhoods(points record, min_points integer)
RETURNS TABLE (centre integer, neighbours integer[]) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    tile_size constant integer := 128;  -- enough points to share the cost of a probe
    n constant integer := cardinality(points.ids);
    needed constant integer := min_points - 1;
    before constant integer := needed / 2;
    after constant integer := needed - before;
    narrow constant float8 := 0.044;  -- sqrt(1 - 0.999 ^ 2): so much of a band is less than eps across
    firsts integer[];
BEGIN
    IF min_points = 1 THEN
        RETURN;
    END IF;
    firsts := ARRAY(
        SELECT i FROM (SELECT generate_series(1, n) AS i) _
        WHERE i % tile_size = 1 OR points.scopes[i] <> points.scopes[i - 1]);
    PERFORM index_tiles(points, firsts, ARRAY(SELECT unnest(firsts[2:]) - 1) || n);

    RETURN QUERY
    SELECT found.*
    FROM pg_temp.trajseg_tiles tile,
    -- A point needs no search if it is known to be core, or if min_points in a row around it lie in a narrow part
    -- of its band or in its inner circle. The rest are in doubt.
    LATERAL (
        SELECT array_agg(i) AS numbers, array_agg(xy) AS positions, array_agg(inner_circle) AS inner_circles
        FROM (
            SELECT i, xy, circle(xy, inner_radius(xy[1], points.eps)) AS inner_circle
            FROM (SELECT generate_series(tile.first, tile.last) AS i, unnest(tile.positions) AS xy) _ OFFSET 0) _
        WHERE (points.places[i] > 0
            OR abs((points.positions[i + after])[0] - (points.positions[i - before])[0]) < narrow * radius(inner_circle)
                AND points.bands[i - before] = points.bands[i + after]
            OR points.scopes[i - needed] = points.scopes[i + needed] AND (
                inner_circle @> ALL (points.positions[i - before:i + after])
                OR inner_circle @> ALL (points.positions[i:i + needed])
                OR inner_circle @> ALL (points.positions[i - needed:i]))) IS NOT TRUE
        HAVING count(*) > 0) doubtful,
    bounds_of(doubtful.positions) AS around,
    -- One probe fetches the candidates for all of them, which are put in order from west to east.
    LATERAL (
        SELECT array_agg(j) AS numbers, array_agg(x) AS xs
        FROM (
            SELECT j, x FROM tiles_near(tile.scope, around, points.eps) near, LATERAL (
                SELECT j, xy[0] - shift[0] AS x
                FROM (SELECT generate_series(first, last) AS j, unnest(positions) AS xy) _ WHERE reach @> xy) reached
            ORDER BY x) sorted) candidates,
    -- Each point looks at those that are near enough in x, and stops once it is core.
    LATERAL (
        SELECT i, ARRAY(
            SELECT j
            FROM (SELECT unnest(candidates.numbers[
                width_bucket(xy[0] - radius, candidates.xs) + 1:width_bucket(xy[0] + radius, candidates.xs)]) AS j) _
            WHERE abs((points.positions[j])[1] - xy[1]) <= radius
                AND (inner_circle @> points.positions[j] OR is_within(xy, points.positions[j], points.eps))
            LIMIT min_points) AS neighbours
        FROM (SELECT radius FROM probes(tile.scope, around, points.eps) LIMIT 1) probe,
            (SELECT unnest(doubtful.numbers) AS i, unnest(doubtful.positions) AS xy,
                unnest(doubtful.inner_circles) AS inner_circle) _
        OFFSET 0) found
    WHERE cardinality(found.neighbours) < min_points;
END $$;


-- Which points are core, and each of the others with its nearest core neighbour, if any. With `join_borders`, also
-- the pairs of core points that share a border point.
CREATE OR REPLACE FUNCTION trajseg_data.classify_points(
    points record, min_points integer, join_borders boolean, OUT is_core boolean[],
    OUT non_cores integer[], OUT nearest_cores integer[], OUT sharers integer[], OUT shared_with integer[]
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH sparse AS MATERIALIZED (
        SELECT * FROM sparse_neighbourhoods(points, min_points)
    ), core AS MATERIALIZED (
        SELECT array_agg(i NOT IN (SELECT centre FROM sparse)) AS flags
        FROM (SELECT generate_series(1, cardinality(points.ids)) AS i) _
    ), non_core AS MATERIALIZED (
        -- Distances that agree to a micrometre are a tie, which the lower id wins.
        SELECT centre, CASE WHEN cardinality(neighbours) > 1 THEN ARRAY(
            SELECT j FROM (SELECT unnest(neighbours) AS j) _ WHERE (SELECT flags FROM core)[j]
            ORDER BY round(metres_between(points.positions[centre], points.positions[j]) * 1e6), points.ids[j])
        END AS cores FROM sparse
    )
    SELECT * INTO is_core, non_cores, nearest_cores, sharers, shared_with
    FROM core,
        (SELECT array_agg(centre), array_agg(cores[1]) FROM non_core) nearest,
        (SELECT array_agg(one), array_agg(other)
         FROM (SELECT cores[1] AS one, unnest(cores[2:]) AS other FROM non_core WHERE join_borders) _) shared;
END $$;
