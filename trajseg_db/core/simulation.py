"""Simulated fishing boats, for the demo, the tests and the benchmarks. None of it is real data."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Floats, Ints, offsets
from trajseg_db.core.sphere import EARTH_RADIUS_M

LABELS = ("fishing", "in port", "steaming")
FISHING, IN_PORT, STEAMING = range(3)
START_US = 1_717_200_000 * MICROSECONDS  # 1 June 2024
# Harbours round the Bay of Biscay, each with the bearing of the open sea.
PORTS = (
    (-4.28, 47.79, 215),
    (-2.51, 47.35, 240),
    (-1.80, 46.49, 255),
    (-1.67, 43.40, 315),
    (-3.78, 43.46, 0),
)
POSITION_NOISE_M = 8
LEG_MINUTES = np.array([150, 240, 35])  # by label
TURN_RADIANS = np.array([0.3, 0, 0.03])  # by label: the standard deviation of a minute's turn
FISHING_MPS, STEAMING_MPS = 1.8, 4.2


class Simulated(NamedTuple):
    track: Ints
    time: Ints  # microseconds since 1970
    lon: Floats
    lat: Floats
    label: Ints  # an index into LABELS


def _trip(random: np.random.Generator, seaward: float, step_s: float) -> tuple[Floats, Ints]:
    """A rest in port, a run out, some hauls with short runs between, and the run home; in metres from port."""
    hauls = random.integers(1, 4)
    legs = np.array([IN_PORT, *(STEAMING, FISHING) * hauls])
    minutes = random.uniform(0.5, 1.5, len(legs)) * LEG_MINUTES[legs]
    minutes[1] *= 4  # the run out
    sizes = np.maximum(minutes * 60 // step_s, 2).astype(np.int64)
    label = legs.repeat(sizes)
    cruise = random.normal(STEAMING_MPS, 0.4)
    speed = np.array([FISHING_MPS, 0, cruise])[label] * random.lognormal(0, 0.3, len(label))
    wander = random.normal(0, np.sqrt(step_s / 60), len(label)) * TURN_RADIANS[label]
    drift = wander.cumsum()
    heading = (seaward + random.normal(0, 0.35, len(legs)) - drift[offsets(sizes)[:-1]]).repeat(sizes) + drift
    out = (speed * step_s * np.array([np.sin(heading), np.cos(heading)])).cumsum(axis=1)
    home = random.lognormal(0, 0.3, int(np.hypot(*out[:, -1]) / cruise / step_s) + 1).cumsum()
    path = np.hstack((out, out[:, -1:] * (1 - home / home[-1])))
    return path, np.append(label, np.full(len(home), STEAMING))


def simulate(n_tracks: int, fixes_per_track: int, seed: int = 0, step_s: float = 60) -> Simulated:
    """Boats that rest in port, steam out, fish and return. A longer track begins as the shorter one does."""
    tracks = []
    for track in range(n_tracks):
        random = np.random.default_rng((seed, track))
        lon, lat, seaward = PORTS[track % len(PORTS)]
        skipped = int(random.integers(200))
        paths, labels = [], []
        size = 0
        while size < skipped + fixes_per_track:
            path, label = _trip(random, np.radians(seaward), step_s)
            paths.append(path + random.normal(0, POSITION_NOISE_M, path.shape))
            labels.append(label)
            size += len(label)
        rows = slice(skipped, skipped + fixes_per_track)
        east, north = np.degrees(np.hstack(paths)[:, rows] / EARTH_RADIUS_M)
        time = START_US + np.arange(fixes_per_track) * int(step_s * MICROSECONDS)
        positions = (lon + east / np.cos(np.radians(lat)), lat + north)
        tracks.append((np.full(fixes_per_track, track), time, *positions, np.concatenate(labels)[rows]))
    return Simulated._make(np.concatenate(columns) for columns in zip(*tracks, strict=True))
