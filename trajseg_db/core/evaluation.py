"""The paper's protocol: learn from one fold's labels alone, and segment all the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from trajseg_db.core import methods, metrics
from trajseg_db.core.arrays import Bools, Floats, Ints, owners
from trajseg_db.core.cutting import cut
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.segmenter import Json, Segmenter, Training
from trajseg_db.errors import InputError

MOST_FOLDS = 10
MEAN_SCORES = ("auc", "segment_ratio", "purity", "coverage", "boundary_f1")


class Fold(NamedTuple):
    train: Fixes
    test: Fixes


class Prediction(NamedTuple):
    """For each fix, outliers too."""

    segment: Ints
    label: Ints


@dataclass(frozen=True)
class Evaluation:
    method: str
    labels: tuple[str, ...]
    folds: tuple[metrics.Scores, ...]

    def per_fold(self, score: str) -> Floats:
        return np.array([getattr(fold, score) for fold in self.folds])

    def mean(self, score: str) -> float:
        return float(self.per_fold(score).mean())

    def to_data(self) -> Json:
        """Scores are means over the folds; times and the confusion matrix are sums."""
        true, predicted = self.per_fold("true_s").sum(axis=0), self.per_fold("predicted_s").sum(axis=0)
        return {
            "method": self.method,
            **{score: self.mean(score) for score in MEAN_SCORES},
            "time_ratio": {
                label: float(predicted[i] / true[i]) if true[i] else None
                for i, label in enumerate(self.labels)
            },
            "labels": list(self.labels),
            "confusion": self.per_fold("confusion").sum(axis=0).tolist(),
            "fold_auc": self.per_fold("auc").tolist(),
        }


def fold_numbers(fixes: Fixes) -> Ints:
    """Each labelled fix's fold, else -1. Tracks with labels are dealt in turn, in the order given.

    A lone track has two folds: the earlier and the later half of each label's fixes.
    """
    is_known = fixes.known != NO_LABEL
    track = owners(fixes.track_bounds)[is_known]
    labelled, rank = np.unique(track, return_inverse=True)
    fold = np.full(len(fixes), -1)
    fold[is_known] = rank % MOST_FOLDS
    if len(labelled) == 1:
        for label in np.unique(fixes.known[is_known]):
            rows = np.flatnonzero(fixes.known == label)
            fold[rows[len(rows) // 2 :]] = 1
    return fold


def folds(fixes: Fixes) -> Iterator[Fold]:
    """Each side has whole tracks, for context, but only its own labels."""
    fold, track = fold_numbers(fixes), owners(fixes.track_bounds)
    numbers = np.unique(fold[(fold >= 0) & ~fixes.is_outlier])
    if len(numbers) < 2:
        raise InputError(
            "Evaluation needs examples both to learn from and to test on, and there are too few. "
            "Label more stretches of track, or import a column of labels."
        )

    def with_labels_of(side: Bools) -> Fixes:
        return replace(fixes, known=np.where(side, fixes.known, NO_LABEL)).take(np.isin(track, track[side]))

    for number in numbers:
        yield Fold(train=with_labels_of(fold == number), test=with_labels_of((fold != number) & (fold >= 0)))


def predict(model: Segmenter, fixes: Fixes, labels: Sequence[str]) -> Prediction:
    """Segment as a run does, but without the labels."""
    found = cut(model, fixes.without_examples())
    segment = owners(np.append(found.start, len(fixes)))
    # The last element is what NO_LABEL indexes.
    renumbered = np.array([*(labels.index(name) for name in model.labels), NO_LABEL])
    return Prediction(segment, renumbered[found.label[segment]])


def predict_fold(
    method: str, data: Training, fold: Fold, settings: Mapping[str, object] | None
) -> Prediction:
    training = replace(data, fixes=fold.train.without_outliers(), is_evaluation=True)
    return predict(methods.fit(method, training, settings), fold.test, data.labels)


def evaluate(
    method: str,
    data: Training,
    settings: Mapping[str, object] | None = None,
    on_fold: Callable[[], object] = lambda: None,
) -> Evaluation:
    """`data.fixes` has the tracks in order of name, with their outliers."""
    scores = []
    for fold in folds(data.fixes):
        scores.append(metrics.score(fold.test, *predict_fold(method, data, fold, settings), len(data.labels)))
        on_fold()
    return Evaluation(method, data.labels, tuple(scores))


def compare(evaluations: Sequence[Evaluation]) -> list[Json]:
    """Each evaluation as plain data, with a paired t-test of the best one's AUC against its own."""
    best = max(evaluations, key=lambda evaluation: evaluation.mean("auc"))
    rows = []
    for evaluation in evaluations:
        t, p = metrics.paired_t_test(best.per_fold("auc"), evaluation.per_fold("auc"))
        behind = best.mean("auc") - evaluation.mean("auc")
        rows.append(evaluation.to_data() | {"against": best.method, "auc_difference": behind, "t": t, "p": p})
    return rows
