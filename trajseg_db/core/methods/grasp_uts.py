"""GRASP-UTS: fixes should be like their segment's landmark, and landmarks unlike their neighbours."""

from typing import ClassVar

import numpy as np

from trajseg_db.core.arrays import Ints
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.landmarks import segments_from, typical_segment_s
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.search import unsupervised_grasp, windows
from trajseg_db.core.segmenter import Segments
from trajseg_db.core.settings import duration_s, number, whole_number


class GraspUts(Competitor):
    settings: ClassVar = {
        "min_duration": duration_s,
        "alpha": number(0, 1),
        "iterations": whole_number(1, 100_000),
        "seed": whole_number(0),
    }
    trial_factors: ClassVar = {"min_duration_s": (1, 0.25, 0.5, 2)}
    scales_to_unit_range = True

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        return {"min_duration_s": typical_segment_s(fixes) / 4, "alpha": 0.3, "iterations": 10, "seed": 0}

    @property
    def reach(self) -> int:
        return windows.reach_for(2 * self.values["min_duration_s"] / self.step_s)

    def cut(self, fixes: Fixes) -> Segments:
        # New data can leave the range that training saw, and the cost needs bounded distances.
        points = np.clip(self.scaler.points(fixes), 0, 1)
        options = self.min_time, self.values["alpha"], int(self.values["iterations"])

        def search(start: int, end: int, seed: int) -> tuple[Ints, Ints]:
            starts, _ = unsupervised_grasp.search(points[start:end], fixes.time[start:end], *options, seed)
            return starts, np.full(len(starts), NO_LABEL)

        start, label = windows.search_in_windows(fixes, search, self.reach, int(self.values["seed"]))
        return segments_from(points, windows.merge_short_segments(fixes, start, self.min_time), label)

    @property
    def margin(self) -> int:
        return windows.MARGIN_REACHES * self.reach
