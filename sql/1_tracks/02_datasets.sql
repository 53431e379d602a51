-- Datasets, their partitions, and the lock that orders changes to one.

-- Finite, so that the driver can carry them in numpy.
CREATE OR REPLACE FUNCTION trajseg_data.earliest() RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN timestamptz '0002-01-01 00:00Z';

CREATE OR REPLACE FUNCTION trajseg_data.latest() RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN timestamptz '9999-01-01 00:00Z';


CREATE OR REPLACE FUNCTION trajseg_data.dataset_id(dataset text) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    found_id integer := (SELECT id FROM trajseg.datasets WHERE name = dataset_id.dataset);
BEGIN
    IF found_id IS NULL THEN
        RAISE 'There is no dataset "%".', dataset USING HINT = coalesce(
            (SELECT 'The datasets are: ' || string_agg(name, ', ' ORDER BY name) || '.' FROM trajseg.datasets),
            'Import one first.');
    END IF;
    RETURN found_id;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.trajectory_id(dataset text, trajectory text) RETURNS integer
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    owner_id integer := dataset_id(dataset);
    found_id integer := (SELECT id FROM trajectories WHERE dataset_id = owner_id AND name = trajectory);
BEGIN
    IF found_id IS NULL THEN
        RAISE 'Dataset "%" has no trajectory "%".', dataset, trajectory USING HINT = 'trajseg.trajectories lists them.';
    END IF;
    RETURN found_id;
END $$;


-- Held to the end of the transaction by whatever changes a dataset's points, examples or models.
-- Segmenting does not take it, and readers never wait for it.
CREATE OR REPLACE FUNCTION trajseg_data.lock_dataset(dataset_id integer) RETURNS void
LANGUAGE sql RETURN pg_advisory_xact_lock(hashtext('trajseg dataset'), dataset_id);


-- NULL if the name is taken.
CREATE OR REPLACE FUNCTION trajseg_data.new_dataset(dataset text) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    new_id integer;
BEGIN
    IF coalesce(btrim(dataset), '') = '' OR length(dataset) > 200 THEN
        RAISE 'A dataset needs a name of 1 to 200 characters.';
    END IF;
    INSERT INTO datasets (name) SELECT dataset WHERE NOT EXISTS (SELECT FROM datasets WHERE name = dataset)
    ON CONFLICT DO NOTHING RETURNING id INTO new_id;
    RETURN new_id;
END $$;


-- A dataset has no partition until its first points come, so that they can be indexed afterwards. This makes the
-- bare table trajseg_data.points_<id>, to be filled and given to attach_points(). False if it is there already.
CREATE OR REPLACE FUNCTION trajseg_data.make_points_table(dataset_id integer) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (
        SELECT FROM pg_class WHERE relnamespace = 'trajseg_data'::regnamespace AND relname = ('points_' || dataset_id)::name
    ) THEN
        RETURN false;
    END IF;
    -- The check spares ATTACH a scan of the table.
    EXECUTE format(
        'CREATE TABLE trajseg_data.points_%1$s (LIKE points INCLUDING DEFAULTS, CHECK (dataset_id = %1$s))', dataset_id);
    RETURN true;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.attach_points(dataset_id integer) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET maintenance_work_mem = '256MB'
SET default_statistics_target = 20 AS $$
BEGIN
    EXECUTE format('ALTER TABLE points ATTACH PARTITION points_%1$s FOR VALUES IN (%1$s)', dataset_id);
    -- Of the columns that plans depend on; geometry statistics can wait for autovacuum.
    EXECUTE format('ANALYZE points_%s (dataset_id, trajectory_id)', dataset_id);
END $$;


-- Sets the limits that are given. Gaps and spikes are found anew if one changed.
CREATE OR REPLACE FUNCTION trajseg_data.set_limits(dataset_id integer, max_gap interval, max_speed_mps float8)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
BEGIN
    IF max_gap <= interval '0' OR max_speed_mps <= 0 THEN
        RAISE 'The gap limit and the speed limit must be above zero.';
    END IF;
    PERFORM lock_dataset(dataset_id);
    UPDATE datasets d
    SET max_gap = coalesce(max_gap, d.max_gap), max_speed_mps = coalesce(max_speed_mps, d.max_speed_mps)
    WHERE d.id = dataset_id AND (d.max_gap, d.max_speed_mps) IS DISTINCT FROM
        (coalesce(max_gap, d.max_gap), coalesce(max_speed_mps, d.max_speed_mps));
    IF FOUND THEN
        PERFORM mark_all_unsurveyed(dataset_id);
        -- Even where a limit keeps its value, stays no longer bridge the gaps of one that the user set.
        PERFORM mark_all_stale(dataset_id);
    END IF;
END $$;


CREATE OR REPLACE FUNCTION trajseg.create_dataset(
    dataset text, max_gap interval DEFAULT NULL, max_speed_mps float8 DEFAULT NULL
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF new_dataset(dataset) IS NULL THEN
        RAISE NOTICE 'Dataset "%" exists already, and keeps its points.', dataset;
    END IF;
    PERFORM set_limits(dataset_id(dataset), max_gap, max_speed_mps);
END $$;
COMMENT ON FUNCTION trajseg.create_dataset IS
    'Makes an empty dataset unless it exists, and sets the limits for gaps and spikes that are given.';


CREATE OR REPLACE FUNCTION trajseg.drop_dataset(dataset text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET client_min_messages = warning AS $$
DECLARE
    dropped_id integer := dataset_id(dataset);
BEGIN
    PERFORM lock_dataset(dropped_id);
    PERFORM delete_places(dropped_id);
    PERFORM delete_segmentation(id) FROM segmentations WHERE dataset_id = dropped_id;
    DELETE FROM packed_points WHERE trajectory_id IN (SELECT id FROM trajectories WHERE dataset_id = dropped_id);
    DELETE FROM datasets WHERE id = dropped_id;
    EXECUTE format('DROP TABLE IF EXISTS trajseg_data.points_%s', dropped_id);
END $$;
COMMENT ON FUNCTION trajseg.drop_dataset IS 'Deletes a dataset with its points, examples and every result.';
