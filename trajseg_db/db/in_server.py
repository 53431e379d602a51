"""A session inside the server, over PL/Python's `plpy`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import numpy as np

from trajseg_db.db.session import Row, Session
from trajseg_db.errors import error_from_server

_PARAMETER = re.compile(r"%%|%\((\w+)\)s::(\w+(?:\[\])?)")


def _plain(value: Any) -> Any:
    """As PL/Python takes it, which passes most values to the server as their text."""
    if isinstance(value, np.ndarray):
        return (np.datetime_as_string(value, timezone="UTC") if value.dtype.kind == "M" else value).tolist()
    if isinstance(value, timedelta):
        return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
    return value


class ServerSession(Session):
    """Commits as a client would, unless the CALL came inside a transaction, which then holds all the work."""

    def __init__(self, plpy: Any) -> None:
        self._plpy = plpy
        self._depth = 0
        try:
            plpy.commit()
        except plpy.spiexceptions.InvalidTransactionTermination:
            self._depth = 1

    @property
    def in_transaction(self) -> bool:
        return self._depth > 0

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        numbers: dict[tuple[str, str], int] = {}  # PL/Python writes parameters as $1, $2 and so on

        def numbered(match: re.Match[str]) -> str:
            name, type_name = match.groups()
            return "%" if name is None else f"${numbers.setdefault((name, type_name), len(numbers) + 1)}"

        statement = _PARAMETER.sub(numbered, sql) if parameters else sql
        with self._plain_errors():
            plan = self._plpy.prepare(statement, [type_name for _, type_name in numbers])
            found = list(plan.execute([_plain(parameters[name]) for name, _ in numbers]))
            self._commit_if_outermost()
        return found

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._plain_errors():
            self._depth += 1
            try:
                with self._plpy.subtransaction():
                    yield
            finally:
                self._depth -= 1
            self._commit_if_outermost()

    def _commit_if_outermost(self) -> None:
        if not self.in_transaction:
            self._plpy.commit()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except self._plpy.SPIError as error:
            _, _, hint, *_ = error.spidata
            raise error_from_server(getattr(error, "sqlstate", "XX000"), str(error), hint) from error
