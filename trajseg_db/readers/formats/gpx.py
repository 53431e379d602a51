"""GPX tracks. Waypoints and routes are plans, not fixes, and are passed over."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.table import Record, Table, from_records, open_bytes
from trajseg_db.readers.options import ReadOptions

_ROLES = {"id": "trk", "time": "time", "lon": "lon", "lat": "lat"}


def read_gpx(path: Path, file: str, options: ReadOptions) -> Table:
    return Table(
        file, lambda: from_records(_points(path), _ROLES.values()), _ROLES, "EPSG:4326", has_local_ids=True
    )


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _points(path: Path) -> Iterator[Record]:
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
                    track = " ".join(parents[1].findtext("{*}name", "").split()) or "track"
                    track += f" ({len(taken) + 1})" if track in taken else ""
                    taken.add(track)
                leaves = {_tag(leaf): leaf.text for leaf in element.iter() if len(leaf) == 0 and leaf.text}
                yield {**leaves, "trk": track, "lon": element.get("lon"), "lat": element.get("lat")}
                parents[-1].clear()
            elif len(parents) == 1:
                track = None
                parents[0].clear()
