"""How soon commands answer, and how the computing scales over cores."""

import os
from functools import partial
from pathlib import Path
from unittest.mock import patch

import trajseg_db
from benchmarks.inputs import simulated_table
from benchmarks.measuring import (
    CORES,
    TRAJSEG,
    Timing,
    measure,
    print_head,
    print_row,
    quotient,
    run_commands,
)

SCALED = {"learned": 1, "spd": 1, "rgrasp": 10}  # by how much the method's input is smaller


def print_startup(folder: Path) -> None:
    """The first run downloads the server and compiles the kernels that it needs, into `folder`."""
    fresh = {name: str(folder / name) for name in ("TRAJSEG_HOME", "TRAJSEG_PROGRAMS", "NUMBA_CACHE_DIR")}

    def trajseg(command: str) -> object:
        return run_commands(folder, [TRAJSEG, *command.split()], TRAJSEG_DB="", **fresh)

    simulated_table(10, 1000, labelled_tracks=1).write_csv(folder / "few.csv")
    run = partial(trajseg, "run few.csv")
    first = Timing("First `trajseg run` on 10,000 fixes, with downloading the server and compiling", run)
    warm = Timing("The same when warm", run, before=partial(trajseg, "drop few --yes"))
    print_head("Starting", "Case", "Seconds")
    try:
        first.take()
        print_row(first.name, first)
        for timing in (warm, Timing("`trajseg --help`", partial(trajseg, "--help"))):
            measure("starting", timing)
            print_row(timing.name, timing)
    finally:
        trajseg("db stop")


def _print_method(method: str, size: int) -> None:
    boats = simulated_table(10, size // 10, labelled_tracks=1).to_pandas()
    few = boats[: min(size // 10, 20_000)]
    model = trajseg_db.segment_arrays(few.time, few.lon, few.lat, labels=few.label, method=method).model
    track = boats.trajectory.factorize()[0]

    def cut(threads: int) -> None:
        with patch.dict(os.environ, TRAJSEG_THREADS=str(threads)):
            trajseg_db.segment_arrays(boats.time, boats.lon, boats.lat, track=track, method=model)

    one, every = (Timing(f"{threads} threads", partial(cut, threads)) for threads in (1, CORES))
    measure(f"scaling, {method}", one, every)
    print_row(f"`{method}`", f"{len(boats):,}", one, every, quotient(one, every))


def print_scaling(size: int) -> None:
    print_head("Scaling over cores", "`segment_arrays`", "Fixes", "One core", f"{CORES} cores", "Speed-up")
    for method, divisor in SCALED.items():
        _print_method(method, size // divisor)
