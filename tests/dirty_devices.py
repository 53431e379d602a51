"""Simulated devices with the faults of real ones, each following an itinerary that is known.

Times are seconds from START. Positions are complex numbers: metres east, and metres north times 1j.
Nothing here comes from trajseg, so that it can judge trajseg.
"""

import zlib
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

START = np.datetime64("2024-05-06T06:00", "us")
HOME_LON, HOME_LAT, METRES_PER_DEGREE = 9.0, 48.0, 111_195
MINUTE, HOUR = 60, 3600
# A device shows a stay by this many fixes in it, and an errand by a fix this far from the place.
FIXES_TO_SHOW, ERRAND_TO_SHOW_M = 3, 250
# By class: its share of a diving animal's fixes, and the scale of its error in metres.
ARGOS = {
    "3": (0.05, 200),
    "2": (0.08, 350),
    "1": (0.12, 700),
    "0": (0.1, 2000),
    "A": (0.25, 1500),
    "B": (0.4, 3000),
}


class Subject(NamedTuple):
    speed_mps: float
    spacing_m: float  # between neighbouring places
    stay_s: tuple[float, float]
    winding: float  # of the heading, in radians
    errands: float = 0  # the share of trips that turn round and come straight back
    halts: float = 0  # on a trip, as at traffic lights
    n_stays: int = 14


WALKER = Subject(1.4, 900, (15 * MINUTE, 3 * HOUR), 0.5, errands=0.2, halts=1)
RUNNER = Subject(3, 900, (15 * MINUTE, 30 * MINUTE), 0.5, errands=0.2, halts=1, n_stays=6)
DRIVER = Subject(13, 5000, (15 * MINUTE, 5 * HOUR), 0.5, errands=0.2, halts=3)
BOAT = Subject(4.5, 25_000, (1.5 * HOUR, 10 * HOUR), 0.3, n_stays=10)
FOX = Subject(0.6, 2500, (HOUR, 9 * HOUR), 0.6)
SEAL = Subject(1.1, 60_000, (14 * HOUR, 60 * HOUR), 0.3, n_stays=10)


class Simulated(NamedTuple):
    fixes: pl.DataFrame
    stays: np.ndarray  # rows of start and end
    faint_stays: np.ndarray  # real, but with too few fixes to demand that they be found
    distance_m: float


@dataclass
class Itinerary:
    time: np.ndarray
    position: np.ndarray
    stays: np.ndarray

    def at(self, time):
        return np.interp(time, self.time, self.position)

    def every(self, step_s):
        return np.arange(0, self.time[-1], step_s)

    def stay_at(self, time):
        """The index of the stay at each time, or -1 on a trip."""
        index = np.searchsorted(self.stays[:, 0], time, "right") - 1
        return np.where(time <= self.stays[index, 1], index, -1)


def _normal(rng, n):
    return rng.normal(size=n) + 1j * rng.normal(size=n)


def _direction(rng, n=None):
    return np.exp(2j * np.pi * rng.random(n))


def _drift(rng, time, memory_s):
    """Noise of unit size on each axis, which forgets its past over `memory_s`."""
    noise = _normal(rng, len(time))
    for i, kept in enumerate(np.exp(-np.diff(time) / memory_s), 1):
        noise[i] = kept * noise[i - 1] + np.sqrt(1 - kept**2) * noise[i]
    return noise


def _route(rng, subject, start, end, n_steps=40):
    steps = np.exp(1j * subject.winding * _drift(rng, np.arange(n_steps), 6).real)
    return start + (end - start) * steps.cumsum() / steps.sum()


def itinerary(rng, subject):
    # Home is in the middle. The others ring it, so that no two places can be taken for one.
    angles = 2 * np.pi * (np.arange(4) + rng.uniform(-0.2, 0.2, 4)) / 4
    places = np.append(0, subject.spacing_m * rng.uniform(0.7, 1.8, 4) * np.exp(1j * angles))
    time, position, stays, here = [0.0], [0j], [], 0
    while True:
        stays.append((time[-1], time[-1] + np.exp(rng.uniform(*np.log(subject.stay_s)))))
        time.append(stays[-1][1])
        position.append(places[here])
        if len(stays) == subject.n_stays:
            return Itinerary(np.array(time), np.array(position), np.array(stays))
        start = places[here]
        if rng.random() < subject.errands:
            turn = start + subject.spacing_m * rng.uniform(0.35, 0.6) * _direction(rng)
            out = _route(rng, subject, start, turn)
            route = np.concatenate((out, out[-2::-1], [start]))
        else:
            here = 0 if here and rng.random() < 0.5 else (here + rng.integers(1, 5)) % 5
            route = _route(rng, subject, start, places[here])
        speeds = subject.speed_mps * np.exp(0.25 * _drift(rng, np.arange(len(route)), 8).real)
        for point, speed in zip(route, speeds, strict=True):
            time.append(time[-1] + abs(point - position[-1]) / speed)
            position.append(point)
            if rng.random() < subject.halts / len(route):
                time.append(time[-1] + rng.uniform(10, 70))
                position.append(point)


