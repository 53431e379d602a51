-- For the report, whose own queries cannot name PostGIS: it may not be on the caller's search_path.

-- The GeoJSON coordinates of an area, with just enough detail to draw it.
CREATE OR REPLACE FUNCTION trajseg_data.rough_outline(area geometry) RETURNS json
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ST_AsGeoJSON(ST_Simplify(area, sqrt(ST_Area(area)) / 50, true), 6)::json -> 'coordinates';
