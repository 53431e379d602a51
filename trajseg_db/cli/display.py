"""How results look in a terminal. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trajseg_db.operations.progress import Progress

_PIPE_WIDTH = 200  # of a table that goes to a file or a pipe


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, the others right. No cell is cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(Text(header), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table)


def format_duration(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    if seconds < 2 * 60:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:,.1f} h"


def counted(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


class _Bar(Progress):
    def __init__(self, bar: bars.Progress) -> None:
        self.bar = bar
        self.task: bars.TaskID | None = None

    def begin(self, task: str, total: float | None = None) -> None:
        if self.task is not None:
            self.bar.remove_task(self.task)
        self.task = self.bar.add_task(task, total=total)
        if not self.bar.console.is_terminal:
            print(f"{task}...", file=sys.stderr)

    def advance(self, units: float) -> None:
        if self.task is not None:
            self.bar.advance(self.task, units)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and a line for each step in a log."""
    console = Console(stderr=True)
    description = bars.TextColumn("{task.description}", markup=False)
    columns = (description, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn())
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        yield _Bar(bar)
