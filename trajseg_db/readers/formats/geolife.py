"""GeoLife folders: USER/Trajectory/*.plt, with the modes of transport in USER/labels.txt."""

import io
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.cells.times import TimeReader
from trajseg_db.readers.cells.values import as_text
from trajseg_db.readers.formats.delimited import open_text, parse_rows, read_line
from trajseg_db.readers.formats.table import ROW, Table
from trajseg_db.readers.options import ReadOptions

LABELS_FILE = "labels.txt"
_HEADER_LINES = 6
_FIELDS = ["lat", "lon", "zero", "altitude_ft", "days", "date", "clock"]
_ROLES = {"id": "file", "subject": "user", "time": "time", "lon": "lon", "lat": "lat"}


def read_geolife(path: Path, file: str, options: ReadOptions) -> Table:
    folder = path.absolute().parent
    is_filed = folder.name.lower() == "trajectory"
    user = folder.parent if is_filed else folder
    labels = user / LABELS_FILE

    def chunks() -> Iterator[pl.DataFrame]:
        with open_text(path, options) as text:
            header = [read_line(text) for _ in range(_HEADER_LINES)]
            if not header[-1] or "WGS" not in header[1]:
                raise InputError("it does not start with the six header lines of a GeoLife track.")
            for frame in parse_rows(text, ",", _FIELDS, _HEADER_LINES + 1):
                frame = frame.filter(pl.any_horizontal(pl.col(_FIELDS).str.strip_chars() != "")).with_columns(
                    pl.col("altitude_ft").replace("-777", None),
                    time=pl.col("date") + " " + pl.col("clock").str.strip_chars() + "Z",
                    file=pl.lit(f"{user.name}/{path.stem}" if is_filed else path.stem),
                    user=pl.lit(user.name if is_filed else None, pl.String),
                )
                if labels.is_file():
                    frame = frame.with_columns(label=_modes(frame["time"], _intervals(labels.read_bytes())))
                yield frame.drop("zero", "days", "date", "clock")

    return Table(file, chunks, _ROLES, "EPSG:4326")


@lru_cache(maxsize=1)  # one user's tracks come one after another
def _intervals(content: bytes) -> pl.DataFrame:
    text = io.StringIO(content.decode(), newline=None)
    read_line(text)
    rows = pl.concat(parse_rows(text, "\t", ["start", "end", "label"], 2), how="diagonal")
    rows = rows.with_columns(as_text(rows[name]) for name in ("start", "end", "label"))
    rows = rows.filter(pl.any_horizontal(pl.col("start", "end", "label").is_not_null()))
    rows = rows.with_columns(
        TimeReader(None, None).read(rows[side])["time"].alias(side) for side in ("start", "end")
    )
    unread = rows.filter(pl.any_horizontal(pl.col("start", "end", "label").is_null()))
    if unread.height:
        raise InputError(f"row {unread[ROW][0]} of its {LABELS_FILE} is not a start, an end and a mode.")
    return rows.select("start", "end", "label")


def _modes(cells: pl.Series, intervals: pl.DataFrame) -> pl.Series:
    """The mode at each time. Where intervals overlap, the one that starts last has it."""
    times = TimeReader(None, None).read(cells).select("time").with_row_index()
    near = intervals.filter(pl.col("end") >= times["time"].min(), pl.col("start") <= times["time"].max())
    inside = times.join_where(near, pl.col("time") >= pl.col("start"), pl.col("time") <= pl.col("end"))
    latest = inside.sort("start", "label").unique("index", keep="last")
    return times.join(latest, on="index", how="left", maintain_order="left")["label"]
