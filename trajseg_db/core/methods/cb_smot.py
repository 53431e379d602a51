"""CB-SMoT: a stop is where the track takes a long time to cover a short way along its path."""

from typing import ClassVar

import numpy as np

from trajseg_db.core.arrays import Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.features import motion, unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.methods.stops import default_stop_s, stops_and_moves
from trajseg_db.core.segmenter import Segments
from trajseg_db.core.settings import duration_s, number

STEP_QUANTILE = 0.75


@kernel
def _find_stops(time: Ints, path: Ints, gaps: Ints, eps: int, min_time: int) -> Ints:
    """Rows of start and end: the unions of core neighbourhoods that overlap."""
    stops, count = np.empty((len(time) // 2, 2), np.int64), 0
    for s in range(len(gaps) - 1):
        first = last = gaps[s]
        for i in range(gaps[s], gaps[s + 1]):
            while path[i] - path[first] > eps:
                first += 1
            while last + 1 < gaps[s + 1] and path[last + 1] - path[i] <= eps:
                last += 1
            if time[last] - time[first] >= min_time:
                if count == 0 or first >= stops[count - 1, 1]:
                    stops[count, 0], count = first, count + 1
                stops[count - 1, 1] = last + 1
    return stops[:count]


class CbSmot(Competitor):
    settings: ClassVar = {"eps_m": number(0.001, 1e8), "min_duration": duration_s}
    trial_factors: ClassVar = {"eps_m": (1, 0.25, 0.5, 2, 4), "min_duration_s": (1, 0.5, 2, 4)}
    heeds_examples = reads_features = False
    own_labels = ("stop", "move")

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        """A neighbourhood is twice eps long, so a stop is slower than half of a long step's speed."""
        steps, duration = motion(fixes).step, default_stop_s(fixes)
        long_step = float(np.nanquantile(steps, STEP_QUANTILE)) if np.isfinite(steps).any() else 0.0
        eps = long_step * duration / fixes.typical_step_s / 4
        return {"eps_m": max(1.0, round(eps, 1)), "min_duration_s": duration}

    def cut(self, fixes: Fixes) -> Segments:
        xyz = unit_vectors(fixes.lon, fixes.lat)
        # Whole millimetres add up to the same distances wherever the sum starts.
        path = np.cumsum(np.rint(np.nan_to_num(motion(fixes, xyz).step) * 1000).astype(np.int64))
        stops = _find_stops(fixes.time, path, fixes.bounds, round(self.values["eps_m"] * 1000), self.min_time)
        return stops_and_moves(fixes, xyz, stops, are_stays=False)
