-- Connecting core points into clusters.

-- Union-find. For each of the nodes 1 to n, the lowest node that the edges from `ones` to `others` connect it to.
CREATE OR REPLACE FUNCTION trajseg_data.lowest_connected(n integer, ones integer[], others integer[])
RETURNS integer[] LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    parent integer[] := ARRAY(SELECT generate_series(1, n));
    a integer;
    b integer;
BEGIN
    FOR edge IN 1..coalesce(cardinality(ones), 0) LOOP
        a := ones[edge];
        b := others[edge];
        -- Climb from both ends to their roots, halving the paths on the way.
        WHILE parent[a] <> a OR parent[b] <> b LOOP
            parent[a] := parent[parent[a]];
            parent[b] := parent[parent[b]];
            a := parent[a];
            b := parent[b];
        END LOOP;
        parent[greatest(a, b)] := least(a, b);
    END LOOP;
    -- A parent is never higher than its child, so one pass upwards reaches every root.
    FOR node IN 1..cardinality(parent) LOOP
        parent[node] := parent[parent[node]];
    END LOOP;
    RETURN parent;
END $$;


-- A chain is core points that follow each other in the sorted order, each a neighbour of the last. It is connected
-- already, so only chains need linking.
CREATE OR REPLACE FUNCTION trajseg_data.find_chains(
    points record, is_core boolean[], OUT firsts integer[], OUT lasts integer[]
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    SELECT array_agg(i) FILTER (WHERE is_core[i]), array_agg(i - 1) FILTER (WHERE is_core[i - 1]) INTO firsts, lasts
    FROM (SELECT generate_series(1, cardinality(is_core) + 1) AS i) _
    WHERE (is_core[i - 1] AND is_core[i] AND points.scopes[i - 1] = points.scopes[i] AND (
        points.positions[i - 1] <-> points.positions[i] <= inner_radius((points.positions[i])[1], points.eps)
        OR is_within(points.positions[i - 1], points.positions[i], points.eps))) IS NOT TRUE;
END $$;


-- Whether any of `candidates` is a neighbour of any of `positions`, given a row of their probes().
-- It uses its caller's search path, since setting one would cost more than most calls.
CREATE OR REPLACE FUNCTION trajseg_data.any_neighbours(
    positions point[], candidates point[], reach box, shift point, radius float8, eps float8
) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    tries_left integer := 32;
    half constant integer := cardinality(candidates) / 2;
    xy point;
BEGIN
    FOREACH xy IN ARRAY candidates LOOP
        CONTINUE WHEN NOT reach @> xy;
        IF circle(xy - shift, inner_radius(xy[1], eps)) @> ANY (positions) THEN
            RETURN true;
        ELSIF circle(xy - shift, radius) @> ANY (positions) THEN
            IF EXISTS (SELECT FROM unnest(positions) AS other WHERE is_within(xy, other, eps)) THEN
                RETURN true;
            END IF;
        END IF;
        tries_left := tries_left - 1;
        EXIT WHEN tries_left = 0;
    END LOOP;
    IF tries_left > 0 THEN
        RETURN false;
    END IF;
    -- Trying all pairs of two long chains would be quadratic. So each half of one meets only what is in its reach.
    RETURN EXISTS (
        SELECT FROM (VALUES (candidates[:half]), (candidates[half + 1:])) AS halves (part),
            bounds_of(part) AS bounds, probes(0, bounds, eps) probe
        WHERE any_neighbours(
            part, ARRAY(SELECT other FROM unnest(positions) AS other
                WHERE probe.reach @> other AND ST_DWithin(other::geometry, probe.geom, probe.radius)),
            probe.reach, probe.shift, probe.radius, eps));
END $$;


-- The cluster of each chain. Chains are linked if they hold neighbours, or share a border point or a stored place.
-- Clusters are numbered by their lowest core id, so that the order of the rows does not matter.
CREATE OR REPLACE FUNCTION trajseg_data.cluster_chains(
    points record, chains record, sharers integer[], shared_with integer[]
) RETURNS integer[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    roots integer[];
BEGIN
    PERFORM index_tiles(points, chains.firsts, chains.lasts);
    SELECT lowest_connected(cardinality(chains.firsts),
        array_agg(width_bucket(one, chains.firsts)), array_agg(width_bucket(other, chains.firsts))) INTO roots
    FROM (
        SELECT chain.first, near.first
        -- OFFSET 0 keeps the probe in the inner loop, and the costly test of the points for last.
        FROM pg_temp.trajseg_tiles chain, LATERAL (
            SELECT * FROM tiles_near(chain.scope, chain.bounds, points.eps) WHERE first > chain.first OFFSET 0) near
        WHERE any_neighbours(chain.positions, near.positions, near.reach, near.shift, near.radius, points.eps)
        UNION ALL
        SELECT unnest(sharers), unnest(shared_with)
        UNION ALL
        SELECT i::integer, min(i::integer) OVER (PARTITION BY place)
        FROM unnest(points.places) WITH ORDINALITY AS _ (place, i) WHERE place > 0) link (one, other);

    RETURN ARRAY(
        SELECT dense_rank() OVER (ORDER BY lowest_id)
        FROM (
            SELECT chain, min((SELECT min(id) FROM (SELECT unnest(points.ids[first:last]) AS id) _))
                OVER (PARTITION BY root) AS lowest_id
            FROM unnest(chains.firsts, chains.lasts, roots) WITH ORDINALITY AS _ (first, last, root, chain)) _
        ORDER BY chain);
END $$;
