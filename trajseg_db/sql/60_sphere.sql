-- Exact distances on the sphere at the price of plane geometry.
--
-- A "spot" is a position on the Mercator map of the unit sphere, and `eps` is an angle. The map keeps
-- shapes, so a neighbourhood lies between two circles that are nearly the same. Only a spot that falls
-- between them needs trigonometry.

CREATE OR REPLACE FUNCTION trajseg_data.arc(metres float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN metres / 6371008.771415059;

CREATE OR REPLACE FUNCTION trajseg_data.mercator_y(latitude float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN asinh(tan(latitude));

CREATE OR REPLACE FUNCTION trajseg_data.spot_of(lon_lat point) RETURNS point
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN point(radians(lon_lat[0]), trajseg_data.mercator_y(radians(lon_lat[1])));

-- The same position with its longitude between -180 and 180.
CREATE OR REPLACE FUNCTION trajseg_data.wrapped(lon_lat point) RETURNS point
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(lon_lat[0]) <= 180 THEN lon_lat ELSE lon_lat - point(360 * round(lon_lat[0] / 360), 0) END;

-- The haversine of the angle between two spots.
CREATE OR REPLACE FUNCTION trajseg_data.haversine(a point, b point) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (sinh((a[1] - b[1]) / 2) ^ 2 + sin((a[0] - b[0]) / 2) ^ 2) / (cosh(a[1]) * cosh(b[1]));

CREATE OR REPLACE FUNCTION trajseg_data.metres_between(a point, b point) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 2 * asin(sqrt(least(trajseg_data.haversine(a, b), 1))) / trajseg_data.arc(1);

-- Every spot within this map distance of a spot at height y is its neighbour.
CREATE OR REPLACE FUNCTION trajseg_data.inner_radius(y float8, eps float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN eps / (1 / cosh(y) + eps);

-- No neighbour is farther on the map than this, once shifted across 180 degrees. Around a pole it is
-- 90, which covers the whole map: in floating point the poles lie at y = 38 and -38.
CREATE OR REPLACE FUNCTION trajseg_data.outer_radius(y float8, eps float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN eps / greatest(1 / cosh(y) - eps, eps / 90);

CREATE OR REPLACE FUNCTION trajseg_data.is_within(a point, b point, eps float8) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN eps >= pi() OR trajseg_data.haversine(a, b) <= sin(eps / 2) ^ 2;

-- Where to look for whatever is within `radius` of the span from `west` to `east`: on the spot, and a
-- full turn away if that reaches across 180 degrees.
CREATE OR REPLACE FUNCTION trajseg_data.shifts(west float8, east float8, radius float8) RETURNS float8[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN west - radius > -pi() AND east + radius < pi() OR radius >= 90 THEN '{0}'
    ELSE ARRAY[0, -2 * pi(), 2 * pi()]
END;

CREATE OR REPLACE FUNCTION trajseg_data.refuse_geometry(geom geometry) RETURNS point
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
BEGIN
    IF ST_SRID(geom) = 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a geometry has no SRID, so its units are unknown',
            HINT = 'For longitude and latitude, select ST_SetSRID(geom, 4326) AS geom.';
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = format('only points can be clustered, not a %s', GeometryType(geom)),
        HINT = 'Select ST_Centroid(geom) AS geom.';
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

CREATE OR REPLACE FUNCTION trajseg_data.lon_lat(geom geography) RETURNS point
LANGUAGE sql STABLE PARALLEL SAFE
RETURN trajseg_data.lon_lat(geom::geometry);
