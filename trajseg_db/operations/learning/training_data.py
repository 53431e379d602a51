"""Choose and read the fixes and features that a method learns from."""

from dataclasses import replace
from typing import NamedTuple

from trajseg_db.core import methods
from trajseg_db.core.arrays import Ints, owners, run_bounds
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


def _read(
    session: Session, dataset_id: int, options: Options, example_points: int, sample_points: int = 0
) -> TrainingSet:
    """About so many fixes of examples, and of a sample, outliers and all. Tracks are numbered in order."""
    features = offered_features(session, dataset_id, options)
    sizes = f"{example_points}, {SURROUNDING_POINTS}, {sample_points}"
    chosen = f"trajseg_data.training_ranges({dataset_id}, {sizes})"
    ranges = Ranges(*select_arrays(session, Ranges._fields, chosen))
    fixes = read_fixes(session, dataset_id, ranges, features)
    known, labels = read_known(session, ranges, fixes, ())
    track = owners(run_bounds(ranges.trajectory_id))[fixes.track]
    training = Training(replace(fixes, known=known, track=track), labels, features, bool(options.features))
    return TrainingSet(training, ranges.trajectory_id[fixes.track])


def read_examples(session: Session, dataset_id: int, options: Options, purpose: str) -> Training:
    """The examples with their surroundings, outliers and all. They must have two labels or more."""
    survey(session, dataset_id)
    training = _read(session, dataset_id, options, MOST_EXAMPLE_POINTS).training
    methods.check_examples(purpose, replace(training, fixes=training.fixes.without_outliers()))
    return training


def training_set(session: Session, dataset_id: int, method: type[Segmenter], options: Options) -> TrainingSet:
    """The examples with their surroundings, and for a method that needs none a sample too. No outliers."""
    if method.needs_examples:
        training, trajectory_id = _read(session, dataset_id, options, MOST_EXAMPLE_POINTS)
    else:
        example_points = SAMPLE_POINTS if method.reads_features else 0
        training, trajectory_id = _read(session, dataset_id, options, example_points, SAMPLE_POINTS)
    is_good = ~training.fixes.is_outlier
    if not (is_good.any() or method.needs_examples):
        raise InputError("The dataset has no points, or only outliers. Import usable ones first.")
    return TrainingSet(replace(training, fixes=training.fixes.take(is_good)), trajectory_id[is_good])
