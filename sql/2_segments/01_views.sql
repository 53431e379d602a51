-- Views of segments and of what made them.

CREATE OR REPLACE VIEW trajseg_data.models_in_force AS
SELECT m.* FROM models m
WHERE NOT EXISTS (SELECT FROM models newer WHERE newer.segmentation_id = m.segmentation_id AND newer.id > m.id);


CREATE OR REPLACE VIEW trajseg.segmentations AS
SELECT s.id, d.name AS dataset, s.name, m.method, s.is_current, s.is_pinned, m.options, m.labels, m.features,
    m.summary, m.trained_at,
    (SELECT count(*) FROM stale_ranges r WHERE r.segmentation_id = s.id) AS n_stale_trajectories
FROM segmentations s
JOIN datasets d ON d.id = s.dataset_id
JOIN models_in_force m ON m.segmentation_id = s.id
WHERE NOT s.is_internal;
COMMENT ON VIEW trajseg.segmentations IS 'The named results of each dataset, each with its model.';


-- The one definition of a fix's label: views, exports and label_at all ask it. A fix has the label of its segment in
-- the current segmentation. Where segments are stale a correction overrides that, and where there is no segment any
-- example does. It is a view because a function would need its caller to have rights on the tables.
-- Each lookup finds at most one row, and is an aggregate so that the planner can skip it when its columns are not
-- asked for. `p.id > 0` is always true: it keeps the planner from caching lookups that no two fixes share.
CREATE OR REPLACE VIEW trajseg_data.point_labels AS
SELECT p.id, p.dataset_id, p.trajectory_id, p.time, p.is_invalid OR p.is_spike AS is_outlier, p.geom,
    s.id AS segment_id, coalesce(e.label, s.label) AS label,
    CASE WHEN s.is_example OR e.label IS NOT NULL THEN 'example' WHEN s.id IS NOT NULL THEN 'model' END AS source
FROM points p
LEFT JOIN segmentations n ON n.dataset_id = p.dataset_id AND n.is_current
LEFT JOIN LATERAL (
    SELECT min(s.id) AS id, min(s.label) AS label, bool_or(s.is_example) AS is_example FROM (
        SELECT s.id, s.label, s.is_example, s.ended_at FROM segments s
        WHERE s.segmentation_id = n.id AND s.trajectory_id = p.trajectory_id AND s.started_at <= p.time
            AND s.n_points > 0
        ORDER BY s.started_at DESC LIMIT 1) s
    WHERE p.id > 0 AND s.ended_at >= p.time) s ON true
LEFT JOIN LATERAL (
    SELECT min(e.label) AS label FROM (
        SELECT e.label, e.ended_at, e.origin FROM examples e
        WHERE e.trajectory_id = p.trajectory_id AND e.started_at <= p.time AND (n.id IS NULL OR (
            SELECT p.time BETWEEN r.changed_from AND r.changed_until FROM stale_ranges r
            WHERE r.segmentation_id = n.id AND r.trajectory_id = p.trajectory_id))
        ORDER BY e.started_at DESC LIMIT 1) e
    WHERE p.id > 0 AND e.ended_at >= p.time AND (e.origin = 'correction' OR s.id IS NULL)) e ON true;


CREATE OR REPLACE VIEW trajseg.labelled_points AS
SELECT p.id, d.name AS dataset, t.subject, t.name AS trajectory, p.time, p.is_outlier, p.segment_id, p.label, p.source,
    p.geom
FROM point_labels p
JOIN datasets d ON d.id = p.dataset_id
JOIN trajectories t ON t.id = p.trajectory_id AND t.dataset_id = d.id;
COMMENT ON VIEW trajseg.labelled_points IS
    'Each fix with its segment in the current segmentation. Until it is segmented, only an example gives it a label. '
    'Setting label makes an example.';


