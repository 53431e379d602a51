-- Keeping places up to date: update_places() runs the steps of the files before this one, in their order.

-- Deletes the stored points in pg_temp.place_ranges that the source no longer has, into
-- pg_temp.place_departures, and leaves in pg_temp.place_arrivals only those that are new.
CREATE OR REPLACE FUNCTION trajseg_data.compare_place_points() RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    CREATE TEMP TABLE place_departures (LIKE place_points);
    WITH stored AS MATERIALIZED (
        SELECT p.* FROM pg_temp.place_ranges r, LATERAL (
            SELECT ctid AS address, * FROM place_points
            WHERE trajectory_id = r.trajectory_id AND time BETWEEN r.first AND r.last OFFSET 0) p
    ), compared AS MATERIALIZED (
        SELECT p.address, a.ctid AS arrival
        FROM stored p FULL JOIN pg_temp.place_arrivals a USING (trajectory_id, scope, time, until, x, y)
        WHERE EXISTS (SELECT FROM stored)
    ), known AS (
        DELETE FROM pg_temp.place_arrivals
        WHERE ctid = ANY (ARRAY(SELECT arrival FROM compared WHERE address IS NOT NULL AND arrival IS NOT NULL))
    ), gone AS (
        DELETE FROM place_points WHERE ctid = ANY (ARRAY(SELECT address FROM compared WHERE arrival IS NULL))
        RETURNING *
    )
    INSERT INTO pg_temp.place_departures SELECT * FROM gone;
    ANALYZE pg_temp.place_arrivals (scope), pg_temp.place_departures (scope);
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.lock_places(dataset_id integer) RETURNS void
LANGUAGE sql RETURN pg_advisory_xact_lock(hashtext('trajseg places'), dataset_id);


CREATE OR REPLACE FUNCTION trajseg_data.places_are_stale(dataset_id integer) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
    SELECT FROM place_settings s WHERE s.dataset_id = places_are_stale.dataset_id AND (
        s.segmentation_id IS DISTINCT FROM place_segmentation(s.dataset_id, s.source)
        OR EXISTS (SELECT FROM place_changes c WHERE c.dataset_id = s.dataset_id)));


-- Catches up with the noted changes, or clusters everything anew. Probes must go through indexes, whatever the
-- statistics of tables that have only just been filled.
CREATE OR REPLACE FUNCTION trajseg_data.update_places(dataset_id integer, is_rebuild boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '128MB'
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_mergejoin = off SET enable_memoize = off
SET max_parallel_workers_per_gather = 0 AS $$
#variable_conflict use_variable
DECLARE
    -- Repair costs about this many times more per change than clustering anew does per point.
    repair_cost constant integer := 20;
    s place_settings;
    source_id integer;
    rebuilt integer[];
    scopes record;
BEGIN
    PERFORM lock_places(dataset_id);
    SELECT * INTO s FROM place_settings p WHERE p.dataset_id = dataset_id;
    source_id := place_segmentation(dataset_id, s.source);
    IF NOT (is_rebuild OR places_are_stale(dataset_id)) OR s.source IN ('stays', 'label') AND source_id IS NULL THEN
        RETURN;
    END IF;
    IF is_rebuild OR source_id IS DISTINCT FROM s.segmentation_id THEN
        PERFORM note_new_place_source(dataset_id);
        s.segmentation_id := source_id;
    END IF;
    PERFORM take_place_changes(s);
    PERFORM update_statistics();
    PERFORM read_place_source(s);
    IF s.eps_m IS NULL AND EXISTS (SELECT FROM pg_temp.place_arrivals) THEN
        s := choose_place_parameters(s);
    END IF;
    UPDATE place_settings p SET (segmentation_id, eps_m, min_points, k, k_distances_m, knee_m)
        = (s.segmentation_id, s.eps_m, s.min_points, s.k, s.k_distances_m, s.knee_m)
    WHERE p.dataset_id = dataset_id AND (p.segmentation_id, p.eps_m) IS DISTINCT FROM (s.segmentation_id, s.eps_m);

    rebuilt := ARRAY(SELECT DISTINCT a.scope FROM pg_temp.place_arrivals a WHERE is_rebuild);
    PERFORM compare_place_points();
    SELECT rebuilt || array_agg(c.scope) FILTER (WHERE c.is_large) AS anew,
        array_agg(c.scope) FILTER (WHERE NOT c.is_large) AS repaired INTO scopes
    FROM (
        SELECT changed.scope, is_rebuild OR NOT EXISTS (
            SELECT FROM place_points p WHERE p.scope = changed.scope OFFSET repair_cost * changed.n) AS is_large
        FROM (
            SELECT scope, count(*) AS n
            FROM (SELECT scope FROM pg_temp.place_arrivals UNION ALL SELECT scope FROM pg_temp.place_departures) _
            GROUP BY scope) changed
        OFFSET 0) c;

    CREATE TEMP TABLE place_pending AS
        SELECT *, true AS is_stored, place_id AS old_place FROM place_points WITH NO DATA;
    CREATE TEMP TABLE place_verdicts (LIKE pg_temp.place_pending, cluster bigint, now_core boolean);
    CREATE TEMP TABLE places_open (id bigint);
    CREATE TEMP TABLE places_joined (id bigint, cluster bigint);
    IF scopes.repaired IS NOT NULL THEN
        PERFORM repair_scopes(s, scopes.repaired);
    END IF;
    IF scopes.anew <> '{}' THEN
        PERFORM recluster_scopes(s, ARRAY(SELECT DISTINCT unnest(scopes.anew)));
    END IF;
    PERFORM settle_places(s, is_rebuild);
    PERFORM redo_visits(s);
    PERFORM update_statistics();
    DROP TABLE pg_temp.place_ranges, pg_temp.place_arrivals, pg_temp.place_departures, pg_temp.place_pending,
        pg_temp.place_verdicts, pg_temp.places_open, pg_temp.places_joined;
END $$;
