-- Trips: from one visit of a subject to its next.

-- Each subject's spells in the ports, with the silences that it spent there. A spell at the start or end of all
-- that is known of a subject may have lasted any time, so it is left open.
CREATE OR REPLACE FUNCTION trajseg_data.port_calls(dataset text, names text[], geoms geometry[], radius_m float8)
RETURNS TABLE (subject text, port text, during tstzrange) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH own AS MATERIALIZED (
        SELECT * FROM trajectories t WHERE t.dataset_id = (SELECT dataset_id(dataset)) AND t.n_points > 0
    ), silences AS MATERIALIZED (
        SELECT t.subject, t.dataset_id, n.next_id, e.*
        FROM own t JOIN (
            SELECT * FROM find_successions(dataset_id(dataset), ARRAY(SELECT DISTINCT o.subject FROM own o))
            UNION ALL
            SELECT g.trajectory_id, g.trajectory_id, g.started_at, g.ended_at FROM gaps g
            WHERE g.trajectory_id = ANY (ARRAY(SELECT o.id FROM own o))) n ON n.trajectory_id = t.id,
        silence_ends(t.dataset_id, t.id, n.next_id, n.ended_at, n.resumed_at) e
    ), ports AS MATERIALIZED (
        SELECT z.name, ST_Union(zone_outline(z.geom, coalesce(radius_m, 0))) AS outline
        FROM unnest(names, geoms) AS z (name, geom) GROUP BY z.name
    ), spells AS (
        SELECT t.subject, z.zone, z.during
        FROM time_in_zones(dataset, names, geoms, radius_m, NULL, NULL) z JOIN own t ON t.id = z.trajectory_id
        UNION ALL
        SELECT e.subject, p.name, tstzrange(e.first, e.last)
        FROM ports p, (
            SELECT *, on_globe(from_xy) AS origin, on_globe(to_xy) AS destination,
                on_globe(resting_position(dataset_id, next_id, first, from_xy, last, to_xy, 0)) AS rest
            FROM silences OFFSET 0) e
        WHERE ST_Intersects(p.outline, e.origin) AND ST_Intersects(p.outline, e.destination)
            OR ST_Intersects(p.outline, e.rest)
    )
    SELECT s.subject, s.zone, tstzrange(
        CASE WHEN lower(s.during) > known.started_at THEN lower(s.during) ELSE earliest() END,
        CASE WHEN upper(s.during) < known.ended_at THEN upper(s.during) ELSE latest() END)
    FROM (SELECT l.subject, l.zone, unnest(range_agg(l.during)) AS during FROM spells l GROUP BY 1, 2) s
    JOIN (SELECT o.subject, min(o.started_at) AS started_at, max(o.ended_at) AS ended_at FROM own o GROUP BY 1) known
        USING (subject);
END;


-- Visits to the ports of a user's query, or else to the dataset's places. For that query, it keeps the caller's
-- search_path, and allows the joins that trips() turns off.
CREATE OR REPLACE FUNCTION trajseg_data.trip_visits(dataset text, ports_sql text, radius_m float8)
RETURNS TABLE (subject text, place_id bigint, name text, arrived_at timestamptz, left_at timestamptz)
LANGUAGE plpgsql STABLE SET enable_nestloop = on SET enable_mergejoin = on AS $$
#variable_conflict use_variable
BEGIN
    IF ports_sql IS NOT NULL THEN
        RETURN QUERY SELECT v.subject, NULL::bigint, v.port, lower(v.during), upper(v.during)
        FROM trajseg_data.read_zones(ports_sql) z, trajseg_data.port_calls(dataset, z.names, z.geoms, radius_m) v;
    ELSIF trajseg_data.dataset_id(dataset) IN (SELECT p.dataset_id FROM trajseg_data.place_settings p) THEN
        RETURN QUERY SELECT v.subject, v.place_id, v.place, v.arrived_at, v.left_at
        FROM trajseg.visits v WHERE v.dataset = dataset;
    ELSE
        RAISE 'Dataset "%" has no places.', dataset USING HINT = 'CALL trajseg.find_places first, or give ports_sql.';
    END IF;
