"""Fit a method to a dataset, and put the model in force."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from trajseg_db.core import methods
from trajseg_db.core.arrays import Ints
from trajseg_db.core.cutting import feature_names
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.core.lines import make_lines
from trajseg_db.core.segmenter import Segmenter, Training
from trajseg_db.db.fixes import read_fixes, read_known
from trajseg_db.db.points import Ranges
from trajseg_db.db.segmentations import Segmentation, find_segmentation, require_segmentation
from trajseg_db.db.session import Session
from trajseg_db.db.wire import select_arrays, timestamps
from trajseg_db.errors import InputError
from trajseg_db.operations.runs import SILENT, Progress, dataset_id, recorded
from trajseg_db.operations.survey import survey

MOST_EXAMPLE_POINTS = 1_000_000
SURROUNDING_POINTS = 500
SAMPLE_POINTS = 100_000
STAYS = "(stays)"  # the internal segmentation that places are found from


@dataclass(frozen=True)
class Options:
    """What a user may ask of training. They are stored, and a refresh trains the same way."""

    features: Sequence[str] = ()  # use these and no others
    ignore: Sequence[str] = ()
    settings: Mapping[str, object] = field(default_factory=dict)

    def to_data(self) -> dict[str, object]:
        data: dict[str, object] = json.loads(json.dumps(asdict(self), default=_spell_out))
        return data


def feature_list(names: Sequence[str] | None) -> tuple[str, ...]:
    """From a list, or from one text with commas."""
    listed = names.split(",") if isinstance(names, str) else names or ()
    return tuple(name.strip() for name in listed if name.strip())


def _spell_out(value: object) -> str:
    seconds = getattr(value, "total_seconds", None)
    return f"{seconds():f}s" if seconds else str(value)


DEFAULTS = Options()


class TrainingSet(NamedTuple):
    training: Training
    trajectory_id: Ints  # of each fix


def default_method(session: Session, dataset_id: int) -> str:
    return str(session.value("SELECT (trajseg_data.default_method(%(id)s::integer)).method", id=dataset_id))


def choose_method(session: Session, dataset_id: int, method: str | None, name: str | None) -> tuple[str, str]:
    """The method and the segmentation's name, where the user gave one, both or neither."""
    if name is not None and (not name.strip() or name == STAYS):
        raise InputError(f"{name!r} cannot be the name of a segmentation.")
    if method is None:
        named = find_segmentation(session, dataset_id, name) if name else None
        method = named.method if named else default_method(session, dataset_id)
    method = method.strip().lower()
    methods.check_name(method)
    return method, name or method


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
    fixes = read_fixes(
        session, dataset_id, ranges, [name for name in features if name not in MOTION_FEATURES]
    )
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


def _store_landmarks(session: Session, model_id: int, segmenter: Segmenter, data: TrainingSet) -> None:
    landmarks, fixes = segmenter.semantic_landmarks(), data.training.fixes
    if not landmarks:
        return
    start, end = np.array([landmark.fixes or (0, 0) for landmark in landmarks]).T
    lines = make_lines(fixes.lon, fixes.lat, start, end)
    session.rows(
        """INSERT INTO trajseg_data.semantic_landmarks (model_id, label, features, trajectory, started_at, ended_at, geom)
        SELECT %(model_id)s::integer, l.label, l.features::jsonb, t.name, CASE WHEN t.id > 0 THEN l.first END,
            CASE WHEN t.id > 0 THEN l.last END, trajseg_data.nth_geometry(%(lines)s::bytea, %(bounds)s::bigint[], l.n)
        FROM unnest(%(labels)s::text[], %(features)s::text[], %(ids)s::integer[], %(firsts)s::timestamptz[],
            %(lasts)s::timestamptz[]) WITH ORDINALITY AS l (label, features, trajectory_id, first, last, n)
        LEFT JOIN trajseg_data.trajectories t ON t.id = l.trajectory_id ORDER BY l.n""",
        model_id=model_id,
        labels=[landmark.label for landmark in landmarks],
        features=[
            json.dumps(
                {name: value if np.isfinite(value) else None for name, value in landmark.features.items()}
            )
            for landmark in landmarks
        ],
        ids=np.where(end > start, data.trajectory_id[start], 0),
        firsts=timestamps(fixes.time[start]),
        lasts=timestamps(fixes.time[end - 1]),
        lines=lines.wkb,
        bounds=lines.bounds,
    )


def examples_digest(session: Session, dataset_id: int) -> str:
    return str(session.value("SELECT trajseg_data.examples_digest(%(id)s::integer)", id=dataset_id))


def fit_model(
    session: Session, dataset_id: int, method: str, name: str, options: Options, progress: Progress = SILENT
) -> Segmentation:
    progress.begin(f"Training {method}")
    survey(session, dataset_id)
    with recorded(
        session, dataset_id, "train", {"method": method, "name": name, **options.to_data()}
    ) as outcome:
        # First, so that a label added meanwhile counts as unseen.
        digest = examples_digest(session, dataset_id)
        data = training_set(session, dataset_id, methods.method_class(method), options)
        segmenter = methods.fit(method, data.training, options.settings)
        outcome.update(segmenter.summary())
        with session.transaction():
            model_id = session.value(
                """SELECT trajseg_data.put_model(%(dataset_id)s::integer, %(name)s::text, %(is_internal)s::boolean,
                    %(method)s::text, %(options)s::jsonb, %(digest)s::text, %(labels)s::text[], %(features)s::text[],
                    %(segment_features)s::text[], %(summary)s::jsonb, %(data)s::text)""",
                dataset_id=dataset_id,
                name=name,
                is_internal=name == STAYS,
                method=method,
                options=json.dumps(options.to_data()),
                digest=digest,
                labels=list(segmenter.labels),
                features=list(segmenter.features),
                segment_features=feature_names(segmenter, data.training.fixes),
                summary=json.dumps(segmenter.summary()),
                data=json.dumps(segmenter.to_data(), allow_nan=False),
            )
            _store_landmarks(session, model_id, segmenter, data)
    return require_segmentation(session, dataset_id, name)


def train(
    session: Session,
    dataset: str,
    method: str | None = None,
    name: str | None = None,
    options: Options = DEFAULTS,
    progress: Progress = SILENT,
) -> Segmentation:
    """Fit anew, deriving every parameter again. The next `segment` or `refresh` cuts everything with it."""
    found_id = dataset_id(session, dataset)
    with_method, with_name = choose_method(session, found_id, method, name)
    return fit_model(session, found_id, with_method, with_name, options, progress)
