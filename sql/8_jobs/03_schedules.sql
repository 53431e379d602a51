-- Scheduled refreshes. pg_cron is optional, so only PL/pgSQL, which binds late, may name its objects.

CREATE OR REPLACE FUNCTION trajseg_data.has_pg_cron() RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_cron');

CREATE OR REPLACE FUNCTION trajseg_data.may_use_pg_cron() RETURNS boolean LANGUAGE sql STABLE
RETURN has_pg_cron() AND has_schema_privilege(to_regnamespace('cron'), 'USAGE');


-- The values of one field of a cron expression, such as 1-5,*/10, or NULL if it is not valid. Numbers run from
-- `low` to `high`, and names count from `low`.
CREATE OR REPLACE FUNCTION trajseg_data.cron_values(field text, low integer, high integer, names text[] DEFAULT '{}')
RETURNS integer[] LANGUAGE sql IMMUTABLE
RETURN (
    SELECT array_agg(value)
    FROM string_to_table(field, ',') AS part
    CROSS JOIN regexp_match(
        regexp_replace(part, '^\*(?=/|$)', low::text || '-' || high::text),
        '^(\w+)(?:-(\w+)(?:/([1-9][0-9]?))?)?$') AS words
    CROSS JOIN LATERAL (SELECT ARRAY(
        SELECT CASE WHEN word ~ '^[0-9]{1,2}$' THEN word::integer ELSE low - 1 + array_position(names, word) END
        FROM unnest(ARRAY[words[1], coalesce(words[2], words[1])]) AS word)) _ (ends)
    LEFT JOIN generate_series(ends[1], ends[2], coalesce(words[3]::integer, 1)) AS value
        ON low <= ends[1] AND ends[2] <= high
    HAVING count(value) = count(*));


-- The expression as five fields that pg_cron and a worker read alike.
CREATE OR REPLACE FUNCTION trajseg_data.checked_cron(cron text) RETURNS text
LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    aliases constant jsonb := '{"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0",
        "@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *"}';
    fields text[] := string_to_array(coalesce(aliases ->> lower(tidy_label(cron)), lower(tidy_label(cron))), ' ');
    days integer[] := cron_values(fields[3], 1, 31);
    months integer[] := cron_values(fields[4], 1, 12, '{jan, feb, mar, apr, may, jun, jul, aug, sep, oct, nov, dec}');
BEGIN
    IF cardinality(fields) <> 5 OR num_nulls(
        cron_values(fields[1], 0, 59), cron_values(fields[2], 0, 23), days, months,
        cron_values(fields[5], 0, 7, '{sun, mon, tue, wed, thu, fri, sat}')
    ) > 0 THEN
        RAISE '"%" is not a cron schedule.', cron USING HINT =
            'Give minute, hour, day, month and weekday: ''30 2 * * *'' is 02:30 UTC daily, '
            '''*/10 * * * *'' every ten minutes.';
    -- Where both a day and a weekday are given, cron fires on either. 2000 was a leap year, so it has every date.
    ELSIF starts_with(fields[5], '*') AND NOT EXISTS (
        SELECT FROM unnest(months) AS month, unnest(days) AS day
        WHERE date_part('month', make_date(2000, month, 1) + day - 1) = month
    ) THEN
        RAISE 'The schedule "%" would never fire: its months have no such day.', cron;
    END IF;
    RETURN array_to_string(fields, ' ');
END $$;


-- Users see only their own pg_cron jobs. Another user's job removes itself the next time that it fires.
CREATE OR REPLACE FUNCTION trajseg_data.remove_cron_job(schedule_id integer) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF may_use_pg_cron() THEN
        PERFORM cron.unschedule(jobid) FROM cron.job WHERE jobname = 'trajseg schedule ' || schedule_id;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION trajseg_data.forget_schedule() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM remove_cron_job(OLD.id);
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER forget AFTER DELETE ON trajseg_data.schedules
FOR EACH ROW EXECUTE FUNCTION forget_schedule();


CREATE OR REPLACE FUNCTION trajseg.unschedule(dataset text) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    DELETE FROM schedules s WHERE s.dataset_id = dataset_id(dataset);
END;
COMMENT ON FUNCTION trajseg.unschedule IS 'Ends the scheduled refreshes of a dataset.';


CREATE OR REPLACE FUNCTION trajseg.schedule(dataset text, cron text) RETURNS text
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    added schedules;
BEGIN
    PERFORM trajseg.unschedule(dataset);
    INSERT INTO schedules (dataset_id, cron, is_on_pg_cron)
    VALUES (dataset_id(dataset), checked_cron(schedule.cron), may_use_pg_cron()) RETURNING * INTO added;
    IF NOT added.is_on_pg_cron THEN
        RETURN 'It fires only while `trajseg worker` runs, since ' || CASE WHEN has_pg_cron()
            THEN 'you have no USAGE on schema cron.' ELSE 'this database has no pg_cron.' END;
    END IF;
    PERFORM cron.schedule('trajseg schedule ' || added.id, added.cron, format('CALL trajseg_data.fire(%s)', added.id));
    RETURN 'pg_cron fires it, and ' || CASE WHEN runs_jobs_in_server()
        THEN 'it runs inside the server.' ELSE 'its jobs wait for `trajseg worker` or `trajseg refresh`.' END;
END $$;
COMMENT ON FUNCTION trajseg.schedule IS
    'Refreshes a dataset on a cron schedule, in place of any earlier one, and says what will fire and run it.';


-- What pg_cron calls, as the user who made the schedule.
CREATE OR REPLACE PROCEDURE trajseg_data.fire(schedule_id integer) LANGUAGE plpgsql AS $$
DECLARE
    dataset text;
BEGIN
    UPDATE trajseg_data.schedules s SET fired_at = pg_catalog.now() FROM trajseg_data.datasets d
    WHERE s.id = schedule_id AND d.id = s.dataset_id RETURNING d.name INTO dataset;
    COMMIT;
    IF dataset IS NULL THEN
        PERFORM trajseg_data.remove_cron_job(schedule_id);
    ELSE
        CALL trajseg.refresh(dataset);
    END IF;
END $$;


CREATE OR REPLACE VIEW trajseg.schedules AS
SELECT s.id, d.name AS dataset, s.cron,
    CASE WHEN s.is_on_pg_cron AND has_pg_cron() THEN 'pg_cron' ELSE 'worker' END AS fired_by,
    s.scheduled_by, s.created_at, s.fired_at
FROM schedules s JOIN datasets d ON d.id = s.dataset_id;
COMMENT ON VIEW trajseg.schedules IS 'When each dataset is refreshed, what fires that, and when it last did.';
