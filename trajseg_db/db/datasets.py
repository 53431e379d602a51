"""Finding a dataset by its name."""

from trajseg_db.db.session import Session


def dataset_id(session: Session, dataset: str) -> int:
    return int(session.value("SELECT trajseg_data.dataset_id(%(dataset)s::text)", dataset=dataset))
