"""DB-SMoT: a stop is where the track keeps turning."""

from typing import ClassVar

import numpy as np

from trajseg_db.core.arrays import Bools, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.features import motion, unit_vectors
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.methods.competitor import Competitor, Values
from trajseg_db.core.methods.stops import default_stop_s, stops_and_moves
from trajseg_db.core.segmenter import Segments
from trajseg_db.core.settings import duration_s, number, whole_number


@kernel
def _find_turning(time: Ints, stretch: Ints, turns: Bools, tolerance: int, min_time: int) -> Ints:
    """Rows of start and end: runs of turning fixes, with at most `tolerance` others in a row between them."""
    stops, count = np.empty((len(time) // 2, 2), np.int64), 0
    first = last = -1
    for i in range(len(time)):
        if not turns[i]:
            continue
        if last < 0 or i - last - 1 > tolerance or stretch[i] != stretch[last]:
            first = i
        last = i
        if time[last] - time[first] >= min_time:
            count += count == 0 or stops[count - 1, 0] != first
            stops[count - 1, 0], stops[count - 1, 1] = first, last + 1
    return stops[:count]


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
    heeds_examples = reads_features = False
    own_labels = ("stop", "move")

    @classmethod
    def defaults(cls, fixes: Fixes) -> Values:
        return {"min_turn_deg": 30, "tolerance": 2, "min_duration_s": default_stop_s(fixes)}

    def cut(self, fixes: Fixes) -> Segments:
        xyz = unit_vectors(fixes.lon, fixes.lat)
        turns = motion(fixes, xyz).turn >= self.values["min_turn_deg"]
        stops = _find_turning(fixes.time, fixes.stretch, turns, int(self.values["tolerance"]), self.min_time)
        return stops_and_moves(fixes, xyz, stops, are_stays=False)

    @property
    def margin(self) -> int:
        return super().margin + 2 * int(self.values["tolerance"])
