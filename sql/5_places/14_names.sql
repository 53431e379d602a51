-- Naming places, by UPDATE or from polygons.

CREATE OR REPLACE FUNCTION trajseg_data.rename_place() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF to_jsonb(NEW) - 'name' <> to_jsonb(OLD) - 'name' THEN
        RAISE 'Only the name of a place can be changed: the rest comes from the tracks.';
    END IF;
    NEW.name := nullif(btrim(NEW.name), '');
    UPDATE places SET name = NEW.name WHERE id = OLD.id;
    RETURN CASE WHEN FOUND THEN NEW END;
END $$;

CREATE OR REPLACE TRIGGER rename INSTEAD OF UPDATE ON trajseg.places FOR EACH ROW EXECUTE FUNCTION rename_place();
CREATE OR REPLACE TRIGGER rename INSTEAD OF UPDATE ON trajseg.place_areas FOR EACH ROW EXECUTE FUNCTION rename_place();


-- Each element of the arrays is one part of a polygon, with the number of the row that it came from.
CREATE OR REPLACE FUNCTION trajseg_data.name_places_inside(
    dataset text, row_numbers bigint[], names text[], parts geometry[], overwrite boolean
) RETURNS bigint LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    named_id integer := dataset_id(dataset);
    n_named bigint;
BEGIN
    IF EXISTS (SELECT FROM unnest(parts) AS part WHERE ST_Dimension(part) < 2) THEN
        RAISE 'Places are named from polygons, but the query gives points or lines.' USING HINT = 'Buffer them first.';
    END IF;
    UPDATE places p SET name = best.name
    FROM (
        SELECT DISTINCT ON (inside.id) inside.id, btrim(given.name) AS name
        FROM (
            SELECT name, polygon, sum(ST_Area(polygon)) OVER (PARTITION BY number) AS size
            FROM unnest(row_numbers, names, parts) AS _ (number, name, part), flat_area(part) AS polygon) given,
        LATERAL (SELECT id FROM places WHERE dataset_id = named_id AND ST_Intersects(polygon, centre)) inside
        WHERE btrim(given.name) <> '' ORDER BY inside.id, given.size, given.name) best
    WHERE p.id = best.id AND p.n_points > 0 AND (p.name IS NULL OR overwrite AND p.name <> best.name);
    GET DIAGNOSTICS n_named = ROW_COUNT;
    RETURN n_named;
END $$;


CREATE OR REPLACE FUNCTION trajseg.name_places(dataset text, polygons_sql text, overwrite boolean DEFAULT false)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    n_named bigint;
BEGIN
    EXECUTE pg_catalog.format(
        'SELECT trajseg_data.name_places_inside(
            $1, pg_catalog.array_agg(number), pg_catalog.array_agg(name::text), pg_catalog.array_agg(part), $2)
         FROM (SELECT pg_catalog.row_number() OVER () AS number, name, geom FROM %s AS polygons_sql) AS given,
            trajseg_data.lon_lat_parts(geom) AS part',
        trajseg_data.subquery(polygons_sql))
    INTO n_named USING dataset, overwrite;
    RETURN n_named;
END $$;
COMMENT ON FUNCTION trajseg.name_places IS
    'Names each place after the smallest polygon that holds its centre, and returns how many. The query gives name '
    'and geom, in any SRID. Places that have a name keep it unless overwrite.';
