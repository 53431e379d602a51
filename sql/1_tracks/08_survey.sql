-- The survey judges the quality of fixes where points changed. Callers hold the dataset's lock.

-- A batch of the times to survey. The driver reads from read_from to read_until, and its findings replace
-- those from keep_from to keep_until. A long range is cut short at piece_size fixes.
CREATE OR REPLACE FUNCTION trajseg_data.plan_survey(dataset_id integer, reach integer, piece_size integer)
RETURNS TABLE (
    trajectory_id integer, read_from timestamptz, keep_from timestamptz, keep_until timestamptz,
    read_until timestamptz
) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    t trajectories;
    is_partial boolean;
    planned float8 := 0;
BEGIN
    FOR t IN SELECT * FROM trajectories u WHERE u.dataset_id = dataset_id AND u.unsurveyed_from IS NOT NULL
             ORDER BY u.id LOOP
        trajectory_id := t.id;
        SELECT earliest(), earliest(), latest(), latest() INTO read_from, keep_from, keep_until, read_until;
        is_partial := t.n_points > 2 * reach;
        IF is_partial AND t.unsurveyed_from > t.started_at THEN
            keep_from := nth_fix_before(dataset_id, t.id, t.unsurveyed_from, reach);
            read_from := nth_fix_before(dataset_id, t.id, keep_from, reach);
        END IF;
        IF is_partial AND t.unsurveyed_until < t.ended_at THEN
            keep_until := nth_fix_before(dataset_id, t.id, t.unsurveyed_until, -reach);
        END IF;
        IF t.n_points > piece_size AND estimate_points(t, keep_from, keep_until) > piece_size / 10 THEN
            keep_until := least(keep_until, nth_fix_before(dataset_id, t.id, t.unsurveyed_from, -piece_size));
        END IF;
        IF keep_until < latest() THEN
            read_until := nth_fix_before(dataset_id, t.id, keep_until, -reach);
        END IF;
        RETURN NEXT;
        planned := planned + estimate_points(t, read_from, read_until);
        EXIT WHEN planned >= piece_size;
    END LOOP;
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.flip_spikes(dataset_id integer, trajectory_ids integer[], times timestamptz[])
RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off AS $$  -- look each fix up, rather than read the whole dataset
#variable_conflict use_variable
BEGIN
    UPDATE points p SET is_spike = NOT p.is_spike FROM unnest(trajectory_ids, times) AS f (trajectory_id, time)
    WHERE p.dataset_id = dataset_id AND p.trajectory_id = f.trajectory_id AND p.time = f.time;
END $$;


-- Here and below, OFFSET 0 and no sequential scans keep one index look-up for each range, whatever the statistics say.
CREATE OR REPLACE FUNCTION trajseg_data.replace_second_source_points(
    trajectory_ids integer[], froms timestamptz[], untils timestamptz[], new_ids integer[], new_times timestamptz[]
) RETURNS void LANGUAGE sql SET jit = off SET enable_seqscan = off
BEGIN ATOMIC
    DELETE FROM second_source_points WHERE ctid = ANY (ARRAY(
        SELECT hit.ctid FROM unnest(trajectory_ids, froms, untils) AS r (id, first, last), LATERAL (
            SELECT s.ctid FROM second_source_points s WHERE s.trajectory_id = r.id AND s.time BETWEEN r.first AND r.last
            OFFSET 0) hit));
    INSERT INTO second_source_points SELECT * FROM unnest(new_ids, new_times);
END;


-- The silences that end in each range, in order. `index` counts the ranges from 0.
CREATE OR REPLACE FUNCTION trajseg_data.silences_during(trajectory_ids integer[], froms timestamptz[], untils timestamptz[])
RETURNS TABLE (
    index bigint, address tid, trajectory_id integer, started_at timestamptz, ended_at timestamptz, is_jump boolean,
    from_lon float8, from_lat float8, to_lon float8, to_lat float8, is_gap boolean
) LANGUAGE sql STABLE SET jit = off SET enable_seqscan = off
BEGIN ATOMIC
    SELECT r.position - 1, s.*, EXISTS (
        SELECT FROM gaps g WHERE (g.trajectory_id, g.started_at, g.ended_at) = (r.id, s.started_at, s.ended_at) OFFSET 0)
    FROM unnest(trajectory_ids, froms, untils) WITH ORDINALITY AS r (id, first, last, position), LATERAL (
        SELECT o.ctid AS address, o.* FROM silences o
        WHERE o.trajectory_id = r.id AND o.ended_at BETWEEN r.first AND r.last OFFSET 0) s
    ORDER BY r.position, s.ended_at;
END;


-- Replaces the silences that end in the ranges, and deletes the gaps that are silences no longer.
-- Returns the trajectories that had or have any there.
CREATE OR REPLACE FUNCTION trajseg_data.replace_silences(
    trajectory_ids integer[], froms timestamptz[], untils timestamptz[], fresh trajseg_data.silences[]
) RETURNS integer[] LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET enable_seqscan = off AS $$
DECLARE
    touched integer[];
