"""Cut GPS tracks into labelled segments and find their places, in PostGIS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trajseg_db.errors import DatabaseError, InputError, TrajsegError

if TYPE_CHECKING:
    from trajseg_db.api import orm
    from trajseg_db.api.database import Database, connect
    from trajseg_db.api.dataset import Dataset
    from trajseg_db.operations.segmenting.arrays import ArraySegments, segment_arrays

__all__ = [
    "ArraySegments",
    "Database",
    "DatabaseError",
    "Dataset",
    "InputError",
    "TrajsegError",
    "connect",
    "orm",
    "segment_arrays",
]

_MODULES = {
    "ArraySegments": "operations.segmenting.arrays",
    "segment_arrays": "operations.segmenting.arrays",
    "Database": "api.database",
    "connect": "api.database",
    "Dataset": "api.dataset",
    "orm": "api.orm",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command line starts quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"trajseg_db.{_MODULES[name]}")
    return module if name == "orm" else getattr(module, name)
