-- Turning the queued edits of views into examples, many at a time.

-- The time of the fix next to an instant, on the side that direction (-1 or 1) gives. NULL if a gap lies between.
-- It is called for each edited fix, so it keeps one plan, which reads the index in order.
CREATE OR REPLACE FUNCTION trajseg_data.adjacent_fix(
    dataset_id integer, trajectory_id integer, instant timestamptz, direction integer
) RETURNS timestamptz LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_sort = off
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    found_at timestamptz;
BEGIN
    IF direction < 0 THEN
        SELECT p.time INTO found_at FROM points p
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = trajectory_id AND p.time < instant
        ORDER BY p.time DESC LIMIT 1;
    ELSE
        SELECT p.time INTO found_at FROM points p
        WHERE p.dataset_id = dataset_id AND p.trajectory_id = trajectory_id AND p.time > instant
        ORDER BY p.time LIMIT 1;
    END IF;
    RETURN CASE WHEN (
        SELECT g.ended_at > least(instant, found_at) FROM gaps g
        WHERE g.trajectory_id = trajectory_id AND g.started_at < greatest(instant, found_at)
        ORDER BY g.started_at DESC LIMIT 1) IS NOT TRUE THEN found_at END;
END $$;


-- Labels runs of fixes. Of two edits that start at the same fix, the later wins. Neighbouring runs with one label
-- become one example, and also join the corrections that are already next to them.
CREATE OR REPLACE FUNCTION trajseg_data.put_corrections(dataset_id integer, edits trajseg_data.label_edits[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    tick constant interval := '1 microsecond';  -- the resolution of timestamptz
    runs record;
BEGIN
    WITH latest AS MATERIALIZED (
        SELECT DISTINCT ON (e.trajectory_id, e.started_at) e.trajectory_id, e.started_at, e.ended_at, e.label,
            label_key(e.label) AS key, adjacent_fix(dataset_id, e.trajectory_id, e.started_at, -1) AS before
        FROM unnest(edits) AS e ORDER BY e.trajectory_id, e.started_at, e.id DESC
    ), joined AS (
        -- Each range is stretched back to just after the fix before it, so that those of neighbouring fixes merge.
        SELECT l.trajectory_id, l.key,
            unnest(range_agg(example_range(coalesce(l.before + tick, l.started_at), l.ended_at))) AS during
        FROM latest l GROUP BY l.trajectory_id, l.key
    )
    SELECT array_agg(j.trajectory_id) AS ids, array_agg(l.label) AS labels, array_agg(l.started_at) AS firsts,
        array_agg(upper(j.during) - tick) AS lasts, array_agg(l.before) AS befores,
        array_agg(adjacent_fix(dataset_id, j.trajectory_id, upper(j.during) - tick, 1)) AS afters
    INTO runs
    FROM joined j
    JOIN latest l ON l.trajectory_id = j.trajectory_id AND coalesce(l.before + tick, l.started_at) = lower(j.during);

    -- Erasing up to the neighbouring fixes leaves older examples ending on a fix, and no slivers between fixes.
    PERFORM put_examples(dataset_id, runs.ids, array_agg(coalesce(r.before + tick, r.first)),
        array_agg(coalesce(r.after - tick, r.last)), '{}', 'correction')
    FROM unnest(runs.firsts, runs.lasts, runs.befores, runs.afters) AS r (first, last, before, after);

    PERFORM put_examples(dataset_id, array_agg(w.id), array_agg(lower(w.during)), array_agg(upper(w.during) - tick),
        array_agg(w.label), 'correction')
    FROM (
        SELECT r.id, mode() WITHIN GROUP (ORDER BY r.label) AS label, unnest(range_agg(example_range(
            least(r.first, alike.started_at), greatest(r.last, alike.ended_at)))) AS during
        FROM unnest(runs.ids, runs.labels, runs.firsts, runs.lasts, runs.befores, runs.afters)
            AS r (id, label, first, last, before, after)
        CROSS JOIN LATERAL (
            SELECT min(e.started_at) AS started_at, max(e.ended_at) AS ended_at
            FROM (SELECT * FROM examples e WHERE e.trajectory_id = r.id AND e.started_at <= coalesce(r.after, r.last)
                  ORDER BY e.started_at DESC LIMIT 2) e
            WHERE e.origin = 'correction' AND label_key(e.label) = label_key(r.label)
                AND (e.ended_at = r.before OR e.started_at = r.after)) alike
        WHERE r.label IS NOT NULL GROUP BY r.id, label_key(r.label)) w;
END $$;


-- Stores rows of trajseg.examples as they were typed, under the ids that the user was shown.
CREATE OR REPLACE FUNCTION trajseg_data.put_typed_examples(
    dataset_id integer, edits trajseg_data.label_edits[], origin text
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    clash record;
BEGIN
    SELECT t.name, e.started_at INTO clash
    FROM (SELECT *, lag(ended_at) OVER (PARTITION BY trajectory_id ORDER BY started_at) AS previous_end
          FROM unnest(edits)) e
    JOIN trajectories t ON t.id = e.trajectory_id WHERE e.started_at <= e.previous_end LIMIT 1;
    IF FOUND THEN
        RAISE 'Two of these examples overlap, in trajectory "%" at %.', clash.name, clash.started_at
            USING HINT = 'An example includes both its start and its end.';
    END IF;
    PERFORM put_examples(dataset_id, array_agg(e.trajectory_id), array_agg(e.started_at), array_agg(e.ended_at),
        array_agg(e.label), origin)
    FROM unnest(edits) AS e;
    UPDATE examples x SET id = e.example_id FROM unnest(edits) AS e
    WHERE x.trajectory_id = e.trajectory_id AND x.started_at = e.started_at;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.apply_label_edits() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    batch record;
BEGIN
    IF TG_LEVEL = 'ROW' THEN
        IF NOT EXISTS (SELECT FROM label_edits e WHERE e.id = NEW.id) THEN
            RETURN NULL;  -- the call for an earlier row took them all
        END IF;
    END IF;
    FOR batch IN
        WITH taken AS (DELETE FROM label_edits e RETURNING e.id, e.kind, e.trajectory_id, e AS edit)
        SELECT t.dataset_id, k.kind, array_agg(k.edit) AS edits
        FROM taken k JOIN trajectories t ON t.id = k.trajectory_id
        GROUP BY t.dataset_id, k.kind ORDER BY t.dataset_id, min(k.id)
    LOOP
        PERFORM lock_dataset(batch.dataset_id);
        IF batch.kind IN ('labelled_points', 'segments') THEN
            PERFORM put_corrections(batch.dataset_id, batch.edits);
        ELSE
            PERFORM put_typed_examples(batch.dataset_id, batch.edits, batch.kind);
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
