-- The steps of trajseg_data.cluster_points; docs/places.md explains the method.
--
-- The steps share a "cloud": the points as parallel arrays. Loose points come first, sorted by a key
-- that is 32 * band + x, where a band is a strip of latitude eps high; so a stretch of a band is a slice,
-- which width_bucket finds by binary search. After them come the "crowds", one slice each: grid cells so
-- full that all their points are core. The arrays stay inside a record because PL/pgSQL would unpack
-- an array variable, and then pack it again for every search.

CREATE OR REPLACE FUNCTION trajseg_data.make_cloud(
    point_ids bigint[], lon_lats point[], layers integer[], eps_m float8, min_points integer,
    OUT ids bigint[], OUT spots point[], OUT keys float8[], OUT n_loose integer, OUT eps float8,
    OUT band_height float8, OUT layer_bands float8, OUT slack float8, OUT crowd_layers integer[])
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    -- A sample finds the crowds: a cell that it misses is only handled more slowly.
    crowd_size integer := greatest(min_points, 16);
    stride integer := greatest(256 / crowd_size, 1);
    side float8;
    crowd_key float8;
    crowd_rows float8[];
    crowd_columns float8[];
BEGIN
    eps := eps_arc(eps_m);
    side := cell_side(eps);
    band_height := greatest(eps * 1.000001, arc(2));
    layer_bands := ceil(pi() / band_height) + 8;
    crowd_key := 32 * layer_bands * (1 + coalesce((SELECT max(layer) FROM unnest(layers) AS layer), 0));
    slack := crowd_key * 2 ^ -51;  -- the most that rounding can move a key

    SELECT array_agg(layer), array_agg(cell_row), array_agg(cell_column) INTO crowd_layers, crowd_rows, crowd_columns
    FROM (
        SELECT layer, grid_row(lon_lat[1], side) AS cell_row,
            grid_column(lon_lat[0], grid_row(lon_lat[1], side), side) AS cell_column
        FROM (
            SELECT coalesce(layers[i], 0) AS layer, wrapped(lon_lats[i]) AS lon_lat
            FROM (
                SELECT step + abs(hashint4(step) % stride) AS i
                FROM generate_series(1, cardinality(lon_lats), stride) AS step) AS drawn
            OFFSET 0) AS sample
        GROUP BY 1, 2, 3 HAVING count(lon_lat) >= crowd_size
    ) AS crowd;

    SELECT array_agg(id), array_agg(spot_of(lon_lat)), array_agg(key) INTO ids, spots, keys
    FROM (
        SELECT id, lon_lat, coalesce(
            crowd_key + 32 * crowd.number,
            32 * (given.layer * layer_bands + floor(radians(lon_lat[1]) / band_height)) + radians(lon_lat[0])
        ) AS key
        FROM (
            SELECT id, wrapped(lon_lat) AS lon_lat, coalesce(layer, 0) AS layer,
                CASE WHEN crowd_layers IS NOT NULL THEN grid_row(lon_lat[1], side) END AS own_row
            FROM (SELECT unnest(point_ids) AS id, unnest(lon_lats) AS lon_lat, unnest(layers) AS layer) AS _
            WHERE lon_lat IS NOT NULL OFFSET 0
        ) AS given
        LEFT JOIN ROWS FROM (unnest(crowd_layers), unnest(crowd_rows), unnest(crowd_columns))
            WITH ORDINALITY AS crowd (layer, cell_row, cell_column, number)
            ON crowd.layer = given.layer AND cell_row = own_row AND cell_column = grid_column(lon_lat[0], own_row, side)
        ORDER BY key
    ) AS sorted;
    n_loose := width_bucket(crowd_key, keys);
END $$;

-- The positions of the loose neighbours of position i, itself included, those in its own band first.
-- Near a pole it scans whole bands, and near 180 degrees also the far ends of the bands.
CREATE OR REPLACE FUNCTION trajseg_data.loose_neighbours(
    i integer, spots point[], keys float8[], eps float8, slack float8)
