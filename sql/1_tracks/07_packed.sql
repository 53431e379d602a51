-- The packed copy of the points. It is true of every trajectory that has no unsurveyed times.

-- The blocks that overlap ranges of times, end to end, with the number (from 1) of each one's range and its bytes.
-- No row if the copy cannot serve, and no order is promised.
CREATE OR REPLACE FUNCTION trajseg_data.read_packed(trajectory_ids integer[], froms timestamptz[], untils timestamptz[])
RETURNS TABLE (ranges bytea, sizes bytea, fixes bytea) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM trajectories t WHERE t.id = ANY (trajectory_ids) AND t.unsurveyed_from IS NOT NULL) THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT array_send(array_agg(r.position)), array_send(array_agg(length(b.fixes))), string_agg(b.fixes, '')
        FROM unnest(trajectory_ids, froms, untils) WITH ORDINALITY AS r (trajectory_id, first, last, position)
        CROSS JOIN LATERAL (
            SELECT p.fixes FROM packed_points p
            WHERE p.trajectory_id = r.trajectory_id AND p.ended_at >= r.first AND p.started_at <= r.last
            OFFSET 0) b;
END $$;


-- Deletes the blocks that overlap the ranges, and returns those that reach beyond them as read_packed() would.
CREATE OR REPLACE FUNCTION trajseg_data.remove_packed(trajectory_ids integer[], froms timestamptz[], untils timestamptz[])
RETURNS TABLE (ranges bytea, sizes bytea, fixes bytea) LANGUAGE sql
SET jit = off SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off
BEGIN ATOMIC
    WITH removed AS (
        DELETE FROM packed_points p
        USING unnest(trajectory_ids, froms, untils) WITH ORDINALITY AS r (trajectory_id, first, last, position)
        WHERE p.trajectory_id = r.trajectory_id AND p.ended_at >= r.first AND p.started_at <= r.last
        RETURNING r.position, CASE WHEN p.started_at < r.first OR p.ended_at > r.last THEN p.fixes END AS fixes
    )
    SELECT array_send(array_agg(b.position)), array_send(array_agg(length(b.fixes))), string_agg(b.fixes, '')
    FROM removed b WHERE b.fixes IS NOT NULL;
END;


CREATE OR REPLACE FUNCTION trajseg_data.add_packed(
    trajectory_ids integer[], starts timestamptz[], ends timestamptz[], fixes bytea, bounds bigint[]
) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO packed_points (trajectory_id, started_at, ended_at, fixes)
    SELECT b.trajectory_id, b.started_at, b.ended_at, nth_part(add_packed.fixes, bounds, b.n)
    FROM unnest(trajectory_ids, starts, ends) WITH ORDINALITY AS b (trajectory_id, started_at, ended_at, n);
END;
