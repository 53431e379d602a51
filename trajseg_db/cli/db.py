"""trajseg db: the embedded server, upgrades and the extension's files."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from trajseg_db.cli.common import Db, opened, say

app = typer.Typer(
    name="db", help="Run the embedded server, or set up another database.", no_args_is_help=True
)


def _ready_url() -> str:
    """With the schema in place, so that psql and QGIS find it even before the first import."""
    from trajseg_db.db import embedded
    from trajseg_db.db.connection import Connection
    from trajseg_db.db.schema import install_if_missing

    address = embedded.url(say)
    with closing(Connection(address)) as connection:
        install_if_missing(connection, address)
    return address


@app.command()
def url() -> None:
    """Print the embedded server's URL, for psql, QGIS or ogr2ogr. Starts the server if need be."""
    typer.echo(_ready_url())


@app.command()
def start() -> None:
    """Start the embedded server, installing it on first use. It stays up until it is stopped."""
    typer.echo(f"The embedded server is running at {_ready_url()}")


@app.command()
def stop() -> None:
    """Stop the embedded server. Its data stays."""
    from trajseg_db.db import embedded

    typer.echo("Stopped the embedded server." if embedded.stop() else "The embedded server is not running.")


@app.command()
def upgrade(db: Db = None) -> None:
    """Install the schema, or bring it up to this version. Keeps data and grants, and needs no superuser."""
    from trajseg_db.db import schema
    from trajseg_db.db.connection import database_url

    has_roles = schema.upgrade(database_url(db, say))
    typer.echo(f"The database holds trajseg {schema.full_version()}.")
    if not has_roles:
        say(
            "This user may not create roles, so trajseg_reader, trajseg_labeller and trajseg_operator are missing."
        )


@app.command()
def extension(
    folder: Annotated[
        Path | None, typer.Argument(help="Default: the extension folder of --db's server, else pg_config's.")
    ] = None,
    db: Annotated[str | None, typer.Option("--db", metavar="URL", help="A server on this machine.")] = None,
) -> None:
    """Put the files for CREATE EXTENSION trajseg in place."""
    from trajseg_db.db.extension import server_folder, write_files

    folder = folder or server_folder(db)
    write_files(folder)
    typer.echo(f"Wrote the extension to {folder}. As a superuser, run:")
    typer.echo("  CREATE EXTENSION trajseg CASCADE; CALL trajseg.install();  -- in a new database")
    typer.echo("  ALTER EXTENSION trajseg UPDATE; CALL trajseg.install();  -- to upgrade one")


@app.command()
def enable_python(
    python_path: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Where the server finds trajseg and its libraries. May be repeated. Default: as here.",
        ),
    ] = None,
    cache_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For compiled code. Default: the cache folder of the server's account."
        ),
    ] = None,
    db: Db = None,
) -> None:
    """Run jobs inside the server, on PL/Python. Needs a superuser, on the server's machine."""
    from trajseg_db.operations.jobs import server_jobs

    with opened(db) as session:
        server_jobs.enable(session, python_path or (), cache_dir)
    typer.echo("Jobs now run inside the server, as soon as they are asked for.")


@app.command()
def disable_python(db: Db = None) -> None:
    """Leave jobs to `trajseg worker` and `trajseg refresh` again."""
    from trajseg_db.operations.jobs import server_jobs

    with opened(db) as session:
        server_jobs.disable(session)
    typer.echo("Jobs now wait for `trajseg worker` or `trajseg refresh`.")
