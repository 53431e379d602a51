-- Views of places and visits.

-- The parts of visits, stretched to meet at the start of the later trajectory.
CREATE OR REPLACE VIEW trajseg_data.visit_parts AS
SELECT v.id, v.place_id, v.previous_id, t.subject, t.name AS trajectory, span.*,
    greatest(span.left_at - t.ended_at, '0') + (
        SELECT coalesce(sum(g.ended_at - g.started_at), '0') FROM gaps g
        WHERE g.trajectory_id = t.id AND g.started_at >= span.arrived_at AND g.started_at < span.left_at
    ) AS unobserved_duration
FROM visits v JOIN trajectories t ON t.id = v.trajectory_id, LATERAL (
    SELECT CASE WHEN v.previous_id IS NULL THEN v.arrived_at ELSE t.started_at END AS arrived_at, coalesce((
        SELECT later.started_at FROM visits n JOIN trajectories later ON later.id = n.trajectory_id
        WHERE n.previous_id = v.id), v.left_at) AS left_at OFFSET 0) span;


-- The longest distance between two corners of a hull.
CREATE OR REPLACE FUNCTION trajseg_data.width_m(hull geometry) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    WITH corners AS MATERIALIZED (SELECT mercator(geom::point) AS xy FROM ST_DumpPoints(hull))
    SELECT round(max(metres_between(a.xy, b.xy))::numeric, 1) FROM corners a, corners b);


CREATE OR REPLACE VIEW trajseg_data.place_facts AS
SELECT p.id, d.name AS dataset, u.subject, p.name, totals.n_visits, totals.n_subjects, p.n_points, totals.time_spent,
    totals.first_seen, totals.last_seen, p.centre, p.area, totals.unobserved_duration, width_m(p.hull) AS width_m
FROM places p
JOIN datasets d ON d.id = p.dataset_id
LEFT JOIN place_subjects u ON u.id = p.scope
LEFT JOIN LATERAL (
    SELECT count(*) FILTER (WHERE v.previous_id IS NULL) AS n_visits, count(DISTINCT v.subject) AS n_subjects,
        justify_hours(sum(v.left_at - v.arrived_at)) AS time_spent, min(v.arrived_at) AS first_seen,
        max(v.left_at) AS last_seen, justify_hours(sum(v.unobserved_duration)) AS unobserved_duration
    FROM visit_parts v WHERE v.place_id = p.id) totals ON true
WHERE p.n_points > 0;


CREATE OR REPLACE VIEW trajseg.places AS
SELECT id, dataset, subject, name, n_visits, n_subjects, n_points, time_spent, first_seen, last_seen, centre AS geom,
    unobserved_duration, width_m
FROM place_facts;
COMMENT ON VIEW trajseg.places IS
    'One row a place, at its centre. subject is NULL where places are shared. Name one with UPDATE.';


CREATE OR REPLACE VIEW trajseg.place_areas AS
SELECT id, dataset, subject, name, n_visits, n_subjects, n_points, time_spent, first_seen, last_seen,
    ST_Area(area::geography) AS area_m2, area AS geom, unobserved_duration, width_m
FROM place_facts;
COMMENT ON VIEW trajseg.place_areas IS
    'Each place as a polygon: the convex hull of its points, widened by half of eps.';


CREATE OR REPLACE VIEW trajseg.visits AS
SELECT v.id, d.name AS dataset, v.place_id, p.name AS place, v.subject, v.trajectory, v.arrived_at, whole.left_at,
    whole.left_at - v.arrived_at AS duration, p.centre AS geom, whole.unobserved_duration
