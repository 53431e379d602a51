"""Describe each fix by its surroundings at several scales.

A window at level k joins three windows of level k - 1, so it spans 3^k fixes, costs the same at any size,
and rounds the same wherever an excerpt starts.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import DAY, MICROSECONDS, Bools, Bytes, Floats, Ints, Singles, run_bounds
from trajseg_db.core.features import motion, unit_vectors
from trajseg_db.core.fixes import MOTION_FEATURES, Fixes
from trajseg_db.core.learning.binning import to_bins
from trajseg_db.core.learning.instructions import Operation, run_instructions

REACH = 128  # no feature looks further than this many fixes
BASELINE_LEVEL = 4  # the window that stands for what is usual around a fix
LAGS = (2, 6, 20, 64)  # a fix is compared with those from LAGS[level - 1] up to LAGS[level] fixes away
TILE = 4096  # fixes whose features stay in the cache together
BLOCK = 5 * TILE  # fixes in one thread's task
CLOCK = "(time)"  # the source of the sampling interval and the time of day

# How these statistics join three windows of the level below.
JOINED = {
    "mean": Operation.MEAN,
    "low": Operation.LOW,
    "high": Operation.HIGH,
    "median": Operation.MEDIAN,  # a median of medians, which is nearly as robust as a true one
    "jitter": Operation.MEAN,
    "winding": Operation.MEAN,
    "sine": Operation.MEAN,
    "cosine": Operation.MEAN,
}


class Feature(NamedTuple):
    source: str  # a motion feature, a column, or CLOCK
    statistic: str  # a case of Plan._row. Stored models use these names.
    level: int = 0
    shift: int = 0  # the feature is read this many fixes away


def half_width(level: int) -> int:
    """How far a window reaches on each side."""
    return int(3**level // 2)


def is_column(source: str) -> bool:
    return source not in (*MOTION_FEATURES, CLOCK)


class Plan:
    """The instructions that compute some features, with whatever they share done once."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._inputs: dict[tuple[str, str], int] = {}
        self._planned: dict[tuple[int, int, int], int] = {}
        self._n_rows = 0
        rows = [self._shifted(self._row(*feature[:3]), feature.shift) for feature in features]
        self._rows = np.array(rows, np.int64)  # where each feature is in a tile's table
        listed = [(operation, row, a, b) for (operation, a, b), row in self._planned.items()]
        self._instructions = np.array(listed, np.int64).reshape(-1, 4)

    def _tiles(self, fixes: Fixes, start: int, end: int) -> Iterator[tuple[int, int, Singles, int]]:
        """For each tile of a range: its start and end, a table that the next overwrites, and its first column."""
        origin = max(0, start - REACH)
        fixes = fixes.take(slice(origin, end + REACH))
        xyz, bounds = unit_vectors(fixes.lon, fixes.lat), fixes.bounds
        moves = motion(fixes, xyz)._asdict()
        inputs = [moves[key[0]] if key[0] in moves else _input(fixes, *key) for key in self._inputs]
        table = np.empty((self._n_rows, min(len(fixes), TILE + 2 * REACH)), np.float32)
        for first in range(start, end, TILE):
            after = min(first + TILE, end)
            low, high = max(0, first - origin - REACH), min(len(fixes), after - origin + REACH)
            for row, values in zip(self._inputs.values(), inputs, strict=True):
                table[row, : high - low] = values[low:high]
            axes = np.empty((4, high - low))
            axes[:3], axes[3] = xyz[low:high].T, fixes.time[low:high]
            inner = bounds[bounds.searchsorted(low, "right") : bounds.searchsorted(high)]
            run_instructions(self._instructions, axes, np.concatenate(([low], inner, [high])) - low, table)
            yield first, after, table, first - origin - low

    def describe(self, fixes: Fixes, block: Ints) -> Singles:
        """Feature, fix: the values at one block of rows, NaN where they are undefined."""
        out = np.empty((len(self._rows), len(block)), np.float32)
        for start, end, table, column in self._tiles(fixes, block[0], block[-1] + 1):
            part = slice(*block.searchsorted((start, end)))
            out[:, part] = table.take(block[part] - start + column, axis=1)[self._rows]
        return out

    def bins(self, fixes: Fixes, block: Ints, edges: Singles) -> Bytes:
        """As `describe`, but each tile is binned while it is still in the cache."""
        tiles = self._tiles(fixes, block[0], block[-1] + 1)
        bins = np.hstack(
            [to_bins(table, self._rows, at, at + end - start, edges) for start, end, table, at in tiles]
        )
        return bins if bins.shape[1] == len(block) else bins.take(block - block[0], axis=1)

    def _input(self, source: str, form: str) -> int:
        if (source, form) not in self._inputs:
            self._inputs[source, form] = self._n_rows
            self._n_rows += 1
        return self._inputs[source, form]

    def _emit(self, operation: int, a: int, b: int, n_rows: int = 1) -> int:
        if (operation, a, b) not in self._planned:
            self._planned[operation, a, b] = self._n_rows
            self._n_rows += n_rows
        return self._planned[operation, a, b]

    def _shifted(self, row: int, shift: int) -> int:
        return self._emit(Operation.SHIFT, row, shift) if shift else row

    def _lagged(self, level: int) -> range:
        """The rows of the nearest fix ahead, the nearest behind, and the farthest."""
        first = self._emit(Operation.LAGGED, LAGS[level - 1], LAGS[level], n_rows=3)
        return range(first, first + 3)

    def _row(self, source: str, statistic: str, level: int) -> int:
        row, emit = self._row, self._emit
        match statistic, level:
            case "value" | "mean" | "low" | "high" | "median", 0:
                filled = nearby = self._input(source, "value")
                # A sensor that skips a few fixes has not changed much meanwhile.
                for reach in (1, 3) if is_column(source) else ():
                    nearby = emit(Operation.MEAN, nearby, reach)
                    filled = emit(Operation.FILLED, filled, nearby)
                return filled
            case "sine" | "cosine", 0:
                return self._input(source, statistic)
            case "jitter", 0:  # the change from one fix to the next
                return emit(Operation.CHANGE, row(source, "value", 0), 1)
            case "winding", 1:  # the bend over nine fixes, which is less noisy than single turns
                return row(source, "bend", 2)
            case "trend", _:
                return emit(Operation.TREND, row(source, "mean", level - 1), 3 ** (level - 1))
            case (
                "contrast",
                _,
            ):  # relative to the baseline, which takes out much that differs between subjects
                return emit(Operation.RATIO, row(source, "mean", level), row(source, "mean", BASELINE_LEVEL))
            case "net" | "bend", _:  # the speed from end to end of the window, and the angle between its ends
                return emit(Operation.SPAN, half_width(level), 0, n_rows=2) + (statistic == "bend")
            case "straightness", _:
                return emit(Operation.RATIO, row("speed", "net", level), row("speed", "mean", level))
            case "extent", 1:  # how far the track gets from this fix
                return self._lagged(level)[2]
            case "extent", _:
                return emit(Operation.GREATER, self._lagged(level)[2], row(source, "extent", level - 1))
            case "ahead" | "behind", _:  # how near the track comes to this fix later, or came earlier
                side = statistic == "behind"
                return emit(Operation.LESSER, self._lagged(level - 1)[side], self._lagged(level)[side])
            case "revisit", _:  # the nearer of those two
                return emit(Operation.LESSER, self._lagged(level)[0], self._lagged(level)[1])
            case "retracing", _:  # the mean revisit over nine fixes
                return emit(Operation.MEAN, emit(Operation.MEAN, row(source, "revisit", level), 1), 3)
        return emit(JOINED[statistic], row(source, statistic, level - 1), 3 ** (level - 1))


