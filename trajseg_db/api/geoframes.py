"""Views as pandas and GeoPandas frames."""

from typing import Any

import geopandas

from trajseg_db.db.connection import Connection
from trajseg_db.db.frames import read_view


def read_frame(connection: Connection, view: str, dataset: str) -> Any:
    rows = read_view(connection, view, dataset)
    if "geom" not in rows.columns:
        return rows.to_pandas()
    geometry = geopandas.GeoSeries.from_wkb(rows["geom"].to_numpy(), crs=4326)
    return geopandas.GeoDataFrame(rows.drop("geom").to_pandas(), geometry=geometry)
