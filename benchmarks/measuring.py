"""Repeated timings, and how they are printed. Linux only."""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

TRAJSEG = Path(sys.executable).with_name("trajseg")
CORES = len(os.sched_getaffinity(0))
MOST_RUNS = 5
SINGLE_RUN_ERROR = 0.1  # the relative error that rounding assumes where no repeat shows it
MOST_DOUBT = 3  # a second digit is printed if the error is at most this many of its units
FAR_BEHIND = 2  # times the fastest rival's time
CLEAR_LEAD = 2  # a lower ratio is printed in bold


@dataclass
class Patience:
    quick_s: float = 0.2  # up to this, MOST_RUNS, and beyond it three
    slow_s: float = 6.0  # beyond this, one run

    def runs(self, seconds: float) -> int:
        return MOST_RUNS if seconds <= self.quick_s else 3 if seconds <= self.slow_s else 1


PATIENCE = Patience()
FAILURES: list[str] = []


class Usage(NamedTuple):
    seconds: float
    megabytes: float


@dataclass
class Timing:
    """One way to do a job, and what its runs took. `before` and `check` are not timed."""

    name: str
    run: Callable[[], object]
    before: Callable[[], object] = lambda: None
    check: Callable[[], object] = lambda: None
    seconds: list[float] = field(default_factory=list)
    megabytes: float = 0  # known only for commands
    has_failed: bool = False

    def take(self) -> None:
        """A failure is reported, and does not cost the other figures."""
        try:
            self.before()
            start = time.perf_counter()
            result = self.run()
            seconds = time.perf_counter() - start
            self.check()
        except Exception:
            traceback.print_exc()
            FAILURES.append(self.name)
            self.has_failed = True
            return
        if isinstance(result, Usage):
            seconds, self.megabytes = result.seconds, max(self.megabytes, result.megabytes)
        self.seconds.append(seconds)

    @property
    def wants_more(self) -> bool:
        return not self.has_failed and (not self.seconds or len(self.seconds) < PATIENCE.runs(self.median))

    @property
    def median(self) -> float:
        return math.inf if self.has_failed else statistics.median(self.seconds)

    @property
    def error(self) -> float:
        """The mean distance of the other runs from the median, as a share of it."""
        if len(self.seconds) == 1:
            return SINGLE_RUN_ERROR
        return sum(abs(seconds / self.median - 1) for seconds in self.seconds) / (len(self.seconds) - 1)

    def __str__(self) -> str:
        return (
            "failed" if self.has_failed else rounded(self.median, self.error) + "†" * (len(self.seconds) == 1)
        )


def measure(title: str, *timings: Timing, rivals: Sequence[Timing] = ()) -> None:
    """All take turns, so that a slow spell of the machine falls on each.

    Only the fastest of `rivals` will be shown, so one that is far behind is not repeated.
    """
    waiting = everyone = [*timings, *rivals]
    while waiting := [timing for timing in waiting if timing.wants_more]:
        for timing in waiting:
            timing.take()
        best = min((rival.median for rival in rivals), default=math.inf)
        waiting = [*timings, *(rival for rival in rivals if rival.median <= FAR_BEHIND * best)]
    for timing in everyone:
        runs = " ".join(f"{seconds:.4f}" for seconds in timing.seconds)
        print(f"{time.strftime('%X')} {title}, {timing.name}: {runs}", file=sys.stderr, flush=True)


def rounded(value: float, relative_error: float = 0) -> str:
    """Two significant digits, or one if the second does not repeat."""
    second_digit = 10.0 ** (math.floor(math.log10(value)) - 1)
    digits = 2 if value * relative_error <= MOST_DOUBT * second_digit else 1
    value = float(f"{value:.{digits}g}")
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(value)))}f}"


def quotient(above: Timing, below: Timing, scale: float = 1) -> str:
    if above.has_failed or below.has_failed:
        return "-"
    return rounded(scale * above.median / below.median, math.hypot(above.error, below.error))


def ratio(peer: Timing, ours: Timing) -> str:
    text = quotient(peer, ours)
    return f"**{text}**" if peer.median < CLEAR_LEAD * ours.median and text != "-" else text


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|", flush=True)


@cache
def _launcher() -> ProcessPoolExecutor:
    """A small process starts the commands, since a child's peak memory starts from its parent's."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def _run_commands(commands: list[list[str]], environment: dict[str, str], folder: Path) -> Usage:
    start, peak = time.perf_counter(), 0.0
    for command in commands:
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=folder)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                log.seek(0)
                raise RuntimeError(log.read())
        peak = max(peak, usage.ru_maxrss / 1024)
    return Usage(time.perf_counter() - start, peak)


def run_commands(folder: Path, *commands: Sequence[object], **environment: str) -> Usage:
    """Process start is included. The memory is the client's, without the server."""
    words = [list(map(str, command)) for command in commands]
    return _launcher().submit(_run_commands, words, os.environ | environment, folder).result()