-- Segments as the views and the report show them: a stale one takes the label of a correction that covers all of it.
CREATE OR REPLACE VIEW trajseg_data.corrected_segments AS
SELECT s.id, s.segmentation_id, s.trajectory_id, s.started_at, s.ended_at, s.span_from, s.span_until, s.n_points,
    s.length_m, s.is_stay, s.geom, coalesce(e.label, s.label) AS label,
    CASE WHEN s.is_example OR e.label IS NOT NULL THEN 'example' ELSE 'model' END AS source,
    CASE WHEN e.label IS NULL THEN s.confidence ELSE 1 END AS confidence
FROM segments s
LEFT JOIN LATERAL (
    SELECT min(e.label) AS label FROM (
        SELECT e.label, e.ended_at, e.origin FROM examples e
        WHERE e.trajectory_id = s.trajectory_id AND e.started_at <= s.started_at AND s.n_points > 0 AND (
            SELECT s.ended_at >= r.changed_from AND s.started_at <= r.changed_until FROM stale_ranges r
            WHERE r.segmentation_id = s.segmentation_id AND r.trajectory_id = s.trajectory_id)
        ORDER BY e.started_at DESC LIMIT 1) e
    WHERE e.ended_at >= s.ended_at AND e.origin = 'correction') e ON true;


CREATE OR REPLACE VIEW trajseg.all_segments AS
SELECT s.id, d.name AS dataset, n.name AS segmentation, n.is_current, t.subject, t.name AS trajectory, s.label,
    s.started_at, s.ended_at, s.span_until - s.span_from AS duration, s.n_points, s.length_m,
    s.length_m / nullif(date_part('epoch', s.span_until - s.span_from), 0) AS mean_speed_mps, s.confidence,
    s.source, s.geom,
    (SELECT justify_hours(coalesce(sum(g.ended_at - g.started_at), '0')) FROM gaps g
     WHERE g.trajectory_id = s.trajectory_id AND g.started_at BETWEEN s.started_at AND s.ended_at
        AND g.ended_at <= s.ended_at) AS unobserved_duration
FROM corrected_segments s
JOIN segmentations n ON n.id = s.segmentation_id AND NOT n.is_internal
JOIN datasets d ON d.id = n.dataset_id
JOIN trajectories t ON t.id = s.trajectory_id AND t.dataset_id = d.id;
COMMENT ON VIEW trajseg.all_segments IS 'The segments of every segmentation. Filter on one before adding up.';


CREATE OR REPLACE VIEW trajseg.segments AS
SELECT id, dataset, subject, trajectory, label, started_at, ended_at, duration, n_points, length_m,
    mean_speed_mps, confidence, source, geom, unobserved_duration
FROM trajseg.all_segments WHERE is_current;
COMMENT ON VIEW trajseg.segments IS
    'The segments of each dataset''s current segmentation. started_at and ended_at are the first and last fix; '
    'duration, length_m and geom also hold the step to a neighbour, so that they add up to the trajectory. '
    'unobserved_duration is the part of duration in gaps that a stay bridges. Setting label makes an example.';


