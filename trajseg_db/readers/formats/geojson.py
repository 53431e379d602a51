"""GeoJSON: points with a time among their properties, or lines with a list of times."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.table import FAULT, GEOMETRY, Record, Table, from_records, open_bytes
from trajseg_db.readers.options import ReadOptions

LARGEST_BYTES = 100_000_000  # it is parsed whole
_TIME_LISTS = ("coordTimes", "times", "timestamps", "time")


def read_geojson(path: Path, file: str, options: ReadOptions) -> Table:
    with open_bytes(path) as stream:
        content = stream.read(LARGEST_BYTES + 1)
    if len(content) > LARGEST_BYTES:
        raise InputError(
            f"it is over {LARGEST_BYTES // 10**6} MB, the limit for GeoJSON. Save it as a GeoPackage."
        )
    try:
        document = json.loads(content.decode(options.encoding) if options.encoding else content)
        features = [document] if "geometry" in document else document["features"]
        crs = (document.get("crs") or {"properties": {"name": "OGC:CRS84"}})["properties"].get("name")
        rows = [row for number, feature in enumerate(features, 1) for row in _rows(feature, number)]
    except json.JSONDecodeError as error:
        raise InputError(f"it is truncated or not JSON (line {error.lineno}: {error.msg}).") from None
    except (AttributeError, IndexError, KeyError, RecursionError, TypeError):
        raise InputError("it is JSON, but not GeoJSON features.") from None
    if rows and all(FAULT in row for row in rows):
        raise InputError("it holds lines or areas with no times. Each fix must have a time of its own.")
    roles = {"lon": GEOMETRY[0], "lat": GEOMETRY[1]}
    if any("line" in row and "line time" in row for row in rows):
        roles |= {"id": "line", "time": "line time"}
    keys = dict.fromkeys(chain(roles.values(), *rows))
    return Table(file, lambda: from_records(rows, keys), roles, crs and str(crs), "id" in roles)


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value.replace("\0", "")  # padding, which PostgreSQL cannot store
    return None if value is None else json.dumps(value).removesuffix(".0")


def _position(coordinates: list[Any]) -> Record:
    return dict(zip(GEOMETRY, map(_text, coordinates), strict=False))


def _rows(feature: dict[str, Any], number: int) -> Iterator[Record]:
    properties = dict(feature.get("properties") or {})
    geometry = feature["geometry"] or {"type": "Point", "coordinates": []}
    kind, coordinates = geometry["type"].strip().lower(), geometry.get("coordinates", [])
    lists = properties.pop("coordinateProperties", None) or properties
    times: list[Any] = next(
        (lists.pop(key) for key in _TIME_LISTS if kind != "point" and isinstance(lists.get(key), list)), []
    )
    cells = {name.strip(): _text(value) for name, value in properties.items()}
    if kind == "multilinestring" and times:
        coordinates = [position for part in coordinates for position in part]
        times = [time for part in times for time in (part if isinstance(part, list) else [part])]
    if kind == "point":
        yield cells | _position(coordinates)
    elif times and len(times) == len(coordinates):
        for time, position in zip(times, coordinates, strict=True):
            yield cells | _position(position) | {"line": str(number), "line time": _text(time)}
    else:
        yield cells | {FAULT: "not a point"}
