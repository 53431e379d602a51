"""Choose, total and drop results."""

from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.segmentations import Segmentation, require_segmentation
from trajseg_db.db.session import Row, Session


def use(
    session: Session, dataset: str, segmentation: str | None = None, pin: bool | None = None
) -> Segmentation:
    session.rows(
        "SELECT trajseg.use(%(dataset)s::text, %(segmentation)s::text, %(pin)s::boolean)",
        dataset=dataset,
        segmentation=segmentation,
        pin=pin,
    )
    return require_segmentation(session, dataset_id(session, dataset))


def count_own_work(session: Session, dataset: str) -> Row:
    """What no file can bring back: the `examples` that came in no label column, and the `names` of places."""
    return session.row(
        """SELECT
            (SELECT count(*) FROM trajseg.examples WHERE dataset = %(dataset)s::text AND origin <> 'file') AS examples,
            (SELECT count(name) FROM trajseg.places WHERE dataset = %(dataset)s::text) AS names""",
        dataset=dataset,
    )


def drop(session: Session, dataset: str, segmentation: str | None = None) -> None:
    """The whole dataset, or only one of its segmentations."""
    if segmentation is None:
        session.rows("SELECT trajseg.drop_dataset(%(dataset)s::text)", dataset=dataset)
    else:
        session.rows(
            "SELECT trajseg.drop_segmentation(%(dataset)s::text, %(name)s::text)",
            dataset=dataset,
            name=segmentation,
        )


def label_totals(session: Session, dataset: str, segmentation: str | None = None) -> list[Row]:
    """Time and distance per label, longest first, in the named segmentation or else the current one."""
    return session.rows(
        "SELECT label, n_segments, duration, length_m, corrected_duration, unobserved_duration, gap_duration"
        " FROM trajseg.label_totals"
        " WHERE dataset = %(dataset)s::text AND coalesce(segmentation = %(name)s::text, is_current)"
        " ORDER BY duration DESC, label",
        dataset=dataset,
        name=segmentation,
    )
