"""Finding a dataset by its name, and taking turns to change it."""

from trajseg_db.db.session import Session


def dataset_id(session: Session, dataset: str) -> int:
    return int(session.value("SELECT trajseg_data.dataset_id(%(dataset)s::text)", dataset=dataset))


def lock_dataset(session: Session, dataset_id: int) -> None:
    """Until the end of the transaction."""
    session.rows("SELECT trajseg_data.lock_dataset(%(id)s::integer)", id=dataset_id)
