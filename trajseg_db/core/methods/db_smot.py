"""DB-SMoT: a stop is where the track keeps turning."""

from typing import ClassVar

import numpy as np

from trajseg_db.core.arrays import run_bounds
from trajseg_db.core.features import motion, unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.methods.stops import default_stop_s, stops_and_moves
from trajseg_db.core.segmenter import Segments
from trajseg_db.core.settings import duration_s, number, whole_number


class DbSmot(Competitor):
    settings: ClassVar = {
        "min_turn_deg": number(0, 180),
        "tolerance": whole_number(0, 1_000_000),
        "min_duration": duration_s,
    }
    trial_factors: ClassVar = {
        "min_turn_deg": (1, 1 / 3, 2, 3),
        "tolerance": (1, 0, 4),
        "min_duration_s": (1, 0.25, 4),
    }
    reads_features = False
    own_labels = ("stop", "move")

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        return {"min_turn_deg": 30, "tolerance": 2, "min_duration_s": default_stop_s(fixes)}

    def cut(self, fixes: Fixes) -> Segments:
        """A stop is a run of turning fixes, with at most `tolerance` others in a row between them."""
        xyz = unit_vectors(fixes.lon, fixes.lat)
        turning = np.flatnonzero(motion(fixes, xyz).turn >= self.values["min_turn_deg"])
        is_far = np.diff(turning, prepend=0) - 1 > self.values["tolerance"]
        runs = run_bounds(fixes.stretch[turning], np.cumsum(is_far))
        first, last = turning[runs[:-1]], turning[runs[1:] - 1]
        is_stop = fixes.time[last] - fixes.time[first] >= self.min_time
        return stops_and_moves(fixes, xyz, (first[is_stop], last[is_stop] + 1), are_stays=False)

    @property
    def margin(self) -> int:
        return super().margin + 2 * int(self.values["tolerance"])