END $$;


-- What a trajectory did between two instants, a row a segment. steps_m is only for a segment that reaches beyond
-- them. The settings keep it on the index of segments.
CREATE OR REPLACE FUNCTION trajseg_data.totals_during(
    dataset_id integer, segmentation_id integer, trajectory_id integer, since timestamptz, before timestamptz
) RETURNS TABLE (
    id bigint, label text, span_from timestamptz, span_until timestamptz, length_m float8, duration interval,
    steps_m float8
) LANGUAGE sql STABLE SET enable_seqscan = off SET enable_sort = off ROWS 3
BEGIN ATOMIC
    SELECT s.id, s.label, s.span_from, s.span_until, s.length_m, least(s.span_until, before) - greatest(s.span_from, since),
        CASE WHEN s.span_from < since OR s.span_until > before
            THEN metres_during(dataset_id, s.trajectory_id, greatest(s.span_from, since), least(s.span_until, before)) END
    FROM segments s
    WHERE s.segmentation_id = totals_during.segmentation_id AND s.trajectory_id = totals_during.trajectory_id
        AND s.span_from < before AND s.span_until > since
        -- Bounds for the index: the starts of the segments just outside the range.
        AND s.started_at BETWEEN
            (SELECT coalesce(max(o.started_at), earliest()) FROM segments o WHERE o.started_at <= since
                AND o.segmentation_id = totals_during.segmentation_id AND o.trajectory_id = totals_during.trajectory_id)
            AND (SELECT coalesce(min(o.started_at), latest()) FROM segments o WHERE o.started_at >= before
                AND o.segmentation_id = totals_during.segmentation_id AND o.trajectory_id = totals_during.trajectory_id);
END;


