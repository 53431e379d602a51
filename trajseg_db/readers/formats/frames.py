"""Sources whose columns have types: Parquet files and data frames."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.table import (
    CELLS_PER_CHUNK,
    Table,
    column_names,
    in_chunks,
    numbered,
    with_plain_names,
)
from trajseg_db.readers.options import ReadOptions


def read_parquet(path: Path, file: str, options: ReadOptions) -> Table:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    size = CELLS_PER_CHUNK // max(scan.collect_schema().len(), 1)
    rows = scan.select(pl.len()).collect().item()

    def chunks() -> Iterator[pl.DataFrame]:
        for start in range(0, max(rows, 1), size):
            yield numbered(with_plain_names(scan.slice(start, size).collect()), start + 1)

    table = Table(file, chunks)
    if geo := json.loads(pl.read_parquet_metadata(path).get("geo", "{}")):
        from trajseg_db.readers.formats.spatial import with_geometry

        column = geo["primary_column"]
        crs = geo["columns"][column].get("crs", "OGC:CRS84")
        return with_geometry(table, column, json.dumps(crs) if isinstance(crs, dict) else crs)
    return table


def read_frame(source: Any, name: str) -> Table:
    """A polars, pandas or GeoPandas frame."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy().collect()
    elif hasattr(source, "reset_index") and hasattr(source, "columns"):
        frame = _from_pandas(source)
    else:
        raise InputError(f"a {type(source).__name__} is neither a path nor a data frame.")
    table = Table(name, lambda: in_chunks(numbered(with_plain_names(frame), 1)))
    if geometry := getattr(source, "active_geometry_name", None):
        from trajseg_db.readers.formats.spatial import with_geometry

        return with_geometry(table, geometry, source.crs and source.crs.to_wkt())
    return table


def _from_pandas(source: Any) -> pl.DataFrame:
    """Column by column, since polars' own conversion needs pyarrow."""
    has_index = source.index.dtype.kind == "M" or any(source.index.names)
    if has_index and not set(source.index.names) & set(source.columns):
        source = source.reset_index()
    columns = []
    for name, (_, cells) in zip(column_names(map(str, source.columns)), source.items(), strict=True):
        if cells.dtype.name == "geometry":
            column = pl.Series(cells.to_wkb().to_numpy(object, na_value=None).tolist(), dtype=pl.Binary)
        elif getattr(cells.dtype, "tz", None):
            column = pl.Series(cells.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        elif cells.dtype.kind == "M":
            column = pl.Series(cells.to_numpy("datetime64[us]"))
        elif cells.dtype.kind in "iuf" and not cells.hasnans:
            column = pl.Series(cells.to_numpy())
        elif cells.dtype.kind == "f":
            column = pl.Series(cells.to_numpy(float, na_value=float("nan")))
        else:
            column = pl.Series(
                cells.astype("string").to_numpy(object, na_value=None).tolist(), dtype=pl.String
            )
        columns.append(column.alias(name))
    return pl.DataFrame(columns)
