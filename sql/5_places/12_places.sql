-- Asking for places, and dropping them.

-- Checks the options and spells them out, but for a method that was not given. Where none is given, upkeep such as a
-- rebuild means the stored ones.
CREATE OR REPLACE FUNCTION trajseg_data.resolve_place_options(
    dataset_id integer, is_upkeep boolean, INOUT method text, INOUT source text, INOUT label text,
    INOUT eps_m float8, INOUT min_points integer, INOUT shared boolean
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    stored place_settings := (SELECT s FROM place_settings s WHERE s.dataset_id = resolve_place_options.dataset_id);
BEGIN
    shared := shared IS TRUE;
    IF is_upkeep AND stored.method IS NOT NULL AND NOT shared
        AND num_nonnulls(method, source, label, eps_m, min_points) = 0 THEN
        SELECT coalesce(stored.options ->> 'method', nullif(stored.method, 'dbscan')), stored.source, stored.label,
            stored.options ->> 'eps_m', stored.options ->> 'min_points', stored.is_shared
        INTO method, source, label, eps_m, min_points, shared;
    END IF;
    method := lower(btrim(method));
    source := coalesce(lower(btrim(source)), CASE WHEN label IS NULL THEN 'stays' ELSE 'label' END);
    IF method NOT IN ('dbscan', 'djcluster') THEN
        RAISE 'There is no clustering method "%".', method USING HINT = 'Choose dbscan or djcluster.';
    ELSIF (source IN ('stays', 'slow', 'all', 'label')) IS NOT TRUE THEN
        RAISE 'There is no source "%".', source USING HINT = 'Choose stays, slow or all, or give a label.';
    ELSIF (source = 'label') <> (label IS NOT NULL) THEN
        RAISE 'Give either a source or a label: places come from one of them.';
    ELSIF eps_m NOT BETWEEN 0.1 AND 1e6 THEN
        RAISE 'eps must be between 0.1 and 1,000,000 metres, not %.', eps_m;
    END IF;
    PERFORM check_density(1, coalesce(min_points, 1));
END $$;


CREATE OR REPLACE PROCEDURE trajseg.find_places(
    dataset text, method text DEFAULT NULL, source text DEFAULT NULL, eps_m float8 DEFAULT NULL,
    min_points integer DEFAULT NULL, shared boolean DEFAULT false, label text DEFAULT NULL,
    rechoose boolean DEFAULT false, rebuild boolean DEFAULT false
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    dataset_id integer := dataset_id(dataset);
    options jsonb;
    source_id integer;
    known_labels text[];
BEGIN
    SELECT * INTO method, source, label, eps_m, min_points, shared
    FROM resolve_place_options(dataset_id, rechoose OR rebuild, method, source, label, eps_m, min_points, shared);
    PERFORM check_size(sum(t.n_points) / CASE source WHEN 'slow' THEN 2 ELSE 1 END) FROM trajectories t
    WHERE t.dataset_id = dataset_id AND source IN ('slow', 'all') GROUP BY CASE WHEN NOT shared THEN t.subject END;
    PERFORM lock_places(dataset_id);
    source_id := place_segmentation(dataset_id, source);
    IF source = 'label' THEN
        source_id := segmentation_id(dataset, NULL);
        known_labels := ARRAY(
            SELECT unnest(m.labels) FROM models_in_force m WHERE m.segmentation_id = source_id
            UNION SELECT l.name FROM labels l WHERE l.dataset_id = dataset_id ORDER BY 1);
        IF NOT EXISTS (SELECT FROM unnest(known_labels) AS known WHERE lower(known) = lower(tidy_label(label))) THEN
            RAISE 'Dataset "%" has no label "%".', dataset, label
                USING HINT = format('Its labels are: %s.', array_to_string(known_labels, ', '));
        END IF;
        label := (SELECT min(known) FROM unnest(known_labels) AS known WHERE lower(known) = lower(tidy_label(label)));
    ELSIF source = 'stays' AND source_id IS NULL THEN
        -- Finding stays takes Python. The job calls this again once it has them.
        CALL request(dataset, 'places', jsonb_build_object('method', method, 'eps_m', eps_m, 'min_points', min_points,
            'shared', shared, 'rechoose', rechoose, 'rebuild', rebuild));
        RETURN;
    END IF;
    IF EXISTS (SELECT FROM stale_ranges r WHERE r.segmentation_id = source_id) THEN
        RAISE WARNING 'Some fixes of dataset "%" are not segmented yet. Its places will follow at the next refresh.',
            dataset;
    END IF;

    options := jsonb_strip_nulls(jsonb_build_object(
        'method', method, 'eps_m', eps_m, 'min_points', min_points, 'stay_radius_m', (
            SELECT m.summary -> 'radius_m' FROM models_in_force m
            WHERE m.segmentation_id = source_id AND source = 'stays')));
    method := coalesce(method, 'dbscan');
    INSERT INTO place_settings AS p (dataset_id, method, source, label, is_shared, options)
    VALUES (dataset_id, method, source, label, shared, options)
    ON CONFLICT ON CONSTRAINT place_settings_pkey DO UPDATE
    SET (method, source, label, is_shared, options, eps_m, min_points, k, k_distances_m, knee_m)
        = (method, source, label, shared, options, NULL, NULL, NULL, NULL, NULL)
    WHERE rechoose OR (p.method, p.source, p.label, p.is_shared, p.options)
        IS DISTINCT FROM (method, source, label, shared, options);
    PERFORM update_places(dataset_id, FOUND OR rebuild IS TRUE);
END $$;
COMMENT ON PROCEDURE trajseg.find_places IS
    'Finds a dataset''s places and visits from its stays, slow fixes, all fixes or the fixes with one label. Called '
    'again with the same options it only catches up, unless rebuild (start over) or rechoose (with new parameters). '
    'Either of those alone keeps the stored options.';


CREATE OR REPLACE FUNCTION trajseg_data.delete_places(dataset_id integer) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT lock_places(dataset_id), update_statistics();
    DELETE FROM place_points WHERE scope = -dataset_id;
    DELETE FROM place_points p USING place_subjects u WHERE p.scope = u.id AND u.dataset_id = delete_places.dataset_id;
    DELETE FROM place_cells WHERE scope = -dataset_id;
    DELETE FROM place_cells c USING place_subjects u WHERE c.scope = u.id AND u.dataset_id = delete_places.dataset_id;
    DELETE FROM visits v USING places p WHERE p.id = v.place_id AND p.dataset_id = delete_places.dataset_id;
    DELETE FROM places p WHERE p.dataset_id = delete_places.dataset_id;
    DELETE FROM successions n USING trajectories t WHERE t.id = n.trajectory_id AND t.dataset_id = delete_places.dataset_id;
    DELETE FROM place_settings s WHERE s.dataset_id = delete_places.dataset_id;
    DELETE FROM place_changes c WHERE c.dataset_id = delete_places.dataset_id;
END;


CREATE OR REPLACE FUNCTION trajseg.drop_places(dataset text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    SELECT lock_dataset(dataset_id(dataset));
    SELECT delete_places(dataset_id(dataset));
    SELECT delete_segmentation(n.id) FROM segmentations n WHERE n.dataset_id = dataset_id(dataset) AND n.is_internal;
END;
COMMENT ON FUNCTION trajseg.drop_places IS
    'Deletes a dataset''s places, with their names and visits. A refresh no longer looks for them.';
