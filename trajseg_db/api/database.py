"""A connection, and the way into its datasets."""

import sys
from datetime import timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from trajseg_db.api.dataset import Dataset, as_sources
from trajseg_db.db import connection
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.session import Row
from trajseg_db.errors import InputError
from trajseg_db.readers import moving_pandas
from trajseg_db.readers.options import ReadOptions, dataset_for

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


class ImportOptions(TypedDict, total=False):
    """As the flags of `trajseg import`."""

    id: str
    subject: str
    time: str
    lon: str
    lat: str
    label: str
    crs: str
    timezone: str
    time_format: str
    encoding: str
    layer: str


class Database:
    """One connection, for one thread. Close it, or use it in a `with` block."""

    def __init__(self, url: str | None = None) -> None:
        self.connection = connection.connect(url, say=partial(print, file=sys.stderr))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def datasets(self) -> list[str]:
        return [row["name"] for row in self.sql("SELECT name FROM trajseg.datasets ORDER BY name")]

    def dataset(self, name: str) -> Dataset:
        dataset_id(self.connection, name)
        return Dataset(self.connection, name)

    def load(
        self,
        source: Any,
        dataset: str | None = None,
        *,
        max_gap: timedelta | str | None = None,
        max_speed: float | None = None,
        **options: Unpack[ImportOptions],
    ) -> Dataset:
        """Add tracks to a dataset, which is made if new, and by default named after the first file.

        `source` is a path, a pandas, GeoPandas or polars frame, a MovingPandas trajectory or collection, or a
        list of those. The result's `imported` accounts for every row.
        """
        from trajseg_db.operations.loading.importing import Limits, import_tracks

        sources = as_sources(source)
        if dataset is None:
            if not isinstance(sources[0], str | PathLike):
                raise InputError('Name the dataset, as in load(frame, "boats").')
            dataset = dataset_for(Path(sources[0]))
        sources, reading = moving_pandas.as_frames(sources, ReadOptions(**options))
        imported = import_tracks(self.connection, dataset, sources, reading, Limits.parse(max_gap, max_speed))
        return Dataset(self.connection, dataset, imported)

    def sql(self, query: str, /, **parameters: Any) -> list[Row]:
        """Run one statement, with parameters written %(name)s, and return its rows as dicts."""
        # As text: in binary, types that psycopg does not know come as bytes, and some of PostGIS's not at all.
        return self.connection.fetch(query, parameters, binary=False)

    def orm(self) -> "Session":
        """A new SQLAlchemy session, for the classes in `trajseg_db.orm`."""
        from sqlalchemy.orm import Session

        from trajseg_db.db.engine import make_engine

        return Session(make_engine(self.connection.url))


def connect(url: str | None = None) -> Database:
    """The database at `url`, else at TRAJSEG_DB, else the embedded server, which is installed on first use."""
    return Database(url)
