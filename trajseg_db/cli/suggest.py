"""trajseg suggest."""

import shlex
from datetime import UTC, datetime
from typing import Annotated

import typer

from trajseg_db.cli.common import Dataset, Db, opened

app = typer.Typer()


def _as_typed(time: datetime) -> str:
    """Exact, so that it can be pasted into `trajseg label`."""
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


@app.command()
def suggest(
    dataset: Dataset,
    count: Annotated[int, typer.Option(metavar="N", help="How many stretches.")] = 10,
    points: Annotated[
        int | None, typer.Option(metavar="N", help="The most fixes in each. Default: about three segments.")
    ] = None,
    db: Db = None,
) -> None:
    """List the stretches most worth labelling next, and show them in trajseg.suggestions."""
    from trajseg_db.cli.display import format_duration, print_table, progress_bar
    from trajseg_db.operations.learning import suggest as operation

    with opened(db) as session, progress_bar() as progress:
        rows = operation.suggest(session, dataset, count, points, progress)
    if not rows:
        typer.echo(f"Found nothing left to label in {dataset}.")
        return
    headers = ["trajectory", "start", "end", "duration", "points"]
    why = "together they show the range of movement"
    if rows[0]["confidence"] is not None:
        headers.append("confidence")
        why = "the model sees many changes of label in these"
    table = []
    for row in rows:
        times = _as_typed(row["started_at"]), _as_typed(row["ended_at"]), format_duration(row["duration"])
        confidence = [] if row["confidence"] is None else [f"{row['confidence']:.2f}"]
        table.append([row["trajectory"], *times, f"{row['n_points']:,}", *confidence])
    print_table(headers, table, text_columns=3)
    typer.echo(f"Best first: {why}. Label all that happens in each, in QGIS, in the report, or with:")
    command = shlex.join(("trajseg", "label", dataset))
    typer.echo(f"  {command} --trajectory NAME --start TIME --end TIME --label LABEL")
