"""trajseg label."""

from pathlib import Path
from typing import Annotated

import typer

from trajseg_db.cli.common import Dataset, Db, opened
from trajseg_db.cli.reading import FILE_FLAGS, print_reading, some, with_flags
from trajseg_db.errors import InputError
from trajseg_db.readers.options import ReadOptions

app = typer.Typer()

LABEL_FLAGS = {
    "id": ("COL", "The file's column of trajectories or subjects."),
    "start": ("TIME", "The start of one range. With a file, its column of starts, or DATE,CLOCK for two."),
    "end": ("TIME", "The end, likewise. It is included."),
    "label": (
        "LABEL",
        "The label of one range. With a file, its column of labels, or the label of every row.",
    ),
    **FILE_FLAGS,
}


@app.command()
@with_flags(LABEL_FLAGS)
def label(
    dataset: Dataset,
    flags: dict[str, str | None],
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Intervals: trajectory, start, end, label."),
    ] = None,
    trajectory: Annotated[
        str | None,
        typer.Option("--trajectory", metavar="NAME", help="The trajectory or subject of one range."),
    ] = None,
    otherwise: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="Label the rest of those trajectories; alone, of all with an example."
        ),
    ] = None,
    db: Db = None,
) -> None:
    """Add examples from a file of time intervals, or label one range."""
    from trajseg_db.cli.display import counted
    from trajseg_db.operations.loading.label import label_intervals, label_range

    options = ReadOptions(**flags)
    is_range = not files and any((trajectory, options.start, options.end, options.label))
    if (is_range and not (options.start and options.end and options.label)) or (files and trajectory):
        raise InputError(
            "Give either a file of intervals, or all of --trajectory, --start, --end and --label."
        )
    with opened(db) as session:
        if is_range:
            start, end, name = options.start, options.end, options.label or ""
            result = label_range(session, dataset, trajectory, start, end, name, options, otherwise)
        else:
            result = label_intervals(session, dataset, files or [], options, otherwise)
    for file in result.files:
        facts = {"label": f"{options.label}, for every row"} | file.columns | {"time zone": file.time_zone}
        print_reading(file.file, facts)
    rest = f", {result.n_otherwise:,} of them {otherwise!r} for the rest" if otherwise else ""
    typer.echo(
        f"{dataset}: {counted(result.n_intervals, 'interval')} read, {counted(result.n_examples, 'new example')}{rest}"
    )
    overlaps = [f"{first} with {second}" for first, second in result.overlaps]
    for news, items in (
        ("Not used, as no trajectory or subject has the id", result.unknown_ids),
        ("Overlaps, where the interval that starts later won", overlaps),
        ("Outside the time of their trajectory", result.without_fixes),
    ):
        if items:
            typer.echo(f"  {news} ({len(items):,}): {some(items, 20)}")
