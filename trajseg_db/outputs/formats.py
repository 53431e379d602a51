"""Writers of the formats that hold one layer. Each takes its rows a batch at a time."""

import codecs
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import polars.selectors as cs

from trajseg_db.db.frames import WKB

_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
# What a spreadsheet would run as a formula. A plain negative number is harmless.
_FORMULA, _NUMBER = r"^'*\s*[=+\-@]", r"^-\d+(\.\d+)?$"

Frames = Iterable[pl.DataFrame]


@dataclass(frozen=True)
class Format:
    write: Callable[[Frames, Path, str], None]  # is also given the kind of geometry
    is_export: Callable[[Path], bool]  # whether an existing file is one that `write` made
    point_columns: Mapping[str, str]
    shape_columns: Mapping[str, str]


def _starts_with(start: bytes) -> Callable[[Path], bool]:
    def check(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(start)) == start

    return check


def _guarded(texts: pl.Series) -> pl.Series:
    distinct = texts.unique()
    risky = distinct.filter(distinct.str.contains(_FORMULA) & ~distinct.str.contains(_NUMBER))
    return texts.replace(risky, "'" + risky) if len(risky) else texts


def _write_csv(frames: Frames, path: Path, kind: str) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            frame = frame.with_columns(map(_guarded, frame.select(cs.string() - cs.matches("^wkt$"))))
            frame.columns = _guarded(pl.Series(frame.columns)).to_list()
            is_first = number == 0
            # Without the byte order mark, Excel does not take the text for UTF-8.
            frame.write_csv(file, include_header=is_first, include_bom=is_first, datetime_format=_ISO_TIME)


_GEOJSON_START = b'{"type":"FeatureCollection","generator":"trajseg","features":['


def _write_geojson(frames: Frames, path: Path, kind: str) -> None:
    feature = pl.concat_str(
        pl.lit('{"type":"Feature","properties":'),
        pl.struct(pl.exclude("geometry")).struct.json_encode(),
        pl.lit(',"geometry":'),
        pl.col("geometry").fill_null("null"),
        pl.lit("}"),
    )
    with path.open("wb") as file:
        file.write(_GEOJSON_START)
        for number, frame in enumerate(frames):
            lines = frame.with_columns(cs.datetime().dt.to_string(_ISO_TIME)).select(feature).to_series()
            file.write(b",\n" if number else b"\n")
            file.write(lines.str.join(",\n").item().encode())
        file.write(b"\n]}\n")


def _write_parquet(frames: Frames, path: Path, kind: str) -> None:
    from pyarrow import parquet

    # With no "crs", the coordinates are longitude and latitude on WGS 84.
    column = {"encoding": "WKB", "geometry_types": [kind]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    tables = (frame.to_arrow() for frame in frames)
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


CSV = Format(
    _write_csv,
    _starts_with(codecs.BOM_UTF8 + b"id,dataset,"),
    {"lon": "ST_X(geom)", "lat": "ST_Y(geom)"},
    {"wkt": "ST_AsText(geom, 9)"},
)
_AS_GEOJSON = {"geometry": "ST_AsGeoJSON(ST_ForcePolygonCCW(geom))"}  # the winding that RFC 7946 asks for
GEOJSON = Format(
    _write_geojson, _starts_with(_GEOJSON_START), {"geometry": "ST_AsGeoJSON(geom)"}, _AS_GEOJSON
)
_AS_WKB = {"geometry": WKB["geom"]}
PARQUET = Format(_write_parquet, _is_parquet_export, _AS_WKB, _AS_WKB)
