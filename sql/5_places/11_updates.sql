-- Keeping places up to date: update_places() runs the steps of the files before this one, in their order.
--
-- Points can be too many for an array, so they pass through three temporary tables: place_pending, place_deleted
-- and place_clustered. In all these files, a LATERAL subquery that ends in OFFSET 0 is a look-up by index for each
-- row, which the planner must not turn into a join that reads the whole table.

CREATE OR REPLACE FUNCTION trajseg_data.lock_places(dataset_id integer) RETURNS void
LANGUAGE sql RETURN pg_advisory_xact_lock(hashtext('trajseg places'), dataset_id);


CREATE OR REPLACE FUNCTION trajseg_data.places_are_stale(dataset_id integer) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
    SELECT FROM place_settings s WHERE s.dataset_id = places_are_stale.dataset_id AND (
        s.segmentation_id IS DISTINCT FROM place_segmentation(s.dataset_id, s.source)
        OR EXISTS (SELECT FROM place_changes c WHERE c.dataset_id = s.dataset_id)));


-- Whether to cluster all of a scope again rather than the surroundings of its changes.
CREATE OR REPLACE FUNCTION trajseg_data.is_large_change(scope integer, n_changes bigint) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    cost_of_a_change constant integer := 20;  -- in points clustered
BEGIN
    RETURN NOT EXISTS (
        SELECT FROM place_points p WHERE p.scope = is_large_change.scope OFFSET cost_of_a_change * n_changes);
END $$;


