-- Users' geometries, in any coordinate system, as shapes on the map of longitude and latitude.

-- A geometry's points, lines and polygons in longitude and latitude. Edges are first cut to about 5 km, so that
-- they keep the course that they have in their own coordinate system.
CREATE OR REPLACE FUNCTION trajseg_data.lon_lat_parts(geom geometry) RETURNS SETOF geometry
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    IF ST_SRID(geom) = 0 AND NOT ST_IsEmpty(geom) THEN
        PERFORM refuse_geometry(geom);
    END IF;
    RETURN QUERY
        SELECT CASE WHEN size.degrees < 0.05 OR size.degrees > 1000 THEN moved
            ELSE ST_Transform(ST_Segmentize(part.geom, 0.05 * size.own / size.degrees), 4326) END
        FROM ST_Dump(ST_CurveToLine(ST_Force2D(lon_lat_parts.geom))) part, ST_Transform(part.geom, 4326) moved,
            LATERAL (SELECT ST_Length(ST_BoundingDiagonal(part.geom, true)) AS own,
                ST_Length(ST_BoundingDiagonal(moved, true)) AS degrees) size
        WHERE NOT ST_IsEmpty(part.geom);
END $$;

CREATE OR REPLACE FUNCTION trajseg_data.lon_lat_parts(geom geography) RETURNS SETOF geometry
LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    SELECT ST_Transform(ST_Force2D(part.geom), 4326) FROM ST_Dump(ST_Segmentize(geom, 5000)::geometry) part
    WHERE NOT ST_IsEmpty(part.geom);
END;


-- A polygon as it lies on the map of -180 to 180 degrees. One that jumps across 180 is shorter when shifted.
CREATE OR REPLACE FUNCTION trajseg_data.flat_area(polygon geometry) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    SELECT CASE WHEN ST_XMax(whole) > 180 THEN ST_UnaryUnion(ST_WrapX(whole, 180, -360)) ELSE whole END
    FROM ST_ShiftLongitude(polygon) shifted, ST_CollectionExtract(ST_MakeValid(
        CASE WHEN ST_Perimeter(shifted) < ST_Perimeter(polygon) - 180 THEN shifted ELSE polygon END), 3) whole);
