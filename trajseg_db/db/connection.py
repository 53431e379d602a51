"""Sessions over psycopg, and the choice of database."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from psycopg.rows import dict_row

from trajseg_db.db import embedded, schema
from trajseg_db.db.driver import open_driver
from trajseg_db.db.session import Row, Session
from trajseg_db.errors import error_from_server


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn psycopg's errors into ours."""
    try:
        yield
    except psycopg.Error as error:
        message = error.diag.message_primary or str(error).strip()
        raise error_from_server(error.sqlstate, message, error.diag.message_hint) from error


class Connection(Session):
    """A session that keeps no state on the server, so that it works behind a transaction pooler."""

    can_open_more = True

    def __init__(self, url: str) -> None:
        self.url = url
        self.driver = open_driver(url, autocommit=True)

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        return self.fetch(sql, parameters, binary=True)

    def fetch(self, sql: str, parameters: dict[str, Any], binary: bool) -> list[Row]:
        with plain_errors(), self.driver.cursor(binary=binary, row_factory=dict_row) as cursor:
            cursor.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else []

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with plain_errors(), self.driver.transaction():
            yield

    def another(self) -> closing["Connection"]:
        return closing(Connection(self.url))

    def close(self) -> None:
        self.driver.close()


def database_url(url: str | None = None, say: Callable[[str], None] | None = None) -> str:
    """The given database, else TRAJSEG_DB, else the embedded server, which is started if need be."""
    return url or os.environ.get("TRAJSEG_DB") or embedded.url(say)


def connect(url: str | None = None, say: Callable[[str], None] | None = None) -> Connection:
    """Connect, installing the schema in a database that has none, and refusing one of another version."""
    connection = Connection(database_url(url, say))
    try:
        schema.install_if_missing(connection, connection.url)
        schema.check_usable(connection)
    except BaseException:
        connection.close()
        raise
    return connection
