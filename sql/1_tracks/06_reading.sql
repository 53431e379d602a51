-- Fixes out to the driver, and geometries back in.

-- The fixes in ranges of times, both ends included, as arrays in binary form, which the driver reads without
-- parsing. ranges numbers each fix's range from 1, and adds the range count once if the fix is invalid, or
-- twice if it is a spike. measurements has one array a slot. No order is promised.
CREATE OR REPLACE FUNCTION trajseg_data.read_point_rows(
    dataset_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[], slots integer[],
    OUT ranges bytea, OUT times bytea, OUT lons bytea, OUT lats bytea, OUT measurements bytea[]
) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off SET enable_bitmapscan = off
SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
BEGIN
    EXECUTE format($query$
        SELECT array_send(array_agg(r.position::int + CASE WHEN p.is_invalid THEN $5 WHEN p.is_spike THEN 2 * $5 ELSE 0 END)),
            array_send(array_agg(p.time)), array_send(array_agg(ST_X(p.geom))), array_send(array_agg(ST_Y(p.geom))),
            ARRAY[%s]::bytea[]
        FROM unnest($2, $3, $4) WITH ORDINALITY AS r (trajectory_id, first, last, position)
        JOIN points p ON p.dataset_id = $1 AND p.trajectory_id = r.trajectory_id AND p.time BETWEEN r.first AND r.last
        $query$,
        (SELECT string_agg(format('array_send(array_agg(coalesce(p.measurements[%s], ''NaN'')))', slot), ', ')
         FROM unnest(slots) AS slot))
    INTO ranges, times, lons, lats, measurements
    USING dataset_id, trajectory_ids, froms, untils, cardinality(trajectory_ids);
END $$;


-- The time of the nth good fix before an instant, or after it for a negative n; past the end, the far limit.
CREATE OR REPLACE FUNCTION trajseg_data.nth_fix_before(
    dataset_id integer, trajectory_id integer, instant timestamptz, n bigint
) RETURNS timestamptz LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_sort = off
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    IF n > 0 THEN
        RETURN coalesce((
            SELECT p.time FROM points p
            WHERE p.dataset_id = dataset_id AND p.trajectory_id = trajectory_id AND p.time < instant
                AND NOT (p.is_invalid OR p.is_spike)
            ORDER BY p.time DESC OFFSET n - 1 LIMIT 1), earliest());
    END IF;
    RETURN coalesce((
        SELECT p.time FROM points p
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = trajectory_id AND p.time > instant
            AND NOT (p.is_invalid OR p.is_spike)
        ORDER BY p.time OFFSET -n - 1 LIMIT 1), latest());
END $$;


-- A short trajectory is read whole in less time than it takes to find the part that matters.
CREATE OR REPLACE FUNCTION trajseg_data.is_worth_planning(n_points bigint) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN n_points > 150;


-- Roughly how many of a trajectory's fixes lie in a range of times, without counting them.
CREATE OR REPLACE FUNCTION trajseg_data.estimate_points(t trajseg_data.trajectories, first timestamptz, last timestamptz)
RETURNS float8 LANGUAGE sql STABLE PARALLEL SAFE
RETURN 1 + t.n_points * greatest(0, date_part('epoch', least(last, t.ended_at) - greatest(first, t.started_at)))
    / greatest(date_part('epoch', t.ended_at - t.started_at), 1e-6);


-- Part number n of many that lie end to end in one value, with bounds as numpy has them. NULL if it is empty.
CREATE OR REPLACE FUNCTION trajseg_data.nth_part(packed bytea, bounds bigint[], n bigint) RETURNS bytea
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN bounds[n + 1] > bounds[n] THEN
    substring(packed, bounds[n]::int + 1, (bounds[n + 1] - bounds[n])::int) END;

CREATE OR REPLACE FUNCTION trajseg_data.nth_geometry(packed bytea, bounds bigint[], n bigint) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ST_GeomFromWKB(nth_part(packed, bounds, n), 4326);
