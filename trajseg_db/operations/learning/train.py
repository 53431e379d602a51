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


def has_unseen_examples(session: Session, segmentation: Segmentation) -> bool:
    """Whether the model should be trained again: the examples changed, and there are enough to learn from."""
    if segmentation.is_pinned:
        return False
    if segmentation.examples_digest == examples_digest(session, segmentation.dataset_id):
        return False
    method = methods.method_class(segmentation.method)
    if not method.needs_examples:
        return method.heeds_examples
    return can_learn(session, segmentation.dataset_id)


def can_learn(session: Session, dataset_id: int) -> bool:
    return bool(
        session.value("SELECT (trajseg_data.default_method(%(id)s::integer)).can_learn", id=dataset_id)
    )
