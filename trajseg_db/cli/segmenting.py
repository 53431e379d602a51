"""trajseg train, segment, use and drop."""

from typing import Annotated

import typer

from trajseg_db.cli.common import Dask, Dataset, Db, Features, Ignore, Settings, opened, training_options
from trajseg_db.core.methods import METHODS

app = typer.Typer()

Method = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"{', '.join(METHODS)}. Default: learned given examples, else spd."),
]
Name = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="The segmentation's name. Default: its method's.")
]


@app.command()
def train(
    dataset: Dataset,
    method: Method = None,
    name: Name = None,
    features: Features = None,
    ignore: Ignore = None,
    settings: Settings = None,
    db: Db = None,
) -> None:
    """Learn a model from the examples, without segmenting yet."""
    from trajseg_db.cli.display import progress_bar
    from trajseg_db.cli.summaries import print_model
    from trajseg_db.operations.learning import train as operation

    options = training_options(features, ignore, settings)
    with opened(db) as session, progress_bar() as progress:
        segmentation = operation.train(session, dataset, method, name, options, progress)
    print_model(segmentation)


@app.command()
def segment(
    dataset: Dataset,
    method: Method = None,
    name: Name = None,
    features: Features = None,
    ignore: Ignore = None,
    settings: Settings = None,
    model: Annotated[
        str | None, typer.Option(metavar="DATASET[/NAME]", help="Apply the stored model of another dataset.")
    ] = None,
    dask: Dask = None,
    db: Db = None,
) -> None:
    """Cut every trajectory into labelled segments.

    Learns first where the method needs it. With neither --method nor --name, the result becomes the one that
    the views show.
    """
    from trajseg_db.cli.display import progress_bar
    from trajseg_db.cli.summaries import print_segmented
    from trajseg_db.operations.segmenting import segment as operation
    from trajseg_db.operations.segmenting.dask_cluster import computing_on

    options = training_options(features, ignore, settings)
    with opened(db) as session:
        with computing_on(dask) as compute, progress_bar() as progress:
            result = operation.segment(session, dataset, method, name, options, model, progress, compute)
        print_segmented(session, dataset, result)


@app.command()
def use(
    dataset: Dataset,
    segmentation: Annotated[str | None, typer.Argument(help="Default: the current one.")] = None,
    pin: Annotated[
        bool | None, typer.Option("--pin/--unpin", help="Keep its model when the examples change.")
    ] = None,
    db: Db = None,
) -> None:
    """Choose the segmentation that the views show and a refresh maintains."""
    from trajseg_db.operations import manage

    with opened(db) as session:
        chosen = manage.use(session, dataset, segmentation, pin)
    typer.echo(f"{dataset} now shows {chosen.name}{', with its model pinned' if chosen.is_pinned else ''}.")


@app.command()
def drop(
    dataset: Dataset,
    segmentation: Annotated[
        str | None,
        typer.Option("--segmentation", "--name", metavar="NAME", help="Delete only this segmentation."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = None,
) -> None:
    """Delete a dataset with its examples and results, or one segmentation."""
    from trajseg_db.cli.display import counted
    from trajseg_db.operations import manage

    with opened(db) as session:
        if segmentation is None and not yes:
            own = manage.count_own_work(session, dataset)
            nouns = {"examples": "added example", "names": "named place"}
            if held := [counted(count, nouns[kind]) for kind, count in own.items() if count]:
                typer.confirm(f"{dataset} holds {' and '.join(held)}. Delete it all the same?", abort=True)
        manage.drop(session, dataset, segmentation)
    typer.echo(f"Dropped {dataset}{f' / {segmentation}' if segmentation else ''}.")
