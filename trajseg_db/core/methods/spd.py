"""Stay point detection: a stay is a run of fixes that keeps near its first one for long enough."""

import math
from typing import ClassVar

import numpy as np

from trajseg_db.core.arrays import DAY, MICROSECONDS, Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.features import unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.methods.stops import stops_and_moves
from trajseg_db.core.segmenter import Segments
from trajseg_db.core.settings import duration_s, number
from trajseg_db.core.sphere import EARTH_RADIUS_M, distance_m

RADIUS_M, MIN_DURATION_S = 100.0, 600.0
LONGEST_BRIDGE = DAY
FEWEST_STEPS = 2  # by default a stay spans this many typical steps, since two close fixes may be chance
# The radius that holds nearly all of the jitter, as a multiple of its lower quartile.
NOISE_FACTOR = 4
JITTER_STEPS, NOISE_SAMPLES = 6, 20_000
FEWEST_JITTER_RUNS, RAREST_JITTER = 20, 20  # noise counts if it shows in this many runs, and one in this many
REMEMBERED = 8  # far fixes that ruled out recent anchors


def position_noise_m(fixes: Fixes) -> float:
    """The lower quartile of the step length where tracks jump about and get nowhere. Zero if few do."""
    first = np.arange(0, len(fixes) - JITTER_STEPS, 1 + len(fixes) // NOISE_SAMPLES)
    first = first[fixes.stretch[first] == fixes.stretch[first + JITTER_STEPS]]
    rows = first[:, None] + np.arange(JITTER_STEPS + 1)
    lon, lat = fixes.lon[rows], fixes.lat[rows]
    step = np.median(distance_m(lon[:, :-1], lat[:, :-1], lon[:, 1:], lat[:, 1:]), axis=1)
    farthest = distance_m(lon[:, :1], lat[:, :1], lon, lat).max(axis=1, initial=0)
    jitter = step[farthest <= 2 * step]
    is_common = len(jitter) >= max(FEWEST_JITTER_RUNS, len(step) / RAREST_JITTER)
    return float(np.quantile(jitter, 0.25)) if is_common else 0.0


@inlined_kernel
def _is_near(xyz: Floats, anchor: int, i: int, chord: float) -> bool:
    x, y, z = xyz[i, 0] - xyz[anchor, 0], xyz[i, 1] - xyz[anchor, 1], xyz[i, 2] - xyz[anchor, 2]
    return bool(x * x + y * y + z * z <= chord * chord)


@kernel
def _find_stays(time: Ints, xyz: Floats, bounds: Ints, chord: float, min_duration: int) -> tuple[Ints, Ints]:
    """Starts and ends. No stay crosses one of the bounds.

    An anchor fails if any fix up to `due`, the minimum duration later, is too far from it. Trying `due` first,
    then the fixes that ruled out earlier anchors, finds most failures without a scan.
    """
    stays, count = np.empty((2, len(time) // 2), np.int64), 0
    far_fixes, oldest = np.zeros(REMEMBERED, np.int64), 0
    for part in range(len(bounds) - 1):
        anchor, due, end = bounds[part], bounds[part], bounds[part + 1]
        while anchor < end:
            while due < end and time[due] - time[anchor] < min_duration:
                due += 1
            if due == end:
                break
            holds = _is_near(xyz, anchor, due, chord)
            for w in range(REMEMBERED if holds else 0):
                if holds and anchor < far_fixes[w] < due:
                    holds = _is_near(xyz, anchor, far_fixes[w], chord)
            for i in range(due - 1 if holds else anchor, anchor, -1):
                if not _is_near(xyz, anchor, i, chord):
                    holds, far_fixes[oldest], oldest = False, i, (oldest + 1) % REMEMBERED
                    break
            if not holds:
                anchor += 1
                continue
            while due < end and _is_near(xyz, anchor, due, chord):
                due += 1
            stays[0, count], stays[1, count] = anchor, due
            anchor, count = due, count + 1
    return stays[0, :count], stays[1, :count]


def find_stays(fixes: Fixes, radius_m: float, min_duration_s: float) -> Segments:
    gaps = fixes.bounds
    after = gaps[1:-1]
    is_bridged = fixes.bridgeable[after] & (fixes.track[after] == fixes.track[after - 1])
    is_bridged &= fixes.time[after] - fixes.time[after - 1] <= LONGEST_BRIDGE
    # A micrometre of slack keeps a fix at exactly the radius inside, whatever the rounding.
    chord = 2 * math.sin(min(math.pi, (radius_m + 1e-6) / EARTH_RADIUS_M) / 2)
    bounds = np.delete(gaps, 1 + np.flatnonzero(is_bridged))
    duration = max(1, round(min_duration_s * MICROSECONDS))
    xyz = unit_vectors(fixes.lon, fixes.lat)
    return stops_and_moves(fixes, xyz, _find_stays(fixes.time, xyz, bounds, chord, duration), are_stays=True)


class Spd(Competitor):
    reads_features = False
    bridges_gaps = True
    settings: ClassVar = {"radius_m": number(0.001), "min_duration": duration_s}
    trial_factors: ClassVar = {
        "radius_m": (1, 0.25, 4, 16, 64, 256, 1024),
        "min_duration_s": (1, 0.05, 0.25, 4),
    }
    own_labels = ("stay", "move")

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        return {
            "radius_m": max(RADIUS_M, round(NOISE_FACTOR * position_noise_m(fixes), -1)),
            "min_duration_s": max(MIN_DURATION_S, FEWEST_STEPS * fixes.typical_step_s),
        }

    def cut(self, fixes: Fixes) -> Segments:
        return find_stays(fixes, self.values["radius_m"], self.values["min_duration_s"])
