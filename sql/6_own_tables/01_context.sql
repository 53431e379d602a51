-- Context features: each fix's distance to a user's geometries, or whether it is inside one, as a column.

-- Reads the user's table or query, so it must keep the caller's search_path.
CREATE OR REPLACE FUNCTION trajseg_data.read_shapes(source text, OUT shapes geometry[]) LANGUAGE plpgsql AS $$
DECLARE
    relation text := trajseg_data.subquery(source);
    columns text[] := '{geom}';
BEGIN
    IF coalesce(source, '') !~* '^\s*(\(|(select|with|table)\s)' THEN
        relation := pg_catalog.to_regclass(source);
        IF relation IS NULL THEN
            RAISE 'There is no table "%".', source
                USING HINT = 'Name a table or view, with its schema if need be, or give a query that selects geom.';
        END IF;
        columns := ARRAY(
            SELECT a.attname FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
            WHERE a.attrelid = relation::regclass AND t.typname IN ('geometry', 'geography') ORDER BY a.attnum);
        IF pg_catalog.cardinality(columns) <> 1 THEN
            RAISE 'Table % has % geometry columns.', relation, pg_catalog.cardinality(columns)
                USING HINT = 'Give a query that selects one AS geom.';
        END IF;
    END IF;
    EXECUTE pg_catalog.format(
        'SELECT pg_catalog.array_agg(part) FROM %s AS source, trajseg_data.lon_lat_parts(source.%I) AS part',
        relation, columns[1])
    INTO shapes;
END $$;


