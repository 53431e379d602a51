"""trajseg run and demo: the whole job in one command."""

import os
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from trajseg_db.cli.common import Db, Features, Ignore, Settings, opened, training_options
from trajseg_db.cli.importing import IMPORT_FLAGS, DatasetName, Files, import_files
from trajseg_db.cli.reading import with_flags
from trajseg_db.cli.segmenting import Method
from trajseg_db.errors import InputError, TrajsegError
from trajseg_db.readers.options import dataset_for

app = typer.Typer()

DEMO_DATASET = "demo"
DEMO_BOATS, DEMO_LABELLED_BOATS, DEMO_FIXES = 10, 2, 4 * 24 * 60


def _point_to_results(dataset: str, db: str | None) -> None:
    from trajseg_db.outputs.report import write_report

    name = shlex.quote(dataset)
    try:
        with opened(db) as session:
            report = write_report(session, dataset).resolve().as_uri()
    except (OSError, TrajsegError) as error:  # the results are stored all the same
        report = f"not written ({error}). Try: trajseg report {name} --output FILE"
    typer.echo(f"\nTo look at the result{' (add your --db to each command)' if db else ''}:")
    typer.echo(f"  QGIS:    trajseg qgis {name}")
    url = "URL" if db else '"$TRAJSEG_DB"' if os.environ.get("TRAJSEG_DB") else '"$(trajseg db url)"'
    typer.echo(f"  SQL:     psql {url}, then SELECT * FROM trajseg.segments;")
    typer.echo(f"  Files:   trajseg export {name} {shlex.quote(f'{dataset}.gpkg')}")
    typer.echo(f"  Report:  {report}")


@app.command()
@with_flags(IMPORT_FLAGS)
def run(
    files: Files,
    flags: dict[str, str | None],
    dataset: DatasetName = None,
    method: Method = None,
    features: Features = None,
    ignore: Ignore = None,
    settings: Settings = None,
    db: Db = None,
) -> None:
    """Import files, learn from their labelled rows, segment every trajectory, and write a report."""
    from trajseg_db.cli.segmenting import segment
    from trajseg_db.core.methods import method_name

    training_options(features, ignore, settings)  # a typing error should not wait for the import
    if method is not None:
        method_name(method)
    name = dataset_for(files[0]) if dataset is None else dataset
    import_files(files, name, flags, db)
    try:
        segment(name, method, None, features, ignore, settings, db=db)
    except InputError as error:
        raise InputError(
            f"{error} The tracks are imported; go on with `trajseg segment {shlex.quote(name)}`."
        ) from None
    _point_to_results(name, db)


@app.command()
def demo(
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the simulated tracks, as a CSV file.")
    ] = None,
    db: Db = None,
) -> None:
    """Do the whole job on simulated fishing boats, as the dataset "demo"."""
    from trajseg_db.cli.places import places
    from trajseg_db.cli.segmenting import segment
    from trajseg_db.operations.loading.demo import check_holds_no_real_tracks, simulated_table

    table = simulated_table(DEMO_BOATS, DEMO_FIXES, DEMO_LABELLED_BOATS)
    typer.echo(
        f"Simulated {DEMO_BOATS} fishing boats for four days, with labels on {DEMO_LABELLED_BOATS} of them."
    )
    if save:
        with save.open("xb") as file:
            table.write_csv(file)
        return
    with opened(db) as session:
        check_holds_no_real_tracks(session, DEMO_DATASET)
    with TemporaryDirectory() as folder:
        path = Path(folder, "simulated.csv")
        table.write_csv(path)
        import_files([path], DEMO_DATASET, dict.fromkeys(IMPORT_FLAGS), db)
    segment(DEMO_DATASET, db=db)
    places(DEMO_DATASET, shared=True, db=db)
    _point_to_results(DEMO_DATASET, db)
