-- The record of runs does not grow with the number of refreshes.

-- Runs of one action that ended alike make room for each other only, so that neither failures nor idle
-- refreshes push out the last real result. With its owner's rights, since labellers record runs too.
CREATE OR REPLACE FUNCTION trajseg_data.forget_old_runs() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM runs WHERE id IN (
        SELECT id FROM runs WHERE id IN (
            SELECT aged.id FROM (
                SELECT r.id, is_idle, row_number() OVER (
                    PARTITION BY r.finished_at IS NULL, r.error IS NULL, is_idle ORDER BY r.id DESC) AS age
                FROM runs r, LATERAL (
                    SELECT r.action = 'segment' AND r.outcome @> '{"trajectories": 0, "failed_trajectories": 0}'
                ) _ (is_idle)
                WHERE r.dataset_id = NEW.dataset_id AND r.action = NEW.action) aged
            WHERE aged.age > CASE WHEN aged.is_idle THEN 1 ELSE 100 END)
        FOR UPDATE SKIP LOCKED);
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER forget_old_runs AFTER INSERT OR UPDATE OF finished_at ON trajseg_data.runs
FOR EACH ROW EXECUTE FUNCTION forget_old_runs();
