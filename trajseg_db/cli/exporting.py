"""trajseg report, export and qgis: the commands that write files."""

from pathlib import Path
from typing import Annotated

import typer

from trajseg_db.cli.common import Dataset, Db, opened, say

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


@app.command()
def export(
    dataset: Dataset,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Ends in .gpkg, .parquet, .geojson or .csv.")],
    layer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="segments, points, places, place_areas, visits, all_segments, segment_landmarks or gaps. "
            "May be repeated for a GeoPackage. Default: the first five for a GeoPackage, else segments.",
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file or layer that is not an earlier export.")
    ] = False,
    db: Db = None,
) -> None:
    """Write segments, labelled points, places and visits to a file."""
    from trajseg_db.cli.display import counted, progress_bar
    from trajseg_db.outputs import export as output

    with opened(db) as session, progress_bar() as progress:
        counts = output.export(session, dataset, file, layer or (), overwrite, progress)
    typer.echo(f"Wrote {file}")
    for name, count in counts.items():
        typer.echo(f"  {name}: {counted(count, 'row')}")
    if counts.get("segments") == 0:
        say("There are no segments yet: `trajseg segment` makes them.")


@app.command()
def qgis(
    dataset: Dataset,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .qgz or .qgs file. Default: DATASET.qgz."),
    ] = None,
    base_map: Annotated[
        str | None, typer.Option(metavar="URL", help="XYZ tiles, or none. Default: OpenStreetMap's.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a project that QGIS has saved.")
    ] = False,
    db: Db = None,
) -> None:
    """Write a QGIS project for looking at a dataset and labelling it."""
    from trajseg_db.outputs.qgis import store_default_styles, write_project
    from trajseg_db.outputs.qgis.project import OPENSTREETMAP

    tiles = None if (base_map or "").lower() == "none" else base_map or OPENSTREETMAP
    with opened(db) as session:
        path = write_project(session, dataset, output, tiles, overwrite)
        has_styles = store_default_styles(session, dataset)
    typer.echo(f"Wrote {path}")
    typer.echo("To label: set `label` on Points or Segments, save the edits, and run `trajseg refresh`.")
    if not has_styles:
        say(
            "This role may not write public.layer_styles, so layers added from the browser keep their styles."
        )