-- Turns the source's points in `ranges` into all the points to cluster. Returns the opened places: those whose
-- points are all pending, since they may have split or vanished.
CREATE OR REPLACE FUNCTION trajseg_data.gather_pending(
    s trajseg_data.place_settings, ranges trajseg_data.place_range[], is_rebuild boolean
) RETURNS bigint[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    whole integer[] := ARRAY(SELECT DISTINCT scope FROM pg_temp.place_pending WHERE is_rebuild);
    partial integer[];
    opened bigint[];
BEGIN
    PERFORM compare_place_points(ranges);
    SELECT whole || array_agg(scope) FILTER (WHERE is_large), array_agg(scope) FILTER (WHERE NOT is_large)
    INTO whole, partial
    FROM (
        SELECT scope, is_rebuild OR is_large_change(scope, count(*)) AS is_large
        FROM (SELECT scope FROM pg_temp.place_pending UNION ALL SELECT scope FROM pg_temp.place_deleted) changed
        GROUP BY scope) sized;
    IF partial IS NOT NULL AND has_anchors(s) THEN
        opened := add_connected_points(s, partial);
    ELSIF partial IS NOT NULL THEN
        opened := weakened_places(s, partial);
        PERFORM add_affected_points(s, partial, opened);
        PERFORM add_surroundings(s, partial);
    END IF;
    RETURN opened || add_whole_scopes(s, whole);
END $$;


-- From the source's points in `ranges`, which are pending, to places and visits.
CREATE OR REPLACE FUNCTION trajseg_data.apply_pending(
    s trajseg_data.place_settings, ranges trajseg_data.place_range[], is_rebuild boolean
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    opened constant bigint[] := gather_pending(s, ranges, is_rebuild);
    place_ids bigint[];
BEGIN
    PERFORM cluster_pending(s);
    place_ids := identify_places(s, opened);

    PERFORM add_merged_places(place_ids);
    PERFORM store_place_points(place_ids);
    PERFORM store_place_cells();
    PERFORM reshape_places(s, place_ids, array_remove(ARRAY(
        SELECT place_id FROM pg_temp.place_clustered v WHERE place_ids[v.cluster] IS DISTINCT FROM place_id
        UNION SELECT place_id FROM pg_temp.place_deleted
        UNION SELECT unnest(opened) WHERE is_rebuild), NULL));
    ranges := ranges || times_of_moves(place_ids);
    PERFORM redo_visits(s, ranges);
    PERFORM link_visits(s, ranges);
END $$;


-- Catches up with the noted changes, or clusters everything anew.
CREATE OR REPLACE FUNCTION trajseg_data.update_places(dataset_id integer, is_rebuild boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT
SET jit = off  -- PostGIS's high costs would have even the smallest query compiled
SET work_mem = '128MB'  -- a million points are sorted in memory
SET enable_seqscan = off  -- look-ups must use their index, even in a table that was empty when last analyzed
SET enable_bitmapscan = off  -- a bitmap scan cannot stop at the first few points of a cell
SET enable_mergejoin = off  -- a merge join would walk a whole index to meet a few changes
SET enable_memoize = off  -- look-ups seldom repeat, so a cache of them only costs
SET max_parallel_workers_per_gather = 0  -- starting workers takes longer than a small update
AS $$
#variable_conflict use_variable
DECLARE
    s place_settings;
    source_id integer;
    n_points bigint;
    ranges place_range[];
    renewed integer[];
    pass record;
    own place_settings;
BEGIN
    PERFORM lock_places(dataset_id);
    SELECT * INTO s FROM place_settings p WHERE p.dataset_id = dataset_id;
    source_id := place_segmentation(dataset_id, s.source);
    IF NOT (is_rebuild OR places_are_stale(dataset_id)) OR s.source IN ('stays', 'label') AND source_id IS NULL THEN
        RETURN;
    END IF;
    n_points := (SELECT sum(t.n_points) FROM trajectories t WHERE t.dataset_id = dataset_id);
    IF s.eps_m IS NOT NULL AND is_outgrown(s.chosen_from, n_points)
        AND (s.chosen_from IS NULL OR NOT s.options ?& '{eps_m, min_points}') THEN
        s.eps_m := NULL;
        is_rebuild := true;
    END IF;
    IF is_rebuild OR source_id IS DISTINCT FROM s.segmentation_id THEN
        PERFORM note_new_place_source(dataset_id);
        s.segmentation_id := source_id;
    END IF;
    CREATE TEMP TABLE place_deleted AS TABLE place_points WITH NO DATA;
    CREATE TEMP TABLE place_pending (LIKE pg_temp.place_deleted, is_surrounding boolean DEFAULT false);
    CREATE TEMP TABLE place_clustered (LIKE pg_temp.place_pending, new_cell bigint, cluster integer, now_core boolean);

    ranges := take_place_changes(s);
    PERFORM add_place_subjects(s, ranges);
    PERFORM update_statistics();
    renewed := renew_place_subjects(s, ranges);
    ranges := swayed_ranges(s, ranges || redo_successions(s, ranges)
        || ARRAY(SELECT (unnest(renewed), earliest(), latest())::place_range));
    PERFORM read_place_source(s, ranges);
    IF s.eps_m IS NULL AND EXISTS (SELECT FROM pg_temp.place_pending) THEN
        s := choose_place_parameters(s);
        s.chosen_from := n_points;
    END IF;
    UPDATE place_settings p SET (segmentation_id, eps_m, min_points, k, k_distances_m, knee_m, chosen_from)
        = (s.segmentation_id, s.eps_m, s.min_points, s.k, s.k_distances_m, s.knee_m, s.chosen_from)
    WHERE p.dataset_id = dataset_id
        AND (p.segmentation_id, p.eps_m, p.chosen_from) IS DISTINCT FROM (s.segmentation_id, s.eps_m, s.chosen_from);

    -- Subjects with one eps are done together. One whose eps was chosen again is rebuilt.
    own := s;
    FOR pass IN
        SELECT subject_eps_m(s, u.stay_radius_m) AS eps_m, array_agg(r) AS ranges,
            is_rebuild OR s.source = 'stays' AND NOT s.is_shared AND t.id IN (SELECT unnest(renewed)) AS is_rebuild
        FROM unnest(ranges) r JOIN trajectories t ON t.id = r.trajectory_id
        JOIN place_subjects u ON (u.dataset_id, u.subject) = (t.dataset_id, t.subject) GROUP BY 1, 3 ORDER BY 1, 3
    LOOP
        own.eps_m := pass.eps_m;
        IF cardinality(pass.ranges) < cardinality(ranges) THEN
            TRUNCATE pg_temp.place_deleted, pg_temp.place_pending, pg_temp.place_clustered;
            PERFORM read_place_source(s, pass.ranges);
        END IF;
        PERFORM apply_pending(own, pass.ranges, pass.is_rebuild);
    END LOOP;
    PERFORM update_statistics();
    DROP TABLE pg_temp.place_deleted, pg_temp.place_pending, pg_temp.place_clustered;
END $$;
