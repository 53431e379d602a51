"""The fixes that the page draws: all the good ones, or evenly thinned, read in batches of bounded size."""

import math
from dataclasses import dataclass

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints, owners, run_bounds
from trajseg_db.core.segmenter import Json
from trajseg_db.core.sphere import distance_m
from trajseg_db.db.batches import batches
from trajseg_db.db.fixes import read_stretches
from trajseg_db.db.points import PIECE_POINTS, Ranges, read_points
from trajseg_db.db.session import Session
from trajseg_db.outputs.report.contents import PageTracks
from trajseg_db.outputs.report.packing import pack

MOST_FIXES = 1_000_000


@dataclass(frozen=True)
class Sample:
    """Fixes in order of track, then time."""

    stride: int  # one fix in this many is kept
    track: Ints
    time: Ints
    lon: Floats
    lat: Floats
    path_m: Floats  # from the fix before, along the fixes left out; NaN after a gap and at a track's start

    @property
    def columns(self) -> tuple[Ints, Ints, Floats, Floats, Floats]:
        return self.track, self.time, self.lon, self.lat, self.path_m

    @property
    def can_be_thinned(self) -> bool:
        return bool(np.bincount(self.track).max(initial=0) > 2)

    def thinned(self, stride: int) -> "Sample":
        """Every track keeps its first and its last fix."""
        if stride == 1 or not len(self.time):
            return self
        bounds = run_bounds(self.track)
        is_kept = (np.arange(len(self.time)) - bounds[owners(bounds)]) % stride == 0
        is_kept[bounds[1:] - 1] = True
        rows = np.flatnonzero(is_kept)
        path_m = np.add.reduceat(self.path_m, np.append(0, rows[:-1] + 1))
        return Sample(
            self.stride * stride, self.track[rows], self.time[rows], self.lon[rows], self.lat[rows], path_m
        )

    def packed(self) -> Json:
        """Positions in millionths of a degree. Speeds on a scale of 1% steps, or 0 where there is none."""
        seconds = np.maximum(np.diff(self.time, prepend=0), 1) / MICROSECONDS
        return {
            "stride": self.stride,
            "track": pack(self.track, as_steps=True),
            "time": pack(self.time, as_steps=True),
            "lon": pack(self.lon * 1e6, as_steps=True),
            "lat": pack(self.lat * 1e6, as_steps=True),
            "speed": pack(np.nan_to_num(1 + 100 * np.log1p(10 * self.path_m / seconds))),
        }


def read_sample(session: Session, chosen: PageTracks) -> Sample:
    stride = max(1, math.ceil(chosen.n_points.sum() / MOST_FIXES))
    # A piece of a long track is read from the last fix of the one before, so that no step is lost.
    parts = [
        _read(session, chosen, tracks, ranges._replace(first=ranges.first - 1)).thinned(stride)
        for tracks, ranges in batches(session, chosen.dataset_id, chosen.ids, chosen.n_points, PIECE_POINTS)
    ]
    track, time, *rest = map(np.concatenate, zip(*(part.columns for part in parts), strict=True))
    is_new = np.ones(len(time), np.bool_)
    is_new[1:] = (track[1:] != track[:-1]) | (time[1:] != time[:-1])
    return Sample(stride, *(column[is_new] for column in (track, time, *rest)))


def _read(session: Session, chosen: PageTracks, tracks: Ints, ranges: Ranges) -> Sample:
    points = read_points(session, chosen.dataset_id, ranges)
    is_good = ~points.is_outlier
    track, time = tracks[points.range[is_good]], points.time[is_good]
    lon, lat = points.lon[is_good], points.lat[is_good]
    is_step = np.diff(read_stretches(session, ranges, points)[is_good]) == 0
    path_m = np.full(len(time), np.nan)
    path_m[1:] = np.where(is_step, distance_m(lon[:-1], lat[:-1], lon[1:], lat[1:]), np.nan)
    return Sample(1, track, time, lon, lat, path_m)
