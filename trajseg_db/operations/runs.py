"""The record of each run."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from trajseg_db.db.session import Session
from trajseg_db.errors import DatabaseError


@contextmanager
def recorded(
    session: Session, dataset_id: int, action: str, parameters: Mapping[str, Any], seed: int | None = None
) -> Iterator[dict[str, Any]]:
    """Keep a row in `trajseg.runs`. What the block puts in the dict that it is given becomes the outcome."""
    run_id = session.value(
        "INSERT INTO trajseg_data.runs (dataset_id, action, parameters, seed)"
        " VALUES (%(dataset_id)s::integer, %(action)s::text, %(parameters)s::jsonb, %(seed)s::bigint) RETURNING id",
        dataset_id=dataset_id,
        action=action,
        parameters=json.dumps(parameters, default=str),
        seed=seed,
    )
    outcome: dict[str, Any] = {}

    def finish(error: str | None) -> None:
        session.rows(
            "UPDATE trajseg_data.runs SET finished_at = clock_timestamp(), outcome = %(outcome)s::jsonb,"
            " error = %(error)s::text WHERE id = %(id)s::bigint",
            id=run_id,
            outcome=json.dumps(outcome, default=str),
            error=error,
        )

    try:
        yield outcome
    except Exception as error:
        with suppress(DatabaseError):  # the connection may be what failed
            finish(str(error) or type(error).__name__)
        raise
    finish(None)
