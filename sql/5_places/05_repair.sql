-- Repairing clusters around a few changes, without reading the rest of their points.

-- Stores the arrivals and corrects is_core around them and the departures. The points that came, went or
-- changed are left in pg_temp.place_events, as they were before.
CREATE OR REPLACE FUNCTION trajseg_data.recount_neighbours(s trajseg_data.place_settings, scopes integer[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    eps float8 := eps_arc(s.eps_m);
    side float8 := cell_side(eps);
BEGIN
    -- A point in a full cell is core without a look at its neighbours.
    WITH arrived AS (
        SELECT a.*, cell_at(x, y, side) AS cell
        FROM pg_temp.place_arrivals a WHERE scope IN (SELECT unnest(scopes))
    ), filled AS MATERIALIZED (
        SELECT scope, cell, count(*) + (SELECT count(*) FROM (
            SELECT FROM place_points p WHERE (p.scope, p.cell) = (a.scope, a.cell) LIMIT s.min_points) _) AS n
        FROM arrived a GROUP BY scope, cell
    ), stored AS (
        INSERT INTO place_points
        SELECT a.*, NULL, n >= s.min_points FROM arrived a JOIN filled USING (scope, cell) RETURNING *
    )
    INSERT INTO pg_temp.place_events
    SELECT *, 'came' FROM stored
    UNION ALL
    SELECT *, 'went' FROM pg_temp.place_departures WHERE scope IN (SELECT unnest(scopes));

    -- Only an arrival can make a point core, and only a departure can undo that.
    WITH near AS MATERIALIZED (
        SELECT DISTINCT e.scope, near.cell, e.event = 'went' AS is_core
        FROM pg_temp.place_events e, cells_near(e.x, e.y, eps) AS near (cell) WHERE s.min_points > 1
    ), suspects AS MATERIALIZED (
        SELECT p.* FROM near, LATERAL (
            SELECT * FROM place_points p WHERE (p.scope, p.cell, p.is_core) = (near.scope, near.cell, near.is_core)
                AND NOT (near.is_core AND EXISTS (
                    SELECT FROM place_points q WHERE (q.scope, q.cell) = (near.scope, near.cell)
                    OFFSET s.min_points - 1))
            OFFSET 0) p
    ), flipped AS MATERIALIZED (
        SELECT * FROM suspects p
        WHERE p.is_core <> EXISTS (SELECT FROM place_neighbours(p.scope, p.x, p.y, eps) OFFSET s.min_points - 1)
    ), stored AS (
        UPDATE place_points SET is_core = NOT is_core, place_id = NULL WHERE ctid = ANY (ARRAY(
            SELECT (SELECT p.ctid FROM place_points p WHERE (p.trajectory_id, p.time) = (f.trajectory_id, f.time))
            FROM flipped f))
    )
    INSERT INTO pg_temp.place_events SELECT *, 'flipped' FROM flipped;
END $$;


-- The connected components of a small graph: each node with the lowest node that it is connected to.
CREATE OR REPLACE FUNCTION trajseg_data.components(ones bigint[], others bigint[])
RETURNS TABLE (node bigint, lowest bigint) LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    nodes bigint[] := ARRAY(SELECT DISTINCT unnest(ones || others) ORDER BY 1);
    parent integer[] := ARRAY(SELECT generate_series(1, cardinality(nodes)));
    a integer;
    b integer;
    above integer;
BEGIN
    FOR a, b IN
        WITH numbered AS (SELECT * FROM unnest(nodes) WITH ORDINALITY AS _ (node, number))
        SELECT one.number, other.number FROM unnest(ones, others) AS edge (one, other)
        JOIN numbered one ON one.node = edge.one JOIN numbered other ON other.node = edge.other
    LOOP
        -- Rem's union-find: climb from both ends, hanging the higher branch on the lower.
        WHILE parent[a] <> parent[b] LOOP
            IF parent[a] < parent[b] THEN
                SELECT b, a INTO a, b;
            END IF;
            above := parent[a];
            parent[a] := parent[b];
            a := above;
        END LOOP;
    END LOOP;
    FOR i IN 1..cardinality(nodes) LOOP
        parent[i] := parent[parent[i]];
        node := nodes[i];
        lowest := nodes[parent[i]];
        RETURN NEXT;
    END LOOP;
END $$;


-- In the graph below, a whole place is the node minus its id, and a group of other core points its cluster.
CREATE OR REPLACE FUNCTION trajseg_data.repair_scopes(s trajseg_data.place_settings, scopes integer[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    eps float8 := eps_arc(s.eps_m);
    opened bigint[];
    links record;
BEGIN
    CREATE TEMP TABLE place_events (LIKE place_points, event text);
    PERFORM recount_neighbours(s, scopes);
    ANALYZE pg_temp.place_events (event);

    -- A place that lost what held it together is taken apart. Its core points and the new ones form groups.
    opened := ARRAY(
        SELECT DISTINCT place_id FROM pg_temp.place_events
        WHERE place_id IS NOT NULL AND (is_core OR event = 'went' AND s.method = 'djcluster'));
    INSERT INTO pg_temp.places_open SELECT unnest(opened);
    INSERT INTO pg_temp.place_pending
    SELECT trajectory_id, scope, time, until, x, y, cell, NULL, true, true, place_id FROM pg_temp.place_events
    WHERE CASE event WHEN 'came' THEN is_core WHEN 'flipped' THEN NOT is_core END
    UNION ALL
    SELECT *, true, place_id FROM place_points WHERE place_id = ANY (opened) AND is_core;
    PERFORM judge_pending(s.eps_m, 1, false);
    ANALYZE pg_temp.place_verdicts (cluster);
    CREATE INDEX place_verdicts_by_fix ON pg_temp.place_verdicts (trajectory_id, time);

    -- The points that are not core and may be affected, each with its core neighbours' nodes, nearest first.
    CREATE TEMP TABLE place_borders AS
    WITH suspects AS MATERIALIZED (
        SELECT p.* FROM (
            SELECT DISTINCT e.scope, near.cell FROM pg_temp.place_events e, cells_near(e.x, e.y, eps) AS near (cell)
            WHERE s.min_points > 1 AND (e.is_core OR e.event = 'flipped')
            UNION
            SELECT scope, cell FROM pg_temp.place_events WHERE event = 'came' AND NOT is_core) near,
        LATERAL (
            SELECT * FROM place_points p WHERE (p.scope, p.cell) = (near.scope, near.cell) AND NOT p.is_core OFFSET 0) p
        UNION
        SELECT * FROM place_points WHERE place_id = ANY (opened) AND NOT is_core
    ), contacts AS MATERIALIZED (
        SELECT p.trajectory_id, p.time, array_agg(coalesce(v.cluster, -core.place_id) ORDER BY
            round(metres_between(point(p.x, p.y), point(core.x, core.y)) * 1e6), core.trajectory_id, core.time) AS nodes
        FROM suspects p CROSS JOIN place_neighbours(p.scope, p.x, p.y, eps) core
        -- A look-up, since the planner expects billions of neighbours and would size a hash join for them.
        LEFT JOIN LATERAL (
            SELECT cluster FROM pg_temp.place_verdicts
            WHERE (trajectory_id, time) = (core.trajectory_id, core.time) OFFSET 0) v ON true
        WHERE core.is_core GROUP BY p.trajectory_id, p.time
    )
    SELECT p.*, coalesce(p.place_id, e.place_id) AS old_place, c.nodes
    FROM suspects p LEFT JOIN contacts c USING (trajectory_id, time)
    LEFT JOIN pg_temp.place_events e ON (e.trajectory_id, e.time, e.event) = (p.trajectory_id, p.time, 'flipped');

    -- The core points of a cell are all in one place. One pair of neighbours is enough to link it to a group.
    WITH near AS MATERIALIZED (
        SELECT v.cluster, v.scope, near.cell, bool_or(v.cell = near.cell) AS is_own, array_agg(point(v.x, v.y)) AS spots
        FROM pg_temp.place_verdicts v, cells_near(v.x, v.y, eps) AS near (cell)
        WHERE v.place_id IS NULL GROUP BY v.cluster, v.scope, near.cell
    ), cells AS MATERIALIZED (
        SELECT near.*, (
            -- Fenced, or LIMIT tempts the planner to walk the whole index on place_id for each empty cell.
            SELECT core.place_id FROM (
                SELECT p.place_id FROM place_points p
                WHERE (p.scope, p.cell) = (near.scope, near.cell) AND p.is_core OFFSET 0) core
            WHERE core.place_id IS NOT NULL LIMIT 1)
        FROM near
    ), offers AS MATERIALIZED (
        SELECT *, bool_or(is_own) OVER (PARTITION BY cluster, place_id) AS is_sure
        FROM cells WHERE place_id IS NOT NULL AND place_id NOT IN (SELECT unnest(opened))
    ), edges AS (
        SELECT cluster AS one, -place_id AS other FROM offers o
        WHERE is_sure OR EXISTS (
            SELECT FROM place_points p WHERE (p.scope, p.cell) = (o.scope, o.cell) AND p.is_core
                AND EXISTS (SELECT FROM unnest(o.spots) AS spot WHERE is_within(spot, point(p.x, p.y), eps) OFFSET 0))
        UNION
        SELECT nodes[1], unnest(CASE s.method WHEN 'djcluster' THEN nodes ELSE nodes[:1] END) FROM pg_temp.place_borders
    )
    SELECT array_agg(one) AS ones, array_agg(other) AS others INTO links FROM edges;

    INSERT INTO pg_temp.place_verdicts
    SELECT trajectory_id, scope, time, until, x, y, cell, place_id, false, true, old_place, nodes[1], false
    FROM pg_temp.place_borders;
    WITH merged AS MATERIALIZED (SELECT * FROM components(links.ones, links.others)), renumbered AS (
        UPDATE pg_temp.place_verdicts SET cluster = lowest FROM merged WHERE cluster = node AND lowest <> node
    )
    INSERT INTO pg_temp.places_joined SELECT -node, lowest FROM merged WHERE node < 0;
    DROP INDEX pg_temp.place_verdicts_by_fix;
    DROP TABLE pg_temp.place_events, pg_temp.place_borders;
END $$;