-- point_labels in brief, for exports: a fix is as the last of its trajectory's rows here that is not after it.
-- With sorting off, the first fix after an edge comes from the index.
CREATE OR REPLACE FUNCTION trajseg_data.label_changes(dataset_id integer)
RETURNS TABLE (trajectory_id integer, "time" timestamptz, segment_id bigint, label text, source text)
LANGUAGE sql STABLE SET jit = off SET enable_sort = off
BEGIN ATOMIC
    SELECT t.id, change.*
    FROM trajectories t
    LEFT JOIN segmentations n ON n.dataset_id = t.dataset_id AND n.is_current
    LEFT JOIN stale_ranges r ON r.segmentation_id = n.id AND r.trajectory_id = t.id
    CROSS JOIN LATERAL (
        -- Where nothing is stale, nothing overrides the segments, and reading them is several times quicker.
        SELECT s.started_at, s.id, s.label, s.source FROM corrected_segments s
        WHERE r.trajectory_id IS NULL AND s.segmentation_id = n.id AND s.trajectory_id = t.id AND s.n_points > 0
        UNION ALL
        SELECT fix.* FROM (
            SELECT s.started_at, s.ended_at FROM segments s WHERE s.segmentation_id = n.id AND s.trajectory_id = t.id
            UNION ALL SELECT e.started_at, e.ended_at FROM examples e WHERE e.trajectory_id = t.id
            UNION ALL SELECT r.changed_from, r.changed_until) ranges
        CROSS JOIN unnest(ARRAY[started_at, ended_at + interval '1 microsecond']) AS edge
        CROSS JOIN LATERAL (
            SELECT p.time, p.segment_id, p.label, p.source FROM point_labels p
            WHERE p.dataset_id = label_changes.dataset_id AND p.trajectory_id = t.id AND p.time >= edge
            ORDER BY p.time LIMIT 1) fix
        WHERE r.trajectory_id IS NOT NULL OR n.id IS NULL) change
    WHERE t.dataset_id = label_changes.dataset_id;
END;


-- Each gap as a segmentation has it: bridged by a segment, or else after one. label is that segment's.
CREATE OR REPLACE VIEW trajseg_data.segment_gaps AS
SELECT n.id AS segmentation_id, g.trajectory_id, g.started_at, g.ended_at, s.label,
    s.ended_at >= g.ended_at AS is_bridged
FROM segmentations n
JOIN trajectories t ON t.dataset_id = n.dataset_id
JOIN gaps g ON g.trajectory_id = t.id
CROSS JOIN LATERAL (
    SELECT s.label, s.ended_at FROM segments s
    WHERE s.segmentation_id = n.id AND s.trajectory_id = g.trajectory_id AND s.started_at <= g.started_at
    ORDER BY s.started_at DESC, s.ended_at DESC LIMIT 1) s;


CREATE OR REPLACE VIEW trajseg.gaps AS
SELECT g.id, d.name AS dataset, t.subject, t.name AS trajectory, g.started_at, g.ended_at,
    g.ended_at - g.started_at AS duration, g.geom
FROM gaps g
JOIN trajectories t ON t.id = g.trajectory_id
JOIN datasets d ON d.id = t.dataset_id
LEFT JOIN segmentations n ON n.dataset_id = d.id AND n.is_current
WHERE (SELECT s.ended_at >= g.ended_at FROM segments s
       WHERE s.segmentation_id = n.id AND s.trajectory_id = g.trajectory_id AND s.started_at <= g.started_at
       ORDER BY s.started_at DESC LIMIT 1) IS NOT TRUE;
COMMENT ON VIEW trajseg.gaps IS
    'Steps too long to say what happened in them, except those inside a stay of the current segmentation.';


CREATE OR REPLACE FUNCTION trajseg_data.named_values(names text[], numbers float8[]) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT jsonb_object_agg(name, nullif(number, 'NaN')) FROM unnest(names, numbers) AS pair (name, number));

CREATE OR REPLACE VIEW trajseg.segment_features AS
SELECT s.id, d.name AS dataset, n.name AS segmentation, n.is_current, t.name AS trajectory, s.label, s.started_at,
    named_values(m.segment_features, s.features) AS features
FROM segments s
JOIN segmentations n ON n.id = s.segmentation_id AND NOT n.is_internal
JOIN models m ON m.id = s.model_id
JOIN datasets d ON d.id = n.dataset_id
JOIN trajectories t ON t.id = s.trajectory_id;
COMMENT ON VIEW trajseg.segment_features IS
    'By segment id: the mean, minimum and maximum of each point feature, displacement (m) and elapsed time (s).';


