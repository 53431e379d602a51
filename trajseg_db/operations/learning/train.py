"""Fit a method to a dataset, and put the model in force."""

import json

import numpy as np

from trajseg_db.core import methods
from trajseg_db.core.cutting import feature_names
from trajseg_db.core.lines import make_lines
from trajseg_db.core.segmenter import Segmenter
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.segmentations import Segmentation, find_segmentation, require_segmentation
from trajseg_db.db.session import Session
from trajseg_db.db.unnest import unnest
from trajseg_db.db.wire import timestamps
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.options import DEFAULTS, Options
from trajseg_db.operations.learning.training_data import TrainingSet, training_set
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded

STAYS = "(stays)"  # the internal segmentation that places are found from


def default_method(session: Session, dataset_id: int) -> str:
    return str(session.value("SELECT (trajseg_data.default_method(%(id)s::integer)).method", id=dataset_id))


def choose_method(session: Session, dataset_id: int, method: str | None, name: str | None) -> tuple[str, str]:
    """The method and the segmentation's name, where the user gave one, both or neither."""
    if name is not None and (not name.strip() or name == STAYS):
        raise InputError(f"{name!r} cannot be the name of a segmentation.")
    if method is None:
        named = find_segmentation(session, dataset_id, name) if name else None
        method = named.method if named else default_method(session, dataset_id)
    method = methods.method_name(method)
    return method, name or method


def _store_landmarks(session: Session, model_id: int, segmenter: Segmenter, data: TrainingSet) -> None:
    landmarks, fixes = segmenter.semantic_landmarks(), data.training.fixes
    if not landmarks:
        return
    start, end = np.array([landmark.fixes or (0, 0) for landmark in landmarks]).T
    features = [{k: v if np.isfinite(v) else None for k, v in one.features.items()} for one in landmarks]
    columns = {
        "label": [landmark.label for landmark in landmarks],
        "features": [json.dumps(one) for one in features],
        "trajectory_id": np.where(end > start, data.trajectory_id[start], 0),  # an average has none
        "first": timestamps(fixes.time[start]),
        "last": timestamps(fixes.time[end - 1]),
    }
    session.rows(
        f"""INSERT INTO trajseg_data.semantic_landmarks
            (model_id, label, features, trajectory, started_at, ended_at, geom)
        SELECT %(model_id)s::integer, r.label, r.features::jsonb, t.name, CASE WHEN t.id > 0 THEN r.first END,
            CASE WHEN t.id > 0 THEN r.last END, trajseg_data.nth_geometry(%(wkb)s::bytea, %(bounds)s::bigint[], r.n)
        FROM {unnest(columns)} LEFT JOIN trajseg_data.trajectories t ON t.id = r.trajectory_id ORDER BY r.n""",
        model_id=model_id,
        **columns | make_lines(fixes.lon, fixes.lat, start, end)._asdict(),
    )


def examples_digest(session: Session, dataset_id: int) -> str:
    return str(session.value("SELECT trajseg_data.examples_digest(%(id)s::integer)", id=dataset_id))


def fit_model(
    session: Session, dataset_id: int, method: str, name: str, options: Options, progress: Progress = SILENT
) -> Segmentation:
    progress.begin(f"Training {method}")
    survey(session, dataset_id)
    parameters = {"method": method, "name": name, **options.to_data()}
    with recorded(session, dataset_id, "train", parameters) as outcome:
        # First, so that a label added meanwhile counts as unseen.
        digest = examples_digest(session, dataset_id)
        data = training_set(session, dataset_id, methods.method_class(method), options)
        segmenter = methods.fit(method, data.training, options.settings)
        outcome.update(segmenter.summary())
        model = {
            "method": method,
            "options": options.to_data(),
            "examples_digest": digest,
            "labels": segmenter.labels,
            "features": segmenter.features,
            "segment_features": feature_names(segmenter, data.training.fixes),
            "summary": segmenter.summary(),
            "data": json.dumps(segmenter.to_data(), allow_nan=False),
        }
        with session.transaction():
            model_id = session.value(
                """SELECT trajseg_data.put_model(%(dataset_id)s::integer, %(name)s::text, %(is_internal)s::boolean,
                    jsonb_populate_record(NULL::trajseg_data.models, %(model)s::jsonb))""",
                dataset_id=dataset_id,
                name=name,
                is_internal=name == STAYS,
                model=json.dumps(model),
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


def has_unseen_examples(session: Session, segmentation: Segmentation) -> bool:
    """Whether the model should be trained again: the examples changed, and there are enough to learn from."""
    if segmentation.is_pinned:
        return False
    if segmentation.examples_digest == examples_digest(session, segmentation.dataset_id):
        return False
    method = methods.method_class(segmentation.method)
    if not method.needs_examples:
        return method.reads_features
    return can_learn(session, segmentation.dataset_id)


def can_learn(session: Session, dataset_id: int) -> bool:
    return bool(
        session.value("SELECT (trajseg_data.default_method(%(id)s::integer)).can_learn", id=dataset_id)
    )
