-- Exact distances on the sphere at the price of plane geometry.
--
-- A position, or `xy`, is a point on the Mercator map of the unit sphere, and `eps` is an angle. The map keeps
-- shapes, so a neighbourhood lies between two circles that are nearly the same. Only a position that falls
-- between them needs trigonometry.

-- A distance as an angle, by the Earth's mean radius.
CREATE OR REPLACE FUNCTION trajseg_data.arc(metres float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN metres / 6371008.771415059;

-- The allowance of 20 nanometres keeps points that are exactly eps apart neighbours, however their degrees round.
CREATE OR REPLACE FUNCTION trajseg_data.eps_arc(eps_m float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(trajseg_data.arc(eps_m + 2e-8), pi());

CREATE OR REPLACE FUNCTION trajseg_data.latitude_at(y float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN degrees(atan(sinh(y)));

CREATE OR REPLACE FUNCTION trajseg_data.mercator_y(latitude float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN asinh(tan(latitude));

CREATE OR REPLACE FUNCTION trajseg_data.mercator(lon_lat point) RETURNS point
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN point(radians(lon_lat[0]), trajseg_data.mercator_y(radians(lon_lat[1])));

CREATE OR REPLACE FUNCTION trajseg_data.on_globe(xy point) RETURNS geometry
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ST_Point(degrees(xy[0]), trajseg_data.latitude_at(xy[1]), 4326);

-- The same point with its longitude between -180 and 180.
CREATE OR REPLACE FUNCTION trajseg_data.wrapped(lon_lat point) RETURNS point
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN abs(lon_lat[0]) <= 180 THEN lon_lat ELSE lon_lat - point(360 * round(lon_lat[0] / 360), 0) END;

-- The haversine of the angle between two positions.
CREATE OR REPLACE FUNCTION trajseg_data.haversine(a point, b point) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (sinh((a[1] - b[1]) / 2) ^ 2 + sin((a[0] - b[0]) / 2) ^ 2) / (cosh(a[1]) * cosh(b[1]));

CREATE OR REPLACE FUNCTION trajseg_data.metres_between(a point, b point) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN 2 * asin(sqrt(least(trajseg_data.haversine(a, b), 1))) / trajseg_data.arc(1);

CREATE OR REPLACE FUNCTION trajseg_data.is_within(a point, b point, eps float8) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN eps >= pi() OR trajseg_data.haversine(a, b) <= sin(eps / 2) ^ 2;

-- Every position within this map distance of one at height y is its neighbour.
CREATE OR REPLACE FUNCTION trajseg_data.inner_radius(y float8, eps float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN eps / (1 / cosh(y) + eps);

-- A radius that covers the whole map: in floating point the poles lie at y = 38 and -38.
CREATE OR REPLACE FUNCTION trajseg_data.whole_map() RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 90;

-- No neighbour is farther on the map than this, once shifted across 180 degrees. Near a pole there is no bound.
CREATE OR REPLACE FUNCTION trajseg_data.outer_radius(y float8, eps float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN 1 / cosh(y) > 2 * eps THEN eps / (1 / cosh(y) - eps) ELSE trajseg_data.whole_map() END;

-- Two integers as one that sorts like the pair.
CREATE OR REPLACE FUNCTION trajseg_data.pair_key(major bigint, minor bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (major << 32) + minor;
