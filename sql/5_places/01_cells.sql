-- Finding stored points. They are indexed by their cell, and the boxes of the cells answer the same probes as tiles.

-- A cell is a square of a grid, just under eps / sqrt(2) on a side, so that all its points are neighbours.
CREATE OR REPLACE FUNCTION trajseg_data.cell_side(eps float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN degrees(eps) * 0.7071;

-- Cells are measured along the edge of their row that is nearer to the equator.
CREATE OR REPLACE FUNCTION trajseg_data.cell_in_row(x float8, grid_row float8, side float8) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN pair_key(grid_row::bigint, floor(degrees(x) / side * cos(radians((abs(grid_row + 0.5) - 0.5) * side)))::bigint);

CREATE OR REPLACE FUNCTION trajseg_data.cell_at(x float8, y float8, side float8) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN cell_in_row(x, floor(latitude_at(y) / side), side);


-- The cells that may hold a point within eps of one of `positions`.
CREATE OR REPLACE FUNCTION trajseg_data.cells_near(scope integer, positions point[], eps float8)
RETURNS SETOF bigint LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT near.cell FROM bounds_of(positions) AS bounds, probes(scope, bounds, eps) probe, LATERAL (
        SELECT * FROM place_cells c WHERE ST_DWithin(c.geom, probe.geom, probe.radius) OFFSET 0) near
    WHERE near.scope = cells_near.scope;
END;


-- The core points of a cell are neighbours, so they are all in one place. NULL unless it has `n_cores` of them.
CREATE OR REPLACE FUNCTION trajseg_data.place_of_cell(scope integer, cell bigint, n_cores integer) RETURNS bigint
LANGUAGE sql STABLE
RETURN (
    SELECT p.place_id FROM place_points p
    WHERE p.scope = place_of_cell.scope AND p.cell = place_of_cell.cell AND p.is_core OFFSET n_cores - 1 LIMIT 1);
