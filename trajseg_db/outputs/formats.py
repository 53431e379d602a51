"""Writers of the formats that hold one layer. Each takes its rows a batch at a time."""

import codecs
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from trajseg_db.db.frames import WKB

_DECIMALS = 9  # of a degree: about 0.1 mm
_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
# What a spreadsheet would run as a formula. A plain negative number is harmless.
_FORMULA, _NUMBER = r"^'*\s*[=+\-@]", r"^-\d+(\.\d+)?$"
_WKB_POINT = np.dtype([("byte_order", "u1"), ("type", "<u4"), ("lon", "<f8"), ("lat", "<f8")])

Frames = Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Format:
    write: Callable[[Frames, Path, str], None]  # is also given the kind of geometry
    is_export: Callable[[Path], bool]  # whether an existing file is one that `write` made
    shape_sql: str  # encodes a geom that is no point
    reserved: tuple[str, ...] = ()  # further names of columns that `write` makes


def arrow_tables(frames: Frames, geometry_name: str) -> Iterator[Any]:
    """With geom as WKB. Points are encoded here, since shapely would double the time of a Parquet export."""
    import pyarrow as pa

    for frame in frames:
        geom = frame["geom"]
        if geom.dtype == pl.Struct:
            points = np.empty(len(geom), _WKB_POINT)
            points["byte_order"], points["type"] = 1, 1  # little-endian, Point
            points["lon"], points["lat"] = geom.struct.unnest()
            wkb = pa.Array.from_buffers(pa.binary(points.itemsize), len(points), [None, pa.py_buffer(points)])
            geom = pl.Series(wkb)
        yield frame.drop("geom").with_columns(geom.alias(geometry_name)).to_arrow()


def _starts_with(start: bytes) -> Callable[[Path], bool]:
    def check(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(start)) == start

    return check


def _escape_formulas(texts: pl.Series) -> pl.Series:
    distinct = texts.unique()
    risky = distinct.filter(distinct.str.contains(_FORMULA) & ~distinct.str.contains(_NUMBER))
    return texts.replace(risky, "'" + risky) if len(risky) else texts


def _write_csv(frames: Frames, path: Path, kind: str) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            frame = frame.with_columns(map(_escape_formulas, frame.select(cs.string() - cs.by_name("geom"))))
            frame = frame.unnest("geom") if kind == "Point" else frame.rename({"geom": "wkt"})
            frame.columns = _escape_formulas(pl.Series(frame.columns)).to_list()
            is_first = number == 0
            # Without the byte order mark, Excel does not take the text for UTF-8.
            frame.write_csv(file, include_header=is_first, include_bom=is_first, datetime_format=_ISO_TIME)


_GEOJSON_START = b'{"type":"FeatureCollection","generator":"trajseg","features":['


def _write_geojson(frames: Frames, path: Path, kind: str) -> None:
    lon, lat = (pl.col("geom").struct.field(name).round(_DECIMALS) for name in ("lon", "lat"))
    point = pl.concat_str(pl.lit('{"type":"Point","coordinates":['), lon, pl.lit(","), lat, pl.lit("]}"))
    feature = pl.concat_str(
        pl.lit('{"type":"Feature","properties":'),
        pl.struct(pl.exclude("geom")).struct.json_encode(),
        pl.lit(',"geometry":'),
        (point if kind == "Point" else pl.col("geom")).fill_null("null"),
        pl.lit("}"),
    )
    with path.open("wb") as file:
        file.write(_GEOJSON_START + b"\n")
        has_rows = False
        for frame in frames:
            lines = frame.with_columns(cs.datetime().dt.to_string(_ISO_TIME)).select(feature)
            lines.write_csv(file, include_header=False, quote_style="never", line_terminator=",\n")
            has_rows |= len(lines) > 0
        if has_rows:
            file.seek(-len(",\n"), os.SEEK_END)  # the last feature takes no comma
        file.write(b"\n]}\n")


def _write_parquet(frames: Frames, path: Path, kind: str) -> None:
    from pyarrow import parquet

    # With no "crs", the coordinates are longitude and latitude on WGS 84.
    column = {"encoding": "WKB", "geometry_types": [kind]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    tables = arrow_tables(frames, "geometry")
    first = next(tables)
    schema = first.schema.with_metadata({"geo": json.dumps(geo), "generator": "trajseg"})
    with parquet.ParquetWriter(path, schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _is_parquet_export(path: Path) -> bool:
    try:
        return pl.read_parquet_metadata(path).get("generator") == "trajseg"
    except pl.exceptions.PolarsError:
        return False


_CSV_START = codecs.BOM_UTF8 + b"id,dataset,"
CSV = Format(_write_csv, _starts_with(_CSV_START), f"ST_AsText(geom, {_DECIMALS})", ("lon", "lat"))
# Polygons get the winding that RFC 7946 asks for.
GEOJSON = Format(_write_geojson, _starts_with(_GEOJSON_START), "ST_AsGeoJSON(ST_ForcePolygonCCW(geom))")
PARQUET = Format(_write_parquet, _is_parquet_export, WKB)
