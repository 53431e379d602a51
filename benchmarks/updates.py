"""A full run of places against the update after each of some simulated boats gets 1% more fixes.

The run from stays includes finding them. Loading the fixes and surveying them for gaps is not timed.
"""

import statistics
import time
from contextlib import closing

import numpy as np

from tests.tracks import add_simulated
from trajseg_db.core.simulation import simulate
from trajseg_db.db.connection import Connection, connect
from trajseg_db.db.datasets import dataset_id
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.places import find_places, refresh_places

DATASET = "places benchmark"
UPDATES = 3


def measure(db: Connection, n_boats: int, n_fixes: int, source: str) -> str:
    step = n_fixes // 100
    boats = simulate(n_boats, n_fixes + UPDATES * step)
    portion = np.maximum(np.tile(np.arange(-n_fixes, UPDATES * step), n_boats) // step, -1)
    seconds = []
    for number in range(-1, UPDATES):
        add_simulated(db, DATASET, boats, portion == number)
        survey(db, dataset_id(db, DATASET))
        start = time.perf_counter()
        if number < 0:
            found = find_places(db, DATASET, source=source)
        else:
            refresh_places(db, DATASET)
        seconds.append(time.perf_counter() - start)
    db.rows("SELECT trajseg.drop_dataset(%(name)s)", name=DATASET)
    full, update = seconds[0], statistics.median(seconds[1:])
    return (
        f"{source:6} full {full:6.2f} s, update {update:6.3f} s = {update / full:5.1%}"
        f"  ({found.n_places:,} places, eps {found.eps_m} m)"
    )


def run(url: str) -> None:
    print("\n### Places of 100 boats with 10,000 fixes each\n")
    with closing(connect(url)) as db:
        measure(db, 2, 1000, "stays")  # loads the compiled kernels
        for source in ("stays", "slow", "all"):
            print(f"    {measure(db, 100, 10_000, source)}", flush=True)
