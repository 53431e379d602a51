"""Outliers are excursions: the track jumps away, and soon jumps back to go on where it was.

That is how a spike looks, a stray fix indoors, a bounce to a cell mast, and a second device under the same id.
A real errand gets to its far end step by step.
"""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Bools, Floats, Ints, expand_ranges
from trajseg_db.core.quality.noise import typical_nearby
from trajseg_db.core.quality.path import Path

# No step is impossible below the speed of a fast car, nor below twice that at which the track travels nearby.
CAR_MPS, TRAVEL_FACTOR, TRAVEL_FIXES = 50.0, 2, 16
TRAVEL_STEPS, STRAIGHT = 3, 0.7  # travel gains this share of the way along so many steps
CONTRAST = 3  # a jump is this many times as fast as the track beside it, and as long as the way past it
JITTER_M, SHORTEST_STRAY_M = 30, 100
WIDEST_JITTER, WIDEST_JITTER_M = 6, 400  # times the typical scatter, and at most for an impossible step
# A drive there and back fits between sparse fixes but not between frequent ones, so this speed rises with the step.
BRISK_STEPS_S, BRISK_MPS = (60, 300), (15.0, CAR_MPS)
LONGEST_SPIKE, LONGEST_EXCURSION = 3, 24  # fixes
STRAY_S, BOUNCE_S = (
    300,
    1800,
)  # how long a slower excursion of one fix may take, and one to a mast or another device
# After a long silence any place can be reached, so for a gross detour one impossible step is enough.
GROSS_DETOUR, GROSS_STEP_M = 20, 1e5
LEAP_M, SOUND_MPS = 5000, 340
FAR_M, FAR_MPS = 2e6, 12.5  # no car keeps that up for days
VOTERS = 32  # fixes on each side that tell the track from the excursion
CLEAR_MAJORITY = 1.7
RECURRENT = 4  # so many excursions along one path, among the voters, are a second source
# Between equal sources the one further in this direction is kept, so that the choice is the same all along.
TIE_BREAK = (0.48, 0.36, 0.8)


class Outliers(NamedTuple):
    is_outlier: Bools
    is_second_source: Bools


def speed_limits_mps(path: Path, steps: Ints, max_speed_mps: float | None) -> Floats:
    """The speed above which each of these steps is impossible."""
    if max_speed_mps or not len(steps):
        return np.full(len(steps), max_speed_mps, np.float64)
    travel_mps = np.zeros(len(steps))
    for offset in range(-TRAVEL_FIXES, TRAVEL_FIXES + 1):
        run = [path.nearby.at(steps, offset + n) for n in range(-TRAVEL_STEPS, 1)]
        is_straight = path.metres(run[0], run[-1]) >= STRAIGHT * path.step_m[run[1:]].sum(axis=0)
        is_whole = run[-1] - run[0] == TRAVEL_STEPS
        travel_mps = np.maximum(travel_mps, path.step_mps[run[1:]].min(axis=0) * (is_straight & is_whole))
    return CAR_MPS + TRAVEL_FACTOR * travel_mps


def impossible_steps(path: Path, max_speed_mps: float | None) -> Bools:
    is_impossible = path.step_mps > (max_speed_mps or CAR_MPS)
    steps = np.flatnonzero(is_impossible)
    is_impossible[steps] = path.step_mps[steps] > speed_limits_mps(path, steps, max_speed_mps)
    return is_impossible


class _Steps(NamedTuple):
    """What each step is like."""

    is_impossible: Bools
    is_brisk: Bools
    leaves_abruptly: Bools  # it is much faster than the track before it
    returns_abruptly: Bools  # likewise after it

    @property
    def is_jump(self) -> Bools:
        return self.is_impossible | self.leaves_abruptly | self.returns_abruptly


def _describe_steps(path: Path, max_speed_mps: float | None) -> _Steps:
    is_impossible = impossible_steps(path, max_speed_mps)
    if max_speed_mps:
        return _Steps(is_impossible, is_impossible, is_impossible, is_impossible)
    # Among poor fixes, a step must stand out from their scatter. Two sources in turn scatter, but not two steps apart.
    two_back_m = path.metres_back(2)
    has_neighbours = np.roll(two_back_m, -1) > 0
    scatter_m = np.minimum(path.scatter_m, np.roll(two_back_m, -1))
    jitter_m = WIDEST_JITTER * typical_nearby(path, scatter_m, has_neighbours)
    is_brisk = path.step_mps > np.interp(path.step_s, BRISK_STEPS_S, BRISK_MPS)
    # The calmer of two ways to each fix, since the one beside it may belong to another excursion.
    one_back = (path.step_m - JITTER_M).clip(0) / path.step_s
    two_back = (two_back_m - JITTER_M).clip(0) / (path.step_s + np.roll(path.step_s, 1))
    before = np.minimum(np.roll(one_back, 1), np.roll(two_back, 1))
    after = np.minimum(np.roll(one_back, -1), np.roll(two_back, -2))
    is_long = path.step_m > np.maximum(jitter_m, np.where(is_brisk, JITTER_M, SHORTEST_STRAY_M))
    return _Steps(
        is_impossible & (path.step_m > jitter_m.clip(max=WIDEST_JITTER_M)),
        is_brisk,
        is_long & (path.step_mps > CONTRAST * before),
        is_long & (path.step_mps > CONTRAST * after),
    )


