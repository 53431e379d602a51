"""Tracks as the judges of quality read them, and the look at each fix's surroundings that they share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Bools, Floats, Ints, run_bounds
from trajseg_db.core.sphere import EARTH_RADIUS_M


class Nearby:
    """Finds the neighbours of rows that are in order of track. None lies in another track."""

    def __init__(self, track: Ints) -> None:
        bounds = run_bounds(track)
        self.first, self.last = bounds[:-1].repeat(np.diff(bounds)), bounds[1:].repeat(np.diff(bounds)) - 1
        rows = np.arange(len(track))
        self._to_end = np.minimum(rows - self.first, self.last - rows)

    def at(self, rows: Ints, offset: int) -> Ints:
        """The row so many further on, or the track's end if that comes first."""
        return (
            np.minimum(rows + offset, self.last[rows])
            if offset > 0
            else np.maximum(rows + offset, self.first[rows])
        )

    def sum(self, values: Ints | Bools, reach: int) -> Ints:
        """Over the rows up to `reach` away. Whole numbers, so that it is the same in any excerpt of the track."""
        totals = np.zeros(len(values) + 1, np.int64)
        np.cumsum(values, out=totals[1:])
        sums: Ints = np.empty(len(values), np.int64)
        sums[reach:-reach] = totals[2 * reach + 1 :] - totals[: -2 * reach - 1]
        # Near a track's ends the window is cut short.
        rows = np.flatnonzero(self._to_end < reach)
        sums[rows] = totals[self.at(rows, reach) + 1] - totals[self.at(rows, -reach)]
        return sums


@dataclass(frozen=True)
class Path:
    """Fixes in order of track, then time. Step i ends at fix i, and a track's first fix has a step of nothing."""

    track: Ints
    time: Ints
    xyz: tuple[
        Floats, Floats, Floats
    ]  # metres from the Earth's centre, where neither the poles nor 180° are special

    @classmethod
    def of(cls, track: Ints, time: Ints, lon: Floats, lat: Floats) -> "Path":
        east, north = np.radians(lon), np.radians(lat)
        from_axis = EARTH_RADIUS_M * np.cos(north)
        return cls(
            track, time, (from_axis * np.cos(east), from_axis * np.sin(east), EARTH_RADIUS_M * np.sin(north))
        )

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Ints) -> "Path":
        """Rows in their order."""
        x, y, z = self.xyz
        return (
            self
            if len(rows) == len(self)
            else Path(self.track[rows], self.time[rows], (x[rows], y[rows], z[rows]))
        )

    @cached_property
    def nearby(self) -> Nearby:
        return Nearby(self.track)

    def metres(self, a: Ints, b: Ints) -> Floats:
        """In a straight line."""
        x, y, z = (axis[a] - axis[b] for axis in self.xyz)
        return np.sqrt(x * x + y * y + z * z)

    def seconds(self, a: Ints, b: Ints) -> Floats:
        """A microsecond at least, so that a speed is never undefined."""
        seconds: Floats = np.abs(self.time[a] - self.time[b]).clip(1) / MICROSECONDS
        return seconds

    def metres_back(self, n_fixes: int) -> Floats:
        """From each fix to the one so many before it. Zero if its track has none."""
        x, y, z = (axis[n_fixes:] - axis[:-n_fixes] for axis in self.xyz)
        metres = np.zeros(len(self))
        metres[n_fixes:] = np.sqrt(x * x + y * y + z * z) * (self.track[n_fixes:] == self.track[:-n_fixes])
        return metres

    @cached_property
    def step_m(self) -> Floats:
        return self.metres_back(1)

    @cached_property
    def step_s(self) -> Floats:
        seconds: Floats = np.diff(self.time, prepend=self.time[:1]).clip(1) / MICROSECONDS
        return seconds

    @cached_property
    def step_mps(self) -> Floats:
        return self.step_m / self.step_s

    @cached_property
    def scatter_m(self) -> Floats:
        """How far each fix is from where its neighbours put it, less the part of that which is their own error."""
        step_in, step_out = self.step_s, np.roll(self.step_s, -1)
        share = step_in / (step_in + step_out)
        x, y, z = (axis - (1 - share) * np.roll(axis, 1) - share * np.roll(axis, -1) for axis in self.xyz)
        return np.sqrt((x * x + y * y + z * z) / (1 + share**2 + (1 - share) ** 2))
