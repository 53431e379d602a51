-- The survey finds gaps and spikes where points changed. Callers hold the dataset's lock.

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
        is_partial := t.has_final_limits AND is_worth_planning(t.n_points);
        IF is_partial AND t.unsurveyed_from > t.started_at THEN
            keep_from := nth_fix_before(dataset_id, t.id, t.unsurveyed_from, reach);
            read_from := nth_fix_before(dataset_id, t.id, keep_from, reach);
        END IF;
        IF is_partial AND t.unsurveyed_until < t.ended_at THEN
            keep_until := nth_fix_before(dataset_id, t.id, t.unsurveyed_until, -reach);
        END IF;
        IF t.n_points > piece_size AND estimate_points(t, keep_from, keep_until) > piece_size / 10 THEN
            keep_until := least(keep_until, nth_fix_before(dataset_id, t.id, keep_from, -piece_size));
        END IF;
        IF keep_until < latest() THEN
            read_until := nth_fix_before(dataset_id, t.id, keep_until, -reach);
        END IF;
        RETURN NEXT;
        planned := planned + estimate_points(t, read_from, read_until);
        EXIT WHEN planned >= piece_size;
    END LOOP;
END $$;


-- Stores the limits of trajectories that were surveyed from keep_from to keep_until, and the spikes that changed.
CREATE OR REPLACE FUNCTION trajseg_data.write_survey(
    dataset_id integer, trajectory_ids integer[], keep_froms timestamptz[], keep_untils timestamptz[],
    max_gaps_us bigint[], max_speeds_mps float8[], flipped_trajectory_ids integer[], flipped_times timestamptz[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    enough_points constant integer := 30;  -- limits that come from fewer are derived again when more come
BEGIN
    PERFORM mark_stale(dataset_id, array_agg(t.id), array_agg(earliest()), array_agg(latest()))
    FROM unnest(trajectory_ids, max_gaps_us) AS r (trajectory_id, max_gap_us)
    JOIN trajectories t ON t.id = r.trajectory_id AND t.max_gap <> r.max_gap_us * interval '1 microsecond';

    UPDATE trajectories t
    SET max_gap = justify_hours(r.max_gap_us * interval '1 microsecond'), max_speed_mps = r.max_speed_mps,
        has_final_limits = t.has_final_limits OR t.n_points >= enough_points,
        unsurveyed_from = CASE WHEN r.keep_until < t.unsurveyed_until THEN r.keep_until END,
        unsurveyed_until = CASE WHEN r.keep_until < t.unsurveyed_until THEN t.unsurveyed_until END
    FROM unnest(trajectory_ids, keep_untils, max_gaps_us, max_speeds_mps)
        AS r (trajectory_id, keep_until, max_gap_us, max_speed_mps)
    WHERE t.id = r.trajectory_id;

    UPDATE points p SET is_spike = NOT p.is_spike
    FROM unnest(flipped_trajectory_ids, flipped_times) AS f (trajectory_id, time)
    WHERE p.dataset_id = dataset_id AND p.trajectory_id = f.trajectory_id AND p.time = f.time;

    PERFORM mark_stale(dataset_id, flipped_trajectory_ids, flipped_times, flipped_times);
    PERFORM note_place_changes(dataset_id, NULL, trajectory_ids, keep_froms, keep_untils);
END $$;


-- Replaces the gaps that start between keep_from and keep_until. One that is found again keeps its id.
CREATE OR REPLACE FUNCTION trajseg_data.replace_gaps(
    trajectory_ids integer[], keep_froms timestamptz[], keep_untils timestamptz[],
    gap_trajectory_ids integer[], gap_starts timestamptz[], gap_ends timestamptz[], gap_lines bytea,
    gap_line_bounds bigint[]
) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    old_gap_ids bigint[];
    kept_gap_ids bigint[];
BEGIN
    old_gap_ids := ARRAY(
        SELECT g.id FROM unnest(trajectory_ids, keep_froms, keep_untils) AS r (trajectory_id, keep_from, keep_until)
        JOIN gaps g ON g.trajectory_id = r.trajectory_id AND g.started_at BETWEEN r.keep_from AND r.keep_until);
    WITH kept AS (
        INSERT INTO gaps AS g (trajectory_id, started_at, ended_at, geom)
        SELECT n.trajectory_id, n.started_at, n.ended_at, nth_geometry(gap_lines, gap_line_bounds, n.position)
        FROM unnest(gap_trajectory_ids, gap_starts, gap_ends) WITH ORDINALITY
            AS n (trajectory_id, started_at, ended_at, position)
        ON CONFLICT ON CONSTRAINT gaps_trajectory_id_started_at_key
        DO UPDATE SET ended_at = excluded.ended_at, geom = excluded.geom
        RETURNING g.id
    ) SELECT array_agg(k.id) INTO kept_gap_ids FROM kept k;
    DELETE FROM gaps g WHERE g.id = ANY (ARRAY(SELECT unnest(old_gap_ids) EXCEPT SELECT unnest(kept_gap_ids)));
END $$;
