"""Stay point detection: a stay is a run of fixes that keeps near its first one for long enough.

A radius or a duration that the user gives is applied to the letter. Without a radius, the noise of the fixes
nearby sets it, and the faults of real devices are allowed for.
"""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import DAY, MICROSECONDS, Bools, Floats, Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.features import unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.methods.stay_faults import are_frozen, steadied
from trajseg_db.core.methods.stops import stops_and_moves
from trajseg_db.core.segmenter import Json, Segments
from trajseg_db.core.settings import duration_s, number
from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.core.travel import LEAST_RADIUS_M, chord_m, stay_radius_m

LEAST_DURATION_S = 600.0
FEWEST_STEPS = 2  # by default, unless one is a silence: two close fixes may be chance
CROSSING_MPS = 0.4  # a wide radius needs a long stay, or slow travel would pass for one
LONGEST_BRIDGE = DAY
REMEMBERED = 8  # far fixes that ruled out recent anchors
LEAST = {"radius_m": LEAST_RADIUS_M, "min_duration_s": LEAST_DURATION_S}


class _Rule(NamedTuple):
    radius_m: Floats  # at each fix, as a straight line
    min_duration: Ints  # of a stay from each fix
    fewest_steps: int
    is_silence: Bools  # the step that ends at each fix
    recentres: bool  # once a stay is found, it goes on around its centre rather than its first fix


@inlined_kernel
def _is_long_enough(time: Ints, anchor: int, last: int, rule: _Rule) -> bool:
    has_steps = last - anchor >= rule.fewest_steps or rule.is_silence[last]
    return bool(has_steps and time[last] - time[anchor] >= rule.min_duration[anchor])


@inlined_kernel
def _holds(xyz: Floats, anchor: int, due: int, radius_m: float, far_fixes: Ints) -> bool:
    """Whether every fix up to `due` is near the anchor. The fixes that ruled out earlier anchors are tried first."""
    if chord_m(xyz, anchor, due) > radius_m:
        return False
    for fix in far_fixes:
        if anchor < fix < due and chord_m(xyz, anchor, fix) > radius_m:
            return False
    for fix in range(due - 1, anchor, -1):
        if chord_m(xyz, anchor, fix) > radius_m:
            far_fixes[1:], far_fixes[0] = far_fixes[:-1].copy(), fix
            return False
    return True


@inlined_kernel
def _end_of_stay(xyz: Floats, anchor: int, due: int, end: int, rule: _Rule) -> int:
    x, y, z = xyz[anchor, 0], xyz[anchor, 1], xyz[anchor, 2]
    if rule.recentres:
        x, y, z = (
            xyz[anchor : due + 1, 0].mean(),
            xyz[anchor : due + 1, 1].mean(),
            xyz[anchor : due + 1, 2].mean(),
        )
    for fix in range(due + 1, end):
        metres = EARTH_RADIUS_M * np.sqrt(
            (xyz[fix, 0] - x) ** 2 + (xyz[fix, 1] - y) ** 2 + (xyz[fix, 2] - z) ** 2
        )
        if metres > max(rule.radius_m[anchor], rule.radius_m[fix]):
            return fix
    return end


@kernel
def _find_stays(time: Ints, xyz: Floats, bounds: Ints, rule: _Rule) -> tuple[Ints, Ints]:
    """Starts and ends. No stay crosses one of the bounds."""
    stays, count = np.empty((2, len(time) // 2), np.int64), 0
    far_fixes = np.zeros(REMEMBERED, np.int64)
    for part in range(len(bounds) - 1):
        anchor, due, end = bounds[part], bounds[part], bounds[part + 1]
        while anchor < end:
            # `due` is the first fix at which a stay from the anchor would be long enough.
            while due > anchor and _is_long_enough(time, anchor, due - 1, rule):
                due -= 1
            while due < end and not _is_long_enough(time, anchor, due, rule):
                due += 1
            if due < end and _holds(xyz, anchor, due, rule.radius_m[anchor], far_fixes):
                due = _end_of_stay(xyz, anchor, due, end, rule)
                stays[0, count], stays[1, count] = anchor, due
                anchor, count = due, count + 1
            else:
                anchor += 1
    return stays[0, :count], stays[1, :count]


def find_stays(fixes: Fixes, radius_m: float | None, min_duration_s: float | None) -> Segments:
    gaps = fixes.bounds
    after = gaps[1:-1]
    is_bridged = fixes.bridgeable[after] & (fixes.track[after] == fixes.track[after - 1])
    is_bridged &= fixes.time[after] - fixes.time[after - 1] <= LONGEST_BRIDGE
    bounds = np.delete(gaps, 1 + np.flatnonzero(is_bridged))
    xyz = path = unit_vectors(fixes.lon, fixes.lat)
    if radius_m is None:
        radii = stay_radius_m(fixes.noise_m)
        path = steadied(fixes, xyz, radii)
    else:
        # A micrometre of slack keeps a fix at exactly the radius inside, whatever the rounding.
        angle = min(np.pi, (radius_m + 1e-6) / EARTH_RADIUS_M)
        radii = np.full(len(fixes), 2 * EARTH_RADIUS_M * np.sin(angle / 2))
    seconds = np.full(len(fixes), min_duration_s or LEAST_DURATION_S)
    if radius_m is None and min_duration_s is None:
        seconds = np.maximum(seconds, radii / CROSSING_MPS)
    duration = np.rint(seconds * MICROSECONDS).astype(np.int64).clip(1)
    rule = _Rule(radii, duration, 1 if min_duration_s else FEWEST_STEPS, fixes.bridgeable, radius_m is None)
    start, end = _find_stays(fixes.time, path, bounds, rule)
    if radius_m is None:
        is_real = ~are_frozen(fixes, start, end)
        start, end = start[is_real], end[is_real]
    return stops_and_moves(fixes, xyz, (start, end), are_stays=True)


class Spd(Competitor):
    reads_features = False
    bridges_gaps = True
    settings: ClassVar = {"radius_m": number(0.001), "min_duration": duration_s}
    trial_factors: ClassVar = {
        "radius_m": (1, 0.25, 4, 16, 64, 256, 1024),
        "min_duration_s": (1, 0.05, 0.25, 4, 16, 64),
    }
    own_labels = ("stay", "move")

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        """None is taken from the data, so that no trajectory affects another."""
        return {}

    def tuned(self, sample: Fixes, keys: Sequence[str]) -> Self:
        self.values = LEAST | self.values
        return super().tuned(sample, keys)

    @property
    def margin(self) -> int:
        """Only the allowances for faults look past a border. Whatever else could move one moves it in the excerpt."""
        return 8

    def summary(self) -> Json:
        return LEAST | self.values

    def cut(self, fixes: Fixes) -> Segments:
        return find_stays(fixes, self.values.get("radius_m"), self.values.get("min_duration_s"))
