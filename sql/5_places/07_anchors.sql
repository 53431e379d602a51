-- Anchors keep the default places from chaining. Each stay is clustered as if it lay at its nearest anchor, so
-- only anchors link. Long stays are anchors, and so is each other stay, from the longest down, that has none
-- within eps. The anchors are kept as tiles of one point.

-- A night at home or at a berth, but no pause on the way.
CREATE OR REPLACE FUNCTION trajseg_data.long_stay() RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN interval '4 hours';


-- Plain SQL so that the planner can inline it, and unchecked because its table is temporary.
SET LOCAL check_function_bodies = off;

CREATE OR REPLACE FUNCTION trajseg_data.nearest_anchor(scope integer, xy point, eps float8)
RETURNS SETOF point LANGUAGE sql STABLE AS $$
    SELECT near.anchor FROM trajseg_data.probes(scope, box(xy), eps) probe, LATERAL (
        SELECT tile.positions[1] AS anchor FROM pg_temp.trajseg_tiles tile
        WHERE ST_DWithin(tile.geom, probe.geom, probe.radius) AND tile.scope = nearest_anchor.scope
            AND trajseg_data.is_within(xy, tile.positions[1], eps)
        ORDER BY tile.geom <-> probe.geom, (tile.positions[1])[0], (tile.positions[1])[1] LIMIT 1) near
    ORDER BY trajseg_data.haversine(xy, near.anchor) LIMIT 1
$$;

SET LOCAL check_function_bodies = on;


-- Fills the tiles, which must be empty.
CREATE OR REPLACE FUNCTION trajseg_data.choose_anchors(first_scope integer, last_scope integer, eps float8)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT
SET plan_cache_mode = force_generic_plan  -- planning would take longer than the search
AS $$
DECLARE
    stay record;
BEGIN
    INSERT INTO pg_temp.trajseg_tiles (scope, geom, positions)
    SELECT scope, index_geom(scope, box(point(x, y))), ARRAY[point(x, y)] FROM pg_temp.place_pending
    WHERE until - time >= long_stay() AND scope BETWEEN first_scope AND last_scope GROUP BY scope, x, y;
    -- A cell's points are neighbours, so one with a long stay needs no search.
    FOR stay IN
        SELECT p.scope, p.xy, near.*
        FROM (
            SELECT scope, point(x, y) AS xy, until - time AS duration,
                max(until - time) OVER (PARTITION BY scope, cell_at(x, y, cell_side(eps))) AS longest
            FROM pg_temp.place_pending WHERE scope BETWEEN first_scope AND last_scope) p,
        LATERAL (SELECT array_agg(geom) AS probes, max(radius) AS radius FROM probes(p.scope, box(p.xy), eps)) near
        WHERE p.longest < long_stay() ORDER BY p.duration DESC, p.xy[0], p.xy[1]
    LOOP
        PERFORM FROM (SELECT unnest(stay.probes) AS geom) probe, LATERAL (
            SELECT FROM pg_temp.trajseg_tiles tile WHERE ST_DWithin(tile.geom, probe.geom, stay.radius)
                AND tile.scope = stay.scope AND is_within(stay.xy, tile.positions[1], eps) LIMIT 1) _;
        IF NOT FOUND THEN
            INSERT INTO pg_temp.trajseg_tiles (scope, geom, positions)
            VALUES (stay.scope, index_geom(stay.scope, box(stay.xy)), ARRAY[stay.xy]);
        END IF;
    END LOOP;
END $$;


-- One stay can change the anchors all along a chain. So this adds the stored points that steps of eps connect to
-- a new or deleted point of `scopes`, and returns the places of both.
CREATE OR REPLACE FUNCTION trajseg_data.add_connected_points(s trajseg_data.place_settings, scopes integer[])
RETURNS bigint[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH RECURSIVE changed AS (
        SELECT scope, positions FROM pending_cells(s, scopes)
        UNION ALL
        SELECT scope, ARRAY[point(x, y)] FROM pg_temp.place_deleted WHERE scope IN (SELECT unnest(scopes))
    ), reached (scope, cell) AS (
        SELECT scope, near FROM changed, cells_near(scope, positions, eps_arc(s.eps_m)) AS near
        UNION
        SELECT c.scope, near FROM reached c, cells_near(c.scope, ARRAY(
            SELECT point(x, y) FROM place_points WHERE (scope, cell) = (c.scope, c.cell)), eps_arc(s.eps_m)) AS near
    )
    INSERT INTO pg_temp.place_pending
    SELECT p.* FROM reached c, LATERAL (SELECT * FROM place_points WHERE (scope, cell) = (c.scope, c.cell) OFFSET 0) p;
    RETURN ARRAY(
        SELECT place_id FROM pg_temp.place_pending WHERE place_id IS NOT NULL
        UNION SELECT place_id FROM pg_temp.place_deleted WHERE scope IN (SELECT unnest(scopes)));
END $$;
