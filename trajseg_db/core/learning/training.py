"""Fit every expert, and blend them by how they do on examples that they have not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, owners, run_bounds
from trajseg_db.core.compiling import in_parallel
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.learning import trees
from trajseg_db.core.learning.classifier import Classifier
from trajseg_db.core.learning.decoding import Costs
from trajseg_db.core.learning.experts import EXPERTS, Expert, catalogue
from trajseg_db.core.learning.logistic import fit_logistic
from trajseg_db.core.learning.validation import FOLDS, NEVER_HELD_OUT, HeldOut, assign_folds
from trajseg_db.core.learning.windows import Feature, blocks, describe

MOST_ROWS = 24_000  # neighbouring fixes are alike, so more add little
PULL = (2.0, 1.5)  # toward an even blend and no bias, in example segments' worth of evidence
LENIENCY = 0.5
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
    source_shares: dict[str, float]  # how much each source helped; they add up to one


def _thinned(label: Ints) -> Ints:
    """Evenly spaced examples, with the same allowance for each label."""
    allowance = MOST_ROWS // (label.max() + 1)
    each = [np.flatnonzero(label == one) for one in range(label.max() + 1)]
    return np.sort(np.concatenate([rows[:: -(-len(rows) // allowance)] for rows in each]))


def _balanced(label: Ints, track: Ints, track_balance: float = 0.0) -> Floats:
    """Weights that add up to one for each label."""
    group = owners(run_bounds(track)) * (label.max() + 1) + label
    weight: Floats = np.bincount(group)[group] ** -float(track_balance)
    return weight / np.bincount(label, weight)[label].astype(np.float64)


def _source_shares(features: Sequence[Feature], usefulness: Floats) -> dict[str, float]:
    shares: dict[str, float] = {}
    for feature, helped in zip(features, usefulness, strict=True):
        if helped:
            shares[feature.source] = shares.get(feature.source, 0) + float(helped / usefulness.sum())
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def train(examples: Examples, sources: Sequence[str]) -> Trained:
    fixes, n_labels = examples.fixes, len(examples.taught)
    sample = _thinned(examples.label)
    rows, label, fold = examples.rows[sample], examples.label[sample], examples.fold[sample]
    features = catalogue(sources, fixes.angles)
    table = np.hstack(in_parallel(lambda block: describe(fixes, features, block), blocks(rows)))
    varies = (np.fmin.reduce(table, axis=1) < np.fmax.reduce(table, axis=1)) & (n_labels > 1)
    features, table = [feature for feature, kept in zip(features, varies, strict=True) if kept], table[varies]
    n_segments = len(run_bounds(fixes.stretch[rows], label)) - 1
    experts = [one for one in EXPERTS.values() if n_segments in one.segments and one.trust_in(features).any()]

    def grow_all(held_out: int) -> list[tuple[trees.Trees, Floats]]:
        seen = fold != held_out
        binned = trees.bin_features(table.compress(seen, axis=1), label[seen])

        def grow(expert: Expert) -> tuple[trees.Trees, Floats]:
            weight = _balanced(label[seen], fixes.track[rows[seen]], expert.track_balance)
            trust = expert.trust_in(features)
            return trees.grow(binned, label[seen], n_labels, weight, trust, expert.recipe, held_out)

        return in_parallel(grow, experts)

    numbers = np.unique(examples.fold[examples.fold != NEVER_HELD_OUT]).tolist()
    *grown, whole = in_parallel(grow_all, [*numbers, FOLDS])
    forests = {number: [forest for forest, _ in row] for number, row in zip(numbers, grown, strict=True)}
    held_out = np.zeros((len(experts), n_labels, len(rows)))
    for number in numbers:
        for scores, forest in zip(held_out, forests[number], strict=True):
            scores[:, fold == number] = trees.scores(
                [forest], table.compress(fold == number, axis=1), n_labels
            )

    weights, bias = np.ones(len(experts)) / max(len(experts), 1), np.zeros(n_labels)
    if numbers and experts:
        is_held = fold != NEVER_HELD_OUT
        evidence = _balanced(label[is_held], fixes.track[rows[is_held]]) * n_segments / n_labels
        weights, bias = fit_logistic(
            held_out[..., is_held], label[is_held], evidence, weights, PULL, LENIENCY
        )
        weights[weights < LEAST_WEIGHT * weights.max()] = 0

    around = examples.held_out
    costs = np.empty((len(around.rows), n_labels), np.int16)

    def cost_held_out(number: int) -> None:
        classifier = Classifier.blend(features, forests[number], weights, bias)
        for block in blocks(around.rows[around.fold == number]):
            costs[np.searchsorted(around.rows, block)] = classifier.costs(fixes, block)

    in_parallel(cost_held_out, numbers)
    usefulness = np.zeros(len(features))
    for (_, helped), weight in zip(whole, weights, strict=True):
        usefulness += weight * helped / (helped.sum() or 1)
    return Trained(
        Classifier.blend(features, [forest for forest, _ in whole], weights, bias),
        costs,
        _source_shares(features, usefulness),
    )
