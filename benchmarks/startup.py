"""How soon commands answer, and how the computing scales over cores.

The first run downloads the server and compiles every kernel that it needs, into temporary folders.
"""

import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import TRAJSEG, time_call, time_commands
from tests.real_data import data_file
from trajseg_db.core import methods
from trajseg_db.core.cutting import cut
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.core.segmenter import Training
from trajseg_db.core.simulation import LABELS, simulate
from trajseg_db.core.threads import in_parallel
from trajseg_db.core.tracks import make_fixes
from trajseg_db.operations.loading.demo import simulated_table


def time_first_commands(folder: Path) -> None:
    folder.chmod(0o755)  # as root, the server runs under another account
    fresh = {name: str(folder / name) for name in ("TRAJSEG_HOME", "TRAJSEG_PROGRAMS", "NUMBA_CACHE_DIR")}

    def seconds(*arguments: object) -> float:
        return time_commands([TRAJSEG, *arguments], TRAJSEG_DB="", **fresh).seconds

    hurricanes = data_file("labelled/hurricanes.csv.gz").resolve()
    os.chdir(folder)
    try:
        print(f"--help: {min(seconds('--help') for _ in range(3)):.2f} s")
        print(f"First run on hurricanes: {seconds('run', hurricanes):.1f} s")
        print(
            f"Warm run on hurricanes: {min(seconds('run', hurricanes, '--dataset', n) for n in 'abc'):.2f} s"
        )
        simulated_table(4, 1000, labelled_tracks=1).write_csv("few.csv")
        seconds("import", "few.csv")
        print(f"train on 1,000 labelled fixes: {min(seconds('train', 'few') for _ in range(3)):.2f} s")
    finally:
        seconds("db", "stop")


def time_scaling() -> None:
    """Batches of 100,000 fixes, cut side by side as a run does."""
    boats = simulate(10, 100_000)
    fixes = make_fixes(boats.time, boats.lon, boats.lat, boats.track)
    training = Training(replace(fixes, known=boats.label).take(slice(20_000)), LABELS, MOTION_FEATURES)
    batches = [fixes.take(boats.track == track) for track in np.unique(boats.track)]
    for method in ("learned", "spd", "rgrasp"):
        work = partial(in_parallel, partial(cut, methods.fit(method, training)), batches)
        seconds = []
        for threads in "12":
            os.environ["TRAJSEG_THREADS"] = threads
            seconds.append(min(time_call(work).seconds for _ in range(1 if method == "rgrasp" else 5)))
        print(
            f"{method}, 1M fixes: {seconds[0]:.3g} s on one core, {seconds[0] / seconds[1]:.2f} times as fast on two"
        )


def run() -> None:
    print("\n### Starting and scaling\n")
    with tempfile.TemporaryDirectory() as temporary:
        time_first_commands(Path(temporary))
        os.chdir(Path(temporary).parent)
    time_scaling()
