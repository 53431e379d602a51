"""Naming output files, and writing them whole or not at all."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from trajseg_db.errors import InputError

StrPath = str | PathLike[str]


def file_stem(dataset: str) -> str:
    """Safe in a file's name, and in a command without quotes."""
    return re.sub(r"[^\w.-]+", "_", dataset).strip("._-")[:50] or "dataset"


def target(path: StrPath | None, dataset: str, ending: str) -> Path:
    """A folder, by default the working one, gets a file that is named after the dataset."""
    chosen = Path(path or ".").expanduser()
    return chosen / f"{file_stem(dataset)}{ending}" if chosen.is_dir() else chosen


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A path to write to, on the same disk. Whatever is left there is deleted afterwards."""
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Choose another name.")
    with tempfile.TemporaryDirectory(prefix=".trajseg-", dir=path.resolve().parent) as folder:
        yield Path(folder, f"draft{path.suffix.lower()}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place if the block succeeds."""
    with draft_of(path) as draft:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())
