-- Choosing the points to cluster. pg_temp.place_pending starts with the source's points in the changed ranges of
-- time, and ends with every point that needs clustering. A new point is one that has no cell yet.

-- Deletes the stored points in `ranges` that the source no longer has, into pg_temp.place_deleted, and leaves
-- pending only those that are new.
CREATE OR REPLACE FUNCTION trajseg_data.compare_place_points(ranges trajseg_data.place_range[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH stored AS MATERIALIZED (
        SELECT p.* FROM unnest(ranges) r, LATERAL (
            SELECT ctid AS address, * FROM place_points
            WHERE trajectory_id = r.trajectory_id AND time BETWEEN r.first AND r.last OFFSET 0) p
    ), compared AS MATERIALIZED (
        SELECT p.address, a.ctid AS pending
        FROM stored p FULL JOIN pg_temp.place_pending a USING (trajectory_id, scope, time, until, x, y)
        WHERE EXISTS (SELECT FROM stored)
    ), known AS (
        DELETE FROM pg_temp.place_pending
        WHERE ctid = ANY (ARRAY(SELECT pending FROM compared WHERE address IS NOT NULL AND pending IS NOT NULL))
    ), gone AS (
        DELETE FROM place_points WHERE ctid = ANY (ARRAY(SELECT address FROM compared WHERE pending IS NULL))
        RETURNING *
    )
    INSERT INTO pg_temp.place_deleted SELECT * FROM gone;
    ANALYZE pg_temp.place_pending (scope), pg_temp.place_deleted (scope);
END $$;


-- Adds all the stored points of `scopes`, and returns their places.
CREATE OR REPLACE FUNCTION trajseg_data.add_whole_scopes(s trajseg_data.place_settings, scopes integer[])
RETURNS bigint[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO pg_temp.place_pending SELECT * FROM place_points WHERE scope = ANY (scopes);
    RETURN ARRAY(SELECT id FROM places WHERE dataset_id = s.dataset_id AND scope = ANY (scopes) AND n_points > 0);
END $$;


-- The places in `scopes` that the deleted points may have split: those that may have lost a core point, or with
-- DJCluster a border point. The points of a cell that still has min_points stay core.
CREATE OR REPLACE FUNCTION trajseg_data.weakened_places(s trajseg_data.place_settings, scopes integer[])
RETURNS bigint[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN array_remove(ARRAY(
        WITH deleted AS (SELECT * FROM pg_temp.place_deleted WHERE scope IN (SELECT unnest(scopes)))
        SELECT place_id FROM deleted WHERE is_core OR s.method = 'djcluster'
        UNION
        SELECT place_of_cell(scope, near, 1)
        FROM (SELECT scope, array_agg(point(x, y)) AS positions FROM deleted GROUP BY scope, cell) emptier,
            cells_near(scope, positions, eps_arc(s.eps_m)) AS near
        WHERE place_of_cell(scope, near, s.min_points) IS NULL), NULL);
END $$;


-- The pending points of `scopes` by cell, so that one probe serves a cell.
CREATE OR REPLACE FUNCTION trajseg_data.pending_cells(s trajseg_data.place_settings, scopes integer[])
RETURNS TABLE (scope integer, cell bigint, positions point[]) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN QUERY
    SELECT p.scope, cell_at(x, y, cell_side(eps_arc(s.eps_m))), array_agg(point(x, y))
    FROM pg_temp.place_pending p WHERE p.scope IN (SELECT unnest(scopes)) GROUP BY 1, 2;
END $$;


-- Adds the stored points whose cluster may change: all those of the `opened` places, and those that are not core
-- within 2 eps of a new point, which can make a point core within eps, and that one take a border point.
CREATE OR REPLACE FUNCTION trajseg_data.add_affected_points(
    s trajseg_data.place_settings, scopes integer[], opened bigint[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO pg_temp.place_pending
    SELECT * FROM place_points WHERE place_id = ANY (opened)
    UNION
    SELECT p.*
    FROM (
        SELECT DISTINCT scope, near AS cell
        FROM pending_cells(s, scopes), cells_near(scope, positions, 2 * eps_arc(s.eps_m)) AS near
        WHERE s.min_points > 1) c,
    LATERAL (SELECT * FROM place_points WHERE (scope, cell) = (c.scope, c.cell) AND NOT is_core OFFSET 0) p;
END $$;


-- Adds the surroundings: the rest of the pending points' neighbourhoods. A point in a cell with min_points core
-- points is core and in their place, so it needs only that many points from each cell of that place.
CREATE OR REPLACE FUNCTION trajseg_data.add_surroundings(s trajseg_data.place_settings, scopes integer[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    WITH pending AS MATERIALIZED (
        SELECT *, place_of_cell(scope, cell, s.min_points) AS place_id FROM pending_cells(s, scopes)
    ), needed AS MATERIALIZED (
        SELECT scope, near AS cell,
            bool_and(place_id IS NOT NULL AND place_id IS NOT DISTINCT FROM place_of_cell(scope, near, 1)) AS is_settled
        FROM pending, cells_near(scope, positions, eps_arc(s.eps_m)) AS near GROUP BY scope, near
    )
    INSERT INTO pg_temp.place_pending
    SELECT p.*, true FROM needed c, LATERAL (
        SELECT * FROM place_points WHERE (scope, cell) = (c.scope, c.cell)
        ORDER BY is_core DESC LIMIT CASE WHEN c.is_settled THEN s.min_points END) p
    EXCEPT
    SELECT trajectory_id, scope, time, until, x, y, cell, place_id, is_core, true
    FROM pg_temp.place_pending WHERE cell IS NOT NULL AND scope IN (SELECT unnest(scopes));
END $$;
