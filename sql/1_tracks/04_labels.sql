-- Labels that differ only in case, spacing or Unicode form are one label.

-- As a regular expression, whatever the database's locale.
CREATE OR REPLACE FUNCTION trajseg_data.white_space() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN getdatabaseencoding() = 'UTF8' THEN '[\s\u0085\u00a0\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+' ELSE '\s+' END;

CREATE OR REPLACE FUNCTION trajseg_data.trimmed(cell text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN regexp_replace(cell, '^' || white_space() || '|' || white_space() || '$', '', 'g');

-- In the C locale, lower() leaves accented capitals as they are.
CREATE OR REPLACE FUNCTION trajseg_data.lower_case(name text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
BEGIN
    IF to_regcollation('"und-x-icu"') IS NOT NULL THEN
        RETURN lower(name COLLATE "und-x-icu");
    END IF;
    RETURN lower(name);
END $$;

CREATE OR REPLACE FUNCTION trajseg_data.tidy_label(label text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN nullif(btrim(regexp_replace(label, white_space(), ' ', 'g')), '');

-- Only a database in UTF-8 has Unicode forms.
CREATE OR REPLACE FUNCTION trajseg_data.in_form(label text, form text) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN CASE WHEN getdatabaseencoding() = 'UTF8' THEN pg_catalog.normalize(label, form) ELSE label END;
END $$;

CREATE OR REPLACE FUNCTION trajseg_data.label_key(label text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN lower_case(regexp_replace(in_form(label, 'NFKC'), white_space(), '', 'g'));


-- The dataset's label for each of these spellings in turn, NULL for a blank. A new label is added under the spelling
-- with the most uses.
CREATE OR REPLACE FUNCTION trajseg_data.put_labels(dataset_id integer, spellings text[], n_uses bigint[])
RETURNS text[] LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
#variable_conflict use_variable
DECLARE
    most constant integer := vocabulary() -> 'most_labels';
    longest constant integer := vocabulary() -> 'longest_label';
    new_names text[];
    too_long text;
BEGIN
    new_names := ARRAY(
        SELECT DISTINCT ON (label_key(s.name)) s.name FROM (
            SELECT in_form(tidy_label(given.spelling), 'NFC') AS name, sum(given.n) AS n
            FROM unnest(spellings, n_uses) AS given (spelling, n) GROUP BY 1) s
        WHERE s.name IS NOT NULL
            AND label_key(s.name) NOT IN (SELECT label_key(l.name) FROM labels l WHERE l.dataset_id = dataset_id)
        ORDER BY label_key(s.name), s.n DESC, s.name COLLATE "C" DESC);
    too_long := (SELECT left(min(name), 30) FROM unnest(new_names) AS name WHERE length(name) > longest);
    IF too_long IS NOT NULL THEN
        RAISE 'A label has more than % characters, which is the limit. It begins "%".', longest, too_long;
    ELSIF cardinality(new_names) > most THEN
        RAISE 'There are more than % labels, which is the limit.', most
            USING HINT = 'Is that the column of labels? Name another, or none: --label none, or leave it out of the query.';
    END IF;
    INSERT INTO labels (dataset_id, name) SELECT dataset_id, unnest(new_names);
    RETURN ARRAY(
        WITH known AS MATERIALIZED (SELECT l.name, label_key(l.name) AS key FROM labels l WHERE l.dataset_id = dataset_id),
        given AS MATERIALIZED (SELECT g.*, label_key(g.spelling) AS key FROM unnest(spellings) WITH ORDINALITY AS g (spelling, position))
        SELECT DISTINCT ON (g.position) k.name FROM given g LEFT JOIN known k USING (key)
        ORDER BY g.position, k.name = g.spelling DESC, k.name COLLATE "C");
END $$;
