"""trajseg refresh, worker and status."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

import typer

from trajseg_db.cli.common import Dask, Db, opened, say
from trajseg_db.errors import InterruptedWork, TrajsegError

app = typer.Typer()

SomeDataset = Annotated[str | None, typer.Argument(metavar="[DATASET]", help="Default: every dataset.")]


@app.command()
def refresh(dataset: SomeDataset = None, dask: Dask = None, db: Db = None) -> None:
    """Bring segments and places up to date, redoing only what changed.

    Runs waiting jobs first, and reads the new rows of a followed table. One dataset's failure does not stop the
    others, but makes the exit status 1.
    """
    from trajseg_db.cli.display import progress_bar
    from trajseg_db.cli.summaries import print_segmented
    from trajseg_db.db.datasets import dataset_id
    from trajseg_db.operations import refresh as operation
    from trajseg_db.operations.jobs.running import run_jobs
    from trajseg_db.operations.jobs.status import dataset_names
    from trajseg_db.operations.segmenting.dask_cluster import computing_on

    has_failed = False
    with opened(db) as session, computing_on(dask) as compute:
        names = dataset_names(session, dataset)
        if not names:
            typer.echo("There are no datasets.")
        for name in names:
            try:
                for job in run_jobs(session, dataset_id(session, name)):
                    typer.echo(str(job), err=job.error is not None)
                    has_failed |= job.error is not None
                with progress_bar() as progress:
                    result = operation.refresh(session, name, progress, compute)
                if result is None:
                    typer.echo(f"{name} has no points yet.")
                else:
                    print_segmented(session, name, result)
            except InterruptedWork:
                raise
            except TrajsegError as error:
                say(f"Error in {name}: {error}")
                has_failed = True
    raise typer.Exit(has_failed)


@app.command()
def worker(db: Db = None) -> None:
    """Run jobs until stopped, and fire the schedules where there is no pg_cron. Start as many as you like."""
    from trajseg_db.db.connection import database_url
    from trajseg_db.operations.jobs.worker import work

    with suppress(KeyboardInterrupt):
        work(database_url(db, say), lambda news: say(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}Z {news}"))


@app.command()
def status(dataset: SomeDataset = None, db: Db = None) -> None:
    """Show the datasets, what is stale, what is running or waiting, and what failed."""
    from trajseg_db.cli.display import print_table
    from trajseg_db.operations.jobs.status import status as read_status

    with opened(db) as session:
        found = read_status(session, dataset)
    if not found.datasets:
        typer.echo("There are no datasets. Start with `trajseg import` or `trajseg demo`.")
        return
    places = {None: "none", True: "stale", False: "up to date"}
    table = []
    for row in found.datasets:
        state = row["current_segmentation"] or "none", places[row["places_are_stale"]]
        counts = (f"{row[count]:,}" for count in ("n_trajectories", "n_stale_trajectories", "n_points"))
        table.append([row["dataset"], *state, *counts])
    print_table(
        ("dataset", "segmentation", "places", "trajectories", "stale", "points"), table, text_columns=3
    )
    for note in found.notes:
        typer.echo(note)
