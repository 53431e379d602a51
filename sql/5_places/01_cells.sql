-- Stored points are indexed by their cell of the grid, which finds their neighbours.

CREATE OR REPLACE FUNCTION trajseg_data.cell_in_row(x float8, grid_row float8, side float8) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN grid_row::bigint * 4294967296 + grid_column(degrees(x), grid_row, side)::bigint;


CREATE OR REPLACE FUNCTION trajseg_data.cell_at(x float8, y float8, side float8) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN cell_in_row(x, grid_row(latitude_at(y), side), side);


-- The cells that can hold a neighbour of a spot, each once.
CREATE OR REPLACE FUNCTION trajseg_data.cells_near(x float8, y float8, eps float8) RETURNS SETOF bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 15
BEGIN ATOMIC
    SELECT generate_series(cell_in_row(west, cell_row, side), cell_in_row(east, cell_row, side))
    FROM (
        SELECT side, greatest(middle - radius, -pi()) AS west, least(middle + radius, pi()) AS east,
            generate_series(
                grid_row(greatest(lat - reach, -90), side)::bigint,
                grid_row(least(lat + reach, 90), side)::bigint)::float8 AS cell_row
        FROM (
            SELECT *, x + unnest(shifts(x, x, radius)) AS middle
            FROM (
                SELECT cell_side(eps) AS side, latitude_at(y) AS lat, degrees(eps) * 1.000001 AS reach,
                    CASE WHEN outer_radius(y, eps) < 1 THEN outer_radius(y, eps) * 1.000001 ELSE 90 END AS radius
                OFFSET 0) centre) shifted
        WHERE abs(middle) - radius <= pi()) strip;
END;


CREATE OR REPLACE FUNCTION trajseg_data.place_neighbours(scope integer, x float8, y float8, eps float8)
RETURNS SETOF trajseg_data.place_points LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT p.* FROM cells_near(x, y, eps) AS near (cell), LATERAL (
        SELECT * FROM place_points p WHERE p.scope = place_neighbours.scope AND p.cell = near.cell OFFSET 0) p
    WHERE is_within(point(place_neighbours.x, place_neighbours.y), point(p.x, p.y), eps);
END;
