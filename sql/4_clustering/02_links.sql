-- Joining the pieces of a cloud into clusters.

-- Those of `spots` that are within `radius` of the convex hull of `others`.
CREATE OR REPLACE FUNCTION trajseg_data.near_hull(spots point[], others point[], radius float8) RETURNS point[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(
    SELECT spot FROM unnest(spots) AS spot
    WHERE ST_Distance(spot::geometry, (SELECT ST_ConvexHull(ST_Collect(others::geometry[])))) <= radius);

-- Comparing all pairs of two large sets that do not touch would be quadratic; their hulls leave few.
CREATE OR REPLACE FUNCTION trajseg_data.sets_touch(near point[], far point[], radius float8, eps float8)
RETURNS boolean LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
BEGIN
    far := near_hull(far, near, radius);
    near := near_hull(near, far, radius);
    RETURN EXISTS (
        SELECT FROM unnest(near) AS a
        WHERE EXISTS (SELECT FROM unnest(far) AS b WHERE a <-> b <= radius AND is_within(a, b, eps) OFFSET 0));
END $$;

-- The connected components of the pieces, as the lowest piece of each: union-find over the pairs that
-- the index offers, looking at their points only while the two are not connected some other way.
CREATE OR REPLACE FUNCTION trajseg_data.connect_pieces(
    cloud record, core boolean[], pieces record, sharers integer[], shared_with integer[])
RETURNS integer[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    parent integer[] := ARRAY(SELECT generate_series(1, cardinality(pieces.firsts)));
    pair record;
    a integer;
    b integer;
    low integer;
    high integer;
    centre point;
BEGIN
    FOR pair IN
        SELECT width_bucket(near.first, pieces.firsts) AS a, width_bucket(far.first, pieces.firsts) AS b,
               false AS joined, near.radius, near.shift, far.is_crowd, far.first, far.last, 32 * far.band AS base,
               CASE WHEN near.is_crowd THEN near.first ELSE greatest(near.first, 1 + width_bucket(
                   32 * near.band + far.west - near.shift - near.radius - cloud.slack, cloud.keys)) END AS start,
               CASE WHEN near.is_crowd THEN near.last ELSE least(near.last, width_bucket(
                   32 * near.band + far.east - near.shift + near.radius + cloud.slack, cloud.keys)) END AS stop,
               CASE WHEN far.is_crowd THEN ST_Distance(near.geom, far.geom) ELSE 0 END AS gap
        FROM (
            SELECT first, last, is_crowd, band, radius, shift,
                   CASE shift WHEN 0 THEN geom ELSE ST_Translate(geom, shift, 0) END AS geom
            FROM (SELECT *, unnest(shifts(west, east, radius)) AS shift FROM pg_temp.trajseg_piece) AS _
            OFFSET 0
        ) AS near,
        LATERAL (
            SELECT * FROM pg_temp.trajseg_piece AS far
            WHERE ST_DWithin(far.geom, near.geom, near.radius) AND far.first > near.first
                AND abs(far.band - near.band) <= 1 + far.is_crowd::integer
            OFFSET 0
        ) AS far
        UNION ALL
        SELECT unnest(sharers), unnest(shared_with), true, 0, 0, false, 0, 0, 0, 1, 0, -1
        ORDER BY gap
    LOOP
        a := pair.a;
        WHILE parent[a] <> a LOOP
            parent[a] := parent[parent[a]];
            a := parent[a];
        END LOOP;
        b := pair.b;
        WHILE parent[b] <> b LOOP
            parent[b] := parent[parent[b]];
            b := parent[b];
        END LOOP;
        CONTINUE WHEN a = b;

        <<search>>
        FOR i IN pair.start..pair.stop LOOP
            CONTINUE WHEN NOT core[i];
            centre := cloud.spots[i] + point(pair.shift, 0);
            IF NOT pair.is_crowd THEN
                low := greatest(pair.first,
                    width_bucket(pair.base + centre[0] - pair.radius - cloud.slack, cloud.keys) + 1);
                high := least(pair.last, width_bucket(pair.base + centre[0] + pair.radius + cloud.slack, cloud.keys));
            ELSIF i < pair.start + 64 THEN
                low := pair.first;
                high := pair.last;
            ELSE
                pair.joined := sets_touch(
                    ARRAY(SELECT cloud.spots[k] + point(pair.shift, 0)
                          FROM generate_series(i, pair.stop) AS k WHERE core[k]),
                    cloud.spots[pair.first:pair.last], pair.radius, cloud.eps);
                EXIT;
            END IF;
            CONTINUE WHEN NOT circle(centre, pair.radius) @> ANY (cloud.spots[low:high]);
            FOR j IN low..high LOOP
                IF centre <-> cloud.spots[j] <= pair.radius AND core[j]
                    AND is_within(centre, cloud.spots[j], cloud.eps) THEN
                    pair.joined := true;
                    EXIT search;
                END IF;
            END LOOP;
        END LOOP;
        IF pair.joined THEN
            parent[greatest(a, b)] := least(a, b);
        END IF;
    END LOOP;

    FOR piece IN 1..cardinality(parent) LOOP
        parent[piece] := parent[parent[piece]];
    END LOOP;
    RETURN parent;
END $$;
