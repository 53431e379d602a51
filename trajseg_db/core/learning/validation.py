"""Folds of the examples, and the choice of a decoder by what it makes of held-out costs."""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Ints, owners, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.landmarks import example_segments
from trajseg_db.core.learning.decoding import NAT, Costs, Decoder
from trajseg_db.core.metrics import auc
from trajseg_db.core.threads import in_parallel

FOLDS = 4
NEVER_HELD_OUT = -1
FEWEST_TRACKS = 3  # with fewer, folds are blocks of time
BLOCKS_PER_FOLD = 3
CONTEXT = 100  # unlabelled fixes that are decoded on each side of an example
LARGEST_SHARE = 0.9  # of a label in one fold; with more, the other folds could not teach it

SWITCH_NATS = tuple(0.05 * 2**doubling for doubling in range(12))
USUAL_SWITCH_NATS = 0.4
# The minimum duration is half that of a short example, and at most this many steps.
SHORT_QUANTILE, LONGEST_MINIMUM_STEPS = 0.05, 16
# Taken off the AUC for each unit of log(segment ratio)² and of log(switch cost / the usual one)².
COMPLETE_PENALTIES, SCATTERED_PENALTIES = np.array([0.1, 0.0002]), np.array([0.01, 0.02])
NO_MINIMUM_PENALTY = 0.002  # a few examples rarely show the very short false segments that a minimum prevents
EASY_ERROR = 0.05  # the further the error is below this, the more that scattered examples count as complete


def assign_folds(track: Ints, segment: Ints, label: Ints) -> tuple[Ints, bool]:
    """A fold for each labelled fix, and whether every track is wholly in one."""
    bounds = run_bounds(track)
    sizes = np.diff(bounds)
    by_track = len(sizes) >= FEWEST_TRACKS
    if by_track:
        track_fold, load = np.empty(len(sizes), np.int64), np.zeros(FOLDS)
        for one in np.argsort(-sizes, kind="stable"):
            track_fold[one] = load.argmin()
            load[track_fold[one]] += sizes[one]
        fold = track_fold[owners(bounds)]
    else:
        # A segment stays in one fold, since its fixes are so alike that one half would leak the other's label.
        bounds = run_bounds(segment)
        middle = ((bounds[:-1] + bounds[1:]) // 2)[owners(bounds)]
        fold = middle * FOLDS * BLOCKS_PER_FOLD // len(label) % FOLDS
    for one in np.unique(label):
        rows = np.flatnonzero(label == one)
        if len(rows) == 1:
            fold[rows] = NEVER_HELD_OUT
        elif np.bincount(fold[rows]).max() > LARGEST_SHARE * len(rows):
            fold[rows], by_track = np.arange(len(rows)) * FOLDS // len(rows), False
    return fold, by_track


class HeldOut(NamedTuple):
    """The examples that are in a fold, with the unlabelled fixes around them.

    Decoded alone, an example would come with its true borders, which flatters a high cost per switch.
    """

    rows: Ints
    fold: Ints  # for an unlabelled fix, that of the nearest example
    fixes: Fixes  # these rows, with a gap wherever some were left out
    completeness: float  # the share of the examples' ends that border on no unlabelled fix

    @classmethod
    def around(cls, fixes: Fixes, labelled: Ints, fold: Ints) -> Self:
        every = np.arange(len(fixes))
        nearest = np.searchsorted((labelled[:-1] + labelled[1:]) // 2, every)
        is_near = abs(labelled[nearest] - every) <= CONTEXT
        is_near &= fixes.stretch[labelled[nearest]] == fixes.stretch
        rows = np.flatnonzero(is_near & (fold[nearest] != NEVER_HELD_OUT))
        part = fixes.take_as_stretches(rows)
        open_ends = np.count_nonzero(np.diff(fixes.known == NO_LABEL) & (np.diff(fixes.stretch) == 0))
        return cls(rows, fold[nearest[rows]], part, 1 - open_ends / (2 * len(example_segments(fixes)[0])))


def segment_ratio(fixes: Fixes, predicted: Ints) -> float:
    """Found segments over true ones, within the examples."""
    is_known = fixes.known != NO_LABEL
    found, true = (
        is_known[run_bounds(fixes.stretch, is_known, label)[:-1]].sum() for label in (predicted, fixes.known)
    )
    return float(found / true)


def choose_decoder(held_out: HeldOut, costs: Costs, switch: int | None, shortest: int | None) -> Decoder:
    """The most accurate one that finds about as many segments as there are. A given value is kept.

    Scattered examples tend to be long, clear cases. They say little about how short segments get, unless the
    labels are so easy to tell apart that no case is unclear.
    """
    fixes = held_out.fixes
    if not len(fixes):
        return Decoder(round(USUAL_SWITCH_NATS * NAT) if switch is None else switch, shortest or 0)
    # If nearly every fix is labelled, the examples count as complete. The power makes that fade quickly.
    completeness = max(held_out.completeness, float(np.mean(fixes.known != NO_LABEL)) ** 4)
    unlabelled = fixes.without_examples()
    error = 1 - auc(fixes.known, Decoder(round(USUAL_SWITCH_NATS * NAT), 0).labels(costs, unlabelled))
    completeness = max(completeness, 1 - error / EASY_ERROR)
    start, end, _ = example_segments(fixes)
    durations = fixes.time[end - 1] - fixes.time[start]
    short_s = np.quantile(durations, SHORT_QUANTILE, method="lower") / MICROSECONDS
    minimum_s = completeness * min(short_s / 2, LONGEST_MINIMUM_STEPS * fixes.short_step_s)
    switches = [round(nats * NAT) for nats in SWITCH_NATS] if switch is None else [switch]
    minimums = sorted({0, int(minimum_s * MICROSECONDS)}) if shortest is None else [shortest]
    per_ratio, per_switch = completeness * COMPLETE_PENALTIES + (1 - completeness) * SCATTERED_PENALTIES

    def penalised_auc(decoder: Decoder) -> float:
        predicted = decoder.labels(costs, unlabelled)
        penalty = per_ratio * np.log(segment_ratio(fixes, predicted)) ** 2
        penalty += per_switch * np.log((decoder.switch + 1) / (USUAL_SWITCH_NATS * NAT)) ** 2
        penalty += NO_MINIMUM_PENALTY * completeness * (decoder.shortest == 0)
        return auc(fixes.known, predicted) - float(penalty)

    decoders = [Decoder(*pair) for pair in product(switches, minimums)]
    return decoders[np.argmax(in_parallel(penalised_auc, decoders))]
