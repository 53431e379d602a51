"""Describe each fix by its surroundings at several scales.

A window at level k joins three windows of level k - 1, so it spans 3^k fixes, costs the same at any size,
and rounds the same wherever an excerpt starts. Past the end of a stretch, the end stands in.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import MICROSECONDS, Floats, owners
from trajseg_db.core.compiling import kernel
from trajseg_db.core.features import MOTION_FEATURES, motion, unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.sphere import EARTH_RADIUS_M

Singles = NDArray[np.float32]
Indices = NDArray[np.uint32]  # unsigned, so that kernels skip the check for negative indices

LEVELS = 4
REACH = 3**LEVELS  # no feature looks further than this many fixes
DAY = 86_400 * MICROSECONDS


class Feature(NamedTuple):
    source: str  # a motion feature, a column, or "time"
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
        self._known: dict[tuple[str, str, int], Singles] = {}

    def table(self, features: Sequence[Feature]) -> Singles:
        """A row for each feature, NaN where it is undefined."""
        out = np.empty((len(features), len(self._fixes)), np.float32)
        with np.errstate(all="ignore"):
            for row, (source, statistic, level, shift) in zip(out, features, strict=True):
                row[:] = self._shifted(self._get(source, statistic, level), shift)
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

    def _value(self, source: str, level: int) -> Floats:
        if source in MOTION_FEATURES:
            values: Floats = getattr(self._motion, source)
            return values
        if source == "time":
            seconds = self._seconds(1, 0)
            return np.where(seconds > 0, np.sqrt(seconds), np.nan)
        return self._fixes.columns.get(source, np.full(len(self._fixes), np.nan))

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
        return np.abs(self._shifted(values, 1) - values)

    def _trend(self, source: str, level: int) -> Singles:
        before, _, after = self._thirds(source, "mean", level)
        return after - before

    def _contrast(self, source: str, level: int) -> Singles:
        """A window against the widest one, which takes out much of what differs between subjects."""
        return self._get(source, "mean", level) / self._get(source, "mean", LEVELS)

    def _span(self, source: str, level: int) -> Singles:
        return self._chord(_half(level), _half(level))

    def _net(self, source: str, level: int) -> Floats:
        """Speed along the straight line across the window."""
        return self._get("step", "span", level) / self._seconds(_half(level), _half(level))

    def _straightness(self, source: str, level: int) -> Floats:
        return self._get("speed", "net", level) / self._get("speed", "mean", level)

    def _sine(self, source: str, level: int) -> Singles:
        if level:
            return self._averaged(self._get(source, "sine", level - 1), level)
        return np.sin(self._radians(source))

    def _cosine(self, source: str, level: int) -> Singles:
        if level:
            return self._averaged(self._get(source, "cosine", level - 1), level)
        return np.cos(self._radians(source))

    def _radians(self, source: str) -> Singles:
        """An angle column, or for "time" the solar time of day."""
        if source == "time":
            return np.radians(self._fixes.time % DAY * (360 / DAY) + self._fixes.lon).astype(np.float32)
        return np.radians(self._get(source, "value"))


def _half(level: int) -> int:
    return int(3**level // 2)


def catalogue(sources: Sequence[str], angles: frozenset[str]) -> list[Feature]:
    """Every feature on offer for these sources."""
    levels = range(1, LEVELS + 1)
    features = []
    for source in sources:
        if source in angles:
            features += [Feature(source, part, level) for part in ("sine", "cosine") for level in (0, 1, 2)]
            continue
        features += [Feature(source, "value", 0, shift) for shift in (-1, 0, 1)]
        features += [Feature(source, "mean", level) for level in levels]
        if source in ("acceleration", "step"):
            continue
        features += [Feature(source, s, level) for s in ("low", "high", "jitter") for level in levels]
        features += [Feature(source, "mean", k, side * _half(k)) for k in (1, 2, 3) for side in (-1, 1)]
    if "speed" in sources:
        features += [Feature("speed", s, level) for s in ("net", "median", "trend") for level in levels]
        features += [Feature("speed", "contrast", level - 1) for level in levels]
    if "turn" in sources:
        features += [Feature("turn", "straightness", level) for level in levels]
    if "time" in sources:
        features += [Feature("time", "sine"), Feature("time", "cosine")]
    return features
