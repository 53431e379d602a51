-- Views of places and visits, and naming places.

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


CREATE OR REPLACE FUNCTION trajseg_data.rename_place() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF to_jsonb(NEW) - 'name' <> to_jsonb(OLD) - 'name' THEN
        RAISE 'Only the name of a place can be changed: the rest comes from the tracks.';
    END IF;
    NEW.name := nullif(btrim(NEW.name), '');
    UPDATE places SET name = NEW.name WHERE id = OLD.id;
    RETURN CASE WHEN FOUND THEN NEW END;
END $$;

CREATE OR REPLACE TRIGGER rename INSTEAD OF UPDATE ON trajseg.places FOR EACH ROW EXECUTE FUNCTION rename_place();
CREATE OR REPLACE TRIGGER rename INSTEAD OF UPDATE ON trajseg.place_areas FOR EACH ROW EXECUTE FUNCTION rename_place();


CREATE OR REPLACE FUNCTION trajseg_data.name_places_inside(
    dataset text, names text[], outlines geometry[], overwrite boolean
) RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    named_id integer := dataset_id(dataset);
    n_named bigint;
BEGIN
    PERFORM refuse_geometry(outline) FROM unnest(outlines) AS outline WHERE ST_SRID(outline) = 0;
    IF EXISTS (SELECT FROM unnest(outlines) AS outline WHERE ST_Dimension(outline) < 2 AND NOT ST_IsEmpty(outline)) THEN
        RAISE 'Places are named from polygons, but the query gives points or lines.' USING HINT = 'Buffer them first.';
    END IF;
    UPDATE places p SET name = best.name
    FROM (
        SELECT DISTINCT ON (inside.id) inside.id, btrim(given.name) AS name
        FROM unnest(names, outlines) AS given (name, outline),
            LATERAL (SELECT ST_MakeValid(ST_Transform(outline, 4326)) AS polygon OFFSET 0) _,
            LATERAL (SELECT id FROM places WHERE dataset_id = named_id AND ST_Intersects(polygon, centre)) inside
        WHERE btrim(given.name) <> '' ORDER BY inside.id, ST_Area(polygon), given.name) best
    WHERE p.id = best.id AND p.n_points > 0 AND (p.name IS NULL OR overwrite AND p.name <> best.name);
    GET DIAGNOSTICS n_named = ROW_COUNT;
    RETURN n_named;
END $$;


CREATE OR REPLACE FUNCTION trajseg.name_places(dataset text, polygons_sql text, overwrite boolean DEFAULT false)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    n_named bigint;
BEGIN
    EXECUTE pg_catalog.format(
        'SELECT trajseg_data.name_places_inside($1, pg_catalog.array_agg(name::text),
            pg_catalog.array_agg(trajseg_data.as_geometry(geom)), $2) FROM %s AS polygons_sql',
        trajseg_data.subquery(polygons_sql))
    INTO n_named USING dataset, overwrite;
    RETURN n_named;
END $$;
COMMENT ON FUNCTION trajseg.name_places IS
    'Names each place after the smallest polygon that holds its centre, and returns how many. The query gives name '
    'and geom, in any SRID. Places that have a name keep it unless overwrite.';
