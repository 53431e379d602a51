"""Writing a dataset's results to a file."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import polars.selectors as cs

from trajseg_db.db.connection import Connection
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.frames import WKB, select_view, snapshot
from trajseg_db.db.frames.queries import Batches
from trajseg_db.errors import InputError
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.outputs import formats
from trajseg_db.outputs.files import StrPath, has_content, replacing

GEOMETRY_KINDS = {
    "segments": "MultiLineString",
    "labelled_points": "Point",
    "places": "Point",
    "place_areas": "MultiPolygon",
    "visits": "Point",
    "all_segments": "MultiLineString",
    "segment_landmarks": "Point",
    "gaps": "MultiLineString",
}
GEOPACKAGE_LAYERS = ("segments", "labelled_points", "places", "place_areas", "visits")
_ALIASES = {"points": "labelled_points", "labeled_points": "labelled_points"}
_FORMATS = {
    ".csv": formats.CSV,
    ".geojson": formats.GEOJSON,
    ".json": formats.GEOJSON,
    ".parquet": formats.PARQUET,
    ".geoparquet": formats.PARQUET,
}


def _chosen(layers: Sequence[str]) -> list[str]:
    names = (
        name.strip().lower().replace("-", "_").replace(" ", "_")
        for listed in layers
        for name in listed.split(",")
    )
    chosen = list(dict.fromkeys(_ALIASES.get(name, name) for name in names))
    if unknown := [name for name in chosen if name not in GEOMETRY_KINDS]:
        raise InputError(f"There is no layer {unknown[0]!r}. The layers are: {', '.join(GEOMETRY_KINDS)}.")
    return chosen


def export(
    connection: Connection,
    dataset: str,
    path: StrPath,
    layers: Sequence[str] = (),
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> dict[str, int]:
    """Write layers in the format that the file's name ends in, and return the number of rows of each.

    By default a GeoPackage gets GEOPACKAGE_LAYERS, and the other formats, which hold one, the segments.
    An earlier export is replaced; any other file or layer of that name only with `overwrite`.
    """
    path, layers = Path(path).expanduser(), _chosen(layers)
    dataset_id(connection, dataset)
    counts: dict[str, int] = {}

    def frames(layer: str, shape_sql: str = WKB, reserved: Sequence[str] = ()) -> Batches:
        progress.begin(f"Writing {layer}")
        with closing(select_view(connection, layer, dataset, shape_sql, reserved)) as batches:
            for frame in batches:
                counts[layer] = counts.get(layer, 0) + len(frame)
                # No file format has intervals.
                in_seconds = {name: f"{name}_s" for name in frame.select(cs.duration()).columns}
                yield frame.with_columns(cs.duration().dt.total_microseconds() / 1e6).rename(in_seconds)

    if path.suffix.lower() == ".gpkg":
        from trajseg_db.outputs import geopackage

        layers = layers or GEOPACKAGE_LAYERS
        with geopackage.updating(path, dataset, layers, overwrite) as draft, snapshot(connection):
            for layer in layers:
                with closing(frames(layer)) as rows:
                    geopackage.write_layer(rows, draft, layer, GEOMETRY_KINDS[layer], dataset)
        return counts

    if (chosen := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError(
            f"The file's name must end in .gpkg, .parquet, .geojson or .csv, and {path.name} does not."
        )
    if len(layers) > 1:
        raise InputError(f"A {path.suffix} file holds one layer. Export each by itself, or use a .gpkg file.")
    if has_content(path) and not overwrite and not chosen.is_export(path):
        raise InputError(
            f"{path} exists and is not an earlier export. Choose another name, or add --overwrite."
        )
    (layer,) = layers or ["segments"]
    rows = frames(layer, chosen.shape_sql, chosen.reserved)
    with replacing(path) as draft, snapshot(connection), closing(rows):
        chosen.write(rows, draft, GEOMETRY_KINDS[layer])
    return counts
