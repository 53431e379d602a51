-- Storing the rows in pg_temp.given_points, each of which becomes a point, a repeat or a rejected row.

-- An expression that turns `numbers` into the dataset's measurements, adding the columns that are new.
-- The usual codes for "not available" become NaN, as do the slots of columns that were not given.
CREATE OR REPLACE FUNCTION trajseg_data.measurements_from_numbers(dataset_id integer, number_names text[])
RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    folded constant text[] := ARRAY(SELECT lower(given) FROM unnest(number_names) AS given);
    twin constant text := (SELECT min(f) FROM unnest(folded) AS f WHERE cardinality(array_positions(folded, f)) > 1);
    slots integer[];
BEGIN
    IF twin IS NOT NULL THEN
        RAISE 'Two columns are called "%", but for letter case.', twin USING HINT = 'Rename one in the query or in a view.';
    END IF;
    SELECT put_columns(dataset_id, array_agg(name), array_agg(false), array_agg(is_angle(name))) INTO slots
    FROM (
        SELECT coalesce(
            (SELECT min(c.name) FROM dataset_columns c WHERE c.dataset_id = dataset_id AND lower(c.name) = lower(renamed)),
            renamed) AS name
        FROM unnest(number_names) AS given, LATERAL (
            SELECT CASE WHEN vocabulary() -> 'motion_features' ? lower(given)
                THEN 'reported_' || lower(given) || CASE WHEN 'reported_' || lower(given) = ANY (folded) THEN '_' ELSE '' END
                ELSE given END) _ (renamed)) named;
    RETURN coalesce((
        SELECT 'ARRAY[' || string_agg(format(
            'CASE WHEN numbers[%1$s] <> ALL (%2$L) AND abs(numbers[%1$s]) < ''Infinity'' THEN numbers[%1$s] ELSE ''NaN'' END',
            coalesce(array_position(slots, slot), 0), listed(vocabulary() -> 'not_available')), ', ' ORDER BY slot) || ']'
        FROM generate_series(1, (SELECT max(s) FROM unnest(slots) AS s)) AS slot), 'NULL');
END $$;


-- A column becomes a feature once the latest fixes show that it varies within a trajectory and counts no rows.
CREATE OR REPLACE FUNCTION trajseg_data.mark_features(dataset_id integer, trajectory_ids integer[]) RETURNS void
LANGUAGE sql
BEGIN ATOMIC
    UPDATE dataset_columns c SET is_feature = true
    WHERE c.dataset_id = mark_features.dataset_id AND NOT c.is_feature AND CASE WHEN NOT is_bookkeeping(c.name) THEN (
        SELECT count(DISTINCT track) FILTER (WHERE change <> 0)
                > (vocabulary() -> 'varying_share')::float8 * count(DISTINCT track)
            AND count(*) FILTER (WHERE change > 0 AND change = floor(change))
                <= (vocabulary() -> 'counting_share')::float8 * count(change)
        FROM (
            SELECT track, p.value - lag(p.value) OVER (PARTITION BY track ORDER BY p.time) AS change
            FROM unnest(trajectory_ids[:100]) AS track, LATERAL (
                SELECT time, nullif(measurements[c.slot], 'NaN') AS value FROM points
                WHERE points.dataset_id = mark_features.dataset_id AND trajectory_id = track
                ORDER BY time DESC LIMIT 20000 / cardinality(trajectory_ids[:100])) p
            WHERE p.value IS NOT NULL) steps) END;
END;


