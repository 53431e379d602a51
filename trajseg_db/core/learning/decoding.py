"""The cheapest labelling of each stretch, exactly, by dynamic programming.

Costs are whole numbers, so that no sum rounds differently when an excerpt starts elsewhere.
"""

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Ints
from trajseg_db.core.compiling import kernel

Costs = NDArray[np.int16]  # fix, label

FORBIDDEN = 1 << 36  # for going against an example: above any saving, yet 100M of them fit in a sum


@kernel
def decode(costs: Costs, known: Ints, time: Ints, bounds: Ints, switch: Ints, shortest: int) -> Ints:
    """Each fix's label, minimising its costs plus `switch[a, b]` for every change from a to b.

    A fix keeps its `known` label, unless that is negative. A segment lasts at least `shortest`, from its
    first fix to its last, unless it holds a known fix or is cut off by the end of its stretch.
    """
    n_labels = costs.shape[1]
    longest = 0
    for s in range(len(bounds) - 1):
        longest = max(longest, bounds[s + 1] - bounds[s])
    labels = np.empty(len(costs), np.int64)
    # `total` is the cost of giving a label to all the fixes so far. A segment from i to j then costs
    # entry[i] + total at j, so the best start is a running minimum over the starts that are far enough back.
    entry = np.empty((longest, n_labels), np.int64)
    source = np.empty((longest, n_labels), np.int16)  # the label before a segment that starts here
    start = np.empty((longest, n_labels), np.int32)  # where the best segment that ends here starts
    total, best, best_start = (
        np.empty(n_labels, np.int64),
        np.empty(n_labels, np.int64),
        np.empty(n_labels, np.int64),
    )
    for s in range(len(bounds) - 1):
        first, size = bounds[s], bounds[s + 1] - bounds[s]
        for k in range(n_labels):
            total[k] = best[k] = best_start[k] = 0
        waiting = 1  # the earliest start that is not yet far enough back
        for j in range(size):
            i = first + j
            for k in range(n_labels):
                cheapest = 1 << 62
                for before in range(n_labels):
                    cost = best[before] + total[before] + switch[before, k]
                    if before != k and cost < cheapest:
                        cheapest, source[j, k] = cost, before
                entry[j, k] = cheapest - total[k]
            for k in range(n_labels):
                total[k] += costs[i, k] if known[i] < 0 else FORBIDDEN * (known[i] != k)
            is_exempt = known[i] >= 0 or j == size - 1
            while waiting <= j and (is_exempt or time[i] - time[first + waiting] >= shortest):
                for k in range(n_labels):
                    if entry[waiting, k] < best[k]:
                        best[k], best_start[k] = entry[waiting, k], waiting
                waiting += 1
            for k in range(n_labels):
                start[j, k] = best_start[k]
        label, end = 0, size
        for k in range(n_labels):
            if best[k] + total[k] < best[label] + total[label]:
                label = k
        while end > 0:
            begin = start[end - 1, label]
            for j in range(begin, end):
                labels[first + j] = label
            label, end = source[begin, label], begin
    return labels
