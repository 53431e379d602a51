"""The cheapest labelling of each stretch, exactly, by dynamic programming.

Costs are whole numbers, so that no sum rounds differently when an excerpt starts elsewhere.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.arrays import Ints
from trajseg_db.core.compiling import kernel
from trajseg_db.core.fixes import Fixes

Costs = NDArray[np.int16]  # fix, label

NAT = 256  # cost units in a factor of e
FORBIDDEN = 1 << 36  # for going against an example: above any saving, yet 100M of them fit in a sum


class Decoder(NamedTuple):
    """A fix keeps its known label. A segment lasts at least `shortest` from its first fix to its last,
    unless it holds a known fix or is cut off by an end of its stretch.
    """

    switch: int  # the cost of each change of label
    shortest: int  # microseconds

    def labels(self, costs: Costs, fixes: Fixes) -> Ints:
        out = np.empty(len(costs), np.int64)
        # Copies, since a read-only or strided array would compile the kernel again.
        _decode(costs, fixes.known.copy(), fixes.time.copy(), fixes.bounds, self.switch, self.shortest, out)
        return out


@kernel
def _decode(
    costs: Costs, known: Ints, time: Ints, bounds: Ints, switch: int, shortest: int, out: Ints
) -> None:
    n_labels = costs.shape[1]
    longest = 0
    for s in range(len(bounds) - 1):
        longest = max(longest, bounds[s + 1] - bounds[s])
    # For each length of the stretch's beginning: its lowest cost, and its last segment's label and start.
    cheapest, last_label = np.empty(longest + 1, np.int64), np.empty(longest + 1, np.int64)
    last_start = np.empty(longest + 1, np.int64)
    # For each label: its costs summed up to this fix, and up to `waiting`, the first start still too near;
    # and the best of the earlier starts, with what has to be added to `total` to price it.
    total, passed = np.empty(n_labels, np.int64), np.empty(n_labels, np.int64)
    best_start, entry = np.empty(n_labels, np.int64), np.empty(n_labels, np.int64)
    for s in range(len(bounds) - 1):
        first, size = bounds[s], bounds[s + 1] - bounds[s]
        for k in range(n_labels):
            total[k] = passed[k] = best_start[k] = entry[k] = 0
        waiting = 1
        for j in range(size):
            i = first + j
            is_exempt = known[i] >= 0 or j == size - 1
            while waiting <= j and (is_exempt or time[i] - time[first + waiting] >= shortest):
                before = first + waiting - 1
                for k in range(n_labels):
                    passed[k] += costs[before, k] if known[before] < 0 else FORBIDDEN * (known[before] != k)
                    if cheapest[waiting] + switch - passed[k] < entry[k]:
                        entry[k], best_start[k] = cheapest[waiting] + switch - passed[k], waiting
                waiting += 1
            cheapest[j + 1] = 1 << 62
            for k in range(n_labels):
                total[k] += costs[i, k] if known[i] < 0 else FORBIDDEN * (known[i] != k)
                if entry[k] + total[k] < cheapest[j + 1]:
                    cheapest[j + 1] = entry[k] + total[k]
                    last_label[j + 1], last_start[j + 1] = k, best_start[k]
        while size > 0:
            for j in range(last_start[size], size):
                out[first + j] = last_label[size]
            size = last_start[size]
