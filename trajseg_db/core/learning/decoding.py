"""The cheapest labelling of each stretch, by the Viterbi algorithm with a minimum duration.

Costs are whole numbers, so that no sum rounds differently when an excerpt starts elsewhere.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Ints
from trajseg_db.core.compiling import inlined_kernel, kernel
from trajseg_db.core.fixes import NO_LABEL, Fixes

Costs = NDArray[np.int16]  # fix, label

NAT = 256  # the cost of a probability of 1/e
FORBIDDEN = 1 << 36  # the cost of contradicting an example: above any saving, yet 100M of them fit in a sum


class Decoder(NamedTuple):
    """A fix keeps its known label. A segment lasts at least `shortest` from its first fix to its last,
    unless it holds a known fix or is cut off by an end of its stretch.
    """

    switch: int  # the cost of each change of label
    shortest: int  # microseconds

    def labels(self, costs: Costs, fixes: Fixes) -> Ints:
        # Copies, since a read-only or strided array would compile the kernel again.
        return _viterbi(self, costs, fixes.known.copy(), fixes.time.copy(), fixes.bounds)


@inlined_kernel
def _cost(predicted: int, known: int, label: int) -> int:
    return predicted if known == NO_LABEL else FORBIDDEN * (known != label)


@kernel
def _viterbi(decoder: Decoder, costs: Costs, known: Ints, time: Ints, bounds: Ints) -> Ints:
    """A segment's cost is a difference of two prefix sums, so each label need only keep its best start."""
    size, n_labels = costs.shape
    label = np.empty(size, np.int64)
    # For the best labelling of a stretch up to each fix: its cost, and its last segment's label and start.
    best_cost, last_label, last_start = np.empty((3, size), np.int64)
    # For each label: its costs summed up to fix i, and up to the fix before `start`.
    sum_to_i, sum_to_start = np.empty((2, n_labels), np.int64)
    # For each label: its best start so far, and the cost of entering there less the sum up to there.
    best_start, best_entry = np.empty((2, n_labels), np.int64)
    for s in range(len(bounds) - 1):
        first, last = bounds[s], bounds[s + 1] - 1
        for k in range(n_labels):
            sum_to_i[k], sum_to_start[k], best_entry[k], best_start[k] = 0, 0, 0, first
        start = first + 1
        for i in range(first, last + 1):
            # Admit every start from which a segment may now end at fix i.
            is_exempt = known[i] != NO_LABEL or i == last
            while start <= i and (is_exempt or time[i] - time[start] >= decoder.shortest):
                before = start - 1
                for k in range(n_labels):
                    sum_to_start[k] += _cost(costs[before, k], known[before], k)
                    entry = best_cost[before] + decoder.switch - sum_to_start[k]
                    if entry < best_entry[k]:
                        best_entry[k], best_start[k] = entry, start
                start += 1
            for k in range(n_labels):
                sum_to_i[k] += _cost(costs[i, k], known[i], k)
                if k == 0 or best_entry[k] + sum_to_i[k] < best_cost[i]:
                    best_cost[i], last_label[i], last_start[i] = best_entry[k] + sum_to_i[k], k, best_start[k]
        while last >= first:  # trace back, a segment at a time
            label[last_start[last] : last + 1] = last_label[last]
            last = last_start[last] - 1
    return label