CREATE OR REPLACE VIEW trajseg.segment_landmarks AS
SELECT s.id, d.name AS dataset, t.subject, t.name AS trajectory, s.id AS segment_id, s.label, p.time, p.geom
FROM segments s
JOIN segmentations n ON n.id = s.segmentation_id AND n.is_current
JOIN datasets d ON d.id = n.dataset_id
JOIN trajectories t ON t.id = s.trajectory_id AND t.dataset_id = d.id
JOIN points p ON p.dataset_id = d.id AND p.trajectory_id = s.trajectory_id AND p.time = s.landmark_at;
COMMENT ON VIEW trajseg.segment_landmarks IS 'For each current segment, the fix that stands for it.';


CREATE OR REPLACE VIEW trajseg.semantic_landmarks AS
SELECT l.id, d.name AS dataset, n.name AS segmentation, n.is_current, m.method, l.label, l.features, l.trajectory,
    l.started_at, l.ended_at, l.geom
FROM semantic_landmarks l
JOIN models_in_force m ON m.id = l.model_id
JOIN segmentations n ON n.id = m.segmentation_id AND NOT n.is_internal
JOIN datasets d ON d.id = n.dataset_id;
COMMENT ON VIEW trajseg.semantic_landmarks IS
    'What each label looks like to a model: an average (no geometry), or typical stretches of the examples.';


-- The id leaves room for 1,000 labels a segmentation. Partitioning by names lets a filter on them skip other totals.
CREATE OR REPLACE VIEW trajseg.label_totals AS
SELECT (row_number() OVER (PARTITION BY d.name, n.name, n.is_current ORDER BY total.label) + 1000 * n.id) AS id,
    d.name AS dataset, n.name AS segmentation, n.is_current, total.label, total.n_segments, total.duration,
    total.length_m, total.corrected_duration, total.unobserved_duration, total.gap_duration
FROM segmentations n
JOIN datasets d ON d.id = n.dataset_id
JOIN models_in_force m ON m.segmentation_id = n.id
CROSS JOIN LATERAL (
    WITH raw AS (
        SELECT s.label, s.is_example, count(*) AS n_segments, sum(s.span_until - s.span_from) AS duration,
            sum(s.length_m) AS length_m
        FROM segments s WHERE s.segmentation_id = n.id GROUP BY s.label, s.is_example
    )
    SELECT part.label, sum(part.n_segments)::bigint AS n_segments, justify_hours(sum(part.duration)) AS duration,
        sum(part.length_m) AS length_m,
        CASE WHEN m.summary ? 'time_correction' THEN justify_hours(sum(part.corrected)) END AS corrected_duration,
        justify_hours(coalesce(sum(part.gap) FILTER (WHERE part.is_bridged), '0')) AS unobserved_duration,
        justify_hours(coalesce(sum(part.gap) FILTER (WHERE NOT part.is_bridged), '0')) AS gap_duration
    FROM (
        SELECT r.label, r.n_segments, r.duration, r.length_m, CASE WHEN r.is_example THEN r.duration END AS corrected,
            NULL::interval AS gap, NULL::boolean AS is_bridged
        FROM raw r
        UNION ALL
        -- The time that the model gave one label is shared out as cross-validation found it to be.
        SELECT share.key, 0, interval '0', 0, r.duration * share.value::float8, NULL AS gap, NULL AS is_bridged
        FROM raw r, jsonb_each_text(m.summary -> 'time_correction' -> r.label) AS share WHERE NOT r.is_example
        UNION ALL
        SELECT g.label, 0, interval '0', 0, NULL AS corrected, g.ended_at - g.started_at, g.is_bridged
        FROM segment_gaps g WHERE g.segmentation_id = n.id
    ) part GROUP BY part.label) total
WHERE NOT n.is_internal;
COMMENT ON VIEW trajseg.label_totals IS
    'Time and distance per label. corrected_duration allows for the errors that training measured. '
    'unobserved_duration is the part of duration in bridged gaps. gap_duration is not part of it: it is the gaps '
    'that follow the label''s segments.';
