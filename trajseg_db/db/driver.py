"""Opening a psycopg connection, for our sessions and for SQLAlchemy."""

from typing import Any

import numpy as np
import psycopg
from psycopg.abc import DumperKey
from psycopg.adapt import Dumper, PyFormat
from psycopg.conninfo import conninfo_to_dict

from trajseg_db.db import wire
from trajseg_db.errors import DatabaseError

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


def open_driver(url: str, autocommit: bool) -> psycopg.Connection[Any]:
    """It takes numpy arrays as parameters. It prepares no statement, which a pooler would lose."""
    try:
        options: dict[str, Any] = _DEFAULT_OPTIONS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
    except psycopg.Error:
        # libpq's own message quotes the text, password and all.
        raise DatabaseError(
            "The database URL is not valid. It should look like postgresql://user@host:5432/name."
        ) from None
    host, port = str(options.get("host", "")), str(options.get("port", "0"))
    if "@" in host[1:] or not port.replace(",", "").isdigit():  # a leading @ names an abstract socket
        raise DatabaseError("The database URL is not valid. In a password, write @ as %40 and / as %2F.")
    try:
        driver = psycopg.connect(**options, autocommit=autocommit, prepare_threshold=None)
    except psycopg.Error as error:
        raise DatabaseError(f"Cannot reach the database: {str(error).splitlines()[0]}") from None
    driver.adapters.register_dumper(np.ndarray, _ArrayDumper)
    return driver