RETURNS SETOF integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT j
    FROM (
        SELECT spot, sure, possible,
               generate_series(width_bucket(key - reach, keys) + 1, width_bucket(key + reach, keys)) AS j
        FROM (
            SELECT spot, sure,
                   CASE WHEN abs(spot[0]) + radius < pi() THEN radius ELSE 90 END AS possible,
                   CASE WHEN radius < 1 THEN radius + slack ELSE 7 END AS reach,
                   keys[i] + unnest(CASE
                       WHEN abs(spot[0]) + radius < pi() OR radius >= 1 THEN '{0, 32, -32}'
                       WHEN spot[0] < 0 THEN ARRAY[0, 32, -32, 2 * pi(), 2 * pi() + 32, 2 * pi() - 32]
                       ELSE ARRAY[0, 32, -32, -2 * pi(), 32 - 2 * pi(), -32 - 2 * pi()]
                   END) AS key
            FROM (
                SELECT spots[i] AS spot, trajseg_data.inner_radius((spots[i])[1], eps) AS sure,
                       trajseg_data.outer_radius((spots[i])[1], eps) AS radius
                OFFSET 0
            ) AS centre
        ) AS stretch
    ) AS candidate
    WHERE spot <-> spots[j] <= sure OR spot <-> spots[j] <= possible AND trajseg_data.is_within(spot, spots[j], eps);
END;

-- A "piece" is a slice of the cloud whose core points are known to be connected: a crowd, or a run of
-- loose core points of one band, each a neighbour of the last. `geom` is its box, moved north by layer,
-- and `radius` its reach on the map, with an allowance for the rounding of that move.
CREATE OR REPLACE FUNCTION trajseg_data.add_crowds(cloud record) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO pg_temp.trajseg_piece
    SELECT first, last, true, layer * cloud.layer_bands + floor(atan(sinh(south)) / cloud.band_height), west, east,
           outer_radius(greatest(-south, north), cloud.eps) + 1e-10,
           ST_MakeEnvelope(west, south + 200 * layer, east, north + 200 * layer)
    FROM unnest(cloud.crowd_layers) WITH ORDINALITY AS crowd (layer, number),
    LATERAL (SELECT cloud.keys[cloud.n_loose + 1] + 32 * (number - 1) AS key) AS _,
    LATERAL (
        SELECT width_bucket(key - 1, cloud.keys) + 1 AS first, width_bucket(key + 1, cloud.keys) AS last OFFSET 0
    ) AS slice,
    LATERAL (
        SELECT min(spot[0]) AS west, max(spot[0]) AS east, min(spot[1]) AS south, max(spot[1]) AS north
        FROM (SELECT unnest(cloud.spots[first:last]) AS spot) AS _
    ) AS box;
END $$;

-- Which points are core; which of the others have any neighbour; and their neighbours in crowds, in pairs.
CREATE OR REPLACE FUNCTION trajseg_data.find_cores(
    cloud record, min_points integer,
    OUT core boolean[], OUT accompanied integer[], OUT outsiders integer[], OUT insiders integer[])
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    before integer := min_points / 2;
    after integer := min_points - 1 - before;
    seen integer[];
    probe record;
BEGIN
    -- Most core points show it by those next to them in the array, which spares them a search.
    seen := ARRAY(
        SELECT CASE
            WHEN cloud.keys[i + after] - cloud.keys[i - before] < 8
                AND circle(cloud.spots[i], inner_radius((cloud.spots[i])[1], cloud.eps))
                    @> ALL (cloud.spots[i - before:i + after])
            THEN min_points
            ELSE (SELECT count(*)::integer FROM (
                SELECT FROM loose_neighbours(i, cloud.spots, cloud.keys, cloud.eps, cloud.slack) LIMIT min_points
            ) AS _)
        END
        FROM (SELECT generate_series(1, cloud.n_loose) AS i) AS _);

    -- Those still short of neighbours ask the index for crowds, and stop when they have enough.
    IF cloud.crowd_layers IS NOT NULL THEN
        FOR probe IN
            SELECT i, ARRAY(
                SELECT j
                FROM (SELECT unnest(shifts(spot[0], spot[0], radius)) AS shift) AS _,
                LATERAL (
                    SELECT generate_series(first, last) AS j
                    FROM pg_temp.trajseg_piece
                    WHERE ST_DWithin(geom, ST_MakePoint(spot[0] + shift, spot[1] + 200 * layer), doubtful.radius)
                        AND circle(point(spot[0] + shift, spot[1]), doubtful.radius) @> ANY (cloud.spots[first:last])
                ) AS member
                WHERE point(spot[0] + shift, spot[1]) <-> cloud.spots[j] <= radius
                    AND (radius >= 90 OR abs(spot[0] + shift - (cloud.spots[j])[0]) < pi())
                    AND is_within(spot, cloud.spots[j], cloud.eps)
                LIMIT min_points - seen[i]
            ) AS neighbours
            FROM (
                SELECT i, cloud.spots[i] AS spot, outer_radius((cloud.spots[i])[1], cloud.eps) + 1e-10 AS radius,
                       round(cloud.keys[i] / 32 / cloud.layer_bands) AS layer
                FROM (SELECT generate_series(1, cloud.n_loose) AS i) AS _
                WHERE seen[i] < min_points AND round(cloud.keys[i] / 32) IN (
                    SELECT band + generate_series(-1, 2) FROM pg_temp.trajseg_piece) IS TRUE
                OFFSET 0
            ) AS doubtful
        LOOP
            seen[probe.i] := seen[probe.i] + cardinality(probe.neighbours);
            CONTINUE WHEN seen[probe.i] = min_points;
            FOR k IN 1..cardinality(probe.neighbours) LOOP
                outsiders := array_append(outsiders, probe.i);
                insiders := array_append(insiders, probe.neighbours[k]);
            END LOOP;
        END LOOP;
    END IF;
    core := ARRAY(SELECT unnest(seen) = min_points)
        || array_fill(true, ARRAY[cardinality(cloud.ids) - cloud.n_loose]);
    accompanied := ARRAY(SELECT i FROM unnest(array_positions(core, false)) AS i WHERE seen[i] > 1);
