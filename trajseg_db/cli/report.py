"""trajseg report."""

from pathlib import Path
from typing import Annotated

import typer

from trajseg_db.cli.common import Dataset, Db, opened

app = typer.Typer()


@app.command()
def report(
    dataset: Dataset,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: DATASET-report.html.")
    ] = None,
    trajectory: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Draw only this trajectory or subject. May be repeated."),
    ] = None,
    db: Db = None,
) -> None:
    """Write one HTML file with a map, totals, and timelines on which to label."""
    from trajseg_db.outputs.report import write_report

    with opened(db) as session:
        path = write_report(session, dataset, output, trajectory or ())
    typer.echo(f"Open {path.resolve()} in a browser.")