def _find_excursions(path: Path, steps: _Steps) -> tuple[Ints, Ints]:
    """Half-open ranges of fixes. Each ends at the first jump that comes back near where the track left."""
    is_jump = steps.is_jump | (path.step_m > GROSS_STEP_M)
    start = np.flatnonzero(steps.is_impossible | steps.leaves_abruptly | (path.step_m > GROSS_STEP_M))
    starts, ends = [], []
    for n_fixes in range(1, LONGEST_EXCURSION + 1):
        start = start[start + n_fixes <= path.nearby.last[start]]
        tried = start[is_jump[start + n_fixes]]
        end = tried + n_fixes
        is_back = path.step_m[tried] + path.step_m[end] > CONTRAST * path.metres(tried - 1, end)
        is_back &= CONTRAST * np.minimum(path.step_m[tried], path.step_m[end]) > np.maximum(
            path.step_m[tried], path.step_m[end]
        )
        starts.append(tried[is_back])
        ends.append(end[is_back])
        start = np.setdiff1d(start, starts[-1], assume_unique=True)
    return np.concatenate(starts), np.concatenate(ends)


class _Votes(NamedTuple):
    n_on_track: Ints
    n_on_excursion: Ints
    n_returns: Ints  # of the track to the excursion's own path


def _vote(path: Path, is_jump: Bools, start: Ints, end: Ints) -> _Votes:
    """Follow both paths outward, giving each fix to the nearer one, until they meet."""
    votes = _Votes(np.full(len(start), 2), end - start, np.zeros_like(start))
    near_m = np.minimum(path.step_m[start], path.step_m[end]) / CONTRAST
    for direction, on_track, on_excursion in ((-1, start - 1, start), (1, end, end - 1)):
        fix, are_apart = on_track, np.ones(len(start), np.bool_)
        for _ in range(VOTERS):
            previous, fix = fix, path.nearby.at(fix, direction)
            are_apart &= (fix != previous) & (path.metres(on_track, on_excursion) > near_m)
            if not are_apart.any():
                break
            from_track, from_excursion = path.metres(fix, on_track), path.metres(fix, on_excursion)
            # A spike that is near neither must not lead one of them astray.
            is_wild = (
                is_jump[fix]
                & is_jump[path.nearby.at(fix, 1)]
                & (np.minimum(from_track, from_excursion) > CONTRAST * near_m)
            )
            is_away = are_apart & ~is_wild & (from_excursion < from_track)
            is_home = are_apart & ~is_wild & ~is_away
            votes.n_on_track[:] += is_home
            votes.n_on_excursion[:] += is_away
            votes.n_returns[:] += is_away & (on_excursion != previous) & (from_excursion < near_m)
            on_track, on_excursion = np.where(is_home, fix, on_track), np.where(is_away, fix, on_excursion)
    return votes


def _spread_m(path: Path, start: Ints, end: Ints) -> Floats:
    """The longest step inside each excursion."""
    inner = np.minimum(start[:, None] + np.arange(1, LONGEST_EXCURSION), end[:, None] - 1)
    spread_m: Floats = (path.step_m[inner] * (inner > start[:, None])).max(axis=1)
    return spread_m


def _are_gross(path: Path, steps: _Steps, start: Ints, end: Ints) -> Bools:
    is_gross = np.zeros(len(start), np.bool_)
    for step in (start, end):
        is_gross |= steps.is_impossible[step] & (path.step_m[step] > GROSS_STEP_M)
        # Several fixes in a far place are more likely a visit by air.
        is_gross |= (end - start == 1) & (path.step_m[step] > FAR_M) & (path.step_mps[step] > FAR_MPS)
    is_detour = path.step_m[start] + path.step_m[end] > GROSS_DETOUR * path.metres(start - 1, end)
    return is_gross & is_detour & (end - start <= LONGEST_SPIKE)


def _lone_ends(path: Path, max_speed_mps: float | None) -> Bools:
    """At a track's end there is no way back to go by, so the step must be impossible and the next two not."""
    is_impossible = impossible_steps(path, max_speed_mps)
    steps = np.flatnonzero(is_impossible & (path.step_mps > CAR_MPS))
    is_alone = path.nearby.sum(is_impossible, 2)[steps] == 1
    steps = steps[is_alone & (path.nearby.last[steps] - path.nearby.first[steps] >= LONGEST_SPIKE)]
    is_lone_end = np.zeros(len(path), np.bool_)
    is_lone_end[steps[steps - 1 == path.nearby.first[steps]] - 1] = True
    is_lone_end[steps[steps == path.nearby.last[steps]]] = True
    return is_lone_end


