"""The search of RGRASP-SemTS: the paper's algorithms 1 and 3, and equation 6."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.search import construction
from trajseg_db.core.search import description_length as mdl
from trajseg_db.core.search.construction import Candidates, Solution, central_fix, distance
from trajseg_db.core.search.description_length import Semantics, Track

ALPHAS = np.linspace(0.1, 0.6, 6)
ODDS, DRAWS, TOTAL_COST = range(3)  # the rows of a table that has a column for each alpha, or each minTime
AMPLIFICATION = 10  # the exponent of equation 6a


class Settings(NamedTuple):
    min_times: Ints
    iterations: int
    period: int  # iterations between two updates of the odds


@kernel
def merge_equal_labels(points: Floats, solution: Solution, count: int) -> int:
    """Algorithm 3, lines 1 to 13. Each segment's landmark becomes its most central fix."""
    bounds, landmark, label = solution
    merged, mean = 0, np.empty((1, points.shape[1]))
    for k in range(count):
        if k + 1 == count or label[k + 1] != label[k]:
            bounds[merged + 1], label[merged] = bounds[k + 1], label[k]
            landmark[merged] = central_fix(points, bounds[merged], bounds[merged + 1], mean)
            merged += 1
    return merged


@kernel
def move_borders(track: Track, semantics: Semantics, min_time: int, solution: Solution, count: int) -> None:
    """Algorithm 3, lines 14 to 19: put each border at its cheapest place between the two landmarks.

    With the landmarks held, a border changes only its two segments' terms in the sums of L(D|H).
    """
    points, time, bounds, landmark = track.points, track.time, solution.bounds, solution.landmark
    sum_5b, sum_5c = mdl.data_sums(track, semantics, solution, count)
    work, before, after = np.empty(len(semantics.weight)), np.empty(len(time)), np.empty(len(time))
    for k in range(count - 1):
        first, border, last = bounds[k], bounds[k + 1], bounds[k + 2] - 1
        left, right = landmark[k], landmark[k + 1]
        low = high = border
        while low - 1 > left and time[low - 2] - time[first] >= min_time:
            low -= 1
            sum_5b += distance(points, low, points, right) - distance(points, low, points, left)
        while high < right and time[last] - time[high + 1] >= min_time:
            high += 1
        mdl.sweep(track, semantics, first, low - 1, high - 1, work, before)
        mdl.sweep(track, semantics, last, high, low, work, after)
        others, least, new_5b = sum_5c - before[border - 1] - after[border], np.inf, sum_5b
        for i in range(low, high + 1):
            new_5c = others + before[i - 1] + after[i]
            if (1 + new_5b) * (1 + new_5c) < least:
                least, bounds[k + 1], sum_5b, sum_5c = (1 + new_5b) * (1 + new_5c), i, new_5b, new_5c
            new_5b += distance(points, i, points, left) - distance(points, i, points, right)


@kernel
def draw(table: Floats) -> int:
    """An index, with a chance in proportion to its odds: equation 6b."""
    left, chosen = np.random.random() * table[ODDS].sum(), 0
    while chosen + 1 < table.shape[1] and left >= table[ODDS, chosen]:
        left, chosen = left - table[ODDS, chosen], chosen + 1
    return chosen


@kernel
def update_odds(table: Floats, best: float) -> None:
    """Equation 6a. A value that was never drawn gets the highest odds there can be, so that it is tried."""
    for i in range(table.shape[1]):
        draws, total = table[DRAWS, i], table[TOTAL_COST, i]
        table[ODDS, i] = (best * draws / total) ** AMPLIFICATION if total > 0 else 1.0


@kernel
def _iterate(
    track: Track, semantics: Semantics, settings: Settings, seed: int, candidates: Candidates, nearest: Ints
) -> tuple[Ints, Ints]:
    np.random.seed(seed)
    solution, largest = construction.empty_solution(len(track.time)), mdl.largest_distance(track.points)
    bounds, landmark, label = solution
    alphas, times = np.zeros((3, len(ALPHAS))), np.zeros((3, len(settings.min_times)))
    best, starts, labels = np.inf, bounds, label
    for iteration in range(settings.iterations):
        if iteration % settings.period == 0:
            update_odds(alphas, best)
            update_odds(times, best)
        a, t = draw(alphas), draw(times)
        count = construction.construct(candidates, ALPHAS[a], settings.min_times[t], solution)
        for k in range(count):
            label[k] = nearest[landmark[k]]
        count = merge_equal_labels(track.points, solution, count)
        move_borders(track, semantics, settings.min_times[t], solution, count)
        for k in range(count):
            label[k] = k  # all differ, so the first merge below only updates the landmarks
        # Segment features decide the final labels, and that can make neighbours equal again.
        is_settled, sums = False, (0.0, 0.0)
        while not is_settled:
            count = merge_equal_labels(track.points, solution, count)
            sums = mdl.data_sums(track, semantics, solution, count)
            is_settled = (label[1:count] != label[: count - 1]).all()
        cost = mdl.description_length(candidates, largest, landmark[:count], sums)
        if cost < best or iteration == 0:
            best, starts, labels = cost, bounds[:count].copy(), label[:count].copy()
        for table, drawn in ((alphas, a), (times, t)):
            table[DRAWS, drawn] += 1
            table[TOTAL_COST, drawn] += cost
    return starts, labels


def search(track: Track, semantics: Semantics, settings: Settings, seed: int) -> tuple[Ints, Ints]:
    """Algorithm 1: where each segment of the cheapest solution starts, and its semantic landmark."""
    to_semantic, nearest = mdl.nearest_semantic_points(track.points, semantics.point)
    candidates = construction.ranked(track.points, track.time, to_semantic)
    return _iterate(track, semantics, settings, seed, candidates, nearest)
