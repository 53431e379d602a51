"""Time and peak memory of one piece of work, each in a process of its own. Linux only."""

import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

TRAJSEG = Path(sys.executable).with_name("trajseg")


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # of the client, without the server

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"


def another_process() -> ProcessPoolExecutor:
    """Keeps this one small, since a command's peak memory starts from its parent's."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def elsewhere(function: Callable[..., Any], *arguments: object) -> Any:
    with another_process() as pool:
        return pool.submit(function, *arguments).result()


def time_commands(*commands: Sequence[object], **environment: str) -> Measured:
    """Process start is included."""
    start, peak = time.perf_counter(), 0.0
    for command in commands:
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                log.seek(0)
                raise RuntimeError(log.read())
        peak = max(peak, usage.ru_maxrss / 1024)
    return Measured(time.perf_counter() - start, peak)


def time_call(work: Callable[[], object]) -> Measured:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
    return Measured(
        seconds, int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    )
