"""Plain arrays to Fixes, judged as an import would judge them."""

from collections.abc import Mapping

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints, owners, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes, stretch_numbers
from trajseg_db.core.quality import noise
from trajseg_db.core.quality.judging import Limits, RawFixes, judge
from trajseg_db.core.quality.silences import are_scheduled


def make_fixes(
    time: Ints,
    lon: Floats,
    lat: Floats,
    track: Ints | None = None,
    known: Ints | None = None,
    columns: Mapping[str, Floats] | None = None,
    max_gap: int | None = None,
    max_speed_mps: float | None = None,
    error_m: Floats | None = None,
) -> Fixes:
    """The arrays are in order of track, then time. `time` and `max_gap` are in microseconds."""
    track = np.zeros(len(time), np.int64) if track is None else track
    raw = RawFixes(owners(run_bounds(track)), time, lon, lat, np.zeros(len(time), np.bool_), error_m)
    found, _ = judge(raw, Limits(max_gap and max_gap / MICROSECONDS, max_speed_mps))
    ends = np.flatnonzero(found.ends_silence)
    if not max_gap:
        ends = ends[~are_scheduled(raw.track[ends], time[ends - 1], time[ends])]
    return Fixes(
        time=time,
        lon=found.lon,
        lat=found.lat,
        track=track,
        stretch=stretch_numbers(track, np.append(ends, np.flatnonzero(found.ends_jump))),
        known=np.full(len(time), NO_LABEL) if known is None else known,
        bridgeable=found.is_bridgeable,
        is_outlier=found.is_spike,
        noise_m=noise.from_level(found.noise_level),
        columns=columns or {},
    )
