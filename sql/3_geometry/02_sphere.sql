-- Exact distances on the sphere at the price of plane geometry.
--
-- A "spot" is a position on the Mercator map of the unit sphere, and `eps` is an angle. The map keeps
-- shapes, so a neighbourhood lies between two circles that are nearly the same. Only a spot that falls
-- between them needs trigonometry.

CREATE OR REPLACE FUNCTION trajseg_data.arc(metres float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN metres / 6371008.771415059;

-- The allowance keeps points that are exactly eps apart neighbours, however their degrees round.
CREATE OR REPLACE FUNCTION trajseg_data.eps_arc(eps_m float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(trajseg_data.arc(eps_m + 2e-8), pi());

CREATE OR REPLACE FUNCTION trajseg_data.latitude_at(y float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN degrees(atan(sinh(y)));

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

-- A grid whose cells are less than eps across at any latitude, so that the points of one are all neighbours.
CREATE OR REPLACE FUNCTION trajseg_data.cell_side(eps float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN degrees(eps) * 0.7071;

CREATE OR REPLACE FUNCTION trajseg_data.grid_row(lat float8, side float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN floor(lat / side);

CREATE OR REPLACE FUNCTION trajseg_data.grid_column(lon float8, grid_row float8, side float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN floor(lon / side * cos(radians((abs(grid_row + 0.5) - 0.5) * side)));
