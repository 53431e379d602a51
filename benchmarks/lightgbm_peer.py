"""The boosted trees of `learned` against an untuned LightGBM, with the same features, folds and decoder.

python -m benchmarks.lightgbm_peer [--set NAME]...
"""

import argparse
import os
import time

import numpy as np
from lightgbm import LGBMClassifier

from benchmarks.accuracy import print_table
from tests.real_data import LABELLED_SETS, labelled_set
from trajseg_db.core import evaluation, methods, metrics
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.core.learning.classifier import MAX_COST
from trajseg_db.core.learning.decoding import NAT
from trajseg_db.core.learning.experts import catalogue
from trajseg_db.core.learning.training import Examples, thinned
from trajseg_db.core.learning.validation import choose_decoder
from trajseg_db.core.learning.windows import CLOCK, Plan, blocks
from trajseg_db.core.segmenter import Training


def with_our_trees(training, test):
    found = methods.fit("learned", training).segment(test)
    return found.label.repeat(found.end - found.start)


def with_lightgbm(training, test):
    examples = Examples.of(training.fixes)
    plan = Plan(catalogue((*training.features, CLOCK), test.angles))

    def describe(fixes, rows):
        return np.hstack([plan.describe(fixes, block) for block in blocks(rows)]).T

    sample = thinned(examples.label)
    table, label = describe(examples.fixes, examples.rows[sample]), examples.label[sample]

    def costs(is_seen, asked):
        """Its defaults, except that all labels weigh the same, as the AUC asks."""
        model = LGBMClassifier(class_weight="balanced", n_jobs=1, verbose=-1)
        p = model.fit(table[is_seen], label[is_seen]).predict_proba(asked)[:, : len(examples.taught)]
        return np.minimum(np.rint(-NAT * np.log(p + 1e-12)), MAX_COST).astype(np.int16)

    held_out = examples.held_out
    held_table = describe(examples.fixes, held_out.rows)
    held_costs = np.empty((len(held_table), len(examples.taught)), np.int16)
    for fold in np.unique(held_out.fold):
        is_own = held_out.fold == fold
        held_costs[is_own] = costs(examples.fold[sample] != fold, held_table[is_own])
    decoder = choose_decoder(held_out, held_costs, None, None)
    return examples.taught[decoder.labels(costs(slice(None), describe(test, np.arange(len(test)))), test)]


def measure(name):
    """For each side, the mean AUC over the folds, and the CPU seconds to train and segment in all of them."""
    fixes, labels = labelled_set(name)
    features, results = (*MOTION_FEATURES, *fixes.columns), []
    for fold in evaluation.folds(fixes):
        training = Training(fold.train.without_outliers(), labels, features, is_evaluation=True)
        test, row = fold.test.without_outliers(), []
        for predict in (with_our_trees, with_lightgbm):
            started = time.process_time()
            predicted = predict(training, test.without_examples())
            row.append((metrics.auc(test.known, predicted), time.process_time() - started))
        results.append(row)
    auc, seconds = np.transpose(results)
    return [*auc.mean(axis=1), *seconds.sum(axis=1)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", choices=LABELLED_SETS)
    names = parser.parse_args().set or LABELLED_SETS
    os.environ["TRAJSEG_THREADS"] = "1"
    measure("hurricanes")  # compiles the kernels
    results = {name: measure(name) for name in names}
    results["mean"] = np.mean(list(results.values()), axis=0)
    rows = [
        [name, *(f"{auc:.3f}" for auc in row[:2]), *(f"{seconds:.1f}" for seconds in row[2:])]
        for name, row in results.items()
    ]
    print_table("Our trees and LightGBM", ("set", "AUC", "LightGBM's", "CPU seconds", "LightGBM's"), rows)


if __name__ == "__main__":
    main()
