"""CSV to a new, indexed dataset, beside ogr2ogr, on simulated boats. Times include process start.

    python -m benchmarks.importing URL [--cases million tiny ten-million] [--repeats 3]

URL is a database that may be written to. It is given another dataset first, so that it is not empty.
Memory is the peak of the importing process, without the server.
"""

import argparse
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
from psycopg.conninfo import make_conninfo

from benchmarks.measuring import TRAJSEG, Measured, elsewhere, time_commands
from benchmarks.operations import OGR_IMPORT
from trajseg_db.core.simulation import simulate
from trajseg_db.db.connection import connect

# Trajectories, fixes in each, and whether the file has the further columns of AIS.
CASES = {
    "million": (500, 2000, False),
    "million-ais": (500, 2000, True),
    "tiny": (100_000, 10, False),
    "ten-million": (5000, 2000, False),
    "ten-million-ais": (5000, 2000, True),
}
SIMULATED_AT_MOST = 500  # boats; the rest are shifted copies


def write_csv(path: Path, n_tracks: int, length: int, is_ais: bool) -> None:
    """In time order across all boats, as AIS files are."""
    boats = simulate(min(n_tracks, SIMULATED_AT_MOST), length)
    one = pl.LazyFrame({"track": boats.track, "time": boats.time, "lon": boats.lon, "lat": boats.lat})
    copy, noise = pl.col("copy"), pl.int_range(pl.len()).hash() % 3600
    rows = one.join(pl.LazyFrame({"copy": np.arange(-(-n_tracks // SIMULATED_AT_MOST))}), how="cross").select(
        mmsi=227_000_000 + copy * SIMULATED_AT_MOST + pl.col("track"),
        time=pl.col("time").cast(pl.Datetime("us")),
        lon=(pl.col("lon") - copy / 100).round(6),
        lat=pl.col("lat").round(6),
    )
    if is_ais:
        name = "BOAT " + pl.col("mmsi").cast(pl.String)
        rows = rows.with_columns(sog=noise % 150 / 10, cog=noise / 10, length=pl.col("mmsi") % 40, name=name)
    rows.sort("time").collect().write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def ogr2ogr(url: str, path: Path) -> Measured:
    """With typed columns, COPY, a primary key and a GiST index."""
    words = (word.format(pg=f"PG:{make_conninfo(url)}", csv=path) for word in OGR_IMPORT.split())
    return time_commands(list(words))


def trajseg(url: str, path: Path, dataset: str = "bench") -> Measured:
    return time_commands([TRAJSEG, "import", path, "--dataset", dataset, "--db", url])


def clear(url: str, dataset: str = "bench") -> None:
    with closing(connect(url)) as connection:
        connection.rows("DROP TABLE IF EXISTS peer_ogr")
        connection.rows(
            "SELECT trajseg.drop_dataset(name) FROM trajseg.datasets WHERE name = %(n)s", n=dataset
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["million", "million-ais", "tiny"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    url = arguments.url
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fixes.csv")
        elsewhere(write_csv, path, 100, 2000, False)
        trajseg(url, path, "bench other")
        print(f"{'case':<16}{'fixes':>12}{'trajseg s':>11}{'MB':>7}{'ogr2ogr s':>11}{'ratio':>7}")
        for case in arguments.cases:
            n_tracks, length, _ = CASES[case]
            elsewhere(write_csv, path, *CASES[case])
            ours, theirs = [], []
            for _ in range(arguments.repeats):
                clear(url)
                ours.append(trajseg(url, path))
                theirs.append(ogr2ogr(url, path)[0] if n_tracks * length <= 10**6 else np.nan)
            seconds, peer = min(ours)[0], min(theirs)
            megabytes = max(memory for _, memory in ours)
            print(
                f"{case:<16}{n_tracks * length:>12,}{seconds:>11.2f}{megabytes:>7.0f}{peer:>11.2f}{peer / seconds:>7.2f}"
            )
        clear(url)
        clear(url, "bench other")


if __name__ == "__main__":
    main()
