-- A user's table or query as points: which column is which, and the query that gives them one shape.

-- Only a row type. A type proper could not be replaced on upgrade.
CREATE OR REPLACE VIEW trajseg_data.query_row AS
SELECT NULL::bigint AS row, NULL::text AS trajectory, NULL::text AS subject, NULL::text AS label,
    NULL::timestamptz AS time, NULL::geometry AS geom, NULL::float8[] AS numbers, NULL::jsonb AS texts,
    NULL::boolean AS is_invalid, NULL::boolean AS is_ais
WHERE false;


-- PostgreSQL would read '+02:00' or 'UTC+2' as two hours west of Greenwich, which nobody means.
-- It would also read CET without its summer time, and IST as Israel's.
CREATE OR REPLACE FUNCTION trajseg_data.check_timezone(timezone text) RETURNS void
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF timezone IS NULL OR timezone ~* '^\s*(utc|gmt)?\s*[+-]?[0:]*[1-9]' OR upper(timezone) IN (
        SELECT abbrev FROM pg_timezone_abbrevs WHERE abbrev NOT IN ('UTC', 'GMT', 'Z')
    ) THEN
        RAISE 'Give the time zone by name, such as Europe/Paris or UTC.'
            USING HINT = 'For a fixed offset the sign is reversed: Etc/GMT-2 is two hours ahead of UTC.';
    END IF;
    PERFORM now() AT TIME ZONE timezone;  -- refuses one that does not exist
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.readable_columns(relation regclass, reader name)
RETURNS TABLE (name text, type text, kind text) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT a.attname::text, t.typname::text, CASE
        WHEN t.typname IN ('int2', 'int4', 'int8', 'float4', 'float8', 'numeric') THEN 'number'
        WHEN t.typname IN ('timestamptz', 'timestamp', 'date') THEN 'timestamp'
        WHEN t.typname IN ('geometry', 'geography') THEN 'geometry' ELSE 'text' END
    FROM pg_attribute a
    JOIN pg_type declared ON declared.oid = a.atttypid
    JOIN pg_type t ON t.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
    WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped
        AND has_column_privilege(reader, relation, a.attnum, 'SELECT')
    ORDER BY a.attnum;
END;


-- The column for one part of a point: the one that options name, else the first with a usual name, else the only
-- one of a telling kind. NULL if there is none.
CREATE OR REPLACE FUNCTION trajseg_data.column_for(
    part text, relation regclass, reader name, options jsonb, usual_names text[], kind text DEFAULT NULL
) RETURNS text LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    asked text := options ->> (part || '_column');
    chosen record;
BEGIN
    SELECT c.* INTO chosen
    FROM (SELECT *, count(*) OVER (PARTITION BY r.kind) AS n FROM readable_columns(relation, reader) r) c
    WHERE coalesce(lower(c.name) = lower(asked),
        name_key(c.name) = ANY (usual_names) OR (c.kind = kind AND kind <> 'number' AND c.n = 1))
    ORDER BY c.name = asked DESC, c.kind = kind DESC, array_position(usual_names, name_key(c.name)), length(c.name)
    LIMIT 1;
    IF asked IS NOT NULL AND NOT FOUND THEN
        RAISE 'There is no column "%".', asked USING HINT = format('The columns are: %s.',
            (SELECT string_agg(c.name, ', ') FROM readable_columns(relation, reader) c));
    ELSIF chosen.kind <> kind THEN
        RAISE 'Column "%" is of type %, but must be a %.', chosen.name, chosen.type, kind
            USING HINT = 'Convert it in the query or in a view.';
    END IF;
    RETURN chosen.name;
END $$;


-- The select list that makes query_row of the relation's rows, but for `row`, and the names of its numbers.
-- It will run on the user's search_path, so every name in it is qualified.
CREATE OR REPLACE FUNCTION trajseg_data.point_columns(
    relation regclass, reader name, options jsonb, OUT select_list text, OUT number_names text[]
) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    trajectory text := column_for('trajectory', relation, reader, options, '{trajectory, trajectoryid, trackid, mmsi}');
    subject text := column_for('subject', relation, reader, options, '{subject}');
    label text := column_for('label', relation, reader, options, '{label}');
    instant text := column_for('time', relation, reader, options, '{time, timestamp}', 'timestamp');
    geom text := CASE WHEN coalesce(options ->> 'lon_column', options ->> 'lat_column') IS NULL THEN
        column_for('geom', relation, reader, options, '{geom}', 'geometry') END;
    export jsonb := export_with(ARRAY(SELECT c.name FROM readable_columns(relation, reader) c));
    lon text;
    lat text;
    missing text;
    numbers text;
    texts text;
    marks text;
