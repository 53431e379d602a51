"""Plain arrays to Fixes, with the defaults that an import would choose."""

from collections.abc import Mapping

import numpy as np

from trajseg_db.core import cleaning
from trajseg_db.core.arrays import Floats, Ints, owners, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes, stretch_numbers


def make_fixes(
    time: Ints,
    lon: Floats,
    lat: Floats,
    track: Ints | None = None,
    known: Ints | None = None,
    columns: Mapping[str, Floats] | None = None,
    max_gap: int | None = None,
    max_speed_mps: float | None = None,
) -> Fixes:
    """The arrays are in order of track, then time. `time` and `max_gap` are in microseconds."""
    track = np.zeros(len(time), np.int64) if track is None else track
    bounds = run_bounds(track)
    owner = owners(bounds)
    limits = np.full(len(bounds) - 1, max_gap or 0), np.full(len(bounds) - 1, max_speed_mps or 0.0)
    found = cleaning.examine(owner, time, lon, lat, np.zeros(len(time), np.bool_), *limits)
    return Fixes(
        time=time,
        lon=lon,
        lat=lat,
        track=track,
        stretch=stretch_numbers(track, time, found.max_gap[owner]),
        known=np.full(len(time), NO_LABEL) if known is None else known,
        bridgeable=np.full(len(time), max_gap is None),
        is_outlier=found.is_spike,
        columns=columns or {},
    )
