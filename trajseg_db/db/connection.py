"""Sessions over psycopg, and the choice of database."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import psycopg
from psycopg.abc import DumperKey
from psycopg.adapt import Dumper, PyFormat
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row

from trajseg_db.db import embedded, schema, wire
from trajseg_db.db.session import Row, Session
from trajseg_db.errors import DatabaseError, error_from_server

_DEFAULT_OPTIONS = {"connect_timeout": 10, "fallback_application_name": "trajseg"}


class _ArrayDumper(Dumper):
    format = psycopg.pq.Format.BINARY

    def dump(self, obj: Any) -> bytes:
        return wire.pack_array(obj)

    def get_key(self, obj: Any, format: PyFormat) -> DumperKey:
        return (self.cls, obj.dtype.type)

    def upgrade(self, obj: Any, format: PyFormat) -> Dumper:
        typed = _ArrayDumper(self.cls)
        typed.oid = psycopg.postgres.types[wire.ELEMENT_OIDS[obj.dtype.kind]].array_oid
        return typed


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
        try:
            options: dict[str, Any] = _DEFAULT_OPTIONS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
        except psycopg.Error:
            # libpq's own message quotes the text, password and all.
            raise DatabaseError(
                "The database URL is not valid. It should look like postgresql://user@host:5432/name."
            ) from None
        if (
            "@" in str(options.get("host", ""))[1:]
            or not str(options.get("port", "0")).replace(",", "").isdigit()
        ):
            raise DatabaseError("The database URL is not valid. In a password, write @ as %40 and / as %2F.")
        try:
            self.driver = psycopg.connect(**options, autocommit=True, prepare_threshold=None)
        except psycopg.Error as error:
            raise DatabaseError(f"Cannot reach the database: {str(error).splitlines()[0]}") from None
        self.driver.adapters.register_dumper(np.ndarray, _ArrayDumper)

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        with plain_errors(), self.driver.cursor(binary=True, row_factory=dict_row) as cursor:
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
        schema.install_if_missing(connection)
        schema.check_usable(connection)
    except BaseException:
        connection.close()
        raise
    return connection