BEGIN
    WITH removed AS (
        DELETE FROM silences s WHERE s.ctid = ANY (ARRAY(SELECT o.address FROM silences_during(trajectory_ids, froms, untils) o))
        RETURNING s.trajectory_id
    )
    SELECT ARRAY(TABLE removed UNION SELECT n.trajectory_id FROM unnest(fresh) n) INTO touched;
    INSERT INTO silences SELECT * FROM unnest(fresh);
    DELETE FROM gaps WHERE id = ANY (ARRAY(
        SELECT hit.id FROM unnest(trajectory_ids, froms, untils) AS r (id, first, last), LATERAL (
            SELECT g.id FROM gaps g
            WHERE g.trajectory_id = r.id AND g.started_at < r.last AND g.ended_at BETWEEN r.first AND r.last AND NOT EXISTS (
                SELECT FROM silences s WHERE (s.trajectory_id, s.ended_at, s.started_at) = (r.id, g.ended_at, g.started_at) OFFSET 0)
            OFFSET 0) hit));
    RETURN touched;
END $$;


-- Makes these silences gaps, or no gaps where their line is empty. A gap that is found again keeps its id.
CREATE OR REPLACE FUNCTION trajseg_data.put_gaps(
    dataset_id integer, trajectory_ids integer[], starts timestamptz[], ends timestamptz[], lines bytea, line_bounds bigint[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET enable_seqscan = off AS $$
#variable_conflict use_variable
BEGIN
    PERFORM note_verdicts(dataset_id, array_agg(c.id), array_agg(c.first), array_agg(c.last)) FROM (
        SELECT n.id, min(n.first) AS first, max(n.last) AS last
        FROM unnest(trajectory_ids, starts, ends) WITH ORDINALITY AS n (id, first, last, position)
        WHERE (line_bounds[n.position + 1] > line_bounds[n.position])
            <> EXISTS (SELECT FROM gaps g WHERE (g.trajectory_id, g.started_at) = (n.id, n.first) OFFSET 0)
        GROUP BY n.id) c;
    WITH given AS MATERIALIZED (
        SELECT n.id, n.first, n.last, nth_geometry(lines, line_bounds, n.position) AS geom
        FROM unnest(trajectory_ids, starts, ends) WITH ORDINALITY AS n (id, first, last, position)
    ), closed AS (
        DELETE FROM gaps WHERE id = ANY (ARRAY(
            SELECT (SELECT g.id FROM gaps g WHERE (g.trajectory_id, g.started_at) = (n.id, n.first))
            FROM given n WHERE n.geom IS NULL))
    )
    INSERT INTO gaps (trajectory_id, started_at, ended_at, geom) SELECT * FROM given n WHERE n.geom IS NOT NULL
    ON CONFLICT ON CONSTRAINT gaps_trajectory_id_started_at_key DO UPDATE SET ended_at = excluded.ended_at, geom = excluded.geom;
END $$;


-- To be called where the survey's verdicts are not what they were: one element a trajectory.
CREATE OR REPLACE FUNCTION trajseg_data.note_verdicts(
    dataset_id integer, trajectory_ids integer[], froms timestamptz[], untils timestamptz[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM mark_stale(dataset_id, trajectory_ids, froms, untils),
        note_place_changes(dataset_id, NULL, trajectory_ids, froms, untils);
END $$;


-- Records that trajectories are surveyed up to keep_until, with the limits there, or NaN if they have no fixes.
CREATE OR REPLACE FUNCTION trajseg_data.finish_survey(
    trajectory_ids integer[], keep_untils timestamptz[], max_gaps_s float8[], max_speeds_mps float8[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
BEGIN
    UPDATE trajectories t
    SET max_gap = CASE WHEN r.keep_until < latest() THEN t.max_gap
            ELSE justify_hours(nullif(r.max_gap_s, 'NaN') * interval '1 second') END,
        max_speed_mps = CASE WHEN r.keep_until < latest() THEN t.max_speed_mps ELSE nullif(r.max_speed_mps, 'NaN') END,
        unsurveyed_from = CASE WHEN r.keep_until < t.unsurveyed_until THEN r.keep_until END,
        unsurveyed_until = CASE WHEN r.keep_until < t.unsurveyed_until THEN t.unsurveyed_until END
    FROM unnest(trajectory_ids, keep_untils, max_gaps_s, max_speeds_mps) AS r (trajectory_id, keep_until, max_gap_s, max_speed_mps)
    WHERE t.id = r.trajectory_id;
END $$;


CREATE OR REPLACE VIEW trajseg.shared_ids AS
SELECT t.id, d.name AS dataset, t.subject, t.name AS trajectory, s.n_points, s.started_at, s.ended_at
FROM (SELECT trajectory_id, count(*) AS n_points, min(time) AS started_at, max(time) AS ended_at
      FROM second_source_points GROUP BY trajectory_id
      HAVING count(*) >= 8) s  -- fewer may be a poor receiver's chance
JOIN trajectories t ON t.id = s.trajectory_id JOIN datasets d ON d.id = t.dataset_id;
COMMENT ON VIEW trajseg.shared_ids IS
    'The trajectories whose id a second device seems to share, with the number and times of its fixes, which are outliers.';
