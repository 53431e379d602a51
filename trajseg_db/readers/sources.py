"""Paths, folders, archives and frames to tables."""

import csv
import gzip
import os
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.formats import delimited, frames, geojson, geolife, gpx, hurdat, workbooks
from trajseg_db.readers.formats.table import Table
from trajseg_db.readers.options import ReadOptions

Source = Any  # a path, or a polars, pandas or GeoPandas frame
MOST_ZIP_RATIO = 200  # tracks shrink some tenfold


def _read_text(path: Path, file: str, options: ReadOptions) -> Table:
    read = hurdat.read_hurdat if hurdat.is_hurdat(path, options) else delimited.read_delimited
    return read(path, file, options)


def _read_layer(path: Path, file: str, options: ReadOptions) -> Table:
    from trajseg_db.readers.formats.spatial import read_layer

    return read_layer(path, file, options)


_READERS: dict[str, Callable[[Path, str, ReadOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), _read_text),
    **dict.fromkeys((".parquet", ".geoparquet", ".pq"), frames.read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbooks.read_workbook),
    **dict.fromkeys((".geojson", ".json"), geojson.read_geojson),
    **dict.fromkeys((".gpkg", ".shp"), _read_layer),
    ".gpx": gpx.read_gpx,
    ".plt": geolife.read_geolife,
}
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, ParseError, csv.Error)


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into a message that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    except UnicodeError as error:
        raise InputError(
            f"{file}: it is not {getattr(error, 'encoding', 'such')} text. If it is text, name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (*_DAMAGE, pl.exceptions.ComputeError, pl.exceptions.PanicException) as error:
        detail = str(error).partition("\n")[0]
        raise InputError(f"{file}: it is truncated, damaged or in another format ({detail}).") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from None


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def existing_paths(sources: Sequence[Source]) -> list[Path]:
    paths = [Path(source).expanduser() for source in sources if isinstance(source, str | os.PathLike)]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder.")
    return paths


def open_tables(sources: Sequence[Source], options: ReadOptions, skipped: list[str]) -> Iterator[Table]:
    """Each table in turn; it can be read until the next is asked for. Other files go to `skipped`."""
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError:
        raise InputError(f"{options.encoding!r} is not an encoding. Try cp1252, latin-1 or utf-16.") from None
    paths = existing_paths(sources)
    uses = Counter(path.name for path in paths)
    for path in paths:
        yield from _open(path, path.resolve().name if uses[path.name] == 1 else str(path), options, skipped)
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            with blaming("data frame"):
                table = frames.read_frame(source, "data frame")
            yield table


def _open(path: Path, file: str, options: ReadOptions, skipped: list[str]) -> Iterator[Table]:
    if path.is_dir():
        yield from _open_folder(path, file, options, skipped, (*_READERS, ".zip"))
    elif path.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory(prefix="trajseg-") as scratch:
            folder = Path(scratch, path.stem)
            with blaming(file):
                _unzip(path, folder)
            yield from _open_folder(folder, file, options, skipped, tuple(_READERS))
    else:
        with blaming(file):
            if not path.is_file():
                raise InputError("it is a pipe or a device. Save it as a file first.")
            if _suffix(path) in (".kml", ".kmz", ".fit", ".tcx", ".nc", ".pdf", ".xml", ".html"):
                raise InputError(f"{_suffix(path)} files are not read. These are: {', '.join(_READERS)}.")
            table = _READERS.get(_suffix(path), _read_text)(path, file, options)
        yield table


def _open_folder(
    folder: Path, name: str, options: ReadOptions, skipped: list[str], suffixes: tuple[str, ...]
) -> Iterator[Table]:
    inside = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    inside = [
        path for path in inside if not any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    ]
    shapefiles = {path.with_suffix("") for path in inside if _suffix(path) == ".shp"}
    has_geolife = any(_suffix(path) == ".plt" for path in inside)
    found = False
    for path in inside:
        is_prose = path.stem.lower().startswith(("readme", "license", "licence", "citation", "metadata"))
        if has_geolife and path.name == geolife.LABELS_FILE:
            continue
        if _suffix(path) in suffixes and not is_prose:
            found = True
            yield from _open(folder / path, f"{name}/{path.as_posix()}", options, skipped)
        elif path.with_suffix("") not in shapefiles:
            skipped.append(f"{name}/{path.as_posix()}")
    if not found:
        raise InputError(f"{name}: it holds no file of a known kind ({', '.join(_READERS)}).")


def _unzip(path: Path, folder: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max(MOST_ZIP_RATIO * path.stat().st_size, 10**8):
            raise InputError(f"it unpacks to more than {MOST_ZIP_RATIO} times its size, which is the limit.")
        if size > shutil.disk_usage(folder.parent).free:
            raise InputError(f"it unpacks to {size / 1e9:.1f} GB, more than the temporary folder has free.")
        try:
            archive.extractall(folder)
        except (RuntimeError, NotImplementedError):
            raise InputError("it has a password or an unusual compression. Unpack it first.") from None
