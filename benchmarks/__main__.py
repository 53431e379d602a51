"""Time trajseg beside its peers, on one database. Linux only.

    python -m benchmarks [--parts operations ...] [--sizes 10000 ...] [--shapes fleet ...] [--only spd ...]

operations  every operation through the CLI, Python and SQL, with peak memory
clustering  DBSCAN and DJCluster on plain points
updates     places after 1% more fixes, against a full run
startup     first and warm commands, and scaling over cores
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import interfaces
from benchmarks.inputs import REAL, SIMULATED
from benchmarks.measuring import elsewhere
from benchmarks.operations import OPERATIONS
from trajseg_db.db import embedded

PARTS = ["operations", "clustering", "updates", "startup"]


@contextmanager
def database(url: str | None, folder: Path) -> Iterator[str]:
    if url:
        yield url
        return
    os.environ["TRAJSEG_HOME"] = str(folder / "home")
    try:
        yield embedded.url()
    finally:
        embedded.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--db", metavar="URL", help="a scratch database; default: an embedded server of its own"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--shapes", nargs="+", choices=SIMULATED + REAL, default=SIMULATED + REAL)
    parser.add_argument(
        "--only", nargs="+", choices=OPERATIONS, default=list(OPERATIONS), metavar="OPERATION"
    )
    parser.add_argument("--interfaces", nargs="+", default=["cli", "python", "sql", "peers"])
    parser.add_argument("--repeats", type=int, default=1, help="and keep the fastest")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, database(options.db, Path(folder)) as url:
        if "operations" in options.parts:
            interfaces.run(url, Path(folder), options)
        # Imported only now, since a command's peak memory starts from that of this process.
        from benchmarks import clustering, startup, updates

        if "clustering" in options.parts:
            clustering.run(url, options.sizes)
        if "updates" in options.parts:
            updates.run(url)
    if "startup" in options.parts:
        elsewhere(startup.run)


if __name__ == "__main__":
    main()
