-- The reader for queries: from pg_temp.query_rows, in the shape of query_row, to the tables of begin_loading().

-- NULL where a cell is blank or says NA, as in a file.
CREATE OR REPLACE FUNCTION trajseg_data.unless_blank(cell text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN btrim(cell, E' \t\r\n') <> ALL (listed(vocabulary() -> 'blanks')) THEN btrim(cell, E' \t\r\n') END;

-- An id or a label. As in our own exports, an apostrophe guards one that looks like a blank or a formula.
CREATE OR REPLACE FUNCTION trajseg_data.as_name(cell text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN starts_with(cell, '''') AND (cell ~ '^''+[=+@-]' OR ltrim(cell, '''') <> '' AND unless_blank(ltrim(cell, '''')) IS NULL)
    THEN substr(cell, 2) ELSE unless_blank(cell) END;


-- Out of range where its projection cannot take the position. That costs a subtransaction a row.
CREATE OR REPLACE FUNCTION trajseg_data.transformed_carefully(geom geometry) RETURNS point
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ST_Transform(geom, 4326)::point;
EXCEPTION WHEN internal_error THEN
    RETURN point('Infinity', 'Infinity');
END $$;


-- An expression that turns `numbers` into the dataset's measurements, adding the columns that are new and have a
-- value. The usual codes for "not available" become NaN, as do the slots of columns that were not given.
CREATE OR REPLACE FUNCTION trajseg_data.measurements_from_numbers(dataset_id integer, number_names text[])
RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    folded constant text[] := ARRAY(SELECT lower_case(given) FROM unnest(number_names) AS given);
    twin constant text := (SELECT min(f) FROM unnest(folded) AS f WHERE cardinality(array_positions(folded, f)) > 1);
    positions integer[];
    slots integer[];
BEGIN
    IF twin IS NOT NULL THEN
        RAISE 'Two columns are called "%", but for letter case.', twin USING HINT = 'Rename one in the query or in a view.';
    END IF;
    SELECT array_agg(c.position), put_columns(dataset_id, array_agg(CASE WHEN vocabulary() -> 'motion_features' ? lower(c.name)
        THEN 'reported_' || lower(c.name) || CASE WHEN 'reported_' || lower(c.name) = ANY (folded) THEN '_' ELSE '' END
        ELSE c.name END))
    INTO positions, slots FROM unnest(number_names) WITH ORDINALITY AS c (name, position)
    WHERE EXISTS (SELECT FROM pg_temp.query_rows q WHERE q.numbers[c.position] <> 'NaN' OFFSET 0);
    RETURN coalesce((
        SELECT 'ARRAY[' || string_agg(format(
            'CASE WHEN numbers[%1$s] <> ALL (%2$L) AND abs(numbers[%1$s]) < ''Infinity'' THEN numbers[%1$s] ELSE ''NaN'' END',
            coalesce(positions[array_position(slots, slot)], 0), listed(vocabulary() -> 'not_available')), ', ' ORDER BY slot) || ']'
        FROM generate_series(1, (SELECT max(s) FROM unnest(slots) AS s)) AS slot), 'NULL');
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.give_query_rows(dataset_id integer, source text, number_names text[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off
SET enable_nestloop = off SET enable_mergejoin = off AS $$  -- each row finds its track in a hash table
#variable_conflict use_variable
DECLARE
    insertion constant text := format($insert$
        INSERT INTO pg_temp.given_points (track, row, time, lon_lat, is_zero, is_invalid, fault, label, measurements, texts)
        SELECT s.track, row, time, CASE WHEN NOT is_point THEN NULL WHEN ST_SRID(geom) = 4326 THEN geom::point
                WHEN $1 THEN transformed_carefully(geom) ELSE ST_Transform(geom, 4326)::point END,
            CASE WHEN is_point THEN geom::point ~= point(0, 0) ELSE false END, is_invalid,
            CASE WHEN is_point THEN CASE WHEN is_ais AND ST_X(geom) = (vocabulary() -> 'ais_no_longitude')::float8
                    THEN 'position out of range' END
                WHEN NOT ST_IsEmpty(geom) AND ST_SRID(geom) = 0 THEN 'no SRID'
                WHEN NOT ST_IsEmpty(geom) THEN 'not a point' END,
            as_name(label), %s, nullif(jsonb_strip_nulls(CASE WHEN is_point OR geom IS NULL THEN texts
                ELSE coalesce(texts, '{}') || jsonb_build_object('geom', ST_AsEWKT(geom)) END), '{}')
        FROM (SELECT *, (GeometryType(geom) IN ('POINT', 'POINTM') AND ST_SRID(geom) <> 0 AND NOT ST_IsEmpty(geom)) IS TRUE AS is_point
              FROM pg_temp.query_rows OFFSET 0) q
        JOIN pg_temp.spelled_tracks s USING (trajectory, subject) $insert$, measurements_from_numbers(dataset_id, number_names));
BEGIN
    CREATE TEMP TABLE spelled_tracks ON COMMIT DROP AS
    SELECT row_number() OVER ()::integer AS track, d.*, as_name(trimmed(d.trajectory)) AS name
    FROM (SELECT DISTINCT q.trajectory, q.subject FROM pg_temp.query_rows q) d;
    ANALYZE pg_temp.spelled_tracks (track);
    PERFORM put_text_columns(dataset_id, ARRAY(SELECT jsonb_object_keys((SELECT q.texts FROM pg_temp.query_rows q LIMIT 1))));
    -- One blank makes pandas write a whole column of ids as 123.0. A trajectory that is stored so keeps its name.
    INSERT INTO pg_temp.given_tracks (track, file, name, subject)
    SELECT s.track, source, CASE WHEN bool_and(s.name ~ '^\d+\.0$') OVER () AND NOT EXISTS (
        SELECT FROM trajectories t WHERE t.dataset_id = dataset_id AND t.name = s.name
    ) THEN left(s.name, -2) ELSE s.name END, as_name(trimmed(s.subject))
    FROM pg_temp.spelled_tracks s;
    BEGIN
        EXECUTE insertion USING false;
    EXCEPTION WHEN internal_error THEN
        EXECUTE insertion USING true;
    END;
    DROP TABLE pg_temp.query_rows, pg_temp.spelled_tracks;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.store_query_rows(
    dataset_id integer, source text, number_names text[], zone text,
    OUT n_rows bigint, OUT n_stored bigint, OUT n_repeats bigint, OUT n_rejected bigint
) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    started_at constant timestamptz := clock_timestamp();
BEGIN
    PERFORM begin_loading(dataset_id), give_query_rows(dataset_id, source, number_names);
    SELECT s.n_rows, s.n_stored, (SELECT coalesce(sum(r.value::bigint), 0) FROM jsonb_each(s.rejected) r)
    INTO n_rows, n_stored, n_rejected FROM store_given_points(dataset_id, zone) s;
    n_repeats := n_rows - n_stored - n_rejected;
    INSERT INTO runs (dataset_id, action, parameters, started_at, finished_at, outcome)
    VALUES (dataset_id, 'import', jsonb_build_object('source', source), started_at, clock_timestamp(),
        jsonb_build_object('rows', n_rows, 'stored', n_stored, 'repeats', n_repeats, 'rejected', n_rejected));
END $$;
