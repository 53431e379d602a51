-- Taking a user's query, and the geometries that it gives.

CREATE OR REPLACE FUNCTION trajseg_data.refuse_geometry(geom geometry) RETURNS point
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
BEGIN
    IF ST_SRID(geom) = 0 THEN
        RAISE 'A geometry has no SRID, so its units are unknown.'
            USING HINT = 'For longitude and latitude, select ST_SetSRID(geom, 4326) AS geom.';
    END IF;
    RAISE 'Only points can be clustered, not a %.', GeometryType(geom)
        USING HINT = 'Select ST_Centroid(geom) AS geom.';
END $$;

-- A user's geometry as longitude and latitude, or NULL where it has no position.
CREATE OR REPLACE FUNCTION trajseg_data.lon_lat(geom geometry) RETURNS point
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN ST_IsEmpty(geom) IS NOT FALSE THEN NULL
    WHEN ST_SRID(geom) = 0 OR GeometryType(geom) NOT IN ('POINT', 'POINTM') THEN trajseg_data.refuse_geometry(geom)
    WHEN ST_SRID(geom) = 4326 THEN point(ST_X(geom), ST_Y(geom))
    ELSE ST_Transform(geom, 4326)::point
END;

-- Geography casts to geometry only on request, and a user's search_path may not hold that type.
CREATE OR REPLACE FUNCTION trajseg_data.as_geometry(geom geometry) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN geom;

CREATE OR REPLACE FUNCTION trajseg_data.as_geometry(geom geography) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN geom::geometry;

-- A user's query in brackets, even if it ends in a semicolon or a comment. A lone name means that table.
CREATE OR REPLACE FUNCTION trajseg_data.subquery(query text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
BEGIN
    query := rtrim(query, E'; \t\r\n');
    IF coalesce(query, '') = '' THEN
        RAISE 'The query is empty.';
    ELSIF query ~ '^\s*(\w+|"[^"]+")(\.(\w+|"[^"]+"))?$' THEN
        query := 'TABLE ' || query;
    END IF;
    RETURN '(' || query || E'\n)';
END $$;