def _echoes(path: Path, is_outlier: Bools) -> Ints:
    """Fixes that turn aside to where outliers nearby are. Near its start, a real trip hides such a jump."""
    rows = np.flatnonzero(
        (path.nearby.sum(is_outlier, VOTERS) > 0) & ~is_outlier & (path.step_m > SHORTEST_STRAY_M)
    )
    before, after = rows - 1, path.nearby.at(rows, 1)
    shorter_m = np.minimum(path.step_m[rows], path.metres(rows, after))
    is_aside = (path.step_m[rows] + path.step_m[after] > 2 * path.metres(before, after)) & (
        shorter_m > SHORTEST_STRAY_M
    )
    rows = rows[
        is_aside & ~is_outlier[before] & ~is_outlier[after] & (path.seconds(before, after) <= BOUNCE_S)
    ]
    is_echo = np.zeros(len(rows), np.bool_)
    for offset in range(-VOTERS, VOTERS + 1):
        other = path.nearby.at(rows, offset)
        is_echo |= is_outlier[other] & (path.metres(rows, other) < JITTER_M * 2)
    return rows[is_echo]


def find_jumps(path: Path, is_contested: Bools, max_speed_mps: float | None) -> Bools:
    """The steps by which a track without its outliers passes from one source to another. No path leads across."""
    is_impossible = impossible_steps(path, max_speed_mps)
    is_gross = is_impossible & (path.step_m > GROSS_STEP_M) & (path.step_mps > CAR_MPS)
    # A receiver that has repeated a stale position leaps too, but along the way that it went.
    is_gross |= (
        is_impossible & (path.step_m > LEAP_M) & (path.step_mps > SOUND_MPS) & (np.roll(path.step_m, 1) > 0)
    )
    # A few fixes cannot show that their object is no aircraft.
    is_gross &= path.nearby.sum(~is_impossible, TRAVEL_FIXES) > TRAVEL_FIXES // 2
    return is_gross | is_impossible & is_contested


def find_outliers(path: Path, max_speed_mps: float | None) -> Outliers:
    steps = _describe_steps(path, max_speed_mps)
    start, end = _find_excursions(path, steps)
    n_fixes, away_s, spread_m = end - start, path.seconds(start - 1, end), _spread_m(path, start, end)
    is_certain = steps.is_impossible[start] & steps.is_impossible[end] | _are_gross(path, steps, start, end)
    is_abrupt = (
        steps.leaves_abruptly[start]
        & steps.returns_abruptly[end]
        & (CONTRAST * spread_m < path.step_m[start])
    )
    is_spike = steps.is_brisk[start] & steps.is_brisk[end] & (n_fixes <= LONGEST_SPIKE)
    is_stray = (n_fixes == 1) & (away_s <= STRAY_S)
    # A mast is always in exactly the same place, which a receiver's own fixes are not.
    is_bounce = (n_fixes > 1) & (spread_m == 0) & (path.step_m[start - 1] > 0) & (away_s <= BOUNCE_S)
    is_suspect = is_certain | is_abrupt & (is_spike | (away_s <= BOUNCE_S))
    is_brief = (n_fixes <= LONGEST_SPIKE) | (away_s <= BOUNCE_S)  # or else it may be a visit by air
    is_plain = (is_certain & is_brief | is_spike | is_stray | is_bounce)[is_suspect]
    start, end = start[is_suspect], end[is_suspect]

    votes = _vote(path, steps.is_jump, start, end)
    is_recurrent = votes.n_returns + 1 >= RECURRENT
    is_minority = votes.n_on_track > CLEAR_MAJORITY * votes.n_on_excursion
    is_tie = ~is_minority & (votes.n_on_excursion <= CLEAR_MAJORITY * votes.n_on_track)
    lead = sum(
        weight * (axis[start] - axis[start - 1]) for weight, axis in zip(TIE_BREAK, path.xyz, strict=True)
    )
    is_second = is_recurrent & (is_minority | is_tie & (lead < 0))
    # The track between two excursions looks like one itself, so only then do the votes matter.
    is_alone = ~(np.isin(start, end) | np.isin(end, start))
    is_false = is_second | is_plain & (is_alone | is_minority)

    found = Outliers(*np.zeros((2, len(path)), np.bool_))
    found.is_outlier[expand_ranges(start[is_false], end[is_false])] = True
    found.is_second_source[expand_ranges(start[is_second], end[is_second])] = True
    if not max_speed_mps:
        found.is_outlier[_echoes(path, found.is_outlier)] = True
    rest = np.flatnonzero(~found.is_outlier)
    found.is_outlier[rest] = _lone_ends(path.take(rest), max_speed_mps)
    return found
