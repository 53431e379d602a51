"""What a segmenter reads: the fixes of many tracks, in flat arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Bools, Floats, Ints, owners, run_bounds

NO_LABEL = -1
MOTION_FEATURES = ("speed", "turn", "acceleration", "step")  # no column may have one of these names


@dataclass(frozen=True)
class Fixes:
    """Fixes in order of track, then time. Every array has one element a fix.

    A stretch is a run of one track's fixes with no gap in it.
    """

    time: Ints  # microseconds since 1970 UTC, strictly increasing within a track
    lon: Floats
    lat: Floats
    track: Ints  # any number that tells the tracks apart; no result may depend on its value
    stretch: Ints  # likewise for stretches; it changes wherever `track` does
    known: Ints  # the label that an example gives the fix, as an index, or NO_LABEL
    bridgeable: Bools  # whether a silence ends at this fix, over which a stay may reach
    is_outlier: Bools  # segmenters never see these: they get `without_outliers()`
    noise_m: Floats  # how far positions scatter here: a standard deviation along each axis
    columns: Mapping[str, Floats] = field(default_factory=dict)  # measurements, NaN where missing
    angles: frozenset[str] = frozenset()  # the columns that are degrees on a circle

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def bounds(self) -> Ints:
        """Stretch i is bounds[i]:bounds[i + 1]."""
        return run_bounds(self.stretch)

    @property
    def track_bounds(self) -> Ints:
        return run_bounds(self.track)

    @property
    def known_labels(self) -> Ints:
        """The labels that have examples here."""
        return np.unique(self.known[self.known != NO_LABEL])

    @property
    def typical_step_s(self) -> float:
        return self._step_quantile_s(0.5)

    @property
    def short_step_s(self) -> float:
        """Dividing a duration by this gives a generous count of its fixes."""
        return self._step_quantile_s(0.1)

    def _step_quantile_s(self, quantile: float) -> float:
        """A quantile of the time between fixes, gaps aside. One second if there is no step at all."""
        steps = np.diff(self.time)[np.diff(self.stretch) == 0]
        return float(np.quantile(steps, quantile, method="lower")) / MICROSECONDS if len(steps) else 1.0

    def take(self, rows: Ints | Bools | slice) -> Self:
        """The chosen fixes, which must stay in order. They keep their tracks and stretches."""
        return replace(
            self,
            time=self.time[rows],
            lon=self.lon[rows],
            lat=self.lat[rows],
            track=self.track[rows],
            stretch=self.stretch[rows],
            known=self.known[rows],
            bridgeable=self.bridgeable[rows],
            is_outlier=self.is_outlier[rows],
            noise_m=self.noise_m[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
        )

    def take_as_stretches(self, rows: Ints) -> Self:
        """As `take`, but with a gap, which no stay may bridge, wherever fixes are left out."""
        stretch = owners(run_bounds(self.stretch[rows], rows - np.arange(len(rows))))
        return replace(self.take(rows), stretch=stretch, bridgeable=np.zeros(len(rows), np.bool_))

    def without_outliers(self) -> Self:
        return self.take(~self.is_outlier) if self.is_outlier.any() else self

    def without_examples(self) -> Self:
        return replace(self, known=np.full(len(self), NO_LABEL))


def stretch_numbers(track: Ints, after_gaps: Ints) -> Ints:
    """Number the stretches, given the fixes at which a gap ends."""
    starts = np.ones(len(track), np.bool_)
    starts[1:] = track[1:] != track[:-1]
    starts[after_gaps] = True
    return np.cumsum(starts, dtype=np.int64)
