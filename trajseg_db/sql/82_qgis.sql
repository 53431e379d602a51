-- What a map of a dataset is framed by.

-- About sample_size of its good fixes, evenly spread, and then the corners of the box round those on each side of
-- the prime meridian, so that the sample has the extent of the whole wherever the map is cut.
CREATE OR REPLACE FUNCTION trajseg_data.map_sample(
    dataset_id integer, sample_size integer, OUT lons float8[], OUT lats float8[]
) LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    stride bigint := (SELECT sum(t.n_points) FROM trajectories t WHERE t.dataset_id = dataset_id) / sample_size + 1;
BEGIN
    WITH sides AS (
        SELECT array_agg(p.geom) FILTER (WHERE p.id % stride = 0) AS sample, ST_Extent(p.geom) AS box
        FROM points p WHERE p.dataset_id = dataset_id AND NOT (p.is_invalid OR p.is_spike) GROUP BY ST_X(p.geom) < 0
    )
    SELECT array_agg(ST_X(spot)), array_agg(ST_Y(spot)) INTO lons, lats
    FROM sides s, unnest(s.sample || ARRAY[
        ST_Point(ST_XMin(s.box), ST_YMin(s.box)), ST_Point(ST_XMax(s.box), ST_YMax(s.box))]) AS spot;
END $$;
