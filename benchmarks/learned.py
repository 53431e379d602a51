"""The `learned` method on the real labelled sets, by the shared protocol, as Markdown tables.

python -m benchmarks.learned [--set NAME]...
"""

import argparse

import numpy as np

from benchmarks.accuracy import print_table
from tests.real_data import LABELLED_SETS, labelled_set
from trajseg_db.core import evaluation, methods, metrics
from trajseg_db.core.cutting import cut
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL
from trajseg_db.core.segmenter import Training

BANDS = (0.6, 0.7, 0.8, 0.9)


def measure_fold(fold, labels):
    features = (*MOTION_FEATURES, *fold.train.columns)
    training = Training(fold.train.without_outliers(), labels, features, is_evaluation=True)
    model = methods.fit("learned", training)
    prediction = evaluation.predict(model, fold.test, labels)
    scores, summary = metrics.score(fold.test, *prediction, len(labels)), model.summary()
    shares = summary["time_correction"]
    correction = [[shares.get(found, {}).get(true, 0) for true in labels] for found in labels]
    is_known = fold.test.known != NO_LABEL
    confidence = cut(model, fold.test.without_examples()).confidence
    return {
        "auc": scores.auc,
        "estimate": summary["estimated_auc"],
        "ratio": scores.segment_ratio,
        "raw": scores.predicted_s / scores.true_s,
        "corrected": scores.predicted_s @ np.array(correction) / scores.true_s,
        "confidence": confidence[prediction.segment[is_known]],
        "is_right": (prediction.label == fold.test.known)[is_known],
    }


def measure(name):
    fixes, labels = labelled_set(name)
    folds = [measure_fold(fold, labels) for fold in evaluation.folds(fixes)]
    return {key: [fold[key] for fold in folds] for key in folds[0]}


def band_cells(result):
    confidence, is_right = np.concatenate(result["confidence"]), np.concatenate(result["is_right"])
    band = np.searchsorted(BANDS, confidence)
    return [
        f"{is_right[band == b].mean():.2f} ({np.mean(band == b):.0%})" if (band == b).any() else ""
        for b in range(len(BANDS) + 1)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", choices=LABELLED_SETS)
    results = {name: measure(name) for name in parser.parse_args().set or LABELLED_SETS}

    means = {
        name: [np.mean(one[key]) for key in ("auc", "estimate", "ratio")] for name, one in results.items()
    }
    means["mean"] = np.mean(list(means.values()), axis=0)
    rows = [[name, *(f"{value:.3f}" for value in values)] for name, values in means.items()]
    print_table("Accuracy", ("set", "AUC", "estimate in training", "segment ratio"), rows)

    header = ("set", f"under {BANDS[0]}", *(f"from {low}" for low in BANDS))
    rows = [[name, *band_cells(one)] for name, one in results.items()]
    print_table("Share of fixes that are right (share of all fixes), by confidence", header, rows)

    rows = [
        [
            name,
            *(
                ", ".join(f"{ratio:.2f}" for ratio in np.mean(one[key], axis=0))
                for key in ("raw", "corrected")
            ),
            *(f"{np.abs(np.array(one[key]) - 1).mean():.1%}" for key in ("raw", "corrected")),
        ]
        for name, one in results.items()
    ]
    header = ("set", "raw", "corrected", "mean error, raw", "mean error, corrected")
    print_table("Found over true time for each label", header, rows)


if __name__ == "__main__":
    main()
