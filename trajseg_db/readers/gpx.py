"""GPX tracks. Waypoints and routes are plans, not fixes, and are passed over."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.table import Table, numbered, open_bytes, with_plain_names

POINTS_PER_CHUNK = 100_000
_ROLES = {"id": "trk", "time": "time", "lon": "lon", "lat": "lat"}


def read_gpx(path: Path, file: str, options: ReadOptions) -> Table:
    def chunks() -> Iterator[pl.DataFrame]:
        rows, first_row = [], 1
        for point in _points(path):
            rows.append(point)
            if len(rows) == POINTS_PER_CHUNK:
                yield _frame(rows, first_row)
                rows, first_row = [], first_row + len(rows)
        yield _frame(rows, first_row)

    return Table(file, chunks, _ROLES, "EPSG:4326", has_local_ids=True)


def _frame(rows: list[dict[str, str | None]], first_row: int) -> pl.DataFrame:
    schema = dict.fromkeys([*_ROLES.values(), *sorted({name for row in rows for name in row})], pl.String)
    return numbered(with_plain_names(pl.DataFrame(rows, schema=schema)), first_row)


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _points(path: Path) -> Iterator[dict[str, str | None]]:
    """Each trkpt with its track's name and every value under it, extensions included."""
    parents: list[ElementTree.Element] = []
    taken: set[str] = set()
    track = None
    with open_bytes(path) as stream:
        for event, element in ElementTree.iterparse(stream, ("start", "end")):
            if event == "start":
                if not parents and _tag(element) != "gpx":
                    raise InputError(f"it is XML but not GPX: it starts with <{_tag(element)}>.")
                parents.append(element)
                continue
            parents.pop()
            if len(parents) == 3 and _tag(element) == "trkpt":
                if track is None:
                    track = (parents[1].findtext("{*}name") or "").strip() or "track"
                    track += f" ({len(taken) + 1})" if track in taken else ""
                    taken.add(track)
                leaves = {_tag(leaf): leaf.text for leaf in element.iter() if len(leaf) == 0 and leaf.text}
                yield {**leaves, "trk": track, "lon": element.get("lon"), "lat": element.get("lat")}
                parents[-1].clear()
            elif len(parents) == 1:
                track = None
                parents[0].clear()
