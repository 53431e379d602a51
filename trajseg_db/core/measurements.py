"""Whether a numeric column measures something, going by how it moves along the tracks."""

from dataclasses import dataclass

import numpy as np

from trajseg_db.core.arrays import Floats, Ints

VARYING_SHARE = 0.02  # of the tracks; more than none, since a ship's length is corrected now and then
# A counter goes up or down by one in most steps. One that tracks share rises by whole numbers in nearly all.
COUNTING_SHARE, RISING_SHARE = 0.9, 0.99
ENOUGH_STEPS = 20


@dataclass
class Variation:
    n_steps: int = 0
    n_rising: int = 0
    n_up_by_one: int = 0
    n_down_by_one: int = 0
    n_tracks: int = 0
    n_varying_tracks: int = 0

    def add(self, values: Floats, track: Ints) -> None:
        """Fixes in order of track, then time. NaN is missing."""
        filled = ~np.isnan(values)
        values, track = values[filled], track[filled]
        within = track[1:] == track[:-1]
        step, track = np.diff(values)[within], track[1:][within]
        self.n_steps += len(step)
        self.n_rising += int(np.count_nonzero((step > 0) & (step == np.floor(step))))
        self.n_up_by_one += int(np.count_nonzero(step == 1))
        self.n_down_by_one += int(np.count_nonzero(step == -1))
        self.n_tracks += int(np.count_nonzero(np.diff(track, prepend=-1)))
        self.n_varying_tracks += int(np.count_nonzero(np.diff(track[step != 0], prepend=-1)))

    @property
    def is_measurement(self) -> bool:
        always_rises = ENOUGH_STEPS <= RISING_SHARE * self.n_steps < self.n_rising
        counts = max(self.n_up_by_one, self.n_down_by_one) > COUNTING_SHARE * self.n_steps
        return self.n_varying_tracks > VARYING_SHARE * self.n_tracks and not (always_rises or counts)
