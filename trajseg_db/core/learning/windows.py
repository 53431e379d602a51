"""Describe each fix by its surroundings at several scales.

A window at level k joins three windows of level k - 1, so it spans 3^k fixes, costs the same at any size,
and rounds the same wherever an excerpt starts. Past the end of a stretch, the end stands in.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import MICROSECONDS, Bools, Floats, Ints, owners, run_bounds
from trajseg_db.core.compiling import kernel
from trajseg_db.core.features import MOTION_FEATURES, motion, unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.sphere import EARTH_RADIUS_M

Singles = NDArray[np.float32]
Indices = NDArray[np.uint32]  # unsigned, so that kernels skip the check for negative indices

REACH = 128  # no feature looks further than this many fixes
WIDE = 4  # the level that stands for what is usual around a fix
LAGS = (2, 6, 20, 64)  # a fix is compared with those from LAGS[level - 1] up to LAGS[level] fixes away
BLOCK = 16_384
CLOCK = "(time)"  # the source of the sampling interval and the time of day
DAY = 86_400 * MICROSECONDS


class Feature(NamedTuple):
    source: str  # a motion feature, a column, or CLOCK
    statistic: str  # a method of Windows
    level: int = 0
    shift: int = 0  # the feature is read this many fixes away


@kernel
def _mean_of_three(values: Singles, left: Indices, right: Indices) -> Singles:
    out = np.empty_like(values)
    for i in range(len(values)):
        a, b, c = values[left[i]], values[i], values[right[i]]
        total = (a if a == a else 0) + (b if b == b else 0) + (c if c == c else 0)
        out[i] = total / ((a == a) + (b == b) + (c == c))
    return out


@kernel
def _chords(xyz: Floats, left: Indices, right: Indices) -> Singles:
    out = np.empty(len(left), np.float32)
    for i in range(len(left)):
        a, b = left[i], right[i]
        dx, dy, dz = xyz[a, 0] - xyz[b, 0], xyz[a, 1] - xyz[b, 1], xyz[a, 2] - xyz[b, 2]
        out[i] = EARTH_RADIUS_M * np.sqrt(dx * dx + dy * dy + dz * dz)
    return out


@kernel
def _lagged_distances(axes: Floats, stretch: Ints, first_lag: int, end_lag: int, out: Singles) -> None:
    """Squared distances to the nearest fix ahead, the nearest behind, and the farthest, among these lags."""
    size = len(stretch)
    squares = np.empty(size, np.float32)
    for lag in range(first_lag, min(end_lag, size)):
        x, y, z, far_stretch = axes[0, lag:], axes[1, lag:], axes[2, lag:], stretch[lag:]
        for i in range(size - lag):
            dx, dy, dz = x[i] - axes[0, i], y[i] - axes[1, i], z[i] - axes[2, i]
            squares[i] = dx * dx + dy * dy + dz * dz if far_stretch[i] == stretch[i] else np.nan
        for side in range(2):
            nearest, farthest = out[side, side * lag :], out[2, side * lag :]
            for i in range(size - lag):
                square, low, high = squares[i], nearest[i], farthest[i]
                nearest[i] = square if square < low else low
                farthest[i] = square if square > high else high


def half(level: int) -> int:
    """How far a window reaches on each side."""
    return int(3**level // 2)


class Windows:
    """The features of some fixes, each worked out when first asked for."""

    def __init__(self, fixes: Fixes) -> None:
        self._fixes = fixes
        self._xyz = unit_vectors(fixes.lon, fixes.lat)
        self._motion = motion(fixes, self._xyz)
        bounds = fixes.bounds
        owner = owners(bounds)
        self._first, self._last = bounds[:-1].astype(np.int32)[owner], bounds[1:].astype(np.int32)[owner] - 1
        self._neighbours: dict[int, Indices] = {}
        self._lagged: dict[int, Singles] = {}
        self._known: dict[tuple[str, str, int], Singles] = {}

    def table(self, features: Sequence[Feature], rows: Ints | slice) -> Singles:
        """A row for each feature, NaN where it is undefined."""
        out = np.empty((len(features), len(self._first[rows])), np.float32)
        with np.errstate(all="ignore"):
            for row, (source, statistic, level, shift) in zip(out, features, strict=True):
                row[:] = self._shifted(self._get(source, statistic, level), shift)[rows]
        return out

    def _get(self, source: str, statistic: str, level: int = 0) -> Singles:
        if level == 0 and statistic in ("mean", "low", "high", "median"):
            statistic = "value"
        key = (source, statistic, level)
        if key not in self._known:
            self._known[key] = getattr(self, f"_{statistic}")(source, level).astype(np.float32, copy=False)
        return self._known[key]

    def _at(self, shift: int) -> Indices:
        if shift not in self._neighbours:
            index = np.arange(shift, shift + len(self._fixes), dtype=np.int32)
            inside = np.minimum(index, self._last) if shift > 0 else np.maximum(index, self._first)
            self._neighbours[shift] = inside.view(np.uint32)
        return self._neighbours[shift]

    def _shifted(self, values: Singles, shift: int) -> Singles:
        return values.take(self._at(shift)) if shift else values

    def _thirds(self, source: str, statistic: str, level: int) -> tuple[Singles, Singles, Singles]:
        below, reach = self._get(source, statistic, level - 1), 3 ** (level - 1)
        return self._shifted(below, -reach), below, self._shifted(below, reach)

    def _averaged(self, values: Singles, level: int) -> Singles:
        return _mean_of_three(values, self._at(-(3 ** (level - 1))), self._at(3 ** (level - 1)))

    def _chord(self, back: int, ahead: int) -> Singles:
        return _chords(self._xyz, self._at(-back), self._at(ahead))

    def _seconds(self, back: int, ahead: int) -> Floats:
        time = self._fixes.time
        return (time.take(self._at(ahead)) - time.take(self._at(-back))) / MICROSECONDS

    def _value(self, source: str, level: int) -> Floats | Singles:
        if source in MOTION_FEATURES:
            values: Floats = getattr(self._motion, source)
            return values
        if source == CLOCK:
            seconds = self._seconds(1, 0)
            return np.where(seconds > 0, np.sqrt(seconds), np.nan)
        # A sensor that skips a few fixes has not changed much meanwhile.
        raw = filled = self._get(source, "raw")
        for nearby in (1, 2):
            if np.isnan(filled).any():
                raw = self._averaged(raw, nearby)
                filled = np.where(np.isnan(filled), raw, filled)
        return filled

    def _raw(self, source: str, level: int) -> Singles:
        column = self._fixes.columns.get(source, np.full(len(self._fixes), np.nan)).astype(np.float32)
        return np.where(np.isfinite(column), column, np.nan)

    def _mean(self, source: str, level: int) -> Singles:
        return self._averaged(self._get(source, "mean", level - 1), level)

    def _low(self, source: str, level: int) -> Singles:
        a, b, c = self._thirds(source, "low", level)
        return np.fmin(np.fmin(a, b), c)

    def _high(self, source: str, level: int) -> Singles:
        a, b, c = self._thirds(source, "high", level)
        return np.fmax(np.fmax(a, b), c)

    def _median(self, source: str, level: int) -> Singles:
        """A median of medians, which shrugs off bad fixes nearly as well as a true one."""
        a, b, c = self._thirds(source, "median", level)
        return np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))

    def _jitter(self, source: str, level: int) -> Singles:
        """The mean change from one fix to the next."""
        if level:
            return self._averaged(self._get(source, "jitter", level - 1), level)
        values = self._get(source, "value")
        change: Singles = self._shifted(values, 1) - values
        return np.abs(change, out=change)

    def _trend(self, source: str, level: int) -> Singles:
        before, _, after = self._thirds(source, "mean", level)
        return after - before

    def _contrast(self, source: str, level: int) -> Singles:
        """A window against a wide one, which takes out much of what differs between subjects."""
        return np.divide(self._get(source, "mean", level), self._get(source, "mean", WIDE))

    def _net(self, source: str, level: int) -> Floats:
        """Speed along the straight line across the window."""
        return self._chord(half(level), half(level)) / self._seconds(half(level), half(level))

    def _straightness(self, source: str, level: int) -> Singles:
        return self._get("speed", "net", level) / self._get("speed", "mean", level)

    def _bend(self, source: str, level: int) -> Singles:
        """The cosine of the angle at the fix between the window's two ends."""
        reach = half(level)
        back, ahead, across = self._chord(reach, 0), self._chord(0, reach), self._chord(reach, reach)
        cosine = (back * back + ahead * ahead - across * across) / (2 * back * ahead)
        return np.where((back > 0) & (ahead > 0), cosine, np.nan)

    def _winding(self, source: str, level: int) -> Singles:
        """The mean bend over nine fixes, which position noise sways less than it does single turns."""
        if level == 1:
            return self._get(source, "bend", 2)
        return self._averaged(self._get(source, "winding", level - 1), level)

    def _distances(self, level: int) -> Singles:
        if level not in self._lagged:
            out = np.full((3, len(self._fixes)), np.inf, np.float32)
            out[2] = 0
            _lagged_distances(
                self._xyz.T.copy(), self._fixes.stretch.copy(), LAGS[level - 1], LAGS[level], out
            )
            self._lagged[level] = np.where(out < np.inf, np.sqrt(out) * EARTH_RADIUS_M, np.nan)
        return self._lagged[level]

    def _extent(self, source: str, level: int) -> Singles:
        farthest: Singles = self._distances(level)[2]
        return np.fmax(farthest, self._get(source, "extent", level - 1)) if level > 1 else farthest

    def _ahead(self, source: str, level: int) -> Singles:
        """How near the track comes to this fix later."""
        return np.fmin(self._distances(level - 1)[0, :], self._distances(level)[0, :])

    def _behind(self, source: str, level: int) -> Singles:
        return np.fmin(self._distances(level - 1)[1, :], self._distances(level)[1, :])

    def _revisit(self, source: str, level: int) -> Singles:
        """How near the track comes to this fix, earlier or later."""
        return np.fmin(self._distances(level)[0, :], self._distances(level)[1, :])

    def _retracing(self, source: str, level: int) -> Singles:
        return self._averaged(self._averaged(self._get(source, "revisit", level), 1), 2)

    def _sine(self, source: str, level: int) -> Singles:
        if level:
            return self._averaged(self._get(source, "sine", level - 1), level)
        return np.sin(self._radians(source))

    def _cosine(self, source: str, level: int) -> Singles:
        if level:
            return self._averaged(self._get(source, "cosine", level - 1), level)
        return np.cos(self._radians(source))

    def _radians(self, source: str) -> Singles:
        """An angle column, or for the clock the solar time of day."""
        if source == CLOCK:
            return np.radians(self._fixes.time % DAY * (360 / DAY) + self._fixes.lon).astype(np.float32)
        return np.radians(self._get(source, "raw"))


def blocks(rows: Ints) -> list[Ints]:
    """Ascending rows in groups that lie close together, so that memory stays small."""
    return [rows[start:end] for start, end in pairwise(run_bounds(rows // BLOCK))]


def describe(fixes: Fixes, features: Sequence[Feature], block: Ints) -> Singles:
    """The table of features for one block of rows."""
    start = max(0, block[0] - REACH)
    windows = Windows(fixes.take(slice(start, block[-1] + 1 + REACH)))
    is_run = block[-1] - block[0] == len(block) - 1
    return windows.table(
        features, slice(block[0] - start, block[-1] + 1 - start) if is_run else block - start
    )


def lacks_any(fixes: Fixes, columns: Sequence[str], block: Ints) -> Bools:
    """Whether one of the columns has no value at or close to each row of the block."""
    if all(name in fixes.columns and np.isfinite(fixes.columns[name][block]).all() for name in columns):
        return np.zeros(len(block), np.bool_)
    features = [Feature(name, "cosine" if name in fixes.angles else "value") for name in columns]
    return np.asarray(np.isnan(describe(fixes, features, block)).any(axis=0))
