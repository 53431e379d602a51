"""Bring everything that a dataset shows up to date, redoing only what changed."""

from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.segmentations import find_segmentation
from trajseg_db.db.session import Session
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.suggest import refresh_suggestions
from trajseg_db.operations.learning.train import can_learn, default_method
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.places import refresh_places
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.segmenting.catch_up import LOCAL, Compute
from trajseg_db.operations.segmenting.segment import Segmented, segment, segment_automatically


def _refresh_segments(
    session: Session, dataset: str, progress: Progress, compute: Compute
) -> Segmented | None:
    found_id = dataset_id(session, dataset)
    current = find_segmentation(session, found_id)
    if current is None:
        if not session.value("SELECT n_points FROM trajseg.datasets WHERE id = %(id)s::integer", id=found_id):
            return None
        return segment_automatically(session, found_id, progress, compute)
    # Stays and moves were only ever a stand-in for examples.
    may_switch = current.is_automatic and current.method == "spd" and not current.is_pinned
    if may_switch and default_method(session, found_id) != "spd" and can_learn(session, found_id):
        return segment_automatically(session, found_id, progress, compute)
    return segment(session, dataset, name=current.name, progress=progress, compute=compute)


def refresh(
    session: Session,
    dataset: str,
    progress: Progress = SILENT,
    compute: Compute = LOCAL,
    read_followed: bool = True,
) -> Segmented | None:
    """Update the current segmentation, making one if there is none. None for a dataset with no points.

    If a followed table cannot be read, the rest is still done before that is raised.
    """
    found_id = dataset_id(session, dataset)
    failure = read_followed and session.value(
        "SELECT trajseg_data.try_to_read_followed(%(id)s::integer)", id=found_id
    )
    survey(session, found_id)
    segmented = _refresh_segments(session, dataset, progress, compute)
    refresh_places(session, dataset, progress)
    refresh_suggestions(session, dataset, progress)
    if failure:
        raise InputError(failure)
    return segmented
