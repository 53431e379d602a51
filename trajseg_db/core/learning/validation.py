"""Folds of the examples, and the choice of a decoder by what it makes of held-out costs."""

from dataclasses import replace
from itertools import product

import numpy as np

from trajseg_db.core.arrays import MICROSECONDS, Ints, owners, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.landmarks import example_segments
from trajseg_db.core.learning.decoding import NAT, Costs, Decoder
from trajseg_db.core.metrics import auc

FOLDS = 4
NEVER_HELD_OUT = -1
FEWEST_TRACKS = 3  # with fewer, folds are blocks of time
BLOCKS_PER_FOLD = 3
LARGEST_SHARE = 0.9  # of a label in one fold; with more, the other folds could not teach it

SWITCH_NATS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6)
USUAL_SWITCH_NATS = 0.8
SHORT_QUANTILE, LONGEST_MINIMUM_STEPS = 0.05, 16
# AUC given up to bring the log of the segment ratio, and of the switch cost over the usual one, from 1 to 0.
RATIO_PRICE, UNUSUAL_PRICE = 0.1, 0.0002


def assign_folds(track: Ints, label: Ints) -> tuple[Ints, bool]:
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
        fold = np.arange(len(label)) * FOLDS * BLOCKS_PER_FOLD // len(label) % FOLDS
    for one in np.unique(label):
        rows = np.flatnonzero(label == one)
        if len(rows) == 1:
            fold[rows] = NEVER_HELD_OUT
        elif np.bincount(fold[rows]).max() > LARGEST_SHARE * len(rows):
            fold[rows], by_track = np.arange(len(rows)) * FOLDS // len(rows), False
    return fold, by_track


def as_stretches(fixes: Fixes, rows: Ints) -> Fixes:
    """These rows alone, with a gap wherever some were left out."""
    part = fixes.take(rows)
    return replace(part, stretch=owners(run_bounds(part.stretch, rows - np.arange(len(rows)))))


def segment_ratio(fixes: Fixes, predicted: Ints) -> float:
    found, true = (len(run_bounds(fixes.stretch, label)) - 1 for label in (predicted, fixes.known))
    return found / true


def choose_decoder(held_out: Fixes, costs: Costs, switch: int | None, shortest: int | None) -> Decoder:
    """The most accurate one that finds about as many segments as there are. A given value is kept."""
    if not len(held_out):
        return Decoder(round(USUAL_SWITCH_NATS * NAT) if switch is None else switch, shortest or 0)
    start, end, _ = example_segments(held_out)
    short = min(
        float(np.quantile(held_out.time[end - 1] - held_out.time[start], SHORT_QUANTILE, method="lower")) / 2,
        LONGEST_MINIMUM_STEPS * held_out.step_quantile_s(0.1) * MICROSECONDS,
    )
    switches = [round(nats * NAT) for nats in SWITCH_NATS] if switch is None else [switch]
    minimums = sorted({0, int(short)}) if shortest is None else [shortest]
    blind = replace(held_out, known=np.full(len(held_out), NO_LABEL))

    def merit(decoder: Decoder) -> float:
        predicted = decoder.labels(costs, blind)
        unusual = np.log((decoder.switch + 1) / (USUAL_SWITCH_NATS * NAT))
        penalty = RATIO_PRICE * np.log(segment_ratio(held_out, predicted)) ** 2 + UNUSUAL_PRICE * unusual**2
        return auc(held_out.known, predicted) - float(penalty)

    return max((Decoder(*pair) for pair in product(switches, minimums)), key=merit)
