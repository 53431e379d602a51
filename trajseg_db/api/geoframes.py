"""Views as pandas and GeoPandas frames."""

from contextlib import closing
from typing import Any

import geopandas
import numpy as np
import polars as pl
import shapely

from trajseg_db.db.connection import Connection
from trajseg_db.db.frames import select_view, snapshot


def read_frame(connection: Connection, view: str, dataset: str, segmentation: str | None = None) -> Any:
    frames, geometries = [], []
    with (
        snapshot(connection),
        closing(select_view(connection, view, dataset, segmentation=segmentation)) as batches,
    ):
        for frame in batches:
            frames.append(frame.drop("geom", strict=False))
            if "geom" in frame.columns:  # made while the server reads on
                geometries.append(_shapes(frame["geom"]))
    table = pl.concat(frames).to_pandas()
    if not geometries:
        return table
    geometry = geopandas.array.GeometryArray(np.concatenate(geometries), crs=4326)
    return geopandas.GeoDataFrame(table, geometry=geometry)


def _shapes(geom: pl.Series) -> Any:
    return shapely.points(*geom.struct.unnest()) if geom.dtype == pl.Struct else shapely.from_wkb(geom)
