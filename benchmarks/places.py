"""A full run of places against the update after each of some simulated boats gets 1% more fixes.

    python -m benchmarks.places URL [--boats 100] [--fixes 10000] [--sources stays slow all] [--shared]

The run from stays includes finding them. Loading the fixes and surveying them for gaps is not timed.
"""

import argparse
import statistics
import time
from contextlib import closing

import numpy as np

from tests.tracks import add_simulated
from trajseg_db.core.simulation import simulate
from trajseg_db.db.connection import Connection, connect
from trajseg_db.operations.places import find_places, refresh_places
from trajseg_db.operations.runs import dataset_id
from trajseg_db.operations.survey import survey

DATASET = "places benchmark"
UPDATES = 3


def measure(db: Connection, n_boats: int, n_fixes: int, source: str, shared: bool) -> str:
    step = n_fixes // 100
    boats = simulate(n_boats, n_fixes + UPDATES * step)
    portion = np.maximum(np.tile(np.arange(-n_fixes, UPDATES * step), n_boats) // step, -1)
    seconds = []
    for number in range(-1, UPDATES):
        add_simulated(db, DATASET, boats, portion == number)
        survey(db, dataset_id(db, DATASET))
        start = time.perf_counter()
        if number < 0:
            found = find_places(db, DATASET, source=source, shared=shared)
        else:
            refresh_places(db, DATASET)
        seconds.append(time.perf_counter() - start)
    db.rows("SELECT trajseg.drop_dataset(%(name)s)", name=DATASET)
    full, update = seconds[0], statistics.median(seconds[1:])
    return (
        f"{source:6} full {full:6.2f} s, update {update:6.3f} s = {update / full:5.1%}"
        f"  ({found.n_places:,} places, eps {found.eps_m} m)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--boats", type=int, default=100)
    parser.add_argument("--fixes", type=int, default=10_000, help="of each boat")
    parser.add_argument("--sources", nargs="+", default=["stays", "slow", "all"])
    parser.add_argument("--shared", action="store_true")
    options = parser.parse_args()
    with closing(connect(options.url)) as db:
        measure(db, 2, 1000, "stays", options.shared)  # loads the compiled kernels
        for source in options.sources:
            print(measure(db, options.boats, options.fixes, source, options.shared), flush=True)


if __name__ == "__main__":
    main()
