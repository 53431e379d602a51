"""Writing layers into a GeoPackage, which may hold layers of the user's own."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyogrio

from trajseg_db.errors import InputError, TrajsegError
from trajseg_db.outputs.files import draft_of, has_content, replacing
from trajseg_db.outputs.formats import Frames, arrow_tables

# GDAL writes the spatial index out of order. Past a few million rows, SQLite's default cache of 2 MB thrashes.
_CACHE_OPTION, _CACHE_MEGABYTES = "OGR_SQLITE_CACHE", 150


def _description(dataset: str) -> str:
    return f"Exported by trajseg from dataset {dataset}"


def _refuse_to_replace(file: sqlite3.Connection, path: Path, dataset: str, layers: Iterable[str]) -> None:
    held = dict(file.execute("SELECT lower(table_name), description FROM gpkg_contents"))
    if others := [name for name in layers if name in held and held[name] != _description(dataset)]:
        raise InputError(
            f"{path} has a layer {others[0]} that is not an export of {dataset}. "
            "Choose another file, or replace that layer with --overwrite."
        )


def _stop_if_locked(status: int, remaining: int, total: int) -> None:
    """A backup would otherwise wait for ever."""
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise sqlite3.OperationalError("another program has locked it")


@contextmanager
def updating(path: Path, dataset: str, layers: Iterable[str], overwrite: bool) -> Iterator[Path]:
    """A draft to write those layers to. If the block succeeds, the file gets them all in one step."""
    if not has_content(path):
        with replacing(path) as draft:
            yield draft
        return
    # QGIS may have the file open, with changes in a log beside it, so both copies go through SQLite.
    try:
        with draft_of(path) as draft, closing(sqlite3.connect(path)) as file:
            file.execute("SELECT count(*) FROM gpkg_contents").fetchall()
            if not overwrite:
                _refuse_to_replace(file, path, dataset, layers)
            version = file.execute("PRAGMA data_version").fetchall()
            with closing(sqlite3.connect(draft)) as copy:
                file.backup(copy, progress=_stop_if_locked)
            yield draft
            if file.execute("PRAGMA data_version").fetchall() != version:
                raise sqlite3.OperationalError("another program changed it meanwhile")
            with closing(sqlite3.connect(draft)) as copy:
                copy.backup(file, progress=_stop_if_locked)
    except sqlite3.Error as error:
        raise InputError(
            f"{path} cannot be updated as a GeoPackage, and is left as it was: {error}."
        ) from None


def write_layer(frames: Frames, path: Path, layer: str, kind: str, dataset: str) -> None:
    """As one stream, which lets GDAL build the spatial index in bulk."""
    failures: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch | None]:
        try:
            yield None
            for table in chain([first], tables):
                yield from table.to_batches()
        except (Exception, KeyboardInterrupt) as error:  # GDAL would report it as one of its own
            failures.append(error)

    tables = arrow_tables(frames, "geom")
    first = next(tables)
    stream = batches()
    next(stream)  # enters the generator's `try`, which then also catches a Ctrl-C while GDAL opens the file
    callers_cache = pyogrio.get_gdal_config_option(_CACHE_OPTION)
    pyogrio.set_gdal_config_options({_CACHE_OPTION: _CACHE_MEGABYTES})
    try:
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(first.schema, stream),
            path,
            layer=layer,
            driver="GPKG",
            geometry_name="geom",
            geometry_type=kind,
            crs="EPSG:4326",
            dataset_options={"VERSION": "1.2"},  # older QGIS warns about later ones
            layer_options={"DESCRIPTION": _description(dataset), "OVERWRITE": "YES"},
        )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise TrajsegError(f"The layer {layer} could not be written: {error}") from None
    finally:
        pyogrio.set_gdal_config_options({_CACHE_OPTION: callers_cache})
    if failures:
        raise failures[0]
