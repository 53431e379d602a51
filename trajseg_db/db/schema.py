"""Installing the schema and checking its version: Alembic's tables, then the SQL files over them."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

from trajseg_db.db.session import Session
from trajseg_db.db.vocabulary import vocabulary_sql
from trajseg_db.errors import DatabaseError

if TYPE_CHECKING:
    import psycopg
    from alembic.config import Config
    from sqlalchemy import Connection

PACKAGE = Path(__file__).parents[1]
# A wheel has the two folders inside the package. A checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "sql").is_dir() else PACKAGE.parent
SQL = _ROOT / "sql"
MIGRATIONS = _ROOT / "migrations"

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('trajseg schema'))"
# No row if trajseg is not installed. It reads the catalog, since naming the function takes rights to its schema.
_MAY_USE = """
SELECT has_schema_privilege(pronamespace, 'USAGE') AND has_function_privilege(oid, 'EXECUTE')
FROM pg_proc WHERE proname = 'version' AND pronamespace = to_regnamespace('trajseg')
"""
_STAMP = """
CREATE OR REPLACE FUNCTION trajseg_data.private_names() RETURNS name[] LANGUAGE sql STABLE RETURN '{names}'::name[];
CREATE OR REPLACE FUNCTION trajseg.version() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE RETURN '{version}';
COMMENT ON FUNCTION trajseg.version IS 'The installed release, and after the + a digest of its schema.';
"""


def _definitions() -> list[str]:
    """The scripts that define the routines and views: the SQL files, in the order of their paths."""
    files = sorted(path for path in SQL.rglob("*.sql") if path.parent != SQL / "install")
    return [vocabulary_sql(), *(path.read_text("utf-8") for path in files)]


def _names_in(schema: str) -> str:
    """The routines and views that this version defines in a schema, as the text of an SQL array."""
    scripts = "\n".join([*_definitions(), _STAMP])
    names = re.findall(rf"^CREATE (?:OR REPLACE )?\w+ {schema}\.(\w+)", scripts, re.MULTILINE)
    return "{" + ",".join(sorted(set(names))) + "}"


def _public_signatures() -> str:
    """The head of each public routine, up to its language, as JSON."""
    head = r"^CREATE OR REPLACE (?P<kind>\w+) trajseg\.(?P<name>\w+)(?P<signature>\([^;]*?)\bLANGUAGE\b"
    found = re.finditer(head, "\n".join(_definitions()), re.MULTILINE)
    return json.dumps([match.groupdict() for match in found])


@cache
def digest() -> str:
    """Changes whenever a migration, an SQL file or the vocabulary does."""
    sources = [*sorted((MIGRATIONS / "versions").glob("*.py")), *sorted(SQL.rglob("*.sql"))]
    text = vocabulary_sql() + "".join(path.read_text("utf-8") for path in sources)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def release() -> str:
    from importlib.metadata import version

    return version("trajseg-db")


def full_version() -> str:
    return f"{release()}+{digest()}"


def install_step(name: str) -> str:
    return (SQL / "install" / f"{name}.sql").read_text("utf-8")


def before_migrations() -> list[str]:
    return [
        _LOCK,
        f"SET LOCAL trajseg.release = '{release()}'",
        f"SET LOCAL trajseg.public_names = '{_names_in('trajseg')}'",
        *map(install_step, ["roles", "prepare", "first_release", "clear"]),
    ]


def after_migrations() -> list[str]:
    stamp = _STAMP.format(names=_names_in("trajseg_data"), version=full_version())
    return [
        f"SET LOCAL trajseg.signatures = $json${_public_signatures()}$json$",
        install_step("set_aside"),
        *_definitions(),
        stamp,
        *map(install_step, ["privileges", "rebind"]),
    ]


def alembic_config(connection: "Connection") -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def upgrade(url: str) -> bool:
    """Bring the database to this version, all or nothing. False if the three roles could not be made."""
    with _schema_change(url) as change:
        _install(change)
        return change.exec_driver_sql("SELECT to_regrole('trajseg_operator')").scalar() is not None


def install_if_missing(session: Session, url: str) -> None:
    if session.value(_MAY_USE) is None:
        with _schema_change(url) as change:
            if change.exec_driver_sql(_MAY_USE).first() is None:  # or else another command was quicker
                _install(change)


def check_usable(session: Session) -> None:
    """Refuse a schema that this user or this version cannot work with."""
    if not session.value(_MAY_USE):
        raise DatabaseError(
            "You have no rights to trajseg in this database. "
            "Ask an administrator to grant you trajseg_reader, trajseg_labeller or trajseg_operator."
        )
    installed = session.value("SELECT trajseg.version()")
    if not installed.endswith(digest()):
        raise DatabaseError(
            f"The database holds trajseg {installed}, and this is {full_version()}. "
            "If the database is the older one, run `trajseg db upgrade`; if not, install the newer trajseg."
        )


def _install(connection: "Connection") -> None:
    from alembic import command

    def run(scripts: list[str]) -> None:
        for script in scripts:
            connection.exec_driver_sql(script, execution_options={"no_parameters": True})

    run(before_migrations())
    command.upgrade(alembic_config(connection), "head")
    run(after_migrations())


@contextmanager
def _schema_change(url: str) -> Iterator["Connection"]:
    from alembic.util import CommandError
    from sqlalchemy.exc import DBAPIError

    from trajseg_db.db.engine import make_engine

    try:
        with make_engine(url).begin() as connection:
            connection.exec_driver_sql(_LOCK)
            yield connection
    except CommandError as error:
        raise DatabaseError(
            f"The tables are newer than this trajseg ({error}). Install the newer one."
        ) from error
    except DBAPIError as error:
        cause = cast("psycopg.Error", error.orig).diag
        reason = " ".join(filter(None, [cause.message_primary, cause.message_hint])) or error.orig
        raise DatabaseError(f"Cannot install trajseg's schema, so nothing was changed: {reason}") from error
