"""trajseg evaluate and features."""

import json
import re
import shlex
from typing import Annotated, Any

import typer

from trajseg_db.cli.common import Dataset, Db, Features, Ignore, Settings, opened, say, training_options
from trajseg_db.errors import InputError

app = typer.Typer()

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
SCORES = {
    "auc": "AUC",
    "segment_ratio": "segment ratio",
    "purity": "purity",
    "coverage": "coverage",
    "boundary_f1": "boundary F1",
}
CURVE_WIDTH = 30


def _figure(value: float | None, digits: int = 3) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _print_scores(rows: list[dict[str, Any]]) -> None:
    from trajseg_db.cli.display import print_table

    tests = {"auc_difference": "behind best", "t": "t", "p": "p"} if len(rows) > 1 else {}
    columns = SCORES | tests
    print_table(
        ("method", *columns.values()),
        ((row["method"], *(_figure(row[key]) for key in columns)) for row in rows),
    )
    typer.echo(
        f"Means over {len(rows[0]['fold_auc'])} folds, each learning from one and testing on the others."
    )
    if tests:
        typer.echo(
            f"t and p: a paired t-test of the AUC of {rows[0]['against']} against each other method's."
        )
    for row in rows:
        typer.echo(f"\n{row['method']}: test fixes by true label (rows) and predicted label, over all folds")
        print_table(
            ("", *row["labels"], "predicted / true time"),
            (
                (label, *(f"{count:,}" for count in counts), _figure(row["time_ratio"][label], 2))
                for label, counts in zip(row["labels"], row["confusion"], strict=True)
            ),
        )


@app.command()
def evaluate(
    dataset: Dataset,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A method to score, or all. May be repeated. Default: learned."),
    ] = None,
    features: Features = None,
    ignore: Ignore = None,
    settings: Settings = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Score methods on the examples.

    The labelled trajectories are dealt into up to ten folds. Each fold in turn is all that a method learns
    from, and the others test it.
    """
    from trajseg_db.cli.display import progress_bar
    from trajseg_db.operations.learning import evaluate as operation

    options = training_options(features, ignore, settings)
    with opened(db) as session, progress_bar() as progress:
        rows = operation.evaluate(session, dataset, method or (), options, progress)
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
    else:
        _print_scores(rows)


def _named_source(text: str, prefix: str) -> tuple[str, str]:
    if named := re.fullmatch(r"\s*(\w+)\s*=(.*)", text, re.DOTALL):
        return named[1], named[2].strip()
    if table := re.fullmatch(r'(?:\S+\.)?"?(\w+)"?', text.strip()):
        return f"{prefix}_{table[1].lower()}", text.strip()
    raise InputError(f"Name the feature, as in NAME={text}")


@app.command(name="features")
def rank_features(
    dataset: Dataset,
    features: Features = None,
    ignore: Ignore = None,
    distance_to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]TABLE", help="Add the metres to the nearest geometry of a table or query."
        ),
    ] = None,
    inside: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]TABLE", help="Add whether a fix is inside a polygon of a table or query."
        ),
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Remove a feature added so.")] = None,
    as_json: AsJson = False,
    db: Db = None,
) -> None:
    """Rank the features by how well they tell the labels apart, or add some from your own PostGIS tables."""
    from trajseg_db.cli.display import print_table, progress_bar
    from trajseg_db.db.datasets import dataset_id
    from trajseg_db.operations.learning import features as operation
    from trajseg_db.operations.learning.train import can_learn

    added = [(*_named_source(text, "distance_to"), "distance") for text in distance_to or ()]
    added += [(*_named_source(text, "inside"), "inside") for text in inside or ()]
    with opened(db) as session, progress_bar() as progress:
        with session.transaction():
            for name in drop or ():
                operation.drop_context_feature(session, dataset, name)
            for name, source, kind in added:
                progress.begin(f"Measuring {name}")
                operation.add_context_feature(session, dataset, name, source, kind)
        if drop:
            say(f"Dropped {', '.join(drop)}.")
        if added:
            command = shlex.join(("trajseg", "train", dataset))
            say(f"Added {', '.join(name for name, *_ in added)}. For a stored model to use that: {command}")
        if (added or drop) and not can_learn(session, dataset_id(session, dataset)):
            curve = []
        else:
            curve = operation.rank_features(
                session, dataset, training_options(features, ignore, None), progress
            )
    if as_json:
        typer.echo(json.dumps([point._asdict() for point in curve], indent=2))
    elif curve:
        print_table(
            ("feature", "selected", "learning curve", "AUC", "chi-squared"),
            (
                (feature, "yes" * is_selected, "#" * round(auc * CURVE_WIDTH), f"{auc:.3f}", f"{score:,.1f}")
                for feature, score, auc, is_selected in curve
            ),
            text_columns=3,
        )
        typer.echo("AUC: of rgrasp on the examples it learned from, with that feature and all above it.")