BEGIN
    IF geom IS NULL THEN
        lon := column_for('lon', relation, reader, options, listed(vocabulary() -> 'lon'), 'number');
        lat := column_for('lat', relation, reader, options, listed(vocabulary() -> 'lat'), 'number');
    END IF;
    missing := CASE WHEN trajectory IS NULL THEN 'trajectory' WHEN instant IS NULL THEN 'time'
        WHEN coalesce(geom, lon || lat) IS NULL THEN 'geom' END;
    IF missing IS NOT NULL THEN
        RAISE 'No column is clearly the %.', replace(missing, 'geom', 'position (geom, or lon and lat)')
            USING HINT = format('Name it with %s_column => ''...''. The columns are: %s.', missing,
                (SELECT string_agg(c.name, ', ') FROM readable_columns(relation, reader) c));
    END IF;
    PERFORM check_timezone(options ->> 'timezone');

    SELECT array_agg(c.name) FILTER (WHERE is_number),
        string_agg(format(
            CASE WHEN codes = '{}' THEN '%I::pg_catalog.float8' ELSE 'trajseg_data.unless_code(%I::pg_catalog.float8, %L)' END,
            c.name, codes), ', ') FILTER (WHERE is_number),
        string_agg(format(CASE WHEN c.type IN ('text', 'varchar') AND export -> 'keeps_na' = 'false'
            THEN 'trajseg_data.unless_blank(%1$I) AS %1$I' ELSE '%I' END, c.name), ', ') FILTER (WHERE NOT is_number),
        string_agg(format('trajseg_data.is_one_of(%I::pg_catalog.text, %L)', c.name, bad_values), ' OR ')
            FILTER (WHERE bad_values <> '{}')
    INTO number_names, numbers, texts, marks
    FROM readable_columns(relation, reader) c,
        listed(export -> 'missing' -> name_key(c.name)) AS codes,
        listed(export -> 'invalid' -> name_key(c.name)) AS bad_values,
        -- A float would spoil a long id.
        LATERAL (SELECT c.kind = 'number'
            AND NOT (c.type IN ('int8', 'numeric') AND is_bookkeeping(c.name))) _ (is_number)
    WHERE c.kind <> 'geometry' AND array_position(ARRAY[trajectory, subject, label, instant, lon, lat], c.name) IS NULL;

    select_list := format(
        'COALESCE(%s::pg_catalog.text, '''') AS trajectory, COALESCE(%s::pg_catalog.text, '''') AS subject, '
        '%s::pg_catalog.text AS label, %s AS time, %s AS geom, %s::pg_catalog.float8[] AS numbers, '
        '%s::pg_catalog.jsonb AS texts, %s AS is_invalid, %L::pg_catalog.bool AS is_ais',
        quote_ident(trajectory), coalesce(quote_ident(subject), 'NULL'), coalesce(quote_ident(label), 'NULL'),
        format(CASE (SELECT c.type FROM readable_columns(relation, reader) c WHERE c.name = instant)
            WHEN 'timestamptz' THEN '%I::pg_catalog.timestamptz' ELSE '%I::pg_catalog.timestamp AT TIME ZONE %L' END,
            instant, options ->> 'timezone'),
        CASE WHEN geom IS NULL
            THEN format('trajseg_data.point_at(%I::pg_catalog.float8, %I::pg_catalog.float8)', lon, lat)
            ELSE format('trajseg_data.as_geometry(%I)', geom) END,
        coalesce('ARRAY[' || numbers || ']', 'NULL'),
        coalesce('(SELECT pg_catalog.to_jsonb(texts.*) FROM (SELECT ' || texts || ') AS texts)', 'NULL'),
        coalesce(marks, 'false'), export -> 'missing' <> '{}');
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.point_at(lon float8, lat float8) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ST_Point(nullif(lon, 'NaN'), nullif(lat, 'NaN'), 4326);


CREATE OR REPLACE FUNCTION trajseg_data.column_options(
    trajectory_column text, time_column text, geom_column text, lon_column text, lat_column text,
    subject_column text, label_column text, timezone text
) RETURNS jsonb LANGUAGE sql STABLE
RETURN jsonb_strip_nulls(jsonb_build_object(
    'trajectory_column', trajectory_column, 'time_column', time_column, 'geom_column', geom_column,
    'lon_column', lon_column, 'lat_column', lat_column, 'subject_column', subject_column,
    'label_column', label_column, 'timezone', timezone));
