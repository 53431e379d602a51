"""The search of RGRASP-SemTS: the paper's algorithms 1 and 3, and equation 6."""

import numpy as np

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.search.construction import central_fix, construct, distance, ranked
from trajseg_db.core.search.description_length import (
    Semantics,
    Track,
    data_sums,
    description_length,
    largest_distance,
    nearest_semantic_points,
    sweep,
)

ALPHAS = np.linspace(0.1, 0.6, 6)
ODDS, DRAWS, TOTAL = 0, 1, 2  # the rows of a reactive list's table


@kernel
def merge_equal_labels(points: Floats, bounds: Ints, landmark: Ints, count: int, label: Ints) -> int:
    """Algorithm 3, lines 1 to 13. Each segment's landmark becomes its most central fix."""
    merged, mean = 0, np.empty((1, points.shape[1]))
    for k in range(count):
        if k + 1 == count or label[k + 1] != label[k]:
            bounds[merged + 1], label[merged] = bounds[k + 1], label[k]
            landmark[merged] = central_fix(points, bounds[merged], bounds[merged + 1], mean)
            merged += 1
    return merged


@kernel
def move_borders(
    track: Track, semantics: Semantics, min_time: int, bounds: Ints, landmark: Ints, count: int, label: Ints
) -> None:
    """Algorithm 3, lines 14 to 19: put each border at its cheapest place between the two landmarks.

    With the landmarks held, a border changes only its two segments' terms in the sums of L(D|H).
    """
    points, time = track.points, track.time
    cohesion, likeness = data_sums(track, semantics, bounds, landmark, count, label)
    work, before, after = np.empty(len(semantics.weight)), np.empty(len(time)), np.empty(len(time))
    for k in range(count - 1):
        first, border, last = bounds[k], bounds[k + 1], bounds[k + 2] - 1
        left, right = landmark[k], landmark[k + 1]
        low = high = border
        while low - 1 > left and time[low - 2] - time[first] >= min_time:
            low -= 1
            cohesion += distance(points, low, points, right) - distance(points, low, points, left)
        while high < right and time[last] - time[high + 1] >= min_time:
            high += 1
        sweep(track, semantics, first, low - 1, high - 1, work, before)
        sweep(track, semantics, last, high, low, work, after)
        others, least, moving = likeness - before[border - 1] - after[border], np.inf, cohesion
        for i in range(low, high + 1):
            here = others + before[i - 1] + after[i]
            if (1 + moving) * (1 + here) < least:
                least, bounds[k + 1], cohesion, likeness = (1 + moving) * (1 + here), i, moving, here
            moving += distance(points, i, points, left) - distance(points, i, points, right)


@kernel
def draw(table: Floats) -> int:
    """An index, with a chance in proportion to its odds: equation 6b."""
    total = 0.0
    for i in range(table.shape[1]):
        total += table[ODDS, i]
    left, chosen = np.random.random() * total, 0
    while chosen + 1 < table.shape[1] and left >= table[ODDS, chosen]:
        left, chosen = left - table[ODDS, chosen], chosen + 1
    return chosen


@kernel
def update_odds(table: Floats, best: float) -> None:
    """Equation 6a. A value that was never drawn gets the highest odds there can be, so that it is tried."""
    for i in range(table.shape[1]):
        table[ODDS, i] = (best * table[DRAWS, i] / table[TOTAL, i]) ** 10 if table[TOTAL, i] > 0 else 1.0


@kernel
def _iterate(
    track: Track,
    semantics: Semantics,
    away: Floats,
    nearest: Ints,
    order: Ints,
    rank: Ints,
    min_times: Ints,
    iterations: int,
    period: int,
    seed: int,
) -> tuple[Ints, Ints]:
    np.random.seed(seed)
    points, size = track.points, len(track.time)
    bounds, landmark, label = np.empty(size + 1, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    alphas, times = np.zeros((3, len(ALPHAS))), np.zeros((3, len(min_times)))
    largest, best, starts, labels = largest_distance(points), np.inf, bounds, label
    for iteration in range(iterations):
        if iteration % period == 0:
            update_odds(alphas, best)
            update_odds(times, best)
        a, t = draw(alphas), draw(times)
        count = construct(points, track.time, order, rank, ALPHAS[a], min_times[t], bounds, landmark)
        for k in range(count):
            label[k] = nearest[landmark[k]]
        count = merge_equal_labels(points, bounds, landmark, count, label)
        move_borders(track, semantics, min_times[t], bounds, landmark, count, label)
        for k in range(count):
            label[k] = k
        # Segment features have the last word on labels, and that can make neighbours equal again.
        settled, cohesion, likeness = False, 0.0, 0.0
        while not settled:
            count = merge_equal_labels(points, bounds, landmark, count, label)
            cohesion, likeness = data_sums(track, semantics, bounds, landmark, count, label)
            settled = True
            for k in range(1, count):
                settled &= label[k] != label[k - 1]
        cost = description_length(points, away, largest, landmark, count, cohesion, likeness)
        if cost < best or iteration == 0:
            best, starts, labels = cost, bounds[:count].copy(), label[:count].copy()
        alphas[DRAWS, a], alphas[TOTAL, a] = alphas[DRAWS, a] + 1, alphas[TOTAL, a] + cost
        times[DRAWS, t], times[TOTAL, t] = times[DRAWS, t] + 1, times[TOTAL, t] + cost
    return starts, labels


def search(
    track: Track, semantics: Semantics, min_times: Ints, iterations: int, period: int, seed: int
) -> tuple[Ints, Ints]:
    """Algorithm 1: where each segment of the cheapest solution starts, and its semantic landmark.

    The odds of alpha and minTime are updated every `period` iterations.
    """
    away, nearest = nearest_semantic_points(track.points, semantics.point)
    return _iterate(track, semantics, away, nearest, *ranked(away), min_times, iterations, period, seed)