def _input(fixes: Fixes, source: str, form: str) -> Floats | Singles:
    """A column, or its sine or cosine. For the clock, the root of the interval, or the solar time of day."""
    if source != CLOCK:
        with np.errstate(over="ignore"):
            values = fixes.columns.get(source, np.full(len(fixes), np.nan)).astype(np.float32)
        values[np.isinf(values)] = np.nan
    elif form == "value":
        values = np.empty(len(fixes), np.float32)
        values[1:] = fixes.time[1:] - fixes.time[:-1]
        values[fixes.bounds[:-1]] = np.nan
        return np.sqrt(values / MICROSECONDS)
    else:
        values = ((fixes.time - fixes.time // DAY * DAY) * (360 / DAY) + fixes.lon).astype(np.float32)
    return values if form == "value" else (np.sin if form == "sine" else np.cos)(values * (np.pi / 180))


def blocks(rows: Ints) -> list[Ints]:
    """Ascending rows in groups that lie close together, so that memory stays small."""
    return [rows[start:end] for start, end in pairwise(run_bounds(rows // BLOCK))]


def lacks_any(fixes: Fixes, columns: Sequence[str], block: Ints) -> Bools:
    """Whether one of the columns has no value at or close to each row of the block."""
    if all(name in fixes.columns and np.isfinite(fixes.columns[name][block]).all() for name in columns):
        return np.zeros(len(block), np.bool_)
    plan = Plan([Feature(name, "cosine" if name in fixes.angles else "value") for name in columns])
    return np.asarray(np.isnan(plan.describe(fixes, block)).any(axis=0))
