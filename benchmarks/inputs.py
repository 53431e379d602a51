"""The files that the benchmark works on: simulated shapes of any size, and the real labelled sets."""

from dataclasses import dataclass
from pathlib import Path

SIMULATED = ("fleet", "short", "huge", "dense", "tiny", "ais")
REAL = ("terns", "seals")
MOST_LABELLED = 100_000
TRIP_FIXES = {"short": 100, "tiny": 10}


@dataclass(frozen=True)
class Input:
    url: str
    name: str  # of the dataset, and the start of the names of its tables
    folder: Path
    is_timed: bool = True  # or else it only warms a process up

    @property
    def csv(self) -> Path:
        return self.folder / f"{self.name}.csv"


def write_csv(path: Path, shape: str, size: int) -> int:
    """A tenth of the fixes are labelled, up to MOST_LABELLED. Rows are in time order. Returns their number.

    fleet: boats of 100,000 fixes. short: tracks of 100. huge: one track. dense: nine tenths of the time in stays.
    tiny: tracks of 10. ais: the fleet with four more columns.
    """
    import numpy as np
    import polars as pl

    from tests.real_data import data_file
    from trajseg_db.operations.loading.demo import simulated_table

    row = pl.int_range(pl.len())
    if shape in REAL:
        table = pl.read_csv(
            data_file(f"labelled/{shape}.csv.gz"), try_parse_dates=True, infer_schema_length=None
        )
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
    return table.height
