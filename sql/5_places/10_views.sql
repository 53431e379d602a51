-- Views of places and visits.

CREATE OR REPLACE VIEW trajseg_data.place_facts AS
SELECT p.id, d.name AS dataset, u.subject, p.name, totals.n_visits, totals.n_subjects, p.n_points, totals.time_spent,
    totals.first_seen, totals.last_seen, p.centre, p.area
FROM places p
JOIN datasets d ON d.id = p.dataset_id
LEFT JOIN place_subjects u ON u.id = p.scope
LEFT JOIN LATERAL (
    SELECT count(*) AS n_visits,
        count(DISTINCT (SELECT subject FROM trajectories WHERE id = v.trajectory_id)) AS n_subjects,
        justify_hours(sum(v.left_at - v.arrived_at)) AS time_spent, min(v.arrived_at) AS first_seen,
        max(v.left_at) AS last_seen
    FROM visits v WHERE v.place_id = p.id) totals ON true
WHERE p.n_points > 0;


CREATE OR REPLACE VIEW trajseg.places AS
SELECT id, dataset, subject, name, n_visits, n_subjects, n_points, time_spent, first_seen, last_seen, centre AS geom
FROM place_facts;
COMMENT ON VIEW trajseg.places IS
    'One row a place, at its centre. subject is NULL where places are shared. Name one with UPDATE.';


CREATE OR REPLACE VIEW trajseg.place_areas AS
SELECT id, dataset, subject, name, n_visits, n_subjects, n_points, time_spent, first_seen, last_seen,
    ST_Area(area::geography) AS area_m2, area AS geom
FROM place_facts;
COMMENT ON VIEW trajseg.place_areas IS
    'Each place as a polygon: the convex hull of its points, widened by half of eps.';


CREATE OR REPLACE VIEW trajseg.visits AS
SELECT v.id, d.name AS dataset, v.place_id, p.name AS place, t.subject, t.name AS trajectory, v.arrived_at, v.left_at,
    v.left_at - v.arrived_at AS duration, p.centre AS geom
FROM visits v
JOIN places p ON p.id = v.place_id
JOIN datasets d ON d.id = p.dataset_id
JOIN trajectories t ON t.id = v.trajectory_id;
COMMENT ON VIEW trajseg.visits IS
    'Each unbroken spell in a place, from its first fix to its last, at the place''s centre.';


CREATE OR REPLACE FUNCTION trajseg_data.place_at(trajectory_id integer, instant timestamptz)
RETURNS TABLE (id bigint, name text) LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT p.id, p.name
    FROM (
        SELECT v.place_id, v.left_at FROM visits v
        WHERE v.trajectory_id = place_at.trajectory_id AND v.arrived_at <= instant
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
        OR EXISTS (SELECT FROM stale_ranges r WHERE r.segmentation_id = s.segmentation_id) AS is_stale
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
