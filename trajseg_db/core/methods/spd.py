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
WITNESSES = 8


def position_noise_m(fixes: Fixes) -> float:
    """The lower quartile of the step length where tracks jump about and get nowhere. Zero if few do."""
    first = np.arange(0, len(fixes) - JITTER_STEPS, 1 + len(fixes) // NOISE_SAMPLES)
    first = first[fixes.stretch[first] == fixes.stretch[first + JITTER_STEPS]]
    rows = first[:, None] + np.arange(JITTER_STEPS + 1)
    lon, lat = fixes.lon[rows], fixes.lat[rows]
    step = np.median(distance_m(lon[:, :-1], lat[:, :-1], lon[:, 1:], lat[:, 1:]), axis=1)
    farthest = distance_m(lon[:, :1], lat[:, :1], lon, lat).max(axis=1, initial=0)
    jitter = step[farthest <= 2 * step]
    return float(np.quantile(jitter, 0.25)) if len(jitter) >= max(20, len(step) / 20) else 0.0


@inlined_kernel
def _is_near(xyz: Floats, anchor: int, i: int, chord: float) -> bool:
    x, y, z = xyz[i, 0] - xyz[anchor, 0], xyz[i, 1] - xyz[anchor, 1], xyz[i, 2] - xyz[anchor, 2]
    return bool(x * x + y * y + z * z <= chord * chord)


@kernel
def _find_stays(time: Ints, xyz: Floats, bounds: Ints, chord: float, min_duration: int) -> Ints:
    """Rows of start and end. No stay crosses one of the bounds.

    An anchor fails if any fix up to the minimum duration is too far. Trying first the last of those, then the
    fixes that failed earlier anchors, settles a failure in a few steps rather than by a scan.
    """
    stays, count = np.empty((len(time) // 2, 2), np.int64), 0
    witnesses, oldest = np.zeros(WITNESSES, np.int64), 0
    for part in range(len(bounds) - 1):
        anchor, due, end = bounds[part], bounds[part], bounds[part + 1]
        while anchor < end:
            while due < end and time[due] - time[anchor] < min_duration:
                due += 1
            if due == end:
                break
            holds = _is_near(xyz, anchor, due, chord)
            for w in range(WITNESSES if holds else 0):
                if holds and anchor < witnesses[w] < due:
                    holds = _is_near(xyz, anchor, witnesses[w], chord)
            for i in range(due - 1 if holds else anchor, anchor, -1):
                if not _is_near(xyz, anchor, i, chord):
                    holds, witnesses[oldest], oldest = False, i, (oldest + 1) % WITNESSES
                    break
            if not holds:
                anchor += 1
                continue
            while due < end and _is_near(xyz, anchor, due, chord):
                due += 1
            stays[count, 0], stays[count, 1] = anchor, due
            anchor, count = due, count + 1
    return stays[:count]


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
    heeds_examples = reads_features = False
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
