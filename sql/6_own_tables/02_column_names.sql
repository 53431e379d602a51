-- What column names mean. vocabulary() is generated from the file readers' lists, by db/vocabulary.py.

-- "GPS_fixTime" has gps, fix and time.
CREATE OR REPLACE FUNCTION trajseg_data.name_words(name text) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT lower(word[1] COLLATE "C")
    FROM regexp_matches(name, '[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^ -~]+', 'g') AS word);

-- Without case, punctuation and unit: "Location-Long (deg)" is locationlong.
CREATE OR REPLACE FUNCTION trajseg_data.name_key(name text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_to_string(name_words(regexp_replace(name, '\(.*\)|\[.*\]', '', 'g')), '');

CREATE OR REPLACE FUNCTION trajseg_data.listed(list jsonb) RETURNS text[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ARRAY(SELECT jsonb_array_elements_text(list));

CREATE OR REPLACE FUNCTION trajseg_data.mentions(name text, kind text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN vocabulary() -> kind ?| (name_words(name) || name_key(name));


-- Ids, counters, dates and other coordinates measure nothing.
CREATE OR REPLACE FUNCTION trajseg_data.is_bookkeeping(name text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN vocabulary() -> 'bookkeeping_names' ? name_key(name) OR mentions(name, 'bookkeeping_words')
    OR vocabulary() -> 'objects' ?| ARRAY[name_key(name), regexp_replace(name_key(name), '(id|identifier|number|no|code)$', '')];


-- The usual export that has these columns. By name_key, `missing` has the codes for "not available", and `invalid`
-- the values that mark a fix as bad.
CREATE OR REPLACE FUNCTION trajseg_data.export_with(column_names text[]) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    SELECT export FROM jsonb_array_elements(vocabulary() -> 'exports') WITH ORDINALITY AS known (export, position)
    WHERE export -> 'signature' <@ (SELECT jsonb_agg(name_key(name)) FROM unnest(column_names) AS name)
    ORDER BY position LIMIT 1);

-- A column of type real holds 102.3 only roughly.
CREATE OR REPLACE FUNCTION trajseg_data.unless_code(number float8, codes float8[]) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN number <> ALL (codes) AND number <> ALL (codes::float4[]) THEN number END;

CREATE OR REPLACE FUNCTION trajseg_data.is_one_of(cell text, marks text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(lower(btrim(cell)) = ANY (marks), false);
