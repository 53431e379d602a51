"""The stretches most weight labelling next."""

from typing import NamedTuple

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, owners, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.learning.windows import Feature, Plan, blocks
from trajseg_db.core.segmenter import Segmenter

FIRST_SIZE = 100  # fixes in a stretch, until a model shows how long segments are
SEGMENTS_IN_A_STRETCH, SMALLEST, LARGEST = 3, 20, 1000
# With no model, kinds of movement stand in for labels: each feature is cut into this many equal shares.
KINDS = {Feature("speed", "median", 2): 4, Feature("turn", "straightness", 2): 2}


class Suggestions(NamedTuple):
    """Half-open ranges of fixes, best first."""

    start: Ints
    end: Ints
    confidence: Floats  # the model's mean over the fixes; NaN without a model


def _kinds_of_movement(fixes: Fixes) -> Ints:
    plan = Plan(list(KINDS))
    table = np.hstack([plan.describe(fixes, block) for block in blocks(np.arange(len(fixes)))])
    kind = np.zeros(len(fixes), np.int64)
    for values, count in zip(np.nan_to_num(table), KINDS.values(), strict=True):
        kind = kind * count + np.searchsorted(np.sort(values), values) * count // len(values)
    return kind


def candidates(fixes: Fixes, size: int) -> Ints:
    """Bounds that cut the fixes at gaps and examples, and evenly into pieces of at most `size`."""
    bounds = run_bounds(fixes.stretch, fixes.known != NO_LABEL)
    run, lengths = owners(bounds), np.diff(bounds)
    pieces = -(-lengths // size)
    return run_bounds(run, (np.arange(len(fixes)) - bounds[run]) * pieces[run] // lengths[run])


def suggest(fixes: Fixes, model: Segmenter | None, count: int, size: int | None = None) -> Suggestions:
    """Greedily take the stretch that adds most to the examples and the stretches taken before it.

    Each predicted segment counts once, with diminishing returns in each label and each track. That favours
    stretches where the label keeps changing. Those of lowest confidence teach no more than random ones.
    """
    if not len(fixes):
        return Suggestions(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    if model is None:
        kind, confidence = _kinds_of_movement(fixes), np.full(len(fixes), np.nan)
        weight = np.ones(len(fixes))
        size = size or FIRST_SIZE
    else:
        found = model.segment(fixes.without_examples())
        lengths = found.end - found.start
        kind, confidence = found.label.repeat(lengths), found.confidence.repeat(lengths)
        weight = (1 / lengths).repeat(lengths)
        size = size or int(np.clip(SEGMENTS_IN_A_STRETCH * lengths.mean(), SMALLEST, LARGEST))
    bounds = candidates(fixes, size)
    start, sizes, piece = bounds[:-1], np.diff(bounds), owners(bounds)
    track, n_kinds = owners(fixes.track_bounds)[start], int(kind.max()) + 1
    totals = np.bincount(piece * n_kinds + kind, weight, len(start) * n_kinds).reshape(-1, n_kinds)

    is_open = fixes.known[start] == NO_LABEL
    covered = totals[~is_open].sum(axis=0)
    visits = np.bincount(track, sizes * ~is_open) / size
    chosen = []
    for _ in range(min(count, int(is_open.sum()))):
        gain = (np.sqrt(covered + totals) - np.sqrt(covered)).sum(axis=1) / (1 + visits[track])
        best = int(np.where(is_open, gain, -1).argmax())
        chosen.append(best)
        is_open[best] = False
        covered += totals[best]
        visits[track[best]] += 1
    mean_confidence = np.add.reduceat(confidence, start) / sizes
    return Suggestions(start[chosen], bounds[1:][chosen], mean_confidence[chosen])