def _gps(rng, truth, time, white_m=2, drift_m=4):
    return truth.at(time) + white_m * _normal(rng, len(time)) + drift_m * _drift(rng, time, 2 * MINUTE)


def _spells(rng, time, every_s, length_s):
    """Marks the fixes that fall in spells of trouble, which begin at random."""
    starts = rng.uniform(0, time[-1], rng.poisson(time[-1] / every_s))
    ends = starts + rng.uniform(*length_s, len(starts))
    return ((time[:, None] >= starts) & (time[:, None] < ends)).any(axis=1)


def _indoors(rng, truth, time):
    stay = truth.stay_at(time)
    return (stay >= 0) & (rng.random(len(truth.stays)) < 0.7)[stay]


# Each device returns the times of its fixes, their positions, and further columns.


def steady(rng, truth, step_s, white_m=2, drift_m=4):
    time = truth.every(step_s)
    return time, _gps(rng, truth, time, white_m, drift_m), {}


def indoor(rng, truth, step_s, with_accuracy):
    time = truth.every(step_s)
    inside = _indoors(rng, truth, time)
    size = np.where(inside, 18, 5) * np.exp(0.3 * _drift(rng, time, 10 * MINUTE).real)
    stray = inside & (rng.random(len(time)) < 0.04)
    size[stray] = rng.uniform(60, 250, stray.sum())
    error = size * (0.6 * _normal(rng, len(time)) + 0.8 * _drift(rng, time, 3 * MINUTE))
    # A phone gives a 68% radius. It is only a guess, and some stray fixes claim to be good.
    claimed = np.where(stray & (rng.random(len(time)) < 0.25), 18, size)
    accuracy = np.round(1.5 * claimed * rng.lognormal(0, 0.3, len(time)))
    return time, truth.at(time) + error, {"accuracy": accuracy} if with_accuracy else {}


def outliers(rng, truth, step_s):
    time, position, _ = steady(rng, truth, step_s)
    wild = rng.random(len(time)) < 0.015
    position[wild] += 10 ** rng.uniform(2.5, 4.7, wild.sum()) * _direction(rng, wild.sum())
    return time, position, {}


def cell_mast(rng, truth):
    """For a few minutes at a time, the phone gives the position of the nearest mast."""
    time, position, _ = steady(rng, truth, MINUTE, white_m=6, drift_m=8)
    places = np.unique(truth.at(truth.stays.mean(axis=1)).round())
    masts = places + rng.uniform(400, 1500, len(places)) * _direction(rng, len(places))
    lost = _spells(rng, time, 45 * MINUTE, (MINUTE, 3 * MINUTE)) & _indoors(rng, truth, time)
    position[lost] = masts[np.abs(position[lost, None] - masts).argmin(axis=1)]
    return time, position, {}


def repeats(rng, truth):
    """With no fix, under a roof or in a tunnel, the tracker sends its last position again."""
    time, position, _ = steady(rng, truth, 30)
    roofed = _indoors(rng, truth, time)
    finding_sky = np.convolve(roofed, np.ones(3))[: len(time)] > 0
    lost = finding_sky | _spells(rng, time, 30 * MINUTE, (MINUTE, 3 * MINUTE))
    return time, position[np.maximum.accumulate(np.where(lost, 0, np.arange(len(time))))], {}


def silent_when_still(rng, truth):
    """It sleeps two minutes after it stops. On waking it needs a while to find itself, at first badly."""
    time, position, _ = steady(rng, truth, 15)
    awake = np.ones(len(time), bool)
    for start, end in truth.stays:
        first_fix = end + rng.uniform(20, 90)
        awake &= (time < start + 2 * MINUTE) | (time >= first_fix)
        cold = time >= first_fix
        position[cold] += 40 * _normal(rng, 1) * np.exp((first_fix - time[cold]) / 20)
    awake[-1] = True  # It wakes when its owner reads it out. Nothing else would show the last stay.
    return time[awake], position[awake], {}


def duty_cycle(rng, truth, step_s, on_s, period_s):
    time = truth.every(step_s)
    time = time[time % period_s < on_s]
    return time, _gps(rng, truth, time, drift_m=7), {}


def rate_change(rng, truth):
    steps = rng.permutation([10, 60, 300])
    borders = truth.time[-1] * np.array([0, *np.cumsum(np.where(steps == 10, 0.2, 0.4))])
    time = np.concatenate(list(map(np.arange, borders[:-1].round(), borders[1:].round(), steps)))
    return time, _gps(rng, truth, time), {}


