"""Fit every expert, and blend them by how they do on examples that they have not seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, product
from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, Singles, owners, run_bounds
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.learning.binning import choose_edges, to_bins
from trajseg_db.core.learning.boosting import grow
from trajseg_db.core.learning.classifier import Classifier, softmax_costs
from trajseg_db.core.learning.decoding import Costs
from trajseg_db.core.learning.experts import EXPERTS, catalogue
from trajseg_db.core.learning.logistic import fit_logistic
from trajseg_db.core.learning.trees import SCORE_SCALE, Trees
from trajseg_db.core.learning.validation import FOLDS, NEVER_HELD_OUT, HeldOut, assign_folds
from trajseg_db.core.learning.windows import Feature, Plan, blocks
from trajseg_db.core.threads import in_parallel

MOST_ROWS = 24_000  # neighbouring fixes are alike, so more add little
L2_PENALTY = (2.0, 1.5)  # toward an even blend and no bias, where each example segment weighs about one
LOSS_Q = 0.5  # of the generalised cross-entropy, so that the blend serves accuracy more than likelihood
NO_FOLD = FOLDS  # left out by the trees that learn from every example
LEAST_TOTAL = 0.1  # of the fitted weights; an even blend makes up the rest
LEAST_WEIGHT = 0.05  # of the heaviest expert's; a lighter one is not worth running


class Examples(NamedTuple):
    """The labelled fixes, in folds."""

    fixes: Fixes  # with their surroundings
    taught: Ints  # the labels that occur. Everything here numbers them by their place in this array.
    rows: Ints
    label: Ints
    fold: Ints
    by_track: bool  # no track is in two folds
    held_out: HeldOut

    @classmethod
    def of(cls, fixes: Fixes) -> Self:
        rows = np.flatnonzero(fixes.known != NO_LABEL)
        taught, label = np.unique(fixes.known[rows], return_inverse=True)
        known = np.full(len(fixes), NO_LABEL)
        known[rows] = label
        fixes = replace(fixes, known=known)
        segment = owners(run_bounds(fixes.stretch, known))[rows]
        fold, by_track = assign_folds(fixes.track[rows], segment, label)
        return cls(fixes, taught, rows, label, fold, by_track, HeldOut.around(fixes, rows, fold))


class Trained(NamedTuple):
    classifier: Classifier
    held_out_costs: Costs  # each from a classifier that never saw that fold
    source_shares: dict[str, float]  # each source's share of the trees' total gain


def thinned(label: Ints) -> Ints:
    """Evenly spaced examples, with the same allowance for each label."""
    allowance = MOST_ROWS // (label.max() + 1)
    each = [np.flatnonzero(label == one) for one in range(label.max() + 1)]
    return np.sort(np.concatenate([rows[:: -(-len(rows) // allowance)] for rows in each]))


def _balanced(label: Ints, track: Ints, track_balance: float = 0.0) -> Floats:
    """Weights that add up to one for each label."""
    group = owners(run_bounds(track)) * (label.max() + 1) + label
    weight: Floats = np.bincount(group)[group] ** -float(track_balance)
    return weight / np.bincount(label, weight)[label].astype(np.float64)


def _source_shares(features: Sequence[Feature], importance: Floats) -> dict[str, float]:
    shares: dict[str, float] = {}
    for feature, gain in zip(features, importance, strict=True):
        if gain:
            shares[feature.source] = shares.get(feature.source, 0) + float(gain / importance.sum())
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _blend(scores: Floats, label: Ints, track: Ints, n_segments: int) -> tuple[Floats, Floats]:
    """Each expert's weight and each label's bias, from held-out scores by expert, label and example."""
    n_experts, n_labels, _ = scores.shape
    even = np.ones(n_experts) / max(n_experts, 1)
    if not scores.size:
        return even, np.zeros(n_labels)
    case_weight = _balanced(label, track) * n_segments / n_labels
    weights, bias = fit_logistic(scores, label, case_weight, even, L2_PENALTY, LOSS_Q)
    # With few examples the weights can be near zero by chance, and such scores would never outweigh the switch
    # cost. Scaling them up leaves each fix's best label as it is.
    weights = weights + max(0, LEAST_TOTAL - weights.sum()) * even
    total = min(1, weights.sum())
    return np.where(weights < LEAST_WEIGHT * weights.max(), 0, weights / total), bias / total


def _held_out_costs(
    examples: Examples, plan: Plan, edges: Singles, by_fold: dict[int, Trees], bias: Floats
) -> Costs:
    around = examples.held_out
    costs = np.empty((len(around.rows), len(bias)), np.int16)

    def fill(block: Ints) -> None:
        bins, places = plan.bins(examples.fixes, block, edges), np.searchsorted(around.rows, block)
        for number, trees in by_fold.items():
            is_own = around.fold[places] == number
            costs[places[is_own]] = softmax_costs(trees.scores(bins.compress(is_own, axis=1)), bias)

    in_parallel(fill, blocks(around.rows))
    return costs


def train(examples: Examples, sources: Sequence[str]) -> Trained:
    fixes, n_labels = examples.fixes, len(examples.taught)
    sample = thinned(examples.label)
    rows, label, fold = examples.rows[sample], examples.label[sample], examples.fold[sample]
    track, n_segments = fixes.track[rows], len(run_bounds(fixes.stretch[rows], label)) - 1

    features = catalogue(sources, fixes.angles)
    table = np.hstack(in_parallel(partial(Plan(features).describe, fixes), blocks(rows)))
    varies = (np.fmin.reduce(table, axis=1) < np.fmax.reduce(table, axis=1)) & (n_labels > 1)
    features, table = list(compress(features, varies)), table[varies]
    # The folds share the edges, which only offer places to split.
    edges = choose_edges(table, label)
    bins = to_bins(table, np.arange(len(table)), 0, len(rows), edges)
    suitable = [one for one in EXPERTS.values() if one.min_segments <= n_segments <= one.max_segments]
    experts = [one for one in suitable if any(map(one.gain_weight, features))]
    gain_weights = np.array(
        [[one.gain_weight(feature) for feature in features] for one in experts], np.float64
    )
    scores = np.zeros((len(experts), n_labels, len(rows)))

    def grow_without(task: tuple[int, int]) -> tuple[Trees, Floats]:
        """Grow one expert without one fold, and score that fold."""
        which, number = task
        expert, seen, weight = experts[which], fold != number, np.zeros(len(rows))
        weight[seen] = _balanced(label[seen], track[seen], expert.track_balance)
        trees, gain = grow(bins, label, weight, gain_weights[which], expert.parameters, number)
        scores[which][:, ~seen] = trees.scores(bins.compress(~seen, axis=1)) / SCORE_SCALE
        return trees, gain

    numbers = [*np.unique(examples.fold[examples.fold != NEVER_HELD_OUT]).tolist(), NO_FOLD]
    tasks = list(product(range(len(experts)), numbers))[::-1]  # the longest first
    grown = dict(zip(tasks, in_parallel(grow_without, tasks), strict=True))
    is_held = fold != NEVER_HELD_OUT
    weights, bias = _blend(scores.compress(is_held, axis=2), label[is_held], track[is_held], n_segments)
    by_fold = {
        number: Trees.blend([grown[which, number][0] for which in range(len(experts))], weights, n_labels)
        for number in numbers
    }
    classifier = Classifier.of(features, edges, by_fold.pop(NO_FOLD), bias)
    importance = np.zeros(len(features))
    for which, weight in enumerate(weights):
        _, gain = grown[which, NO_FOLD]
        importance += weight * gain / (gain.sum() or 1)
    costs = _held_out_costs(examples, Plan(features), edges, by_fold, bias)
    return Trained(classifier, costs, _source_shares(features, importance))
