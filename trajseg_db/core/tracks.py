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
    speeds = cleaning.step_speeds(time, lon, lat)
    speed_limit = cleaning.default_max_speed(speeds, bounds)[owner]
    if max_speed_mps is not None:
        speed_limit[:] = max_speed_mps
    return Fixes(
        time=time,
        lon=lon,
        lat=lat,
        track=track,
        stretch=stretch_numbers(track, time, max_gap or cleaning.default_max_gap(time, bounds)[owner]),
        known=np.full(len(time), NO_LABEL) if known is None else known,
        bridgeable=np.full(len(time), max_gap is None),
        is_outlier=cleaning.find_spikes(time, lon, lat, track, speeds, speed_limit),
        columns=columns or {},
    )
