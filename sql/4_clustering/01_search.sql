-- The neighbour search: ST_DWithin on a GiST index of boxes, probed once for a whole box of points.
--
-- A scope is a set of points that are clustered together, such as one subject's. A tile is some points of one
-- scope that lie close together, with the box around them.

CREATE OR REPLACE FUNCTION trajseg_data.bounds_of(positions point[]) RETURNS SETOF box
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT box(point(min(xy[0]), min(xy[1])), point(max(xy[0]), max(xy[1]))) FROM (SELECT unnest(positions) AS xy) _;
END;

-- A box as the index holds it. Each scope is moved by its own multiple of 0.01, about 64 km, so that a probe
-- does not meet every other subject that uses the same harbour. Stored cells depend on this rule.
CREATE OR REPLACE FUNCTION trajseg_data.index_geom(scope integer, bounds box) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ST_MakeEnvelope(
    (bounds[1])[0] + scope % 100 * 0.01::float8, (bounds[1])[1] + scope / 100 % 100 * 0.01::float8,
    (bounds[0])[0] + scope % 100 * 0.01::float8, (bounds[0])[1] + scope / 100 % 100 * 0.01::float8);

-- What to ask the index for the neighbours of the points in `bounds`: one probe, and near 180 degrees two more,
-- shifted by a full turn. `reach` is a box that holds all those neighbours, even where `radius` is the whole map.
CREATE OR REPLACE FUNCTION trajseg_data.probes(scope integer, bounds box, eps float8)
RETURNS TABLE (geom geometry, radius float8, reach box, shift point) LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT index_geom(scope, bounds + shift), radius, reach + shift, shift
    FROM (
        SELECT radius, box(point(west - radius, mercator_y(greatest(atan(sinh(south)) - angle, -pi() / 2))),
                point(east + radius, mercator_y(least(atan(sinh(north)) + angle, pi() / 2)))) AS reach,
            unnest(CASE WHEN radius = whole_map() OR west - radius > -pi() AND east + radius < pi()
                THEN ARRAY[point(0, 0)] ELSE ARRAY[point(0, 0), point(-2 * pi(), 0), point(2 * pi(), 0)] END) AS shift
        FROM (
            -- OFFSET 0, here and in the steps, keeps a subquery apart, so that its values are computed once.
            SELECT *, outer_radius(greatest(-south, north), angle) AS radius
            FROM (
                SELECT (bounds[1])[0] AS west, (bounds[1])[1] AS south, (bounds[0])[0] AS east, (bounds[0])[1] AS north,
                    eps + 1e-12 AS angle) edges  -- a few micrometres more, for rounding
            OFFSET 0) sized) shifted;
END;

-- Empties the table of tiles. One serves the whole transaction, since each new one would hold locks until its end.
CREATE OR REPLACE FUNCTION trajseg_data.clear_tiles() RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF to_regclass('pg_temp.trajseg_tiles') IS NOT NULL THEN
        TRUNCATE pg_temp.trajseg_tiles;
        RETURN;
    END IF;
    CREATE TEMP TABLE trajseg_tiles (
        scope integer, first integer, last integer, bounds box, geom geometry, positions point[]) ON COMMIT DROP;
    ALTER TABLE pg_temp.trajseg_tiles ALTER positions SET STORAGE EXTERNAL;  -- coordinates do not compress
    CREATE INDEX trajseg_tiles_geom ON pg_temp.trajseg_tiles USING gist (geom);
END $$;

-- The next two are plain SQL so that the planner can inline them, and unchecked because their table is temporary.
SET LOCAL check_function_bodies = off;

-- The tiles that may hold a neighbour of a point in `bounds`.
CREATE OR REPLACE FUNCTION trajseg_data.tiles_near(scope integer, bounds box, eps float8)
RETURNS TABLE (first integer, last integer, positions point[], radius float8, reach box, shift point)
LANGUAGE sql STABLE AS $$
    SELECT tile.first, tile.last, tile.positions, probe.radius, probe.reach, probe.shift
    FROM trajseg_data.probes(scope, bounds, eps) probe
    JOIN pg_temp.trajseg_tiles tile ON ST_DWithin(tile.geom, probe.geom, probe.radius)
    WHERE tile.scope = tiles_near.scope AND tile.bounds && probe.reach
$$;

CREATE OR REPLACE FUNCTION trajseg_data.neighbourhood(scope integer, xy point, eps float8)
RETURNS SETOF point LANGUAGE sql STABLE AS $$
    SELECT other FROM (SELECT unnest(positions) AS other, reach FROM trajseg_data.tiles_near(scope, box(xy), eps)) near
    WHERE reach @> other AND trajseg_data.is_within(xy, other, eps)
$$;

SET LOCAL check_function_bodies = on;
