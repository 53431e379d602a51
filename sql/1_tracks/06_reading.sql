-- Fixes out to the driver, and geometries back in.

-- The fixes in ranges of times, both ends included, in binary form, which the driver reads without parsing. The
-- ranges lie end to end: the number of fixes in each, their times, their longitudes and latitudes in pairs, a byte
-- of flags each, and for each range its measurements slot by slot. If `text_key` is given, a last slot has the
-- position of that text among `codes`, counting from 0.
CREATE OR REPLACE FUNCTION trajseg_data.read_point_rows(
    dataset_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[], slots integer[],
    text_key text, codes text[], OUT sizes bytea, OUT times bytea, OUT lon_lats bytea, OUT flags bytea,
    OUT measurements bytea
) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off
SET enable_bitmapscan = off SET enable_seqscan = off AS $$  -- the index gives fixes in order, which spares a sort
BEGIN
    EXECUTE format($query$
        SELECT array_send(array_agg(f.n)), string_agg(f.times, ''), string_agg(f.lon_lats, ''), string_agg(f.flags, ''),
            string_agg((SELECT string_agg(one_slot, '') FROM unnest(f.by_slot) AS one_slot), '') FILTER (WHERE f.by_slot <> '{}')
        FROM unnest($2, $3, $4) AS r (trajectory_id, first, last), LATERAL (
            SELECT count(*) AS n, string_agg(timestamptz_send(p.time), '') AS times,
                string_agg(point_send(p.geom::point), '') AS lon_lats,
                string_agg(CASE WHEN p.is_invalid THEN '\x01' WHEN p.is_spike THEN '\x02' ELSE '\x00'::bytea END, '') AS flags,
                ARRAY[%s]::bytea[] AS by_slot
            FROM points p WHERE p.dataset_id = $1 AND p.trajectory_id = r.trajectory_id AND p.time BETWEEN r.first AND r.last) f
        $query$,
        (SELECT string_agg(format('string_agg(float8send(coalesce(%s, ''NaN'')), '''')', value), ', ') FROM (
            SELECT format('p.measurements[%s]', slot) FROM unnest(slots) AS slot
            UNION ALL SELECT '(array_position($6, upper(p.texts ->> $5)) - 1)::float8' WHERE text_key IS NOT NULL) _ (value)))
    INTO sizes, times, lon_lats, flags, measurements USING dataset_id, trajectory_ids, froms, untils, text_key, codes;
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
