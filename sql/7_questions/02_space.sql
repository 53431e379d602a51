-- The usual questions about space. A segment that lies wholly in one cell or zone is counted without its fixes.

-- The fixes on a segment's line, each with the time between `first` and `last` that is nearer to it than to any
-- other fix, in seconds since 1970. The two bounds are subqueries so that they are computed only once.
CREATE OR REPLACE FUNCTION trajseg_data.fix_intervals(
    dataset_id integer, trajectory_id integer, span_from timestamptz, span_until timestamptz, first timestamptz,
    last timestamptz
) RETURNS TABLE (geom geometry, first_s float8, last_s float8) LANGUAGE sql STABLE PARALLEL SAFE ROWS 100
BEGIN ATOMIC
    SELECT * FROM (
        SELECT f.geom, greatest((lag(f.s) OVER () + f.s) / 2, (SELECT date_part('epoch', first))) AS first_s,
            least((f.s + lead(f.s) OVER ()) / 2, (SELECT date_part('epoch', last))) AS last_s
        FROM (SELECT p.geom, date_part('epoch', p.time) AS s FROM points p
              WHERE p.dataset_id = fix_intervals.dataset_id AND p.trajectory_id = fix_intervals.trajectory_id
                  AND p.time BETWEEN span_from AND span_until AND NOT (p.is_invalid OR p.is_spike)
              ORDER BY p.time OFFSET 0) f) spells
    WHERE spells.first_s < spells.last_s;
END;


