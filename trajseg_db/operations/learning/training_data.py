"""Choose and read the fixes and features that a method learns from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trajseg_db.core import methods
from trajseg_db.core.arrays import Ints
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.core.segmenter import Segmenter, Training
from trajseg_db.db.fixes import read_fixes, read_known
from trajseg_db.db.points import Ranges
from trajseg_db.db.session import Session
from trajseg_db.db.wire import select_arrays
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.options import Options
from trajseg_db.operations.loading.survey import survey

MOST_EXAMPLE_POINTS = 1_000_000
SURROUNDING_POINTS = 500
SAMPLE_POINTS = 100_000


class TrainingSet(NamedTuple):
    training: Training
    trajectory_id: Ints  # of each fix


def offered_features(session: Session, dataset_id: int, options: Options) -> tuple[str, ...]:
    columns = session.rows(
        "SELECT name, is_feature FROM trajseg_data.dataset_columns"
        ' WHERE dataset_id = %(id)s::integer ORDER BY name COLLATE "C"',
        id=dataset_id,
    )
    known = (*MOTION_FEATURES, *(column["name"] for column in columns))
    spellings = {name.casefold(): name for name in known} | {name: name for name in known}

    def spelled(name: str) -> str:
        if (found := spellings.get(name) or spellings.get(name.strip().casefold())) is None:
            raise InputError(f"There is no feature {name!r}. This dataset has: {', '.join(known)}.")
        return found

    usual = (*MOTION_FEATURES, *(column["name"] for column in columns if column["is_feature"]))
    ignored = set(map(spelled, options.ignore))
    chosen = tuple(
        name for name in dict.fromkeys(map(spelled, options.features or usual)) if name not in ignored
    )
    if not chosen:
        raise InputError("Every feature is ignored, so there is nothing to learn from.")
    return chosen


def read_training(session: Session, dataset_id: int, ranges: Ranges, options: Options) -> TrainingSet:
    """The ranges, outliers and all, with their examples. Each trajectory is one track, numbered in order."""
    features = offered_features(session, dataset_id, options)
    fixes = read_fixes(session, dataset_id, ranges, features)
    known, labels = read_known(session, ranges, fixes, ())
    track = np.cumsum(np.diff(ranges.trajectory_id, prepend=ranges.trajectory_id[:1]) != 0)[fixes.track]
    training = Training(replace(fixes, known=known, track=track), labels, features, bool(options.features))
    return TrainingSet(training, ranges.trajectory_id[fixes.track])


def _training_ranges(session: Session, dataset_id: int, example_points: int, sample_points: int) -> Ranges:
    columns = select_arrays(
        session,
        ("trajectory_id", "first", "last"),
        "trajseg_data.training_ranges(%(id)s::integer, %(examples)s::float8, %(around)s::integer, %(sample)s::integer)",
        id=dataset_id,
        examples=example_points,
        around=SURROUNDING_POINTS,
        sample=sample_points,
    )
    return Ranges(*columns)


def read_examples(session: Session, dataset_id: int, options: Options, purpose: str) -> Training:
    """The examples with their surroundings, outliers and all. They must have two labels or more."""
    survey(session, dataset_id)
    ranges = _training_ranges(session, dataset_id, MOST_EXAMPLE_POINTS, 0)
    training = read_training(session, dataset_id, ranges, options).training
    methods.check_examples(purpose, replace(training, fixes=training.fixes.without_outliers()))
    return training


def training_set(session: Session, dataset_id: int, method: type[Segmenter], options: Options) -> TrainingSet:
    """The examples with their surroundings, and for a method that needs none a sample too. No outliers."""
    if method.needs_examples:
        ranges = _training_ranges(session, dataset_id, MOST_EXAMPLE_POINTS, 0)
    else:
        ranges = _training_ranges(session, dataset_id, SAMPLE_POINTS * method.heeds_examples, SAMPLE_POINTS)
    training, trajectory_id = read_training(session, dataset_id, ranges, options)
    is_good = ~training.fixes.is_outlier
    if not (is_good.any() or method.needs_examples):
        raise InputError("The dataset has no usable points yet. Import some first.")
    return TrainingSet(replace(training, fixes=training.fixes.take(is_good)), trajectory_id[is_good])
