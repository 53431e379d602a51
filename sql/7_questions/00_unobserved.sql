-- Unobserved time: the part of some stretch of a trajectory that lies in its gaps.

CREATE OR REPLACE FUNCTION trajseg_data.gaps_during(trajectory_id integer, first timestamptz, last timestamptz)
RETURNS tstzmultirange LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT coalesce(range_agg(tstzrange(g.started_at, g.ended_at) * tstzrange(first, last)), '{}') FROM gaps g
    WHERE g.trajectory_id = gaps_during.trajectory_id AND g.started_at < last
        -- A bound for the index: gaps never overlap, so only one that starts earlier can reach in.
        AND g.started_at >= (
            SELECT coalesce(max(o.started_at), first) FROM gaps o
            WHERE o.trajectory_id = gaps_during.trajectory_id AND o.started_at <= first);
END;


CREATE OR REPLACE FUNCTION trajseg_data.total_duration(times tstzmultirange) RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT coalesce(sum(upper(part) - lower(part)), '0') FROM unnest(times) AS part);
