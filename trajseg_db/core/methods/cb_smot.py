"""CB-SMoT: a stop is where the track takes a long time to cover a short way along its path."""

from typing import ClassVar

import numpy as np

from trajseg_db.core.arrays import owners, run_bounds
from trajseg_db.core.features import motion, unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.methods.stops import default_stop_s, stops_and_moves
from trajseg_db.core.segmenter import Segments
from trajseg_db.core.settings import duration_s, number

STEP_QUANTILE = 0.75


class CbSmot(Competitor):
    settings: ClassVar = {"eps_m": number(0.001, 1e8), "min_duration": duration_s}
    trial_factors: ClassVar = {"eps_m": (1, 0.25, 0.5, 2, 4), "min_duration_s": (1, 0.5, 2, 4)}
    reads_features = False
    own_labels = ("stop", "move")

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        """A neighbourhood is twice eps long, so a stop is slower than half of a long step's speed."""
        steps, duration = motion(fixes).step, default_stop_s(fixes)
        long_step = float(np.nanquantile(steps, STEP_QUANTILE)) if np.isfinite(steps).any() else 0.0
        eps = long_step * duration / fixes.typical_step_s / 4
        return {"eps_m": max(1.0, round(eps, 1)), "min_duration_s": duration}

    def cut(self, fixes: Fixes) -> Segments:
        """A stop is a chain of core neighbourhoods that overlap."""
        xyz = unit_vectors(fixes.lon, fixes.lat)
        # Whole millimetres add up to the same distances wherever the sum starts.
        path = np.cumsum(np.rint(np.nan_to_num(motion(fixes, xyz).step) * 1000).astype(np.int64))
        eps, stretch = round(self.values["eps_m"] * 1000), owners(fixes.bounds)
        start = np.maximum(path.searchsorted(path - eps), fixes.bounds[stretch])
        end = np.minimum(path.searchsorted(path + eps, "right"), fixes.bounds[stretch + 1])
        is_core = fixes.time[end - 1] - fixes.time[start] >= self.min_time
        start, end = start[is_core], end[is_core]
        chains = run_bounds(np.cumsum(start >= np.append(0, end)[:-1]))
        return stops_and_moves(fixes, xyz, (start[chains[:-1]], end[chains[1:] - 1]), are_stays=False)
