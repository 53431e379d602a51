"""The PostgreSQL extension: an installer, generated from the migrations and the SQL files.

It owns one procedure and no table, so pg_dump keeps every row, and DROP EXTENSION loses none.
"""

import io
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import Script, ScriptDirectory

from trajseg_db.db import schema
from trajseg_db.db.connection import Connection
from trajseg_db.errors import InputError

CONTROL = """\
comment = 'Segments GPS tracks and finds places. Follow with CALL trajseg.install();'
default_version = '{version}'
encoding = UTF8
requires = 'postgis'
schema = trajseg
"""

INSTALLER = """\
\\echo Use "CREATE EXTENSION trajseg CASCADE" to load this file. \\quit

-- Here too, so that the roles exist by the time that pg_restore comes to their grants.
{roles}
CREATE OR REPLACE PROCEDURE trajseg.install() LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $install$
DECLARE
    caller constant text := current_setting('role');
    revision text;
BEGIN
{before}
    IF to_regclass('trajseg_data.alembic_version') IS NULL THEN
        CREATE TABLE trajseg_data.alembic_version (version_num varchar(32) CONSTRAINT alembic_version_pkc PRIMARY KEY);
    END IF;
    SELECT version_num INTO revision FROM trajseg_data.alembic_version;
{migrations}
    IF revision <> '{head}' THEN
        RAISE 'The tables are at revision %, which is newer than this extension.', revision;
    END IF;
    DELETE FROM trajseg_data.alembic_version;
    INSERT INTO trajseg_data.alembic_version VALUES (revision);
{after}
    PERFORM set_config('role', caller, true);
END
$install$;
REVOKE ALL ON PROCEDURE trajseg.install() FROM PUBLIC;
COMMENT ON PROCEDURE trajseg.install() IS 'Creates or upgrades the tables, views and functions of trajseg.';
"""

MIGRATION = """\
    IF coalesce(revision, '') = '{previous}' THEN
{statements}
        revision := '{revision}';
    END IF;"""


def server_folder(url: str | None) -> Path:
    """Where the server at `url` looks for extensions, or else the one that pg_config belongs to."""
    if url:
        with closing(Connection(url)) as connection:
            shared = connection.value("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'")
    elif pg_config := shutil.which("pg_config"):
        shared = subprocess.run([pg_config, "--sharedir"], capture_output=True, text=True).stdout.strip()
    else:
        raise InputError("pg_config is not on the PATH. Name the server's extension folder, or give --db.")
    folder = Path(shared, "extension")
    if not (folder / "postgis.control").exists():
        raise InputError(
            f"PostGIS is not in {folder}. Install it, or name the extension folder of a server that has it. "
            "A server on another machine needs no extension: run `trajseg db upgrade`."
        )
    return folder


def write_files(folder: Path) -> None:
    """Write the extension, with an update from each version that is in the folder already."""
    version = schema.full_version()
    installed = {path.stem.removeprefix("trajseg--") for path in folder.glob("trajseg--*.sql")}
    earlier = sorted(name for name in installed if "--" not in name and name != version)
    script = _installer()
    files = {f"trajseg--{old}--{version}.sql": script for old in earlier}
    files[f"trajseg--{version}.sql"] = script
    files["trajseg.control"] = CONTROL.format(version=version)  # last, so that it never names a missing file
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
        (folder / name).chmod(0o644)


def _installer() -> str:
    migrations = list(ScriptDirectory(str(schema.MIGRATIONS)).walk_revisions())[::-1]
    return INSTALLER.format(
        roles=schema.install_step("roles"),
        before=_executed(schema.before_migrations()),
        migrations="\n".join(
            MIGRATION.format(
                previous=migration.down_revision or "",
                statements=_executed([_as_sql(migration)]),
                revision=migration.revision,
            )
            for migration in migrations
        ),
        head=migrations[-1].revision,
        after=_executed(schema.after_migrations()),
    )


def _executed(scripts: list[str]) -> str:
    return "\n".join(f"EXECUTE $script${script}$script$;" for script in scripts)


def _as_sql(migration: Script) -> str:
    sql = io.StringIO()
    context = MigrationContext.configure(
        dialect_name="postgresql",
        dialect_opts={"paramstyle": "named"},  # or else each % would be doubled
        opts={"as_sql": True, "literal_binds": True, "output_buffer": sql},
    )
    with Operations.context(context):
        migration.module.upgrade()
    return sql.getvalue()
