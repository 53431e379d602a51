"""Fit every expert, and blend them by how they do on examples that they have not seen."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, product
from typing import NamedTuple, Self

import numpy as np

from trajseg_db.core.arrays import Floats, Ints, owners, run_bounds
from trajseg_db.core.compiling import in_parallel
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.learning.binning import choose_edges, fill_bins
from trajseg_db.core.learning.boosting import grow
from trajseg_db.core.learning.classifier import Classifier, bins_of, code_lengths
from trajseg_db.core.learning.decoding import Costs
from trajseg_db.core.learning.experts import EXPERTS, Expert, catalogue
from trajseg_db.core.learning.logistic import fit_logistic
from trajseg_db.core.learning.trees import STEPS, Trees
from trajseg_db.core.learning.validation import FOLDS, NEVER_HELD_OUT, HeldOut, assign_folds
from trajseg_db.core.learning.windows import Feature, Plan, blocks

MOST_ROWS = 24_000  # neighbouring fixes are alike, so more add little
PULL = (2.0, 1.5)  # toward an even blend and no bias, in example segments' worth of evidence
LENIENCY = 0.5
LEAST_TOTAL = 1.0  # of the experts' weights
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
    track, n_segments = fixes.track[rows], len(run_bounds(fixes.stretch[rows], label)) - 1

    features = catalogue(sources, fixes.angles)
    table = np.hstack(in_parallel(partial(Plan(features).describe, fixes), blocks(rows)))
    varies = (np.fmin.reduce(table, axis=1) < np.fmax.reduce(table, axis=1)) & (n_labels > 1)
    features, table = list(compress(features, varies)), table[varies]
    # The folds share the edges, which only offer places to cut. That did not raise estimates in trials.
    edges, bins = choose_edges(table, label), np.empty(table.shape, np.uint8)
    fill_bins(table, np.arange(len(table)), 0, edges, bins, 0, len(rows))
    trust = {one: one.trust_in(features) for one in EXPERTS.values() if n_segments in one.segments}
    experts = [one for one in trust if trust[one].any()]

    def grow_one(task: tuple[Expert, int]) -> tuple[Trees, Floats]:
        expert, held_out = task
        seen, weight = fold != held_out, np.zeros(len(rows))
        weight[seen] = _balanced(label[seen], track[seen], expert.track_balance)
        return grow(bins, label, n_labels, weight, trust[expert], expert.recipe, held_out)

    numbers = np.unique(examples.fold[examples.fold != NEVER_HELD_OUT]).tolist()
    tasks = list(product(reversed(experts), [*numbers, FOLDS]))  # the longest first
    grown = dict(zip(tasks, in_parallel(grow_one, tasks), strict=True))

    around, plan = examples.held_out, Plan(features)
    scores = np.empty((len(experts), n_labels, len(around.rows)), np.int16)

    def score_held_out(block: Ints) -> None:
        block_bins, places = bins_of(fixes, plan, edges, block), np.searchsorted(around.rows, block)
        for number in numbers:
            is_own = around.fold[places] == number
            own_bins = block_bins.compress(is_own, axis=1)
            for expert, own in zip(experts, scores, strict=True):
                own[:, places[is_own]] = grown[expert, number][0].scores(own_bins)

    in_parallel(score_held_out, blocks(around.rows))
    weights, bias = np.ones(len(experts)) / max(len(experts), 1), np.zeros(n_labels)
    if numbers and experts:
        is_held = fold != NEVER_HELD_OUT
        terms = scores.take(np.searchsorted(around.rows, rows[is_held]), axis=2) / STEPS
        evidence = _balanced(label[is_held], track[is_held]) * n_segments / n_labels
        weights, bias = fit_logistic(terms, label[is_held], evidence, weights, PULL, LENIENCY)
        # A few examples often fail by chance. Heeding that fully would leave one label for everything.
        heeded = min(1, weights.sum() / LEAST_TOTAL)
        weights, bias = weights + (1 - heeded) * LEAST_TOTAL / len(experts), heeded * bias
        weights[weights < LEAST_WEIGHT * weights.max()] = 0

    whole = [grown[expert, FOLDS] for expert in experts]
    usefulness = np.zeros(len(features))
    for (_, helped), weight in zip(whole, weights, strict=True):
        usefulness += weight * helped / (helped.sum() or 1)
    return Trained(
        Classifier.of(features, edges, Trees.blend([trees for trees, _ in whole], weights, n_labels), bias),
        np.ascontiguousarray(code_lengths(np.einsum("e,elf->lf", weights.astype(np.float32), scores), bias)),
        _source_shares(features, usefulness),
    )