-- Each run of one label becomes an example. Any stored fix that was not given that label ends the run.
CREATE OR REPLACE FUNCTION trajseg_data.put_given_labels(dataset_id integer, ids integer[], names text[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_nestloop = off AS $$
#variable_conflict use_variable
BEGIN
    PERFORM put_examples(dataset_id, array_agg(r.id), array_agg(r.first), array_agg(r.last), array_agg(r.label), 'file')
    FROM (
        WITH given AS MATERIALIZED (
            SELECT t.id, g.time, min(g.label) AS label
            FROM pg_temp.given_points g JOIN unnest(ids, names) AS t (id, name) ON t.name = g.trajectory
            WHERE g.fault IS NULL AND btrim(g.label) <> '' GROUP BY t.id, g.time
        ), stored AS (
            SELECT span.id, unnest(ARRAY(
                SELECT p.time FROM points p
                WHERE p.dataset_id = dataset_id AND p.trajectory_id = span.id AND p.time BETWEEN span.first AND span.last
            )) AS time
            FROM (SELECT g.id, min(g.time) AS first, max(g.time) AS last FROM given g GROUP BY g.id) span
        )
        SELECT f.id, min(f.time) AS first, max(f.time) AS last, min(f.label) AS label
        FROM (
            SELECT s.id, s.time, g.label, k.key, row_number() OVER (PARTITION BY s.id ORDER BY s.time)
                - row_number() OVER (PARTITION BY s.id, k.key ORDER BY s.time) AS run
            FROM stored s LEFT JOIN given g ON (g.id, g.time) = (s.id, s.time)
            LEFT JOIN (SELECT d.label, label_key(d.label) AS key FROM given d GROUP BY d.label) k ON k.label = g.label) f
        WHERE f.key <> '' GROUP BY f.id, f.key, f.run) r
    HAVING count(*) > 0;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.store_given_points(
    dataset_id integer, source text, number_names text[], zone text,
    OUT n_rows bigint, OUT n_stored bigint, OUT n_repeats bigint, OUT n_rejected bigint
) LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET work_mem = '128MB'
SET timezone = 'UTC' AS $$  -- so that a rejected row is spelt, and recognised, alike in every session
#variable_conflict use_variable
DECLARE
    started_at constant timestamptz := clock_timestamp();
    ids integer[];
    names text[];
    merged record;
BEGIN
    PERFORM lock_dataset(dataset_id), note_time_zone(dataset_id, zone);
    BEGIN
        PERFORM check_given_points(careful => false);
    EXCEPTION WHEN internal_error THEN
        PERFORM check_given_points(careful => true);
    END;
    PERFORM reject_placeholders(dataset_id);
    SELECT put_trajectories(dataset_id, array_agg(t.name), array_agg(t.subject)), array_agg(t.name) INTO ids, names
    FROM (SELECT g.trajectory AS name, min(nullif(btrim(g.subject), '')) AS subject FROM pg_temp.given_points g
          WHERE g.fault IS NULL GROUP BY g.trajectory ORDER BY g.trajectory COLLATE "C") t;
    PERFORM choose_given_points(ids, names, measurements_from_numbers(dataset_id, number_names));
    merged := merge_incoming_points(dataset_id);
    PERFORM yield_to_stored(dataset_id, merged.conflict_ids, merged.conflict_times) WHERE merged.conflict_ids IS NOT NULL;
    PERFORM put_given_labels(dataset_id, ids, names);
    PERFORM mark_features(dataset_id, ids) WHERE number_names IS NOT NULL AND merged.n_stored > 0;

    SELECT count(*), merged.n_stored, count(g.fault) INTO n_rows, n_stored, n_rejected FROM pg_temp.given_points g;
    n_repeats := n_rows - n_stored - n_rejected;
    IF n_rejected > 0 THEN
        CREATE TEMP TABLE incoming_rejects AS
        SELECT source AS file, g.row, g.fault, jsonb_strip_nulls(coalesce(g.texts, '{}') || jsonb_build_object(
            'trajectory', g.trajectory, 'subject', g.subject, 'label', g.label, 'time', g.time, 'geom', ST_AsEWKT(g.geom)
        ) || coalesce(named_values(number_names, g.numbers), '{}'))::text AS content
        FROM pg_temp.given_points g WHERE g.fault IS NOT NULL;
        PERFORM merge_incoming_rejects(dataset_id);
    END IF;
    DROP TABLE pg_temp.given_points;

    INSERT INTO runs (dataset_id, action, parameters, started_at, finished_at, outcome)
    VALUES (dataset_id, 'import', jsonb_build_object('source', source), started_at, clock_timestamp(),
        jsonb_build_object('rows', n_rows, 'stored', n_stored, 'repeats', n_repeats, 'rejected', n_rejected));
END $$;
