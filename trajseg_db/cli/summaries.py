"""What the commands print about a model and about a segmentation."""

import shlex
from datetime import timedelta

import typer

from trajseg_db.cli.display import counted, format_duration, print_table
from trajseg_db.db.segmentations import Segmentation
from trajseg_db.db.session import Session
from trajseg_db.operations.manage import label_totals
from trajseg_db.operations.segmenting.segment import Segmented


def print_model(segmentation: Segmentation) -> None:
    typer.echo(f"Model: {segmentation.method}")
    facts = {"labels": segmentation.labels, "features": segmentation.features, **segmentation.summary}
    for key, value in facts.items():
        if isinstance(value, dict) or value is None or value == []:
            continue
        if key.endswith("_s"):
            key, value = key.removesuffix("_s"), format_duration(timedelta(seconds=value))
        elif isinstance(value, float):
            value = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        elif isinstance(value, list):
            value = ", ".join(map(str, value))
        if key.endswith(("_m", "_deg")):
            key, _, unit = key.rpartition("_")
            value = f"{value} {unit}"
        typer.echo(f"  {key.replace('_', ' ')}: {value}")


def print_segmented(session: Session, dataset: str, result: Segmented) -> None:
    """Raises if any trajectory failed, so that the command's exit status says so."""
    segmentation = result.segmentation
    if result.was_trained:
        print_model(segmentation)
    done = f"cut {counted(result.n_trajectories, 'trajectory', 'trajectories')}"
    typer.echo(f"{dataset} / {segmentation.name}: {done if result.n_trajectories else 'nothing new to cut'}")
    totals = label_totals(session, dataset, segmentation.name)
    whole = sum((total["duration"] for total in totals), timedelta()) or timedelta(1)
    optional = {"corrected time": "corrected_duration", "unobserved": "unobserved_duration"}
    further = {header: key for header, key in optional.items() if any(total[key] for total in totals)}
    print_table(
        ("label", "segments", "time", "share", "distance", *further),
        (
            (
                total["label"] or "(none)",
                f"{total['n_segments']:,}",
                format_duration(total["duration"]),
                f"{total['duration'] / whole:.1%}",
                f"{total['length_m'] / 1000:,.1f} km",
                *(format_duration(total[key] or timedelta()) for key in further.values()),
            )
            for total in totals
        ),
    )
    bridged, between = (
        sum((total[key] for total in totals), timedelta()) for key in ("unobserved_duration", "gap_duration")
    )
    if bridged or between:
        typer.echo(
            f"Unobserved: {format_duration(bridged)} within these times,"
            f" and {format_duration(between)} in gaps between segments."
        )
    if not segmentation.is_current:
        command = shlex.join(("trajseg", "use", dataset, segmentation.name))
        typer.echo(f"It is in trajseg.all_segments. To show it in trajseg.segments and QGIS: {command}")
    if segmentation.is_pinned:
        command = shlex.join(("trajseg", "use", dataset, segmentation.name, "--unpin"))
        typer.echo(f"Its model is pinned, so new examples do not retrain it. To change that: {command}")
    result.raise_failures()
