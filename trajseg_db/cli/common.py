"""The arguments and options that commands share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from trajseg_db.errors import InputError

if TYPE_CHECKING:
    from trajseg_db.db.connection import Connection
    from trajseg_db.operations.learning.options import Options

Dataset = Annotated[str, typer.Argument(metavar="DATASET", help="The dataset's name.")]
Db = Annotated[
    str | None,
    typer.Option("--db", metavar="URL", help="The database. Default: TRAJSEG_DB, else the embedded server."),
]
Dask = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Cut on the Dask cluster with this scheduler.")
]
Features = Annotated[str | None, typer.Option(metavar="A,B", help="Use these features and no others.")]
Ignore = Annotated[str | None, typer.Option(metavar="A,B", help="Leave these features out.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method. May be repeated."),
]


def say(message: str) -> None:
    """For news that is not the command's result."""
    typer.echo(message, err=True)


@contextmanager
def opened(url: str | None) -> Iterator["Connection"]:
    from trajseg_db.db.connection import connect

    with closing(connect(url, say)) as connection:
        yield connection


def training_options(features: str | None, ignore: str | None, settings: list[str] | None) -> "Options":
    from trajseg_db.operations.learning.options import Options, feature_list

    pairs = [setting.partition("=") for setting in settings or ()]
    for key, equals, _ in pairs:
        if not equals:
            raise InputError(f"--set needs KEY=VALUE, as in --set radius_m=50, and got {key!r}.")
    return Options(
        feature_list(features), feature_list(ignore), {key.strip(): value.strip() for key, _, value in pairs}
    )
