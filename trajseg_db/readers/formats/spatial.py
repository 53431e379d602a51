"""GeoPackages and shapefiles through GDAL, and the geometry column of any table."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.table import (
    CELLS_PER_CHUNK,
    FAULT,
    GEOMETRY,
    Table,
    choose_layer,
    column_names,
    numbered,
)
from trajseg_db.readers.options import ReadOptions

_SHAPES = " shapes"
_X, _Y, _Z = GEOMETRY
# GDAL goes by content, and some of its formats point to other files or to URLs.
_SIGNATURES = (b"SQLite format 3", b"\0\0\x27\x0a")


def with_geometry(table: Table, column: str, crs: str | None) -> Table:
    """The table with its column of WKB points as coordinates."""

    def chunks() -> Iterator[pl.DataFrame]:
        for chunk in table.chunks():
            yield pl.concat([chunk.drop(column), _coordinates(chunk[column])], how="horizontal")

    return replace(table, chunks=chunks, roles={"lon": _X, "lat": _Y}, crs=crs)


def _coordinates(cells: pl.Series) -> pl.DataFrame:
    if isinstance(cells.dtype, pl.BaseExtension):
        cells = cells.ext.storage()
    if cells.dtype == pl.Struct:  # GeoParquet's other encoding of points
        return pl.DataFrame({_X: cells.struct["x"], _Y: cells.struct["y"]})
    if cells.dtype != pl.Binary:
        raise InputError("its geometries are not points. Each fix must be a point with a time.")
    shapes = shapely.from_wkb(cells.to_numpy(), on_invalid="ignore")
    is_single = shapely.get_num_coordinates(shapes) == 1
    is_other = shapely.get_num_coordinates(shapes) > 1
    if is_other.any() and not is_single.any():
        raise InputError(
            f"it holds {shapes[is_other][0].geom_type}s. Each fix must be a point with a time of its own."
        )
    xyz = np.full((len(shapes), 3), np.nan)
    xyz[is_single] = shapely.get_coordinates(shapes[is_single], include_z=True)
    frame = pl.DataFrame(xyz, schema=[_X, _Y, _Z], orient="row").fill_nan(None)
    return frame.with_columns(pl.when(pl.Series(is_other)).then(pl.lit("not a point")).alias(FAULT))


def read_layer(path: Path, file: str, options: ReadOptions) -> Table:
    import pyogrio

    with path.open("rb") as stream:
        if not stream.read(16).startswith(_SIGNATURES):
            raise InputError(f"it is not a {path.suffix} file, whatever its name says.")
    source = path.resolve()
    layers = _call(pyogrio.list_layers, source)
    points = [name for name, shape in layers if shape and "Point" in shape]
    layer = choose_layer("layer", list(layers[:, 0]), points, options.layer if len(layers) > 1 else None)
    info = _call(pyogrio.read_info, source, layer=layer)
    is_shapefile = info["driver"] == "ESRI Shapefile"
    if is_shapefile:
        _refuse_if_incomplete(path, info)

    def chunks() -> Iterator[pl.DataFrame]:
        size = CELLS_PER_CHUNK // (len(info["fields"]) + 4)
        for start in range(0, max(info["features"], 1), size):
            meta, _, shapes, fields = _call(
                pyogrio.raw.read,
                source,
                layer=layer,
                encoding=options.encoding if is_shapefile else None,
                skip_features=start,
                max_features=size,
                datetime_as_string=True,
            )
            frame = pl.DataFrame(dict(zip(column_names(meta["fields"]), map(_series, fields), strict=True)))
            if shapes is not None:
                frame = frame.hstack([pl.Series(_SHAPES, shapes.tolist(), pl.Binary)])
            if frame.height < min(size, info["features"] - start):
                raise InputError("it has fewer features than it announces, so it is truncated.")
            yield numbered(frame, start + 1)

    table = Table(file, chunks)
    return with_geometry(table, _SHAPES, info["crs"]) if info["geometry_type"] else table


def _refuse_if_incomplete(path: Path, info: dict[str, Any]) -> None:
    """GDAL reads the missing part of a shapefile as features with no position."""
    with path.open("rb") as stream:
        promised = 2 * int.from_bytes(stream.read(28)[24:], "big")
    if path.stat().st_size < promised:
        raise InputError("it is truncated.")
    if not len(info["fields"]):
        raise InputError("its .dbf file, which would hold the times, is missing or damaged.")


def _series(cells: np.ndarray[Any, Any]) -> pl.Series:
    if cells.dtype.kind in "OU":
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return pl.Series(cells)


def _call(function: Any, *arguments: Any, **keywords: Any) -> Any:
    from pyogrio import errors

    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords)
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise InputError(f"it is damaged or incomplete ({str(error).splitlines()[0]}).") from None
