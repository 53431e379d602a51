-- Labelling by editing views. Row triggers queue the edits, and the end of the statement applies them.
-- The triggers run with their owner's rights, so whoever may edit a view needs no right on any table.

CREATE OR REPLACE FUNCTION trajseg_data.refuse_edit(view_name text, editable text, old jsonb, new jsonb) RETURNS void
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RAISE 'In trajseg.%, only % can be changed, not %.', view_name, editable, coalesce((
        SELECT string_agg(key, ', ') FROM jsonb_each(new)
        WHERE value <> old -> key AND NOT string_to_array(editable, ', ') @> ARRAY[key]), 'geom');
END $$;


CREATE OR REPLACE FUNCTION trajseg_data.edit_label() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    first timestamptz;
    last timestamptz;
BEGIN
    IF TG_OP <> 'UPDATE' THEN
        RAISE 'Rows of trajseg.% cannot be added or deleted; only label can be changed.', TG_TABLE_NAME
            USING HINT = 'To take back a label, set it to NULL.';
    END IF;
    OLD.label := NEW.label;
    IF NOT NEW *= OLD THEN  -- compares bytes, so the smallest move of geom counts
        PERFORM refuse_edit(TG_TABLE_NAME, 'label', to_jsonb(OLD), to_jsonb(NEW));
    END IF;
    IF TG_TABLE_NAME = 'labelled_points' THEN
        first := OLD.time; last := OLD.time;
    ELSIF OLD.n_points > 0 THEN
        first := OLD.started_at; last := OLD.ended_at;
    ELSE
        RAISE WARNING 'Segment % keeps its label: it is one step between two stays, with no fix of its own.', OLD.id;
        RETURN NULL;
    END IF;
    NEW.label := tidy_label(NEW.label);
    INSERT INTO label_edits (kind, trajectory_id, started_at, ended_at, label)
    VALUES (TG_TABLE_NAME, trajectory_id(OLD.dataset, OLD.trajectory), first, last, NEW.label);
    RETURN NEW;
END $$;


-- An update erases the old range and then labels the new one, so one statement can shift examples past each other.
CREATE OR REPLACE FUNCTION trajseg_data.edit_example() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    owner_id integer;
BEGIN
    IF TG_OP = 'UPDATE' AND (NEW.id, NEW.dataset, NEW.subject, NEW.trajectory, NEW.origin, NEW.created_at)
        IS DISTINCT FROM (OLD.id, OLD.dataset, OLD.subject, OLD.trajectory, OLD.origin, OLD.created_at)
    THEN
        PERFORM refuse_edit(TG_TABLE_NAME, 'label, started_at, ended_at', to_jsonb(OLD), to_jsonb(NEW));
    END IF;
    IF TG_OP <> 'INSERT' THEN
        INSERT INTO label_edits (kind, trajectory_id, started_at, ended_at)
        VALUES ('erased', trajectory_id(OLD.dataset, OLD.trajectory), OLD.started_at, OLD.ended_at);
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;

    NEW.label := tidy_label(NEW.label);
    IF num_nulls(NEW.dataset, NEW.trajectory, NEW.label, NEW.started_at, NEW.ended_at) > 0 THEN
        RAISE 'An example needs a dataset, a trajectory, a label, started_at and ended_at.'
            USING HINT = 'To take back a label, delete its example.';
    END IF;
    owner_id := trajectory_id(NEW.dataset, NEW.trajectory);
    NEW.id := coalesce(OLD.id, nextval('examples_id_seq'));
    NEW.subject := (SELECT t.subject FROM trajectories t WHERE t.id = owner_id);
    -- Never 'file', which the next import could overwrite.
    NEW.origin := CASE NEW.origin WHEN 'correction' THEN 'correction' ELSE 'user' END;
    NEW.created_at := now();
    INSERT INTO label_edits (kind, trajectory_id, started_at, ended_at, label, example_id)
    VALUES (NEW.origin, owner_id, NEW.started_at, NEW.ended_at, NEW.label, NEW.id);
    RETURN NEW;
END $$;


CREATE OR REPLACE TRIGGER edit INSTEAD OF INSERT OR UPDATE OR DELETE ON trajseg.labelled_points
FOR EACH ROW EXECUTE FUNCTION edit_label();
CREATE OR REPLACE TRIGGER edit INSTEAD OF INSERT OR UPDATE OR DELETE ON trajseg.segments
FOR EACH ROW EXECUTE FUNCTION edit_label();
CREATE OR REPLACE TRIGGER edit INSTEAD OF INSERT OR UPDATE OR DELETE ON trajseg.examples
FOR EACH ROW EXECUTE FUNCTION edit_example();

CREATE OR REPLACE TRIGGER apply AFTER UPDATE ON trajseg.segments EXECUTE FUNCTION apply_label_edits();
CREATE OR REPLACE TRIGGER apply AFTER INSERT OR UPDATE OR DELETE ON trajseg.examples
EXECUTE FUNCTION apply_label_edits();

-- QGIS saves a selection as one UPDATE a point, all in one transaction, so its edits wait for the commit.
CREATE OR REPLACE TRIGGER apply AFTER UPDATE ON trajseg.labelled_points
FOR EACH STATEMENT WHEN (current_setting('application_name') NOT LIKE 'QGIS%') EXECUTE FUNCTION apply_label_edits();
CREATE CONSTRAINT TRIGGER apply AFTER INSERT ON label_edits INITIALLY DEFERRED
FOR EACH ROW WHEN (current_setting('application_name') LIKE 'QGIS%') EXECUTE FUNCTION apply_label_edits();
