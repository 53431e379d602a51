"""HURDAT2, the National Hurricane Center's best tracks: a header line for each storm, then its fixes."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.delimited import open_text, read_line
from trajseg_db.readers.formats.table import ROW, Table, in_chunks
from trajseg_db.readers.options import ReadOptions

_STORM = re.compile(r"\s*([A-Z]{2}[0-9]{6})\s*,\s*([^,]*?)\s*,\s*([0-9]{1,4})[\s,]*")
_RADII = [f"radius_{knots}kt_{side}" for knots in (34, 50, 64) for side in ("ne", "se", "sw", "nw")]
_FIELDS = ["record", "status", "lat", "lon", "wind", "pressure", *_RADII, "radius_max_wind"]
_ROLES = {"id": "storm", "time": "time", "lon": "lon", "lat": "lat"}


def is_hurdat(path: Path, options: ReadOptions) -> bool:
    with open_text(path, options) as text:
        return any(_STORM.fullmatch(read_line(text)) for _ in range(10))


def read_hurdat(path: Path, file: str, options: ReadOptions) -> Table:
    schema = {ROW: pl.Int64, **dict.fromkeys(["storm", "name", "time", *_FIELDS], pl.String)}
    frame = pl.DataFrame(list(_rows(path, options)), schema=schema, orient="row")
    return Table(file, lambda: in_chunks(frame), _ROLES, "EPSG:4326")


def _rows(path: Path, options: ReadOptions) -> Iterator[list[int | str | None]]:
    storm, name, left = "", "", 0
    with open_text(path, options) as text:
        for number, line in enumerate(iter(lambda: read_line(text), ""), 1):
            if header := _STORM.fullmatch(line):
                if left > 0:
                    break
                storm, name, left = header[1], header[2], int(header[3])
            elif storm and line.strip(", \t\n"):
                # Published files have lines that lack the comma between latitude and longitude.
                cells = [cell.strip() for cell in re.sub(r"(\d[NS])\s+(?=\d)", r"\1,", line).split(",")]
                if len(cells) < 2 + len(_FIELDS) - 1 and not line.endswith("\n"):
                    raise InputError(f"it ends in the middle of line {number}, so it is truncated.")
                day, clock, *rest = [*cells, *[""] * (2 + len(_FIELDS))][: 2 + len(_FIELDS)]
                time = f"{day} {clock.zfill(4)[:-2]}:{clock.zfill(4)[-2:]}Z" if clock else None
                yield [number, storm, name, time, *(None if cell == "-99" else cell for cell in rest)]
                left -= 1
    if left > 0:
        raise InputError(
            f"storm {storm} lacks {left} of the lines that it announces, so the file is truncated."
        )
