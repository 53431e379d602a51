"""trajseg import."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trajseg_db.cli.common import Db, opened
from trajseg_db.cli.reading import FILE_FLAGS, print_reading, some, with_flags
from trajseg_db.readers.options import ReadOptions, dataset_for

if TYPE_CHECKING:
    from trajseg_db.operations.loading.importing import Imported, RejectedRows

app = typer.Typer()

Files = Annotated[list[Path], typer.Argument(metavar="FILE", help="Files, folders or zip archives.")]
DatasetName = Annotated[
    str | None, typer.Option("--dataset", metavar="NAME", help="Made if new. Default: the first file's name.")
]

IMPORT_FLAGS = {
    "id": ("COL", "The column that names the trajectory, or 'none' for one trajectory a file."),
    "subject": ("COL", "The column that names the animal, vessel or person. Default: the trajectory."),
    "time": ("COL", "The column of times, or DATE,CLOCK for two."),
    "lon": ("COL", "The column of longitudes, or of eastings with --crs."),
    "lat": ("COL", "The column of latitudes, or of northings with --crs."),
    "label": ("COL", "The column of labels, or 'none'. Default: a column called label."),
    "crs": ("EPSG:N", "The system of the coordinates. Default: the file's own, else WGS 84."),
    **FILE_FLAGS,
    "max_gap": ("DURATION", "A longer step is a gap, as in 15min. Default: from the sampling nearby."),
    "max_speed": (
        "M_PER_S",
        "A faster jump out and back is a spike. Default: from the speeds nearby.",
    ),
}


@app.command("import")
@with_flags(IMPORT_FLAGS)
def import_(
    files: Files,
    flags: dict[str, str | None],
    dataset: DatasetName = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be read, and store nothing.")
    ] = False,
    db: Db = None,
) -> None:
    """Add tracks to a dataset. Importing a file again changes nothing, but takes its new labels and columns."""
    import_files(files, dataset_for(files[0]) if dataset is None else dataset, flags, db, dry_run)


def import_files(
    files: Sequence[Path],
    dataset: str,
    flags: Mapping[str, str | None],
    db: str | None,
    dry_run: bool = False,
) -> "Imported":
    """Import and print the account."""
    from trajseg_db.cli.display import progress_bar
    from trajseg_db.operations.loading.importing import Limits, import_tracks
    from trajseg_db.readers.sources import existing_paths

    given = dict(flags)
    limits = Limits.parse(given.pop("max_gap"), given.pop("max_speed"))
    existing_paths(files)  # a typing error should not wait for a database to be installed
    with progress_bar() as progress, opened(db) as connection:
        result = import_tracks(
            connection, dataset, files, ReadOptions(**given), limits, progress, dry_run=dry_run
        )
    _print_readings(result)
    _print_account(dataset, result, dry_run)
    return result


def _print_readings(result: "Imported") -> None:
    for reading, files in result.readings.items():
        facts = {**dict(reading.columns), "time zone": reading.time_zone, "CRS": reading.crs}
        if "trajectory" not in facts:
            facts = {"trajectory": "one a file, as no column names it (--id)", **facts}
        print_reading(some(files, 3) + (f" ({reading.export})" if reading.export else ""), facts)
        for column in reading.unused_labels:
            typer.echo(f"  To take {column!r} as labels, pass --label {some([shlex.quote(column)])}.")
    if result.skipped_files:
        typer.echo(f"Skipped, as not tracks: {some(result.skipped_files)}")
    for title, names in (("Features", result.features), ("Other columns", result.other_columns)):
        if names:
            typer.echo(f"{title}: {some(names, 20)}")


def _where(rows: "RejectedRows", n_in_all_files: int) -> str:
    which = f"row {rows.first}" if rows.first == rows.last else f"rows {rows.first} to {rows.last}"
    among = "among " * (rows.n_rows <= rows.last - rows.first)
    n_elsewhere = n_in_all_files - rows.n_rows
    return f"{among}{which} of {rows.file}" + f", and {n_elsewhere:,} in other files" * (n_elsewhere > 0)


def _print_account(dataset: str, result: "Imported", dry_run: bool) -> None:
    from trajseg_db.cli.display import counted, format_duration

    typer.echo(
        f"{dataset}: {counted(result.n_rows, 'row')} read = {result.n_stored:,} {'to store' if dry_run else 'stored'}"
        f" + {counted(result.n_repeats, 'repeat')} + {result.n_rejected:,} rejected,"
        f" in {counted(result.n_trajectories, 'trajectory', 'trajectories')}"
    )
    for reason, count in result.rejected.items():
        typer.echo(f"  {count:,} rejected: {reason} ({_where(result.first_rejected[reason], count)})")
    if result.rejected and not dry_run:
        typer.echo("  Their files and rows are in trajseg.rejected_rows.")
    if result.n_invalid:
        typer.echo(f"  {result.n_invalid:,} marked invalid by the source, and so flagged as outliers")
    if result.n_enriched:
        typer.echo(f"  {counted(result.n_enriched, 'stored point')} gained values")
    if result.labels:
        typer.echo(f"  {counted(result.n_examples, 'new example')}; labels: {some(result.labels, 20)}")
    if result.gap_limits:
        limits = " to ".join(dict.fromkeys(map(format_duration, result.gap_limits)))
        typer.echo(f"  {counted(result.n_gaps, 'gap')} in the dataset, at a limit of {limits} (--max-gap)")
    if result.n_gaps:
        unobserved, whole = map(format_duration, (result.unobserved_duration, result.duration))
        typer.echo(f"  {unobserved} of the dataset's {whole} unobserved, in gaps")
    if result.n_spikes:
        spikes = counted(result.n_spikes, "spike flagged as an outlier", "spikes flagged as outliers")
        typer.echo(f"  {spikes} (--max-speed)")
    if result.shared_ids:
        typer.echo(f"  a second device seems to share the id: {some(result.shared_ids)}")
        typer.echo("  Its fixes are flagged as outliers; trajseg.shared_ids says when.")
    if dry_run:
        typer.echo("Nothing was stored (--dry-run).")