FROM visit_parts v
JOIN places p ON p.id = v.place_id
JOIN datasets d ON d.id = p.dataset_id
LEFT JOIN LATERAL (
    WITH RECURSIVE parts AS (
        SELECT v.id, v.left_at, v.unobserved_duration
        UNION ALL
        SELECT n.* FROM parts, LATERAL (
            SELECT id, left_at, unobserved_duration FROM visit_parts WHERE previous_id = parts.id LIMIT 1) n)
    SELECT max(left_at) AS left_at, justify_hours(sum(unobserved_duration)) AS unobserved_duration FROM parts
) whole ON true
WHERE v.previous_id IS NULL;
COMMENT ON VIEW trajseg.visits IS
    'Each unbroken spell of a subject in a place, at the place''s centre, with the trajectory that it begins in. '
    'unobserved_duration is the part of duration in gaps or between trajectories.';


-- A visit may reach into a trajectory from the one before it.
CREATE OR REPLACE FUNCTION trajseg_data.place_at(trajectory_id integer, instant timestamptz)
RETURNS TABLE (id bigint, name text) LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT p.id, p.name
    FROM (
        SELECT v.place_id, v.left_at
        FROM unnest(ARRAY[trajectory_id, (SELECT n.trajectory_id FROM successions n WHERE n.next_id = place_at.trajectory_id)])
            AS own (id), LATERAL (
            SELECT * FROM visits v WHERE v.trajectory_id = own.id AND v.arrived_at <= instant
            ORDER BY v.arrived_at DESC LIMIT 1) v
        ORDER BY v.arrived_at DESC LIMIT 1) v
    JOIN places p ON p.id = v.place_id WHERE instant <= v.left_at;
END;

CREATE OR REPLACE VIEW trajseg.segment_places AS
SELECT s.id, d.name AS dataset, t.subject, t.name AS trajectory, s.label, s.started_at, s.ended_at,
    origin.id AS start_place_id, origin.name AS start_place, destination.id AS end_place_id,
    destination.name AS end_place, s.geom
FROM segments s
JOIN segmentations n ON n.id = s.segmentation_id AND n.is_current
JOIN datasets d ON d.id = n.dataset_id
JOIN trajectories t ON t.id = s.trajectory_id AND t.dataset_id = d.id
LEFT JOIN place_at(s.trajectory_id, s.span_from) origin ON true
LEFT JOIN place_at(s.trajectory_id, s.span_until) destination ON true;
COMMENT ON VIEW trajseg.segment_places IS
    'By segment id: the places being visited where the segment''s line starts and ends, NULL where there is none.';


CREATE OR REPLACE VIEW trajseg.place_parameters AS
SELECT d.id, d.name AS dataset, s.method, s.source, s.label, s.is_shared, s.eps_m, s.min_points,
    s.options ? 'eps_m' AS eps_was_given, s.options ? 'min_points' AS min_points_was_given, s.k, s.knee_m,
    (m.summary ->> 'radius_m')::float8 AS stay_radius_m,
    (m.summary ->> 'min_duration_s')::float8 * interval '1 second' AS min_stay,
    places_are_stale(d.id)
        OR EXISTS (SELECT FROM stale_ranges r WHERE r.segmentation_id = s.segmentation_id) AS is_stale,
    has_anchors(s) AS has_anchors,
    (SELECT max(subject_eps_m(s, u.stay_radius_m)) FROM place_subjects u WHERE u.dataset_id = d.id) AS max_eps_m
FROM place_settings s
JOIN datasets d ON d.id = s.dataset_id
LEFT JOIN models_in_force m ON m.segmentation_id = s.segmentation_id AND s.source = 'stays';
COMMENT ON VIEW trajseg.place_parameters IS 'How each dataset''s places are found. knee_m is eps before its bounds.';


CREATE OR REPLACE VIEW trajseg.k_distances AS
SELECT d.id * 10000::bigint + curve.rank AS id, d.name AS dataset, s.k, curve.rank,
    curve.rank::float8 / cardinality(s.k_distances_m) AS share, curve.distance_m
FROM place_settings s
JOIN datasets d ON d.id = s.dataset_id
CROSS JOIN unnest(s.k_distances_m) WITH ORDINALITY AS curve (distance_m, rank);
COMMENT ON VIEW trajseg.k_distances IS
    'The scree curve behind eps: the distances of up to 2,000 sampled points to their kth neighbour, rising.';