END $$;

-- Splits the loose core points into runs, and stores those as pieces.
CREATE OR REPLACE FUNCTION trajseg_data.add_runs(cloud record, core boolean[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    cores integer[] := array_positions(core[:cloud.n_loose], true);
    starts integer[];
BEGIN
    starts := ARRAY(
        SELECT k FROM (SELECT generate_series(1, cardinality(cores) + 1) AS k) AS _
        WHERE (cloud.keys[cores[k]] - cloud.keys[cores[k - 1]] < 8
            AND cloud.spots[cores[k]] <-> cloud.spots[cores[k - 1]]
                <= inner_radius((cloud.spots[cores[k]])[1], cloud.eps)) IS NOT TRUE);

    INSERT INTO pg_temp.trajseg_piece
    SELECT first, last, false, band, west, east, outer_radius(greatest(-south, north), cloud.eps) + 1e-10,
           ST_MakeEnvelope(west, south + 200 * layer, east, north + 200 * layer)
    FROM (
        SELECT *, (cloud.spots[first])[0] - cloud.slack AS west, (cloud.spots[last])[0] + cloud.slack AS east,
               mercator_y(greatest((band - layer * cloud.layer_bands) * cloud.band_height, -pi() / 2)) AS south,
               mercator_y(least((band - layer * cloud.layer_bands + 1) * cloud.band_height, pi() / 2)) AS north
        FROM (
            SELECT cores[starts[k]] AS first, cores[starts[k + 1] - 1] AS last,
                   round(cloud.keys[cores[starts[k]]] / 32) AS band,
                   round(cloud.keys[cores[starts[k]]] / 32 / cloud.layer_bands) AS layer
            FROM generate_series(1, cardinality(starts) - 1) AS k OFFSET 0
        ) AS run OFFSET 0
    ) AS boxed;
END $$;

-- Each border point with its nearest core point, and the pairs of pieces that share a border point.
CREATE OR REPLACE FUNCTION trajseg_data.find_borders(
    cloud record, cores record, pieces record,
    OUT points integer[], OUT owners integer[], OUT sharers integer[], OUT shared_with integer[])
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH contact AS (
        SELECT i, j
        FROM unnest(cores.accompanied) AS i,
            loose_neighbours(i, cloud.spots, cloud.keys, cloud.eps, cloud.slack) AS j
        WHERE cores.core[j]
        UNION ALL
        SELECT unnest(cores.outsiders), unnest(cores.insiders)
    ), border AS (
        SELECT i, array_agg(
            width_bucket(j, pieces.firsts)
            ORDER BY round(metres_between(cloud.spots[i], cloud.spots[j]) * 1e6), cloud.ids[j]) AS touched
        FROM contact GROUP BY i
    )
    SELECT * INTO points, owners, sharers, shared_with
    FROM (SELECT array_agg(i), array_agg(touched[1]) FROM border) AS nearest,
    (
        SELECT array_agg(owner), array_agg(other)
        FROM (SELECT DISTINCT touched[1] AS owner, unnest(touched) AS other FROM border) AS _
        WHERE owner <> other
    ) AS shared;
END $$;