-- Sets one slot of a fix's measurements, padding with NaN up to it.
CREATE OR REPLACE FUNCTION trajseg_data.with_measurement(measurements float8[], slot integer, value float8)
RETURNS float8[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (measurements || array_fill('NaN'::float8, ARRAY[slot]))[:slot - 1] || value || measurements[slot + 1:];


-- Computes a dataset's context features, or only one, for the fixes in ranges of times.
CREATE OR REPLACE FUNCTION trajseg_data.measure_context(
    dataset_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[],
    only_feature_id integer DEFAULT NULL
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    feature record;
BEGIN
    FOR feature IN
        SELECT f.id, c.slot FROM context_features f JOIN dataset_columns c USING (dataset_id, name)
        WHERE f.dataset_id = dataset_id AND f.id = coalesce(only_feature_id, f.id)
    LOOP
        UPDATE points p SET measurements = with_measurement(p.measurements, feature.slot, CASE
            WHEN (SELECT true FROM context_areas a
                  WHERE a.feature_id = f.id AND ST_Intersects(a.geom, p.geom) LIMIT 1)
                THEN (f.kind = 'inside')::integer
            ELSE coalesce(ST_Distance(f.outline, p.geom::geography, false), 0) END)
        FROM context_features f, unnest(trajectory_ids, froms, untils) AS r (trajectory_id, first, last)
        WHERE f.id = feature.id AND p.dataset_id = dataset_id AND p.trajectory_id = r.trajectory_id
            AND p.time BETWEEN r.first AND r.last;
    END LOOP;
END $$;


-- The segmentations whose present model reads this feature.
CREATE OR REPLACE FUNCTION trajseg_data.segmentations_using(dataset_id integer, feature text)
RETURNS TABLE (id integer, name text) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT s.id, s.name FROM segmentations s JOIN models_in_force m ON m.segmentation_id = s.id
    WHERE s.dataset_id = segmentations_using.dataset_id AND feature = ANY (m.features);
END;


CREATE OR REPLACE FUNCTION trajseg_data.put_context_feature(
    dataset_id integer, name text, kind text, source text, shapes geometry[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    rounding_deg constant float8 := 1e-6;
    vertices_per_piece constant integer := 64;  -- small pieces make the test of a point in a polygon quick
    feature_id integer;
BEGIN
    PERFORM lock_dataset(dataset_id);
    IF (kind IN ('distance', 'inside')) IS NOT TRUE THEN
        RAISE 'A context feature''s kind is distance or inside, not %.', kind;
    ELSIF (name ~ '^[^,]{1,200}$' AND name = btrim(name)) IS NOT TRUE THEN
        RAISE 'A feature needs a name of 1 to 200 characters, with no comma and no space at either end.';
    ELSIF shapes IS NULL THEN
        RAISE 'There is no geometry in %.', source;
    ELSIF EXISTS (SELECT FROM unnest(shapes) s WHERE greatest(
        -180 - ST_XMin(s), ST_XMax(s) - 360, -90 - ST_YMin(s), ST_YMax(s) - 90) > rounding_deg) THEN
        RAISE 'Some coordinates in % are no longitude and latitude.', source USING HINT = 'Is their SRID right?';
    ELSIF kind = 'inside' AND NOT EXISTS (SELECT FROM unnest(shapes) s WHERE ST_Dimension(s) = 2) THEN
        RAISE 'There is no polygon in % for a fix to be inside.', source USING HINT = 'Use the distance instead.';
    END IF;
    DELETE FROM context_features f WHERE f.dataset_id = dataset_id AND f.name = name;
    IF NOT FOUND AND (vocabulary() -> 'motion_features' ? lower(name)
        OR lower(name) IN (SELECT lower(c.name) FROM dataset_columns c WHERE c.dataset_id = dataset_id)
    ) THEN
        RAISE 'The dataset already has a feature or column "%".', name USING HINT = 'Choose another name.';
    END IF;

    INSERT INTO context_features AS f (dataset_id, name, kind, source, outline)
    SELECT dataset_id, name, kind, source, ST_Collect(part.geom)::geography
    FROM unnest(CASE WHEN kind = 'distance' THEN shapes END) s,
        ST_Dump(CASE WHEN ST_Dimension(s) = 2 THEN ST_Boundary(s) ELSE s END) part
    RETURNING f.id INTO feature_id;
    INSERT INTO context_areas (feature_id, geom)
    SELECT feature_id, ST_Subdivide(flat_area(s), vertices_per_piece) FROM unnest(shapes) s WHERE ST_Dimension(s) = 2;

    PERFORM put_columns(dataset_id, ARRAY[name], are_features => true);
    PERFORM measure_context(dataset_id, array_agg(t.id), array_agg(earliest()), array_agg(latest()), feature_id)
    FROM trajectories t WHERE t.dataset_id = dataset_id;
    PERFORM mark_all_stale(dataset_id, u.id) FROM segmentations_using(dataset_id, name) u;
    PERFORM mark_all_unsurveyed(dataset_id);
END $$;


CREATE OR REPLACE FUNCTION trajseg.add_context_feature(
    dataset text, name text, source text, kind text DEFAULT 'distance'
) RETURNS void LANGUAGE sql
RETURN trajseg_data.put_context_feature(
    trajseg_data.dataset_id(dataset), name, kind, source, trajseg_data.read_shapes(source));
COMMENT ON FUNCTION trajseg.add_context_feature IS
    'Gives every fix, now and later, a column with its distance in metres to the geometries of a table or query '
    '(kind distance), or 1 inside its polygons and 0 outside (kind inside). The geometries are copied: '
    'call it again when they change.';


CREATE OR REPLACE FUNCTION trajseg.drop_context_feature(dataset text, name text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    found_id integer := dataset_id(dataset);
    users text;
    slot integer;
BEGIN
    PERFORM lock_dataset(found_id);
    DELETE FROM context_features f WHERE f.dataset_id = found_id AND f.name = name;
    IF NOT FOUND THEN
        RAISE 'Dataset "%" has no context feature "%".', dataset, name;
    END IF;
    users := (SELECT string_agg(u.name, ', ' ORDER BY u.name) FROM segmentations_using(found_id, name) u);
    IF users IS NOT NULL THEN
        RAISE 'Feature "%" is used by the model of: %.', name, users
            USING HINT = 'Train again and ignore it, or drop that segmentation.';
    END IF;
    -- Models are trained again with their stored options, which may name only features that exist.
    UPDATE models m SET options = jsonb_set(m.options, '{ignore}', (m.options -> 'ignore') - name)
    FROM segmentations s WHERE s.id = m.segmentation_id AND s.dataset_id = found_id AND m.options -> 'ignore' ? name;
    DELETE FROM dataset_columns c WHERE c.dataset_id = found_id AND c.name = name RETURNING c.slot INTO slot;
    -- The slot is blanked, because a later column may take it.
    UPDATE points p SET measurements = with_measurement(p.measurements, slot, 'NaN') WHERE p.dataset_id = found_id;
    PERFORM mark_all_unsurveyed(found_id);
END $$;
COMMENT ON FUNCTION trajseg.drop_context_feature IS 'Removes a context feature that no model uses, with its values.';


CREATE OR REPLACE VIEW trajseg.context_features AS
SELECT f.id, d.name AS dataset, f.name, f.kind, f.source, f.created_at
FROM context_features f JOIN datasets d ON d.id = f.dataset_id;
COMMENT ON VIEW trajseg.context_features IS
    'The features made from users'' geometries. Their values are in points.attributes.';
