"""The `trajseg` command. Commands import their operations when they run, so that --help is quick."""

import atexit
import gc
import signal
import sys

import typer

from trajseg_db.cli import (
    db,
    evaluating,
    exporting,
    importing,
    jobs,
    label,
    places,
    quick_start,
    segmenting,
    suggest,
)
from trajseg_db.errors import TrajsegError

app = typer.Typer(
    help="Cut GPS tracks into labelled segments and find their places, in PostGIS.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, passwords among them
    rich_markup_mode=None,
)
for topic in (
    quick_start,
    importing,
    label,
    segmenting,
    evaluating,
    suggest,
    places,
    jobs,
    exporting,
    db,
):
    app.add_typer(topic.app)


def main(arguments: list[str] | None = None) -> None:
    # Libraries load a great many objects that never die. Sweeping them costs every command 0.1 s.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Stop as on Ctrl-C, which cancels the query and deletes drafts and spooled rows.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="trajseg")
    except (TrajsegError, OSError) as error:
        reason = (
            f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else error
        )
        print(f"Error: {reason}", file=sys.stderr)
        sys.exit(1)
