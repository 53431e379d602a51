"""How soon commands answer, and how segmenting scales over cores."""

import os
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.inputs import Input, loaded, simulated_table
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
from benchmarks.operations import FORGET

SCALED = {"learned": 1, "rgrasp": 5}  # by how much the method's input is smaller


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


def _print_method(source: Input, method: str) -> None:
    def train() -> None:
        source.sql(*FORGET)
        source.dataset.train(method)
        source.settle()

    def segment(threads: int) -> None:
        with patch.dict(os.environ, TRAJSEG_THREADS=str(threads)):
            source.dataset.segment(method)

    source.dataset.segment(method)  # loads the code
    one, every = (Timing(f"{threads} threads", partial(segment, threads), train) for threads in (1, CORES))
    measure(f"scaling, {method}", one, every)
    print_row(f"`{method}`", f"{source.n_fixes:,}", one, every, quotient(one, every))


def print_scaling(place: Input, size: int) -> None:
    print_head("Scaling over cores", "Method", "Fixes", "One thread", f"{CORES} threads", "Speed-up")
    for method, divisor in SCALED.items():
        with loaded(place, "bench", "fleet", size // divisor) as source:
            _print_method(source, method)
