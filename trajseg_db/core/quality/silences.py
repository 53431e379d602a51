"""A silence is a step that is long beside the steps around it. It is a gap unless it follows a schedule."""

import numpy as np

from trajseg_db.core.arrays import DAY, MICROSECONDS, Bools, Floats, Ints
from trajseg_db.core.quality.path import Nearby, Path

SHORTEST_S = 300
# Receivers drop fixes, so a step may be ten times the usual one. Of sparse pings, only a few may be lost.
DENSE_FACTOR, SPARSE_FACTOR, SPARSE_MARGIN_S = 10, 4, 3600
STEPS_EACH_SIDE, RANK = 24, 5  # the usual step on a side is the fifth longest of these
IRREGULAR, WIDE_STEPS, WIDE_RANK = 4, 64, 3  # times the lower quartile; and the same for such sampling
LONE_STEP_S = 86_400  # the usual step, where there is no other to go by
STEPS_AT_A_TIME = 10_000  # bounds the memory

# Timers repeat a pause to within this, as people do not.
TIMER_SLACK_S, TIMER_SHARE = 120, 0.02
LONGEST_CYCLE = 8 * DAY
NIGHT_S = 3 * 3600  # a pause of this length may lie over a schedule of shorter ones
MISSED_BURSTS_S = 4 * 3600
SILENCES_EACH_SIDE = 16
SCHEDULE_REACH = 4 * LONGEST_CYCLE  # the silences that can sway whether one is a gap start within this of it


def _limit_s(usual_s: Floats) -> Floats:
    return np.minimum(DENSE_FACTOR * usual_s, SPARSE_FACTOR * usual_s + SPARSE_MARGIN_S).clip(SHORTEST_S)


def _steps_around(path: Path, steps: Ints, reach: int) -> Floats:
    """A row of durations for each step, without its own. Zero where its track has ended."""
    around = steps[:, None] + np.r_[-reach:0, 1 : reach + 1]
    is_step = (around > path.nearby.first[steps, None]) & (around <= path.nearby.last[steps, None])
    seconds: Floats = path.step_s.take(around, mode="clip") * is_step
    return seconds


def _longest_unbroken_s(ranked_s: Floats, usual_s: Floats) -> Floats:
    """The longest in each sorted row, short of the first that is a silence beside both the usual and the next shorter."""
    is_break = ranked_s[:, 1:] > _limit_s(np.maximum(ranked_s[:, :-1], usual_s[:, None]))
    longest_s: Floats = (ranked_s[:, 1:] * (is_break.cumsum(axis=1) == 0)).max(axis=1, initial=0)
    return longest_s


def step_limits_s(path: Path, steps: Ints) -> Floats:
    """How long these steps may be. The sparser side decides, so a change of rate is no silence."""
    sides = _steps_around(path, steps, STEPS_EACH_SIDE).reshape(-1, 2, STEPS_EACH_SIDE)
    ranked, rows = np.sort(_steps_around(path, steps, WIDE_STEPS)), np.arange(len(steps))
    n_steps = np.count_nonzero(ranked, axis=1)
    # A short track has too few steps on either side, and goes by their median.
    median_s = ranked[rows, -(n_steps // 2) - 1]
    usual_s = np.maximum(np.sort(sides)[:, :, -RANK].max(axis=1, initial=0), median_s)

    # Hours between sightings of a few fixes each are no rate of sampling, however many of them there are.
    twice_running_s = np.minimum(sides[:, :, 1:], sides[:, :, :-1]).max(axis=(1, 2), initial=0)
    unbroken_s = _longest_unbroken_s(ranked, np.maximum(median_s, twice_running_s))
    usual_s = np.where(usual_s >= NIGHT_S, np.minimum(usual_s, unbroken_s), usual_s)

    # Fixes that come as satellites pass have steps of all lengths. Those are usual too, up to the first break in them.
    is_irregular = usual_s > IRREGULAR * ranked[rows, -(3 * n_steps // 4) - 1]
    longest_s = np.minimum(_longest_unbroken_s(ranked, usual_s), ranked[:, -WIDE_RANK])
    usual_s = np.where(is_irregular, np.maximum(usual_s, longest_s), usual_s)
    return _limit_s(np.where(n_steps > 0, usual_s, LONE_STEP_S))


def find_silences(path: Path, max_gap_s: float | None) -> Bools:
    """Whether a silence ends at each fix."""
    is_step = np.arange(len(path)) > path.nearby.first
    is_long = is_step & (path.step_s > (max_gap_s or SHORTEST_S))
    if max_gap_s:
        return is_long
    # Most long steps follow a few like them, which spares looking further.
    steps = np.flatnonzero(is_long)
    shortest_before = np.min(
        [(path.step_s * is_step)[path.nearby.at(steps, -n)] for n in range(1, RANK + 1)], axis=0
    )
    steps = steps[path.step_s[steps] > _limit_s(shortest_before)]
    is_silence = np.zeros(len(path), np.bool_)
    for some in np.array_split(steps, len(steps) // STEPS_AT_A_TIME + 1):
        is_silence[some] = path.step_s[some] > step_limits_s(path, some)
    return is_silence


def are_scheduled(track: Ints, start: Ints, end: Ints) -> Bools:
    """For silences in order: whether each is the pause between bursts, or the off time of a duty cycle."""
    length_s = (end - start) / MICROSECONDS
    is_scheduled = np.zeros(len(track), np.bool_)
    for rows in (np.arange(len(track)), np.flatnonzero(length_s >= NIGHT_S)):
        is_scheduled[rows] |= _repeat(track[rows], start[rows], length_s[rows])
    return is_scheduled


def _repeat(track: Ints, start: Ints, length_s: Floats) -> Bools:
    """Three in a row of one length are a schedule. One near them may start late, or miss a few bursts."""
    starts_series = (np.diff(track, prepend=-1) != 0) | (np.diff(start, prepend=start[:1]) > LONGEST_CYCLE)
    nearby, rows = Nearby(np.cumsum(starts_series)), np.arange(len(track))
    slack_s = np.maximum(TIMER_SLACK_S, TIMER_SHARE * length_s)
    is_middle = (rows > nearby.first) & (rows < nearby.last)
    for side in (-1, 1):
        is_middle &= np.abs(length_s[nearby.at(rows, side)] - length_s) <= slack_s
    is_regular = nearby.sum(is_middle, 1) > 0
    is_scheduled = is_regular.copy()
    for offset in range(-SILENCES_EACH_SIDE, SILENCES_EACH_SIDE + 1):
        other = nearby.at(rows, offset)
        longest_s = np.minimum(_limit_s(length_s[other]), length_s[other] + MISSED_BURSTS_S)
        fits = (length_s >= length_s[other] - 2 * slack_s) & (length_s <= longest_s)
        is_scheduled |= is_regular[other] & fits & (np.abs(start[other] - start) <= 2 * LONGEST_CYCLE)
    return is_scheduled
