"""Time trajseg beside its peers, on one database. Linux only.

The Markdown tables of docs/performance.md go to standard output, a row as soon as it is measured.
Every single run goes to standard error.
"""

import argparse
import compileall
import logging
import os
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import psycopg
import pyogrio

import trajseg_db
from benchmarks import clustering, interfaces, peers, startup, updates
from benchmarks.inputs import REAL, SIMULATED, Input, loaded
from benchmarks.measuring import CORES, FAILURES, PATIENCE, TRAJSEG
from benchmarks.operations import OPERATIONS

PARTS = ("operations", "clustering", "updates", "startup", "scaling", "shapes")
PEER_PACKAGES = ("trackintel", "movingpandas", "hmmlearn", "ruptures", "scikit-learn", "geopandas", "dbscan")
WARM_UP_FIXES = 5000


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--db", metavar="URL", help="a superuser's scratch database, in place of a temporary embedded server")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="in the order given")
    add("--only", nargs="+", choices=OPERATIONS, default=list(OPERATIONS), help="these operations")
    add(
        "--sizes",
        type=int,
        nargs="+",
        default=[10_000, 1_000_000],
        help="fixes; updates and scaling take the most",
    )
    add("--cluster-sizes", type=int, nargs="+", default=[100_000, 1_000_000], help="points")
    add(
        "--shapes",
        nargs="+",
        choices=[*SIMULATED, *REAL],
        default=["short", "huge", "dense", "terns"],
        help="inputs",
    )
    add("--shape-size", type=int, default=100_000, help="fixes of a simulated shape")
    add(
        "--once-beyond",
        type=float,
        default=PATIENCE.slow_s,
        metavar="SECONDS",
        help="slower work is not repeated",
    )
    return parser.parse_args()


def output_of(*command: object) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@contextmanager
def server(url: str | None, folder: Path) -> Iterator[str]:
    if url:
        yield url
        return
    os.environ["TRAJSEG_HOME"] = str(folder / "home")
    try:
        yield output_of(TRAJSEG, "db", "url")
    finally:
        output_of(TRAJSEG, "db", "stop")


def print_versions(db: trajseg_db.Database) -> None:
    (found,) = db.sql(
        "SELECT current_setting('server_version') AS postgres, postgis_lib_version() AS postgis"
    )
    gdal = output_of("ogr2ogr", "--version").split()[1].rstrip(",")
    print(
        f"Measured on {CORES} cores, with PostgreSQL {found['postgres']} and PostGIS {found['postgis']}.",
        f"ogr2ogr has GDAL {gdal}, and our export GDAL {pyogrio.__gdal_version_string__}.",
        ", ".join(f"{package} {version(package)}" for package in PEER_PACKAGES) + ".",
        sep="\n",
        flush=True,
    )


def print_part(part: str, small: Input, options: argparse.Namespace) -> None:
    match part:
        case "operations":
            for size in options.sizes:
                interfaces.print_operations(small, size, options.only)
        case "clustering":
            clustering.print_clustering(small, options.cluster_sizes)
        case "updates":
            updates.print_updates(small, max(options.sizes))
        case "startup":
            startup.print_startup(small.folder)
        case "scaling":
            startup.print_scaling(small, max(options.sizes))
        case "shapes":
            interfaces.print_shapes(small, options.shape_size, options.shapes)


def main() -> None:
    options = read_options()
    PATIENCE.slow_s = options.once_beyond
    warnings.simplefilter("ignore")
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    # An installed package has its bytecode. Without it, every command would compile our source again.
    compileall.compile_dir(Path(trajseg_db.__file__).parent, quiet=1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a cut run stops its server
    with (
        tempfile.TemporaryDirectory() as folder,
        server(options.db, Path(folder)) as url,
        trajseg_db.connect(url) as db,
        psycopg.connect(url, autocommit=True) as peer_db,
        loaded(Input(db, peer_db, url, Path(folder)), "bench_small", "fleet", WARM_UP_FIXES) as small,
    ):
        small.folder.chmod(0o755)  # as root, the server runs under another account
        print_versions(db)
        for part in options.parts:
            peers.clear(small)
            try:
                print_part(part, small, options)
            except Exception:  # the other parts are still worth having
                traceback.print_exc()
                FAILURES.append(part)
        db.sql("DROP SCHEMA bench_peers CASCADE")
    if FAILURES:
        sys.exit(f"These failed: {', '.join(dict.fromkeys(FAILURES))}")


if __name__ == "__main__":
    main()
