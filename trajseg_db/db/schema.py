"""Installing the schema and checking its version: Alembic's tables, then the SQL files over them."""

import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from trajseg_db.errors import DatabaseError

if TYPE_CHECKING:
    from alembic.config import Config
    from sqlalchemy import Connection as SqlalchemyConnection

    from trajseg_db.db.connection import Connection

PACKAGE = Path(__file__).parents[1]
SQL_FILES = sorted((PACKAGE / "sql").glob("*.sql"))
MIGRATIONS = PACKAGE / "migrations"

PREPARE = """
SELECT pg_advisory_xact_lock(hashtext('trajseg schema'));
CREATE EXTENSION IF NOT EXISTS postgis;
CREATE SCHEMA IF NOT EXISTS trajseg;
CREATE SCHEMA IF NOT EXISTS trajseg_data;
SELECT set_config('search_path', format('pg_catalog, trajseg_data, %s, pg_temp', extnamespace::regnamespace), true)
FROM pg_extension WHERE extname = 'postgis';
"""


@cache
def version() -> str:
    """Changes whenever a migration or an SQL file does."""
    sources = [*sorted((MIGRATIONS / "versions").glob("*.py")), *SQL_FILES]
    return hashlib.sha256("".join(path.read_text("utf-8") for path in sources).encode()).hexdigest()[:12]


def alembic_config(connection: "SqlalchemyConnection") -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def upgrade(url: str) -> None:
    """Bring the database to this version, all or nothing."""
    from alembic import command

    from trajseg_db.db.engine import make_engine

    with make_engine(url).begin() as connection:
        run = connection.execution_options(no_parameters=True).exec_driver_sql
        run(PREPARE)
        command.upgrade(alembic_config(connection), "head")
        for path in SQL_FILES:
            run(path.read_text("utf-8"))
        run(f"CREATE OR REPLACE FUNCTION trajseg.version() RETURNS text LANGUAGE sql RETURN '{version()}'")


def ensure_current(connection: "Connection") -> None:
    if connection.value("SELECT to_regprocedure('trajseg.version()') IS NULL"):
        upgrade(connection.url)
    elif connection.value("SELECT trajseg.version()") != version():
        raise DatabaseError("The database holds another version of trajseg. Run `trajseg db upgrade`.")