def second_device(rng, truth):
    """A tablet that stays at home reports under the phone's id. The truth is the phone's."""
    time, position, _ = steady(rng, truth, MINUTE)
    tablet = truth.every(4 * MINUTE)[:-1]
    tablet += rng.integers(5, 55, len(tablet))
    order = np.argsort(time := np.append(time, tablet))
    return time[order], np.append(position, 10 * _normal(rng, len(tablet)))[order], {}


def argos(rng, truth):
    """Satellites pass at uneven times, and most passes give a poor fix. Errors are wider east to west."""
    time = np.cumsum(2 * MINUTE + rng.gamma(0.9, HOUR, int(truth.time[-1] / HOUR * 2))).round()
    time = time[time < truth.time[-1]]
    share, scale_m = np.transpose(list(ARGOS.values()))
    grade = rng.choice(len(ARGOS), len(time), p=share)
    error = scale_m[grade] * _normal(rng, len(time)) / np.sqrt(rng.chisquare(3, len(time)) / 3)
    return time, truth.at(time) + error.real + 0.6j * error.imag, {"lc": np.array(list(ARGOS))[grade]}


DEVICES = {
    "clean car, 30 s": (DRIVER, partial(steady, step_s=30, white_m=1, drift_m=1)),
    "clean collar, 5 min": (FOX, partial(steady, step_s=300)),
    "jitter, 1 s": (RUNNER, partial(steady, step_s=1, white_m=1, drift_m=5)),
    "white jitter, 15 s": (WALKER, partial(steady, step_s=15, white_m=8, drift_m=0)),
    "drifting jitter, 60 s": (WALKER, partial(steady, step_s=60, white_m=5, drift_m=15)),
    "indoors, 30 s": (WALKER, partial(indoor, step_s=30, with_accuracy=False)),
    "indoors with accuracy, 60 s": (DRIVER, partial(indoor, step_s=60, with_accuracy=True)),
    "outliers": (BOAT, partial(outliers, step_s=120)),
    "cell mast": (DRIVER, cell_mast),
    "repeated position": (DRIVER, repeats),
    "silent when still": (DRIVER, silent_when_still),
    "bursts": (FOX, partial(duty_cycle, step_s=1, on_s=8, period_s=15 * MINUTE)),
    "duty cycle": (BOAT, partial(duty_cycle, step_s=60, on_s=10 * MINUTE, period_s=30 * MINUTE)),
    "change of rate": (DRIVER, rate_change),
    "second device": (DRIVER, second_device),
    "Argos": (SEAL, argos),
}


def _stays_shown(truth, time):
    """The stays that fixes at these times could show, and the others."""
    stays = [list(truth.stays[0])]
    for start, end in truth.stays[1:]:
        left = stays[-1][1]
        away = truth.at(np.append(time[(time > left) & (time < start)], start)) - truth.at(left)
        if np.abs(away).max() < ERRAND_TO_SHOW_M:
            stays[-1][1] = end
        else:
            stays.append([start, end])
    stays = np.array(stays)
    shown = np.diff(np.searchsorted(time, stays)).ravel() >= FIXES_TO_SHOW
    return stays[shown], stays[~shown]


def simulate(device: str, seed: int = 0) -> Simulated:
    """One trajectory, named after the device. A device's numbers do not depend on the others."""
    rng = np.random.default_rng([seed, zlib.crc32(device.encode())])
    subject, observe = DEVICES[device]
    truth = itinerary(rng, subject)
    time, position, columns = observe(rng, truth)
    lat = HOME_LAT + position.imag / METRES_PER_DEGREE
    lon = HOME_LON + position.real / METRES_PER_DEGREE / np.cos(np.radians(lat))
    clock = pl.Series(START + time.astype("timedelta64[s]")).dt.replace_time_zone("UTC")
    fixes = pl.DataFrame({"trajectory": device, "time": clock, "lon": lon, "lat": lat, **columns})
    return Simulated(fixes, *_stays_shown(truth, time), float(np.abs(np.diff(truth.position)).sum()))


class Errors(NamedTuple):
    missed: np.ndarray
    spurious: np.ndarray

    @property
    def total(self) -> int:
        return len(self.missed) + len(self.spurious)


def stay_errors(simulated: Simulated, found) -> Errors:
    """`found` has rows of start and end. Two stays match if they share more than half of each.

    So no stay has two matches: a split leaves a spurious piece, and a merger a missed stay.
    """
    found = np.reshape(found, (-1, 2))

    def shared(stays):
        return np.minimum(stays[:, 1:], found[:, 1]) - np.maximum(stays[:, :1], found[:, 0])

    true, lengths = simulated.stays, found[:, 1] - found[:, 0]
    matches = 2 * shared(true) > np.maximum(np.diff(true), lengths)
    excused = (2 * shared(simulated.faint_stays) > lengths).any(axis=0)
    return Errors(true[~matches.any(axis=1)], found[~matches.any(axis=0) & ~excused])
