"""Cut a dataset into segments, learning first where the method needs it."""

from dataclasses import dataclass

from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.segmentations import Segmentation, find_segmentation, require_segmentation
from trajseg_db.db.session import Session
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.options import DEFAULTS, Options
from trajseg_db.operations.learning.train import (
    STAYS,
    can_learn,
    choose_method,
    default_method,
    fit_model,
    has_unseen_examples,
)
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded
from trajseg_db.operations.segmenting.catch_up import LOCAL, Compute, catch_up

LISTED_FAILURES = 5


@dataclass(frozen=True)
class Segmented:
    segmentation: Segmentation
    was_trained: bool
    n_trajectories: int  # those that this run cut, wholly or in part
    failures: dict[str, str]  # the error of each trajectory that is still stale

    def raise_failures(self) -> None:
        if count := len(self.failures):
            listed = "".join(
                f"\n  {name}: {error}" for name, error in list(self.failures.items())[:LISTED_FAILURES]
            )
            raise InputError(
                f"{count:,} {'trajectory' if count == 1 else 'trajectories'} could not be cut:{listed}"
            )


def _bring_up_to_date(
    session: Session,
    segmentation: Segmentation,
    was_trained: bool,
    is_automatic: bool,
    progress: Progress,
    compute: Compute,
) -> Segmented:
    """An automatic one becomes current."""

    def make_current() -> None:
        session.rows("SELECT trajseg_data.make_current(%(id)s::integer, true)", id=segmentation.id)

    if is_automatic and segmentation.is_current and not segmentation.is_automatic:
        make_current()  # at once, in case the run is interrupted
    parameters = {"method": segmentation.method, "name": segmentation.name, **segmentation.options}
    seed = segmentation.summary.get("seed")
    with recorded(session, segmentation.dataset_id, "segment", parameters, seed) as outcome:
        done = catch_up(session, segmentation, progress, compute)
        failed = session.rows(
            "SELECT t.name, r.error FROM trajseg_data.stale_ranges r"
            " JOIN trajseg_data.trajectories t ON t.id = r.trajectory_id"
            " WHERE r.segmentation_id = %(id)s::integer AND r.failures > 0 ORDER BY t.name",
            id=segmentation.id,
        )
        outcome.update(trajectories=done, failed_trajectories=len(failed))
    if is_automatic and not segmentation.is_current:
        make_current()  # only now, so that the views never switch to a result that is still empty
    now = require_segmentation(session, segmentation.dataset_id, segmentation.name)
    return Segmented(now, was_trained, done, {row["name"]: row["error"] for row in failed})


def _model_for(
    session: Session, dataset_id: int, method: str, name: str, options: Options, progress: Progress
) -> tuple[Segmentation, bool]:
    """The stored model if it still serves, else a new one. Stored options hold until others are given."""
    stored = find_segmentation(session, dataset_id, name)
    if stored and stored.method == method and (options == DEFAULTS or options.to_data() == stored.options):
        if not has_unseen_examples(session, stored):
            return stored, False
        options = Options(**stored.options)
    return fit_model(session, dataset_id, method, name, options, progress), True


def _borrowed_model(session: Session, borrower_id: int, name: str | None, model: str) -> Segmentation:
    """`model` is DATASET, for its current model, or DATASET/SEGMENTATION."""
    longest = session.value(  # either name may hold a slash
        "SELECT name FROM trajseg_data.datasets WHERE starts_with(%(model)s::text || '/', name || '/')"
        " ORDER BY length(name) DESC LIMIT 1",
        model=model,
    )
    lender = longest or model.partition("/")[0]
    lent = require_segmentation(session, dataset_id(session, lender), model[len(lender) + 1 :] or None)
    _, name = choose_method(session, borrower_id, lent.method, name)
    session.rows(
        "SELECT trajseg_data.borrow_model(%(id)s::integer, %(name)s::text, %(model_id)s::integer)",
        id=borrower_id,
        name=name,
        model_id=lent.model_id,
    )
    return require_segmentation(session, borrower_id, name)


def segment(
    session: Session,
    dataset: str,
    method: str | None = None,
    name: str | None = None,
    options: Options = DEFAULTS,
    model: str | None = None,
    progress: Progress = SILENT,
    compute: Compute = LOCAL,
) -> Segmented:
    """Make or update a segmentation. With neither method nor name, it becomes the dataset's current one."""
    found_id = dataset_id(session, dataset)
    if model is None:
        with_method, with_name = choose_method(session, found_id, method, name)
        segmentation, was_trained = _model_for(session, found_id, with_method, with_name, options, progress)
    elif method or options != DEFAULTS:
        raise InputError("A stored model brings its own method, features and settings. Leave those out.")
    else:
        segmentation, was_trained = _borrowed_model(session, found_id, name, model), False
    is_automatic = method is None and name is None
    return _bring_up_to_date(session, segmentation, was_trained, is_automatic, progress, compute)


def segment_automatically(
    session: Session, dataset_id: int, progress: Progress, compute: Compute
) -> Segmented:
    """As `segment` with no options, except that spd stands in while the examples have only one label."""
    method = default_method(session, dataset_id) if can_learn(session, dataset_id) else "spd"
    segmentation, was_trained = _model_for(session, dataset_id, method, method, DEFAULTS, progress)
    return _bring_up_to_date(session, segmentation, was_trained, True, progress, compute)


def update_stays(
    session: Session, dataset_id: int, options: Options = DEFAULTS, progress: Progress = SILENT
) -> Segmentation:
    """Make or update the internal spd segmentation that places are found from."""
    stays, _ = _model_for(session, dataset_id, "spd", STAYS, options, progress)
    catch_up(session, stays, progress)
    return stays
