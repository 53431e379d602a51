-- The packed copy of the points, with the survey's verdicts. It is true of every trajectory that has no unsurveyed times.
-- The functions that read it return blocks end to end: the number (from 1) of each one's range, its number of fixes,
-- their records, and their measurements in the slots that are asked for. No order is promised.

-- A block's measurements lie slot after slot, 8 bytes each. Slots that it lacks are all ones, which is NaN.
CREATE OR REPLACE FUNCTION trajseg_data.packed_slots(measurements bytea, n_fixes integer, slots integer[]) RETURNS bytea
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    SELECT string_agg(coalesce(
        nullif(substring(measurements, (slot - 1) * 8 * n_fixes + 1, 8 * n_fixes), ''), decode(repeat('ff', 8 * n_fixes), 'hex')), '')
    FROM unnest(slots) AS slot);

CREATE OR REPLACE FUNCTION trajseg_data.n_packed(fixes bytea) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN length(fixes) / 26;  -- the size of a record in db/points.py


-- The blocks that overlap ranges of times. No row if some are out of date, unless that is allowed.
CREATE OR REPLACE FUNCTION trajseg_data.read_packed(
    trajectory_ids integer[], froms timestamptz[], untils timestamptz[], slots integer[], may_be_stale boolean
) RETURNS TABLE (ranges bytea, sizes bytea, fixes bytea, measurements bytea) LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT SET jit = off
SET enable_seqscan = off SET enable_bitmapscan = off AS $$  -- the index gives blocks in order, which spares a sort
BEGIN
    IF NOT may_be_stale AND EXISTS (
        SELECT FROM trajectories t WHERE t.id = ANY (trajectory_ids) AND t.unsurveyed_from IS NOT NULL
    ) THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT array_send(array_agg(r.position)), array_send(array_agg(n_packed(b.fixes))), string_agg(b.fixes, ''),
            string_agg(packed_slots(b.measurements, n_packed(b.fixes), slots), '') FILTER (WHERE slots <> '{}')
        FROM unnest(trajectory_ids, froms, untils) WITH ORDINALITY AS r (trajectory_id, first, last, position)
        CROSS JOIN LATERAL (
            SELECT p.fixes, p.measurements FROM packed_points p
            WHERE p.trajectory_id = r.trajectory_id AND p.ended_at >= r.first AND p.started_at <= r.last
            OFFSET 0) b;
END $$;


-- Deletes the blocks that overlap the ranges, and returns them.
CREATE OR REPLACE FUNCTION trajseg_data.remove_packed(
    trajectory_ids integer[], froms timestamptz[], untils timestamptz[], slots integer[]
) RETURNS TABLE (ranges bytea, sizes bytea, fixes bytea, measurements bytea) LANGUAGE sql SET jit = off
SET enable_seqscan = off  -- look each range up in the index, even if the table was empty when it was analyzed
BEGIN ATOMIC
    WITH removed AS (
        DELETE FROM packed_points p
        USING unnest(trajectory_ids, froms, untils) WITH ORDINALITY AS r (trajectory_id, first, last, position), LATERAL (
            SELECT o.ctid AS address FROM packed_points o
            WHERE o.trajectory_id = r.trajectory_id AND o.ended_at >= r.first AND o.started_at <= r.last OFFSET 0) hit
        WHERE p.ctid = hit.address
        RETURNING r.position, p.fixes, p.measurements
    )
    SELECT array_send(array_agg(b.position)), array_send(array_agg(n_packed(b.fixes))), string_agg(b.fixes, ''),
        string_agg(packed_slots(b.measurements, n_packed(b.fixes), slots), '')
    FROM removed b;
END;


CREATE OR REPLACE FUNCTION trajseg_data.add_packed(
    trajectory_ids integer[], starts timestamptz[], ends timestamptz[],
    fixes bytea, fix_bounds bigint[], measurements bytea, measurement_bounds bigint[]
) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO packed_points (trajectory_id, started_at, ended_at, fixes, measurements)
    SELECT b.trajectory_id, b.started_at, b.ended_at, nth_part(add_packed.fixes, fix_bounds, b.n),
        nth_part(add_packed.measurements, measurement_bounds, b.n)
    FROM unnest(trajectory_ids, starts, ends) WITH ORDINALITY AS b (trajectory_id, started_at, ended_at, n);
END;
