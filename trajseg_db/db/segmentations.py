"""Stored segmentations and the models in force for them."""

import json
from dataclasses import dataclass
from functools import lru_cache

from trajseg_db.core.methods import method_class
from trajseg_db.core.segmenter import Json, Segmenter
from trajseg_db.db.session import Session


@dataclass(frozen=True)
class Segmentation:
    id: int
    dataset_id: int
    name: str
    is_current: bool
    is_automatic: bool
    is_internal: bool
    is_pinned: bool
    model_id: int
    method: str
    options: Json
    examples_digest: str
    labels: list[str]
    features: list[str]
    summary: Json


def find_segmentation(session: Session, dataset_id: int, name: str | None = None) -> Segmentation | None:
    """The one of that name, or with no name the current one."""
    found = session.rows(
        """SELECT s.id, s.dataset_id, s.name, s.is_current, s.is_automatic, s.is_internal, s.is_pinned,
            m.id AS model_id, m.method, m.options::text, m.examples_digest, m.labels, m.features, m.summary::text
        FROM trajseg_data.segmentations s JOIN trajseg_data.models_in_force m ON m.segmentation_id = s.id
        WHERE s.dataset_id = %(dataset_id)s::integer AND coalesce(s.name = %(name)s::text, s.is_current)""",
        dataset_id=dataset_id,
        name=name,
    )
    if not found:
        return None
    return Segmentation(**found[0] | {key: json.loads(found[0][key]) for key in ("options", "summary")})


def require_segmentation(session: Session, dataset_id: int, name: str | None = None) -> Segmentation:
    """Where there is none, SQL raises the error that says why. If it finds one, that was made just now."""
    while (found := find_segmentation(session, dataset_id, name)) is None:
        session.rows(
            "SELECT trajseg_data.segmentation_id("
            "(SELECT name FROM trajseg_data.datasets WHERE id = %(dataset_id)s::integer), %(name)s::text)",
            dataset_id=dataset_id,
            name=name,
        )
    return found


@lru_cache(maxsize=4)
def _parse_model(method: str, data: str) -> Segmenter:
    return method_class(method).from_data(json.loads(data))


def load_segmenter(session: Session, segmentation: Segmentation) -> Segmenter | None:
    """None if the model has been replaced and deleted since the segmentation was read."""
    data = session.value(
        "SELECT data FROM trajseg_data.models WHERE id = %(id)s::integer", id=segmentation.model_id
    )
    return None if data is None else _parse_model(segmentation.method, data)
