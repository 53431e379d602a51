"""What the commands that read files share: their flags, and showing how a file was read."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import typer

Command = Callable[..., None]

# For each flag, what its value is called and its help.
FILE_FLAGS = {
    "timezone": ("ZONE", "The zone of times that have none, as in Europe/Paris or +02:00. Default: UTC."),
    "time_format": ("FORMAT", "day-first, month-first, epoch, epoch-ms, excel, or like '%d/%m/%Y %H:%M'."),
    "encoding": ("NAME", "Of text files, as in cp1252. Default: UTF-8."),
    "layer": ("NAME", "The sheet of a workbook, or the layer of a GeoPackage."),
}


def with_flags(flags: Mapping[str, tuple[str, str]]) -> Callable[[Command], Command]:
    """Give a command these text options. It receives their values as the dict `flags`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collect(**given: Any) -> None:
            values = {name: given.pop(name) for name in flags}
            command(**given, flags=values)

        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    str | None, typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
                ],
            )
            for name, (metavar, text) in flags.items()
        ]
        own = [one for one in inspect.signature(command).parameters.values() if one.name != "flags"]
        setattr(collect, "__signature__", inspect.Signature([*own, *added]))  # noqa: B010
        collect.__annotations__ = {one.name: one.annotation for one in (*own, *added)}
        return collect

    return decorate


def some(items: Sequence[str], most: int = 5) -> str:
    """The first few, without control characters that a terminal would obey."""
    shown = ", ".join(item if item.isprintable() else repr(item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def print_reading(title: str, facts: Mapping[str, str]) -> None:
    typer.echo(title)
    for role, column in facts.items():
        typer.echo(f"  {role + ':':<12}{some([column])}")
