"""trajseg places."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from trajseg_db.cli.common import Dataset, Db, opened

if TYPE_CHECKING:
    from trajseg_db.db.session import Row
    from trajseg_db.operations.places import Places

app = typer.Typer()

PLACES_SHOWN = 10
SOURCES = {"stays": "stays", "slow": "slow fixes", "all": "all fixes", "label": "the fixes labelled {}"}


def _describe_parameters(found: "Places") -> str:
    if found.eps_was_given:
        reason = "given"
    elif found.has_anchors:
        reason = "the stay radius"
    elif found.method == "djcluster":
        reason = "the default"
    elif found.knee_m is None:
        reason = "too few points for a knee"
    else:
        reason = f"the {found.k}-distance curve has its knee at {found.knee_m:,.1f} m"
    how = "given" if found.min_points_was_given else "chosen"
    lines = [
        f"{found.method} with eps {found.eps_m:,g} m ({reason}) and min points {found.min_points} ({how})."
    ]
    if found.eps_m and found.max_eps_m and found.max_eps_m > found.eps_m:
        lines.append(f"Subjects with noisier fixes have an eps of up to {found.max_eps_m:,g} m.")
    if found.has_anchors:
        lines.append("Brief stays do not link places; with --method dbscan they do.")
    return "\n".join(lines)


def _print_places(dataset: str, found: "Places", busiest: "list[Row]") -> None:
    from trajseg_db.cli.display import counted, format_duration, print_table

    source = SOURCES[found.source].format(found.label)
    if found.min_stay_s is not None:
        least = format_duration(timedelta(seconds=found.min_stay_s))
        source += f" of at least {least} within {found.stay_radius_m:,g} m"
        if not found.eps_was_given and (found.max_eps_m or 0) > (found.stay_radius_m or 0) + 0.1:
            source += ", or more where fixes are noisy"
    typer.echo(
        f"{dataset}: {counted(found.n_places, 'place')} and {counted(found.n_visits, 'visit')}, "
        f"{'shared' if found.is_shared else 'per subject'}, from {source}."
    )
    if found.eps_m is not None:
        typer.echo(_describe_parameters(found))
    elif found.source == "label":
        typer.echo("The current segmentation gives no fix that label. `trajseg use` picks another.")
    else:
        typer.echo("There was nothing to cluster.")
    if busiest:
        rows = [
            (
                *(row[column] for column in ("id", "subject", "name", "n_visits")),
                *(format_duration(timedelta(seconds=row[key])) for key in ("seconds", "unobserved_seconds")),
                f"{row['width_m']:,.0f} m",
                *(f"{row[column]:z.5f}" for column in ("lon", "lat")),
            )
            for row in busiest
        ]
        header = ("place", "subject", "name", "visits", "time spent", "unobserved", "width", "lon", "lat")
        print_table(header, rows, text_columns=3)
        typer.echo("All of them are in the views trajseg.places, trajseg.place_areas and trajseg.visits.")


@app.command()
def places(
    dataset: Dataset,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="dbscan|djcluster", help="How to cluster. Default: dbscan, with no chains of brief stays."
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="stays|slow|all",
            help="Cluster stays (the default), the fixes up to each subject's median speed, or all fixes.",
        ),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option("--label", metavar="LABEL", help="Cluster the fixes with this label instead."),
    ] = None,
    eps: Annotated[
        float | None, typer.Option(metavar="METRES", help="A neighbourhood's radius. Default: from the data.")
    ] = None,
    min_points: Annotated[
        int | None, typer.Option(metavar="N", help="The points that make a neighbourhood dense.")
    ] = None,
    shared: Annotated[bool, typer.Option("--shared", help="One set of places for all subjects.")] = False,
    stay_radius: Annotated[
        float | None, typer.Option(metavar="METRES", help="How far a stay may stray. Default: from the data.")
    ] = None,
    min_stay: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The shortest stay, as in 5min.")
    ] = None,
    names: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="Name the unnamed places from a query of polygons: name, geom."),
    ] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Cluster everything again, with the stored parameters.")
    ] = False,
    rechoose: Annotated[
        bool, typer.Option("--rechoose", help="Choose the parameters again from today's data.")
    ] = False,
    db: Db = None,
) -> None:
    """Find the places where subjects stay, and their visits.

    Run again with the same options, it only catches up with new data. Places keep their ids and names.
    """
    from trajseg_db.cli.display import counted, progress_bar
    from trajseg_db.operations import places as operation

    with opened(db) as session:
        with progress_bar() as progress:
            found = operation.find_places(
                session,
                dataset,
                method=method,
                source=source,
                label=label,
                eps_m=eps,
                min_points=min_points,
                shared=shared,
                stay_radius_m=stay_radius,
                min_stay=min_stay,
                names=names,
                rechoose=rechoose,
                rebuild=rebuild,
                progress=progress,
            )
        if names is not None:
            typer.echo(f"Named {counted(found.n_named, 'place')}.")
        _print_places(dataset, found, operation.busiest_places(session, dataset, PLACES_SHOWN))
