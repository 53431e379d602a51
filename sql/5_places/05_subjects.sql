-- What is chosen for each subject: its median speed, and the stay radius that its eps comes from.

-- What was chosen from so many fixes is chosen again at twice or half as many. All that work together costs no
-- more than two runs on the final data.
CREATE OR REPLACE FUNCTION trajseg_data.is_outgrown(chosen_from bigint, n_points numeric) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (n_points < 2 * chosen_from AND chosen_from < 2 * n_points) IS NOT TRUE;


-- The median radius of the stays of some trajectories. It is rounded to the least radius times a power of two, so
-- that like devices get the same one and are clustered together. NULL if there are no stays.
CREATE OR REPLACE FUNCTION trajseg_data.usual_stay_radius_m(s trajseg_data.place_settings, trajectory_ids integer[])
RETURNS float8 LANGUAGE sql STABLE
RETURN coalesce(fixed_stay_radius_m(s.segmentation_id), (
    SELECT least_m * 2 ^ round(ln(percentile_disc(0.5) WITHIN GROUP (ORDER BY g.radius_m) / least_m) / ln(2))
    FROM segments g, (
        SELECT (summary ->> 'radius_m')::float8 AS least_m FROM models_in_force
        WHERE segmentation_id = s.segmentation_id) model
    WHERE g.segmentation_id = s.segmentation_id AND g.trajectory_id = ANY (trajectory_ids) AND g.is_stay
    GROUP BY least_m));


-- Chooses anew for the subjects in `ranges` that have outgrown their values, and returns their trajectories. It
-- is read_place_source() that works out the median speeds.
CREATE OR REPLACE FUNCTION trajseg_data.renew_place_subjects(
    s trajseg_data.place_settings, ranges trajseg_data.place_range[]
) RETURNS integer[] LANGUAGE sql
BEGIN ATOMIC
    WITH changed AS MATERIALIZED (
        SELECT subject, sum(n_points) AS n_points, array_agg(id) AS trajectory_ids FROM trajectories
        WHERE dataset_id = s.dataset_id GROUP BY subject HAVING bool_or(id IN (SELECT trajectory_id FROM unnest(ranges)))
    ), renewed AS (
        UPDATE place_subjects u SET chosen_from = c.n_points, slow_mps = NULL,
            stay_radius_m = CASE WHEN s.source = 'stays' THEN usual_stay_radius_m(s, c.trajectory_ids) END
        FROM changed c
        WHERE u.dataset_id = s.dataset_id AND u.subject = c.subject AND s.source IN ('stays', 'slow')
            AND (s.eps_m IS NULL OR is_outgrown(u.chosen_from, c.n_points) OR s.source = 'stays'
                AND u.stay_radius_m IS NULL AND usual_stay_radius_m(s, c.trajectory_ids) IS NOT NULL)
        RETURNING c.trajectory_ids
    )
    SELECT ARRAY(SELECT unnest(trajectory_ids) FROM renewed);
END;


-- A subject's own places have its own eps, so a noisy tag does not widen those of GPS collars.
CREATE OR REPLACE FUNCTION trajseg_data.subject_eps_m(s trajseg_data.place_settings, stay_radius_m float8)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN s.is_shared OR s.options ? 'eps_m' OR s.source <> 'stays' THEN s.eps_m
    ELSE stay_eps_m(s, coalesce(stay_radius_m, (s.options ->> 'stay_radius_m')::float8)) END;