-- Adding 1e-9 puts 0.3 in the cell that starts there, though 0.3 / 0.1 is just under 3.
CREATE OR REPLACE FUNCTION trajseg_data.cell_index(coordinate float8, cell_size float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN floor(coordinate / cell_size + 1e-9);

-- It is planned for each call, so that SRID 4326 skips the transform. Bitmap scans would lose the order of the fixes.
CREATE OR REPLACE FUNCTION trajseg.grid_totals(
    dataset text, cell_size float8, srid integer DEFAULT 4326, since timestamptz DEFAULT '-infinity',
    before timestamptz DEFAULT 'infinity'
) RETURNS TABLE (label text, hours float8, n_subjects bigint, geom geometry, unobserved_hours float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off SET work_mem = '64MB' SET enable_bitmapscan = off
SET plan_cache_mode = force_custom_plan AS $$
#variable_conflict use_variable
DECLARE
    dataset_id integer := dataset_id(dataset);
    current_id integer := segmentation_id(dataset, NULL);
BEGIN
    IF (cell_size > 0 AND cell_size < 'Infinity') IS NOT TRUE THEN
        RAISE 'cell_size must be above zero, in the units of the SRID: degrees by default.';
    END IF;
    RETURN QUERY
    WITH boxed AS MATERIALIZED (
        SELECT s.trajectory_id, s.label, s.span_from, s.span_until, s.first, s.last, corner.*,
            nullif(gaps_during(s.trajectory_id, s.first, s.last), '{}') AS gaps,
            (corner.x, corner.y) = (cell_index(ST_XMax(box), cell_size), cell_index(ST_YMax(box), cell_size))
                AS is_in_one_cell
        FROM segments_during(current_id, since, before) s,
            LATERAL (SELECT Box3D(ST_Transform(s.geom, srid)) OFFSET 0) _ (box),
            LATERAL (SELECT cell_index(ST_XMin(box), cell_size) AS x, cell_index(ST_YMin(box), cell_size) AS y) corner
    ), parts AS (
        SELECT s.trajectory_id, s.label, s.x, s.y, date_part('epoch', s.last - s.first) AS seconds, s.gaps
        FROM boxed s WHERE s.is_in_one_cell
        UNION ALL
        SELECT s.trajectory_id, s.label, cells.* FROM boxed s, LATERAL (
            SELECT cell_index(f.xy[0], cell_size), cell_index(f.xy[1], cell_size), sum(f.last_s - f.first_s),
                s.gaps * range_agg(tstzrange(to_timestamp(f.first_s), to_timestamp(f.last_s)))
                    FILTER (WHERE s.gaps IS NOT NULL)
            FROM (SELECT (CASE WHEN srid = 4326 THEN p.geom ELSE ST_Transform(p.geom, srid) END)::point AS xy,
                      p.first_s, p.last_s
                  FROM fix_intervals(dataset_id, s.trajectory_id, s.span_from, s.span_until, s.first, s.last) p OFFSET 0) f
            GROUP BY 1, 2) cells
        WHERE NOT s.is_in_one_cell
    )
    SELECT p.label, sum(p.seconds) / 3600, count(DISTINCT t.subject),
        ST_MakeEnvelope(p.x * cell_size, p.y * cell_size, (p.x + 1) * cell_size, (p.y + 1) * cell_size, srid),
        coalesce(hours(sum(total_duration(p.gaps)) FILTER (WHERE p.gaps IS NOT NULL)), 0)
    FROM parts p JOIN trajectories t ON t.id = p.trajectory_id GROUP BY p.x, p.y, p.label;
END $$;
COMMENT ON FUNCTION trajseg.grid_totals IS
    'Hours per label in the square cells of a grid. cell_size is in the units of the SRID: degrees by default. '
    'unobserved_hours is the part of hours in gaps that a stay bridges.';


-- A part of a user's zone, widened by a radius and cut at 180 degrees.
CREATE OR REPLACE FUNCTION trajseg_data.zone_outline(geom geometry, radius_m float8) RETURNS geometry
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    IF radius_m > 0 THEN
        geom := ST_Buffer(geom::geography, radius_m, 'quad_segs=32')::geometry;
    ELSIF ST_Dimension(geom) < 2 THEN
        RAISE 'A zone must be a polygon, not a %.', GeometryType(geom) USING HINT = 'Give points and lines a radius_m.';
    END IF;
    RETURN flat_area(geom);
END $$;


-- Runs the user's query, so it must keep the caller's search_path.
CREATE OR REPLACE FUNCTION trajseg_data.read_zones(zones_sql text, OUT names text[], OUT geoms geometry[])
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
    EXECUTE pg_catalog.format(
        'SELECT pg_catalog.array_agg(zones_sql.name::text), pg_catalog.array_agg(part.geom)
         FROM %s AS zones_sql, trajseg_data.lon_lat_parts(zones_sql.geom) AS part (geom)',
        trajseg_data.subquery(zones_sql))
    INTO names, geoms;
END $$;


-- The time that each segment spends in each zone, in pieces. Rows with the same name are one zone.
-- Every zone uses the same plan, which finds its segments by the spatial index.
CREATE OR REPLACE FUNCTION trajseg_data.time_in_zones(
    dataset text, names text[], geoms geometry[], radius_m float8, since timestamptz, before timestamptz
) RETURNS TABLE (zone text, trajectory_id integer, label text, during tstzrange)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET work_mem = '64MB' AS $$
#variable_conflict use_variable
DECLARE
    dataset_id integer := dataset_id(dataset);
    current_id integer := segmentation_id(dataset, NULL);
    outline geometry;
BEGIN
    -- One zone at a time, so that PostGIS indexes its edges once.
    FOR zone, outline IN
        SELECT z.name, ST_Union(zone_outline(z.geom, coalesce(radius_m, 0))) FROM unnest(names, geoms) AS z (name, geom)
        GROUP BY z.name
    LOOP
        RETURN QUERY
        WITH touching AS MATERIALIZED (
            SELECT s.trajectory_id, s.label, s.span_from, s.span_until, s.first, s.last,
                ST_Covers(outline, s.geom) AS is_inside
            FROM segments_during(current_id, since, before) s WHERE ST_Intersects(outline, s.geom)
        )
        SELECT zone, s.trajectory_id, s.label, tstzrange(s.first, s.last) FROM touching s WHERE s.is_inside
        UNION ALL
        SELECT zone, s.trajectory_id, s.label, unnest((
            SELECT range_agg(tstzrange(to_timestamp(f.first_s), to_timestamp(f.last_s)))
            FROM (SELECT * FROM fix_intervals(dataset_id, s.trajectory_id, s.span_from, s.span_until, s.first, s.last)
                  OFFSET 0) f
            WHERE ST_Intersects(outline, f.geom)))
        FROM touching s WHERE NOT s.is_inside;
    END LOOP;
END $$;


CREATE OR REPLACE FUNCTION trajseg.zone_totals(
    dataset text, zones_sql text, radius_m float8 DEFAULT 0, since timestamptz DEFAULT '-infinity',
    before timestamptz DEFAULT 'infinity'
) RETURNS TABLE (zone text, subject text, label text, hours float8, unobserved_hours float8) LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    SELECT s.zone, t.subject, s.label, hours(sum(upper(s.during) - lower(s.during))),
        hours(sum(total_duration(gaps_during(s.trajectory_id, lower(s.during), upper(s.during)))))
    FROM read_zones(zones_sql) z, time_in_zones(dataset, z.names, z.geoms, radius_m, since, before) s
    JOIN trajectories t ON t.id = s.trajectory_id
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
END;
COMMENT ON FUNCTION trajseg.zone_totals IS
    'Hours per zone, subject and label. The query gives name and geom, in any SRID; radius_m widens each. '
    'unobserved_hours is the part of hours in gaps that a stay bridges.';