-- The planner cannot know how many visits there are, so it is made to join them by hashing.
CREATE OR REPLACE FUNCTION trajseg.trips(
    dataset text, ports_sql text DEFAULT NULL, radius_m float8 DEFAULT 0, min_stay interval DEFAULT '0'
) RETURNS TABLE (
    subject text, origin text, destination text, departed_at timestamptz, arrived_at timestamptz, duration interval,
    length_m float8, hours_by_label jsonb, origin_id bigint, destination_id bigint, unobserved_duration interval
) LANGUAGE sql STABLE SET jit = off SET work_mem = '64MB' SET enable_nestloop = off SET enable_mergejoin = off
BEGIN ATOMIC
    WITH long_visits AS MATERIALIZED (
        -- Ports may overlap, so a trip starts at the latest departure so far.
        SELECT v.*, max(v.left_at) OVER (
            PARTITION BY v.subject ORDER BY v.arrived_at, v.name ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS departed_at
        FROM trip_visits(dataset, ports_sql, radius_m) v
        WHERE v.left_at - v.arrived_at >= coalesce(min_stay, '0')
    ), trips AS MATERIALIZED (
        SELECT DISTINCT ON (b.subject, b.arrived_at) b.subject, a.name AS origin, b.name AS destination, b.departed_at,
            b.arrived_at, a.place_id AS origin_id, b.place_id AS destination_id,
            dense_rank() OVER (PARTITION BY b.subject ORDER BY b.arrived_at) AS number
        FROM long_visits b JOIN long_visits a ON (a.subject, a.left_at) = (b.subject, b.departed_at)
        WHERE b.departed_at < b.arrived_at ORDER BY b.subject, b.arrived_at, a.name
    ), events AS (
        SELECT l.subject, e.at, e.arrivals, e.departures, NULL::integer AS trajectory_id
        FROM trips l, LATERAL (VALUES (l.departed_at, 0, 1), (l.arrived_at, 1, 0)) AS e (at, arrivals, departures)
        UNION ALL
        SELECT t.subject, unnest(ARRAY[t.started_at, t.ended_at]), 0, 0, t.id
        FROM trajectories t WHERE t.dataset_id = (SELECT dataset_id(dataset)) AND t.n_points > 0
    ), trip_trajectories AS MATERIALIZED (
        -- A trajectory shares time with the trips that arrive after its start and depart before its end.
        SELECT c.subject, c.trajectory_id, generate_series(min(c.arrived) + 1, max(c.departed)) AS number
        FROM (SELECT e.subject, e.trajectory_id, sum(e.arrivals) OVER so_far AS arrived,
            sum(e.departures) OVER so_far AS departed
              FROM events e WINDOW so_far AS (PARTITION BY e.subject ORDER BY e.at)) c
        WHERE c.trajectory_id IS NOT NULL GROUP BY c.subject, c.trajectory_id
    ), legs AS MATERIALIZED (
        SELECT * FROM trips JOIN trip_trajectories USING (subject, number)
    ), parts AS MATERIALIZED (
        SELECT l.subject, l.number, l.trajectory_id, s.* FROM legs l, totals_during(
            (SELECT dataset_id(dataset)), (SELECT segmentation_id(dataset, NULL)), l.trajectory_id,
            l.departed_at, l.arrived_at) s
    ), split_segments AS MATERIALIZED (
        -- Each is measured once, however many trips share it.
        SELECT p.id, metres_during((SELECT dataset_id(dataset)), p.trajectory_id, p.span_from, p.span_until) AS steps_m
        FROM parts p WHERE p.steps_m IS NOT NULL GROUP BY p.id, p.trajectory_id, p.span_from, p.span_until
    ), totals AS (
        SELECT p.subject, p.number, coalesce(p.label, '') AS label, sum(p.duration) AS duration,
            sum(CASE WHEN whole.id IS NULL THEN p.length_m ELSE share_of_length(
                p.length_m, p.steps_m, whole.steps_m, p.duration, p.span_until - p.span_from) END) AS length_m
        FROM parts p LEFT JOIN split_segments whole USING (id) GROUP BY 1, 2, 3
    ), observed AS (
        -- The time between a subject's trajectories is unobserved too, and time that two of them share counts once.
        SELECT l.subject, l.number, total_duration(range_agg(
            multirange(tstzrange(l.departed_at, l.arrived_at) * tstzrange(t.started_at, t.ended_at))
            - gaps_during(t.id, l.departed_at, l.arrived_at))) AS duration
        FROM legs l JOIN trajectories t ON t.id = l.trajectory_id GROUP BY 1, 2
    )
    SELECT l.subject, l.origin, l.destination, l.departed_at, l.arrived_at, l.arrived_at - l.departed_at, o.length_m,
        o.hours, l.origin_id, l.destination_id, justify_hours(l.arrived_at - l.departed_at - coalesce(seen.duration, '0'))
    FROM trips l LEFT JOIN (
        SELECT t.subject, t.number, sum(t.length_m) AS length_m, jsonb_object_agg(t.label, hours(t.duration)) AS hours
        FROM totals t GROUP BY 1, 2) o ON (o.subject, o.number) = (l.subject, l.number)
    LEFT JOIN observed seen ON (seen.subject, seen.number) = (l.subject, l.number)
    -- A gap between two visits to one place is no trip.
    WHERE o.hours IS NOT NULL OR (l.origin, l.origin_id) IS DISTINCT FROM (l.destination, l.destination_id)
    ORDER BY l.subject, l.number;
END;
COMMENT ON FUNCTION trajseg.trips IS
    'Each subject''s trips from one visit to the next, between the dataset''s places or the ports of a query that '
    'gives name and geom. Visits shorter than min_stay do not end a trip. unobserved_duration is the part of duration '
    'in gaps or between trajectories.';
