-- The one way in for points. A reader calls begin_loading(), fills its two tables with typed rows, and calls
-- store_given_points(). There are two readers: the driver, for files and frames, and give_query_rows().

CREATE OR REPLACE FUNCTION trajseg_data.begin_loading(dataset_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM lock_dataset(dataset_id);
    -- A track is the rows of one file that have one id and subject. Several tracks may be one trajectory.
    CREATE TEMP TABLE given_tracks (
        track integer NOT NULL,  -- 1, 2, 3...
        file text NOT NULL,
        file_number integer NOT NULL DEFAULT 1,  -- two sources may have one name
        name text,
        subject text,
        is_local boolean NOT NULL DEFAULT false,  -- the name means nothing outside its file, like "ACTIVE LOG"
        trajectory text  -- set by identify_tracks()
    ) ON COMMIT DROP;
    CREATE TEMP TABLE given_points (
        track integer NOT NULL,
        time timestamptz,
        lon_lat point,
        row bigint,
        is_invalid boolean DEFAULT false,  -- the source marks the fix as bad
        is_zero boolean DEFAULT false,  -- the source's own coordinates are 0, 0
        is_stored boolean DEFAULT false,  -- set by compare_with_stored()
        fault text,  -- why the row is rejected; a reader sets it where it cannot read a cell
        label text,
        measurements float8[],  -- by the slots of put_columns(), NaN where missing
        texts jsonb,
        cells text  -- the row as it was written, if the columns above cannot show what is wrong with it
    ) ON COMMIT DROP;
END $$;


-- One pass over the rows serves the labels, the account and the record of changes.
CREATE OR REPLACE FUNCTION trajseg_data.tally_given_points(trajectory_ids integer[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    CREATE TEMP TABLE tallies ON COMMIT DROP AS
    SELECT trajectory_ids[g.track] AS trajectory_id, g.fault, g.fault IS NULL AND NOT g.is_stored AS is_new, g.label,
        g.is_invalid, count(*) AS n, min(g.time) AS first, max(g.time) AS last
    FROM pg_temp.given_points g GROUP BY g.track, g.fault, g.is_stored, g.label, g.is_invalid;
END $$;


-- Makes each given row a new point, a repeat or a rejected row, and returns the account of them.
-- `zone` is the one in which times that had none were read.
CREATE OR REPLACE FUNCTION trajseg_data.store_given_points(
    dataset_id integer, zone text,
    OUT n_rows bigint, OUT n_stored bigint, OUT n_enriched bigint, OUT n_invalid bigint, OUT rejected jsonb,
    OUT first_rejected jsonb, OUT n_trajectories integer, OUT n_examples bigint, OUT labels text[]
) LANGUAGE plpgsql SET search_path FROM CURRENT
SET jit = off  -- the steps have no statistics to go by, and would be compiled for a handful of rows
SET work_mem = '8MB' SET hash_mem_multiplier = 16  -- sorting in runs that fit the processor's cache is twice as fast
AS $$
#variable_conflict use_variable
DECLARE
    has_points constant boolean := EXISTS (SELECT FROM trajectories t WHERE t.dataset_id = dataset_id AND t.n_points > 0);
    doubts record;
    trajectory_ids integer[];  -- of each track in turn
    n_merged bigint;
    suspects integer[];
BEGIN
    doubts := reject_unusable_rows();
    trajectory_ids := identify_tracks(dataset_id, doubts.tracks_with_faults);
    IF doubts.has_odd_positions THEN
        PERFORM wrap_longitudes(dataset_id, trajectory_ids), reject_placeholders(dataset_id, trajectory_ids);
    END IF;
    PERFORM note_time_zone(dataset_id, zone);
    IF has_points THEN
        PERFORM refuse_if_shifted(dataset_id), restore_cut_times(dataset_id, trajectory_ids);
    END IF;
    n_merged := settle_rivals(dataset_id, trajectory_ids);
    n_enriched := CASE WHEN has_points THEN compare_with_stored(dataset_id, trajectory_ids) ELSE 0 END;

    PERFORM tally_given_points(trajectory_ids);
    suspects := rollover_suspects();
    IF suspects <> '{}' THEN
        PERFORM reject_rollovers(dataset_id, trajectory_ids, suspects);
        DROP TABLE pg_temp.tallies;
        PERFORM tally_given_points(trajectory_ids);
    END IF;
    SELECT coalesce(sum(t.n), 0) + n_merged, coalesce(sum(t.n) FILTER (WHERE t.is_new), 0),
        coalesce(sum(t.n) FILTER (WHERE t.is_invalid AND t.fault IS NULL), 0), count(DISTINCT nullif(t.trajectory_id, 0))
    INTO n_rows, n_stored, n_invalid, n_trajectories FROM pg_temp.tallies t;
    SELECT coalesce(jsonb_object_agg(r.fault, r.n), '{}') INTO rejected
    FROM (SELECT t.fault, sum(t.n) AS n FROM pg_temp.tallies t WHERE t.fault IS NOT NULL GROUP BY t.fault) r;
    first_rejected := CASE WHEN rejected = '{}' THEN '{}' ELSE first_rejected_rows() END;

    SELECT * INTO n_examples, labels FROM put_given_labels(dataset_id, trajectory_ids);
    PERFORM put_rejected_rows(dataset_id) WHERE rejected <> '{}';
    PERFORM insert_new_points(dataset_id, trajectory_ids, n_stored) WHERE n_stored > 0;
    PERFORM note_changed_points(dataset_id, array_agg(c.id), array_agg(c.first), array_agg(c.last), array_agg(c.n))
    FROM (SELECT t.trajectory_id AS id, min(t.first) AS first, max(t.last) AS last, sum(t.n)::bigint AS n
          FROM pg_temp.tallies t WHERE t.is_new GROUP BY t.trajectory_id) c;
    DROP TABLE pg_temp.given_tracks, pg_temp.given_points, pg_temp.tallies;
END $$;


-- The first of n ids in a row. A nextval() for each point would be a fifth of the time of writing it.
CREATE OR REPLACE FUNCTION trajseg_data.reserve_point_ids(n bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    first bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('trajseg point ids'));
    first := nextval('point_ids');
    PERFORM setval('point_ids', first + n, false);
    RAISE SQLSTATE 'TS000';  -- The rollback frees the lock at once, and leaves the sequence as it is.
EXCEPTION WHEN SQLSTATE 'TS000' THEN
    RETURN first;
END $$;


-- In order of trajectory and time, so that a trajectory's fixes lie together on disk. One number for both sorts
-- twice as fast as two columns: the years 1600 to 2199 are under 4e9 steps of 5 seconds, and the time breaks ties.
CREATE OR REPLACE FUNCTION trajseg_data.insert_new_points(dataset_id integer, trajectory_ids integer[], n_new bigint)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    are_first constant boolean := make_points_table(dataset_id);
    -- A fix then shows the dataset's columns as missing, whichever file it came in.
    no_measurements constant float8[] := (SELECT '{}'::float8[] FROM dataset_columns c WHERE c.dataset_id = dataset_id LIMIT 1);
BEGIN
    EXECUTE format($insert$
        INSERT INTO points_%1$s (id, time, dataset_id, trajectory_id, is_invalid, geom, measurements, texts)
        SELECT $1 + row_number() OVER (), time, %1$s, trajectory_id, is_invalid, ST_Point(lon_lat[0], lon_lat[1], 4326),
            coalesce(measurements, $3), texts
        FROM (SELECT $2[track] AS trajectory_id, * FROM pg_temp.given_points WHERE fault IS NULL AND NOT is_stored
              ORDER BY ($2[track] * 4e9::float8 + date_part('epoch', time) / 5)::bigint, time) new_points $insert$, dataset_id)
    USING reserve_point_ids(n_new) - 1, trajectory_ids, no_measurements;
    PERFORM attach_points(dataset_id) WHERE are_first;
END $$;


-- The slots in points.measurements of these numeric columns, in the same order, adding those that are new.
-- Letter case does not tell columns apart.
CREATE OR REPLACE FUNCTION trajseg_data.put_columns(dataset_id integer, names text[], are_features boolean DEFAULT false)
RETURNS integer[] LANGUAGE sql
BEGIN ATOMIC
    WITH added AS (
        INSERT INTO dataset_columns (dataset_id, name, slot, is_feature)
        SELECT put_columns.dataset_id, given.name, coalesce(taken.last_slot, 0) + row_number() OVER (ORDER BY given.position),
            are_features
        FROM unnest(names) WITH ORDINALITY AS given (name, position), (
            SELECT max(c.slot) AS last_slot, array_agg(lower_case(c.name)) AS names FROM dataset_columns c
            WHERE c.dataset_id = put_columns.dataset_id) taken
        WHERE (lower_case(given.name) = ANY (taken.names)) IS NOT TRUE
        RETURNING 1
    )
    UPDATE datasets d SET n_changed_points = NULL WHERE d.id = put_columns.dataset_id AND EXISTS (TABLE added);

    WITH stored AS MATERIALIZED (
        SELECT lower_case(c.name) AS name, min(c.slot) AS slot FROM dataset_columns c
        WHERE c.dataset_id = put_columns.dataset_id GROUP BY 1
    )
    SELECT array_agg(stored.slot ORDER BY given.position)
    FROM unnest(names) WITH ORDINALITY AS given (name, position) JOIN stored ON stored.name = lower_case(given.name);
END;


CREATE OR REPLACE FUNCTION trajseg_data.put_text_columns(dataset_id integer, names text[]) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    UPDATE datasets SET text_columns = ARRAY(SELECT DISTINCT unnest(text_columns || names))
    WHERE id = dataset_id AND NOT text_columns @> names;
END;
