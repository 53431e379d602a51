"""What the benchmark works on: simulated shapes of any size, and the real labelled sets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
import psycopg

import trajseg_db
from tests.real_data import DATA
from trajseg_db.operations.loading.demo import simulated_table

SIMULATED = {
    "fleet": "Boats",
    "short": "Tracks of 100 fixes",
    "huge": "One track",
    "dense": "Dense stays",
    "tiny": "Tracks of 10 fixes",
    "ais": "Four more columns, as in AIS",
}
REAL = {name: DATA / "labelled" / f"{name}.csv.gz" for name in ("terns", "seals")}
MOST_LABELLED = 100_000
TRIP_FIXES = {"short": 100, "tiny": 10}
SQL_TYPES = {pl.String: 'text COLLATE "C"', pl.Datetime: "timestamptz", pl.Float64: "float8"}
DROP = "SELECT trajseg.drop_dataset(name) FROM trajseg.datasets WHERE name = '{name}'"


@dataclass(frozen=True)
class Input:
    """The same fixes as a file, as a dataset, and as the plain table NAME_rows."""

    db: trajseg_db.Database
    peer_db: psycopg.Connection  # open before the clock starts, as ours is
    url: str
    folder: Path
    name: str = ""
    n_fixes: int = 0
    columns: dict[str, str] = field(default_factory=dict)  # the file's, with their SQL types

    @property
    def csv(self) -> Path:
        return self.folder / f"{self.name}.csv"

    @property
    def dataset(self) -> trajseg_db.Dataset:
        return self.db.dataset(self.name)

    def definitions(self, *without: str) -> str:
        return ", ".join(f"{column} {kind}" for column, kind in self.columns.items() if column not in without)

    def sql(self, *statements: str) -> None:
        for statement in statements:
            self.db.sql(statement.format(name=self.name))

    def settle(self) -> None:
        """Keeps the vacuum and the checkpoint that a set-up causes out of the timing."""
        self.sql("VACUUM", "CHECKPOINT")


@contextmanager
def loaded(place: Input, name: str, shape: str, size: int) -> Iterator[Input]:
    """A new input in the database and the folder of `place`."""
    source = replace(place, name=name)
    table = write_csv(source.csv, shape, size)
    types = {column: SQL_TYPES.get(kind.base_type(), "bigint") for column, kind in table.schema.items()}
    source = replace(source, n_fixes=table.height, columns=types)
    del table
    try:
        source.db.load(source.csv, name)
        _store_plain_table(source)
        yield source
    finally:
        source.sql(DROP, "DROP TABLE IF EXISTS {name}_rows, {name}_layer")


def _store_plain_table(source: Input) -> None:
    """In order of trajectory and time, with an index that finds the examples, as we have."""
    with source.peer_db.transaction(), source.peer_db.cursor() as cursor:
        cursor.execute(f"CREATE TEMP TABLE file ({source.definitions()}) ON COMMIT DROP")
        with cursor.copy("COPY file FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(source.csv.read_bytes())
        cursor.execute(
            f"""CREATE TABLE {source.name}_rows AS
            SELECT dense_rank() OVER (ORDER BY trajectory)::int AS track, *, ST_Point(lon, lat, 4326) AS geom,
                label IS NULL AND percent_rank() OVER (PARTITION BY trajectory ORDER BY time) > 0.99 AS is_recent
            FROM file ORDER BY 1, time"""
        )
        cursor.execute(f"CREATE INDEX ON {source.name}_rows (track, time) WHERE label IS NOT NULL")
        cursor.execute(f"ANALYZE {source.name}_rows")


def write_csv(path: Path, shape: str, size: int) -> pl.DataFrame:
    """A tenth of the fixes are labelled, up to MOST_LABELLED. Rows are in time order.

    fleet: ten boats, or more of 100,000 fixes. short: tracks of 100. huge: one track.
    dense: nine tenths of the time in stays. tiny: tracks of 10. ais: the fleet with four more columns.
    """
    row = pl.int_range(pl.len())
    if shape in REAL:
        table = pl.read_csv(REAL[shape], try_parse_dates=True, infer_schema_length=None)
        table = table.with_columns(pl.when(pl.col("trajectory").rank("dense") % 10 == 1).then("label"))
    else:
        length = size if shape == "huge" else min(100_000, size // 10)
        table = simulated_table(size // length, length, size // length, seed=7)
        if shape in TRIP_FIXES:
            table = table.with_columns(trajectory=pl.format("trip {}", row // TRIP_FIXES[shape]))
        if shape == "ais":
            noise, boat = row.hash() % 3600, pl.col("trajectory")
            table = table.with_columns(
                sog=noise % 150 / 10, cog=noise / 10, length=boat.hash() % 40, name=boat.str.to_uppercase()
            )
        if shape == "dense":
            # Each boat lies for 900 fixes, then sails for 100, between the same twenty moorings.
            random = np.random.default_rng(7)
            moorings = random.uniform((-3, 46), (-2.8, 46.2), (20, 2))[
                random.integers(20, size=size // 1000 + 1)
            ]
            leg, step = np.divmod(np.arange(size), 1000)
            share = np.maximum(step - 900, 0)[:, None] / 100
            lon, lat = (
                moorings[leg] * (1 - share) + moorings[leg + 1] * share + random.normal(0, 1e-4, (size, 2))
            ).T
            label = pl.when(row % 1000 > 900).then(pl.lit("sailing")).otherwise(pl.lit("moored"))
            table = table.with_columns(lon=lon.round(6), lat=lat.round(6), label=label)
        table = table.with_columns(pl.when(row < min(size // 10, MOST_LABELLED)).then("label"))
    table.sort("time").write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
    return table
