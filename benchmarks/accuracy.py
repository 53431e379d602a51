"""Accuracy of every method on the real labelled sets, with default settings, as Markdown tables.

python -m benchmarks.accuracy [--method NAME]... [--set NAME]... [--features A,B]
"""

import argparse

import numpy as np

from tests.real_data import LABELLED_SETS, labelled_set
from trajseg_db.core import evaluation
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.core.methods import METHODS
from trajseg_db.core.segmenter import Training

COLUMNS = (*evaluation.MEAN_SCORES, "auc_difference", "t")


def print_table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", action="append", choices=METHODS)
    parser.add_argument("--set", action="append", choices=LABELLED_SETS)
    parser.add_argument("--features", type=lambda text: tuple(text.split(",")))
    options = parser.parse_args()
    methods, sets = options.method or list(METHODS), options.set or LABELLED_SETS

    results = []
    for name in sets:
        fixes, labels = labelled_set(name)
        features = options.features or (*MOTION_FEATURES, *fixes.columns)
        data = Training(fixes, labels, features, features_are_fixed=bool(options.features))
        results.append(evaluation.compare([evaluation.evaluate(method, data) for method in methods]))
        rows = [
            [row["method"], *("" if row[key] is None else f"{row[key]:.3f}" for key in COLUMNS)]
            for row in results[-1]
        ]
        print_table(name, ("method", *COLUMNS), rows)

    rows = [
        [
            method,
            *(f"{row['auc']:.3f} ({row['segment_ratio']:.1f})" for row in own),
            f"{np.mean([row['auc'] for row in own]):.3f}",
        ]
        for method, own in zip(methods, zip(*results, strict=True), strict=True)
    ]
    print_table("AUC (segment ratio)", ("method", *sets, "mean"), rows)


if __name__ == "__main__":
    main()
