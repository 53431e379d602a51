-- GPS counts weeks in ten bits, so an old receiver's clock may fall back by 1,024 weeks, or a multiple of that.

-- In hours, since days vary with the session's time zone.
CREATE OR REPLACE FUNCTION trajseg_data.rollover_period() RETURNS interval
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 1024 * 7 * interval '24 hours';


-- The trajectories with new rows from at least half a period before their latest fix. It reads only pg_temp.tallies,
-- so an ordinary load makes no further pass over its rows.
CREATE OR REPLACE FUNCTION trajseg_data.rollover_suspects() RETURNS integer[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ARRAY(
        SELECT n.trajectory_id FROM pg_temp.tallies n WHERE n.is_new GROUP BY n.trajectory_id
        HAVING greatest(max(n.last), (SELECT t.ended_at FROM trajectories t WHERE t.id = n.trajectory_id))
            - min(n.first) > rollover_period() / 2);
END $$;


-- An era is the fixes of a trajectory that lie the same whole number of periods, when rounded, before its latest.
-- Its rows are rejected if years of silence follow them, and if, moved forward by those periods, they carry on
-- from where the trajectory was. Data that truly spans the years has no such silence, or does not fit.
CREATE OR REPLACE FUNCTION trajseg_data.reject_rollovers(dataset_id integer, trajectory_ids integer[], suspects integer[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    cause constant text := 'GPS week rollover';
    gps_began constant timestamptz := '1980-01-06Z';
    longest_pause constant interval := '7 days';
    top_speed_mps constant float8 := 300;
    -- A clock that fell back stays there, so its later loads need not fit.
    known_ids constant integer[] := ARRAY(
        SELECT trajectory_ids[t.track] FROM pg_temp.given_tracks t WHERE t.name IN (
            SELECT r.content::jsonb ->> 'trajectory' FROM rejected_rows r
            WHERE r.dataset_id = dataset_id AND starts_with(r.reason, cause)));
BEGIN
    WITH fixes AS (
        SELECT trajectory_ids[g.track] AS id, g.time, g.lon_lat, true AS is_new FROM pg_temp.given_points g
        WHERE g.fault IS NULL AND NOT g.is_stored AND trajectory_ids[g.track] IN (SELECT unnest(suspects))
        UNION ALL
        SELECT p.trajectory_id, p.time, p.geom::point, false FROM points p
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = ANY (suspects)
    ), dated AS (
        SELECT f.*, round(hours(max(f.time) OVER (PARTITION BY f.id) - f.time) / hours(rollover_period())) AS era
        FROM fixes f
    ), steps AS (
        SELECT d.*, m.moved, d.era IS DISTINCT FROM lag(d.era) OVER w AS enters_era,
            m.moved - lag(m.moved) OVER w AS pause, lag(d.lon_lat) OVER w AS before
        FROM dated d, LATERAL (SELECT d.time + d.era * rollover_period() AS moved) m
        WINDOW w AS (PARTITION BY d.id ORDER BY m.moved, d.era)
    ), eras AS (
        SELECT s.id, s.era, min(s.time) AS first, max(s.time) AS last, bool_and(s.is_new) AS is_new,
            lead(min(s.time)) OVER (PARTITION BY s.id ORDER BY s.era DESC) - max(s.time) AS silence,
            -- A row whose corrected copy is there already does not count as a way in.
            count(*) FILTER (WHERE s.enters_era AND s.pause > '0') <= 1 AS is_one_run,
            bool_and(s.pause IS NOT NULL AND s.pause <= longest_pause AND s.moved - s.pause <= now()
                AND detour_m(s.before, s.lon_lat, NULL) <= top_speed_mps * (date_part('epoch', s.pause) + 1)
            ) FILTER (WHERE s.enters_era) AS carries_on,
            min(s.moved) > min(min(s.moved)) OVER (PARTITION BY s.id) AS comes_later
        FROM steps s GROUP BY s.id, s.era
    )
    UPDATE pg_temp.given_points g SET fault = format('%s: the clock fell back %s weeks, so add %s days to the time',
        cause, to_char(1024 * e.era, 'FM99,999'), to_char(7 * 1024 * e.era, 'FM99,999'))
    FROM eras e
    WHERE e.is_new AND e.first >= gps_began AND e.silence > rollover_period() / 2
        AND e.is_one_run AND (e.carries_on OR e.comes_later AND e.id = ANY (known_ids))
        AND g.fault IS NULL AND trajectory_ids[g.track] = e.id AND g.time BETWEEN e.first AND e.last;
END $$;
