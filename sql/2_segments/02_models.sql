-- Segmentations and their models.

-- `learned` if there are examples, unless they are only corrections that have one label, or only stay and move.
CREATE OR REPLACE FUNCTION trajseg_data.default_method(dataset_id integer, OUT method text, OUT can_learn boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT CASE WHEN bool_or(e.origin <> 'correction')
                    OR (min(e.label) <> max(e.label) AND bool_or(lower(e.label) NOT IN ('stay', 'move')))
                THEN 'learned' ELSE 'spd' END,
        coalesce(min(e.label) <> max(e.label), false)
    FROM examples e JOIN trajectories t ON t.id = e.trajectory_id WHERE t.dataset_id = default_method.dataset_id;
END;


-- The ranges of time that a method learns from: about max_points fixes of examples, shared fairly among the
-- labels, each with about `surroundings` fixes on both sides; and about sample_points fixes from the starts of
-- trajectories. Names, not ids, decide the choice and the order, so that the order of loading does not.
-- JIT is off because compiling takes longer than the query runs.
CREATE OR REPLACE FUNCTION trajseg_data.training_ranges(
    dataset_id integer, max_points float8, surroundings integer, sample_points integer
) RETURNS TABLE (trajectory_id integer, name text, first timestamptz, last timestamptz)
LANGUAGE sql STABLE SET jit = off
BEGIN ATOMIC
    WITH ours AS (
        SELECT t, t.id, t.name, t.started_at, t.ended_at, t.n_points,
            (t.ended_at - t.started_at) / t.n_points AS step
        FROM trajectories t WHERE t.dataset_id = training_ranges.dataset_id AND t.n_points > 0
    ), drawn AS (
        SELECT o.id, o.step, e.label, greatest(e.started_at, o.started_at) AS first,
            least(e.ended_at, o.ended_at) AS last, estimate_points(o.t, e.started_at, e.ended_at) AS size,
            hashtextextended(o.name || extract(epoch FROM e.started_at), 0) AS random_order
        FROM examples e JOIN ours o ON o.id = e.trajectory_id
        WHERE e.started_at <= o.ended_at AND e.ended_at >= o.started_at
    ), queued AS (
        SELECT d.*, sum(d.size) OVER (PARTITION BY d.label ORDER BY d.random_order) - d.size AS label_points_before
        FROM drawn d
    ), chosen AS (
        SELECT q.*, sum(q.size) OVER (ORDER BY q.label_points_before, q.random_order) - q.size AS points_before
        FROM queued q
    ), sampled AS (
        SELECT * FROM ours o ORDER BY hashtextextended(o.name, 0) LIMIT least(sample_points, 1000)
    ), wanted AS (
        SELECT c.id, tstzrange(c.first - surroundings * c.step,
            c.first + (c.last - c.first) * least(1, max_points / c.size) + surroundings * c.step, '[]') AS during
        FROM chosen c WHERE c.points_before < max_points OR (c.label_points_before = 0 AND max_points > 0)
        UNION ALL
        SELECT s.id, tstzrange(s.started_at,
            least(s.ended_at, s.started_at + s.step * least(s.n_points + 1, sample_points / count(*) OVER ())), '[]')
        FROM sampled s
    )
    SELECT o.id, o.name, greatest(lower(merged.during), o.started_at), least(upper(merged.during), o.ended_at)
    FROM (SELECT w.id, unnest(range_agg(w.during)) AS during FROM wanted w GROUP BY w.id) merged
    JOIN ours o ON o.id = merged.id
    ORDER BY o.name COLLATE "C", merged.during;
END;


-- Puts a model in force under a name, which makes all of that segmentation stale. A dataset's first
-- segmentation becomes its current one.
CREATE OR REPLACE FUNCTION trajseg_data.put_model(
    dataset_id integer, name text, is_internal boolean, model trajseg_data.models
) RETURNS integer LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    segmentation_id integer;
    model_id integer;
BEGIN
    PERFORM lock_dataset(dataset_id);
    SELECT s.id INTO segmentation_id FROM segmentations s WHERE s.dataset_id = dataset_id AND s.name = name;
    IF NOT FOUND THEN
        INSERT INTO segmentations AS s (dataset_id, name, is_internal, is_current)
        VALUES (dataset_id, name, is_internal,
            NOT is_internal AND NOT EXISTS (SELECT FROM segmentations c WHERE c.dataset_id = dataset_id AND c.is_current))
        RETURNING s.id INTO segmentation_id;
    END IF;
    INSERT INTO models AS m (
        segmentation_id, method, options, examples_digest, labels, features, segment_features, summary, data)
    VALUES (segmentation_id, model.method, model.options, model.examples_digest, model.labels, model.features,
        model.segment_features, model.summary, model.data)
    RETURNING m.id INTO model_id;
    PERFORM mark_all_stale(dataset_id, segmentation_id);
    RETURN model_id;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.segmentation_id(dataset text, name text) RETURNS integer
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    found_id integer := (
        SELECT s.id FROM trajseg.segmentations s
        WHERE s.dataset = dataset AND coalesce(s.name = name, s.is_current));
BEGIN
    IF found_id IS NULL THEN
        PERFORM dataset_id(dataset);
        RAISE 'Dataset "%" has no segmentation%.', dataset, coalesce(' "' || name || '"', '') USING HINT = coalesce(
            (SELECT 'It has: ' || string_agg(s.name, ', ' ORDER BY s.name) || '.'
             FROM trajseg.segmentations s WHERE s.dataset = dataset), 'Segment it first.');
    END IF;
    RETURN found_id;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.make_current(segmentation_id integer, is_automatic boolean) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    dataset_id integer := (SELECT s.dataset_id FROM segmentations s WHERE s.id = segmentation_id);
BEGIN
    PERFORM lock_dataset(dataset_id);
    UPDATE segmentations s SET is_current = false, is_automatic = false WHERE s.dataset_id = dataset_id AND s.is_current;
    UPDATE segmentations s SET is_current = true, is_automatic = is_automatic WHERE s.id = segmentation_id;
END $$;


CREATE OR REPLACE FUNCTION trajseg.use(dataset text, segmentation text DEFAULT NULL, pin boolean DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    chosen_id integer := segmentation_id(dataset, segmentation);
BEGIN
    PERFORM make_current(chosen_id, is_automatic => false);
    UPDATE segmentations SET is_pinned = pin WHERE id = chosen_id AND pin IS NOT NULL;
END $$;
COMMENT ON FUNCTION trajseg.use IS
    'Makes a segmentation the one that the views show and a refresh maintains. With pin, new examples do not retrain it.';


CREATE OR REPLACE FUNCTION trajseg_data.delete_segmentation(segmentation_id integer) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    -- This waits for the batches under way, whose segments the next statement then sees.
    DELETE FROM stale_ranges r WHERE r.segmentation_id = delete_segmentation.segmentation_id;
    DELETE FROM segments s WHERE s.segmentation_id = delete_segmentation.segmentation_id;
    DELETE FROM segmentations s WHERE s.id = delete_segmentation.segmentation_id;
END;


CREATE OR REPLACE FUNCTION trajseg.drop_segmentation(dataset text, segmentation text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF segmentation IS NULL THEN
        RAISE 'Name the segmentation to drop.';
    END IF;
    PERFORM lock_dataset(dataset_id(dataset));
    PERFORM delete_segmentation(segmentation_id(dataset, segmentation));
END $$;
COMMENT ON FUNCTION trajseg.drop_segmentation IS 'Deletes one segmentation with its model. Points and examples stay.';


-- Puts a copy of another segmentation's model in force, pinned, unless it already is.
CREATE OR REPLACE FUNCTION trajseg_data.borrow_model(dataset_id integer, name text, lent_model_id integer)
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    lent models := (SELECT m FROM models m WHERE m.id = lent_model_id);
    missing text := (
        SELECT string_agg(c.name, ', ') FROM segmentations s JOIN dataset_columns c ON c.dataset_id = s.dataset_id
        WHERE s.id = lent.segmentation_id AND c.name = ANY (lent.features)
            AND NOT EXISTS (SELECT FROM dataset_columns o WHERE o.dataset_id = dataset_id AND o.name = c.name));
    copy_id integer;
BEGIN
    IF missing IS NOT NULL THEN
        RAISE 'That model needs columns that this dataset lacks: %.', missing
            USING HINT = 'Import them, or train it again and ignore them.';
    END IF;
    IF NOT EXISTS (SELECT FROM models_in_force m JOIN segmentations s ON s.id = m.segmentation_id
                   WHERE s.dataset_id = dataset_id AND s.name = name AND m.data = lent.data) THEN
        copy_id := put_model(dataset_id, name, false, lent);
        INSERT INTO semantic_landmarks (model_id, label, features, trajectory, started_at, ended_at, geom)
        SELECT copy_id, l.label, l.features, l.trajectory, l.started_at, l.ended_at, l.geom
        FROM semantic_landmarks l WHERE l.model_id = lent_model_id ORDER BY l.id;
    END IF;
    UPDATE segmentations s SET is_pinned = true WHERE s.dataset_id = dataset_id AND s.name = name;
END $$;
