"""Sources whose cells have types: workbooks, Parquet files and data frames."""

import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.table import (
    CELLS_PER_CHUNK,
    HEADER_WITHIN_ROWS,
    Table,
    column_names,
    header_score,
    in_chunks,
    numbered,
    with_plain_names,
)

MOST_SHEET_CELLS = 20_000_000


def choose_layer(kind: str, every: Sequence[str], likely: Sequence[str], wanted: str | None) -> str:
    """The sheet or layer that the user named, or else the only likely one."""
    choices = (
        [name for name in every if name.casefold() == wanted.casefold()] if wanted else likely or every[:1]
    )
    if len(choices) != 1:
        raise InputError(f"say which {kind} to read with --layer. It has: {', '.join(every) or 'none'}.")
    return choices[0]


def read_workbook(path: Path, file: str, options: ReadOptions) -> Table:
    import fastexcel

    _refuse_if_vast(path)
    try:
        book = fastexcel.read_excel(path)
        wanted = (
            [choose_layer("sheet", book.sheet_names, [], options.layer)]
            if options.layer
            else book.sheet_names
        )
        sheets = {
            sheet: pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string"))
            for sheet in wanted
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"it is not a whole workbook ({str(error).splitlines()[0]}).") from None
    scores = {
        sheet: [header_score(row, options) for row in cells.head(HEADER_WITHIN_ROWS).iter_rows()]
        for sheet, cells in sheets.items()
    }
    filled = [sheet for sheet in scores if scores[sheet]]
    sheet = choose_layer(
        "sheet", wanted, [sheet for sheet in filled if max(scores[sheet])[0]] or filled, None
    )
    frame = sheets[sheet]
    if not scores[sheet]:
        raise InputError("it is empty.")
    header = scores[sheet].index(max(scores[sheet]))
    frame.columns = column_names(frame.row(header))
    frame = pl.DataFrame([_without_midnights(cells) for cells in frame.slice(header + 1)])
    return Table(file, lambda: in_chunks(numbered(frame, header + 2)))


def _without_midnights(cells: pl.Series) -> pl.Series:
    """A column of dates, as its cells show them."""
    is_dates = cells.dtype == pl.String and cells.str.ends_with(" 00:00:00").all()
    return cells.str.strip_suffix(" 00:00:00") if is_dates else cells


def _refuse_if_vast(path: Path) -> None:
    """A sheet is read whole, as the rectangle around its cells, which one stray cell can make huge."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', stream.read(4096))
            width = sum(26**i * (letter - 64) for i, letter in enumerate(corner[1][::-1])) if corner else 0
            if member.file_size > 50 * MOST_SHEET_CELLS or (
                corner and width * int(corner[2]) > MOST_SHEET_CELLS
            ):
                raise InputError(
                    f"a sheet spans more than {MOST_SHEET_CELLS:,} cells, the limit. Save it as CSV."
                )


def read_parquet(path: Path, file: str, options: ReadOptions) -> Table:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    size = CELLS_PER_CHUNK // max(scan.collect_schema().len(), 1)
    rows = scan.select(pl.len()).collect().item()

    def chunks() -> Iterator[pl.DataFrame]:
        for start in range(0, max(rows, 1), size):
            yield numbered(with_plain_names(scan.slice(start, size).collect()), start + 1)

    table = Table(file, chunks)
    if geo := json.loads(pl.read_parquet_metadata(path).get("geo", "{}")):
        from trajseg_db.readers.spatial import with_geometry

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
        from trajseg_db.readers.spatial import with_geometry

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
