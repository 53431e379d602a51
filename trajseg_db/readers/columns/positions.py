"""Coordinate columns to WGS 84 longitudes and latitudes."""

import re
from collections.abc import Callable
from functools import lru_cache

import polars as pl

from trajseg_db.core.arrays import Floats
from trajseg_db.errors import InputError
from trajseg_db.readers import names
from trajseg_db.readers.cells.values import as_degrees, as_numbers, as_text, has_decimal_comma
from trajseg_db.readers.columns.layout import Layout
from trajseg_db.readers.rules import AIS_NO_LONGITUDE

_WKT = r"(?i)^(?:SRID=4326;)?POINT\s*Z?M?\s*\(\s*([^\s()]+)\s+([^\s()]+)"

Transform = Callable[[Floats, Floats], tuple[Floats, Floats]]


@lru_cache(maxsize=16)
def _to_wgs84(crs: str) -> tuple[str, Transform | None, bool]:
    """The name of a CRS, its transform unless it needs none, and whether it is projected."""
    if crs.upper() in ("EPSG:4326", "OGC:CRS84", "4326"):
        return "WGS 84", None, False
    import pyproj

    try:
        source = pyproj.CRS(f"EPSG:{crs}" if crs.isdigit() else crs)
        if source.equals("EPSG:4326", ignore_axis_order=True):
            return "WGS 84", None, False
        if source.is_geographic or source.is_projected:
            transformer = pyproj.Transformer.from_crs(source, 4326, always_xy=True)
            return source.name, transformer.transform, source.is_projected
    except pyproj.exceptions.ProjError:
        pass
    raise InputError(
        f"{crs[:80]!r} is not a known CRS of positions on Earth. Pass one like --crs EPSG:32633."
    )


class PositionReader:
    """Reads the coordinates of one table, chunk after chunk."""

    def __init__(self, layout: Layout, crs: str | None, sample: pl.DataFrame) -> None:
        self._layout = layout
        self.crs, self._transform, is_projected = _to_wgs84(crs or "EPSG:4326")
        self.decimal_comma = layout.lon != layout.lat and has_decimal_comma(sample[layout.lat].head(1000))
        # Under such a heading, people also write the minus sign or the letter.
        self._signs = [
            -1 if is_reversed and self._is_unsigned(cells) else 1
            for cells, is_reversed in zip(
                self._cells(sample), names.count_west_and_south(layout.lon, layout.lat), strict=True
            )
        ]
        if not self._transform:
            self._refuse_unless_degrees(sample, is_stated=crs is not None)
        elif names.mentions(layout.lon, names.LON) and is_projected:
            x = self._numbers(self._cells(sample)[0]).drop_nulls()
            if len(x) and (x.abs() <= 360).all():
                raise InputError(
                    f"{layout.lon!r} holds degrees, but {self.crs} is projected. Leave out --crs."
                )

    def _cells(self, chunk: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        if self._layout.lon != self._layout.lat:
            return self._axis(chunk, self._layout.lon), self._axis(chunk, self._layout.lat)
        text = as_text(chunk[self._layout.lon])
        return text.str.extract(_WKT, 1), text.str.extract(_WKT, 2)

    def _axis(self, chunk: pl.DataFrame, column: str) -> pl.Series:
        cells = chunk[column]
        for part in self._layout.sixtieths[column]:
            cells = as_text(cells) + " " + as_text(chunk[part])
        return cells

    def _numbers(self, cells: pl.Series) -> pl.Series:
        """A lone comma or point is the decimal mark. Only metres have thousands to group."""
        degrees = as_degrees(cells)
        if degrees.null_count() == cells.null_count():
            return degrees
        return degrees.fill_null(as_numbers(cells.set(degrees.is_not_null(), None), self.decimal_comma))

    def _is_unsigned(self, cells: pl.Series) -> bool:
        return (self._numbers(cells) > 0).any() and not as_text(cells).str.contains(
            "(?i)^[NSEW]|[NSEW]$"
        ).any()

    def _refuse_unless_degrees(self, sample: pl.DataFrame, is_stated: bool) -> None:
        lon, lat = self._layout.lon, self._layout.lat
        x, y = map(self._numbers, self._cells(sample.gather_every(sample.height // 2000 + 1)))
        is_beyond = ((x.abs() > 360) | (y.abs() > 90)) & (y != 91)  # 91 is AIS's "not available"
        says_degrees = is_stated or names.mentions(lon, names.LON)
        is_metric = names.key(lon) in names.EASTING or re.search(r"[(\[_ ]k?m[)\]]?$", lon)
        if is_beyond.sum() > (0.5 if says_degrees else 0.01) * is_beyond.count() or (
            is_metric and not is_stated
        ):
            first = is_beyond.arg_max() or 0
            could_swap = (x.abs() <= 90).all() and (y.abs() <= 360).all() and says_degrees
            raise InputError(
                f"{lon!r} and {lat!r} are not longitude and latitude in degrees ({x[first]}, {y[first]}). "
                + (f"If they are swapped, pass --lon {lat!r} --lat {lon!r}. " if could_swap else "")
                + "If they are projected, name their system, as in --crs EPSG:32633."
            )

    def read(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """`lon` and `lat`, `is_zero` where the cells say 0, 0, and `fault` where they are filled but no position."""
        cells = self._cells(chunk)
        x, y = (self._numbers(axis) * sign for axis, sign in zip(cells, self._signs, strict=True))
        if self._layout.hemispheres:
            west, south = (as_text(chunk[side]).is_in([*"WwSs"]) for side in self._layout.hemispheres)
            x, y = (
                axis.zip_with(~flip.fill_null(False), -axis.abs()) for axis, flip in ((x, west), (y, south))
            )
        is_read = x.is_not_null() & y.is_not_null()
        is_zero = ((x == 0) & (y == 0)).fill_null(False)
        if self._transform:
            x, y = map(pl.Series, self._transform(x.to_numpy(), y.to_numpy()))
        fault = pl.lit(None, pl.String)
        if not is_read.all():
            is_filled = as_text(cells[0]).is_not_null() & as_text(cells[1]).is_not_null()
            fault = pl.when(is_filled & ~is_read).then(pl.lit("unreadable position"))
        if self._layout.export.missing:
            fault = pl.when(x == AIS_NO_LONGITUDE).then(pl.lit("position out of range")).otherwise(fault)
        frame = pl.DataFrame({"lon": x, "lat": y, "is_zero": is_zero})
        return frame.with_columns(pl.when(is_read).then(pl.col("lon", "lat")), fault=fault)
