-- The record of runs does not grow with the number of refreshes.

-- Successes, failures and refreshes that cut nothing are counted apart, so that the last real result is never pushed
-- out. It runs with its owner's rights, since labellers record runs too.
CREATE OR REPLACE FUNCTION trajseg_data.forget_old_runs() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    WITH ranked AS (
        SELECT r.id, is_idle, row_number() OVER (
            PARTITION BY r.finished_at IS NULL, r.error IS NULL, is_idle ORDER BY r.id DESC) AS age
        FROM runs r, LATERAL (
            SELECT r.action = 'segment' AND r.outcome @> '{"trajectories": 0, "failed_trajectories": 0}') _ (is_idle)
        WHERE r.dataset_id = NEW.dataset_id AND r.action = NEW.action)
    DELETE FROM runs WHERE id IN (
        SELECT id FROM runs JOIN ranked USING (id) WHERE age > CASE WHEN is_idle THEN 1 ELSE history_length() END
        FOR UPDATE OF runs SKIP LOCKED);
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER forget_old_runs AFTER INSERT OR UPDATE OF finished_at ON trajseg_data.runs
FOR EACH ROW EXECUTE FUNCTION forget_old_runs();
