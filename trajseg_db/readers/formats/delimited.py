"""CSV and TSV, read in blocks so that memory does not grow with the file."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.table import (
    FAULT,
    HEADER_WITHIN_ROWS,
    Table,
    column_names,
    header_score,
    numbered,
    open_bytes,
)
from trajseg_db.readers.options import ReadOptions

SEPARATORS = ",;\t|"
LONGEST_LINE = 131_072  # characters; also what the csv module allows a field
BLOCK = 8_000_000  # characters


def open_text(path: Path, options: ReadOptions) -> TextIO:
    return io.TextIOWrapper(open_bytes(path), encoding=options.encoding or "utf-8")  # type: ignore[type-var]


def read_line(text: TextIO) -> str:
    line = text.readline(LONGEST_LINE + 1)
    if "\0" in line:
        raise InputError("it is not a text file. If it is UTF-16, pass --encoding utf-16.")
    if len(line) > LONGEST_LINE:
        raise InputError(f"it has a line of more than {LONGEST_LINE:,} characters, which is the limit.")
    return line.removeprefix("\ufeff")


def read_delimited(path: Path, file: str, options: ReadOptions) -> Table:
    with open_text(path, options) as text:
        lines = list(islice(iter(lambda: read_line(text), ""), HEADER_WITHIN_ROWS))
    if not "".join(lines).strip():
        raise InputError("it is empty.")
    if "".join(lines).lstrip().lower().startswith(("<!doctype", "<html", "<?xml")):
        raise InputError("it is a web page or XML, not a table. A download that failed often leaves one.")
    _, header_line, separator = max(
        (
            (header_score(_cells(line, separator), options), -number, separator)
            for separator in SEPARATORS
            for number, line in enumerate(lines)
            if separator in line and not _starts_with_numbers(line, separator)
        ),
        key=lambda choice: choice[:2],
        default=(None, 0, ","),
    )
    skipped = -header_line

    def chunks() -> Iterator[pl.DataFrame]:
        with open_text(path, options) as text:
            for _ in range(skipped):
                read_line(text)
            rest = iter(lambda: read_line(text), "")
            columns = column_names(next(csv.reader(rest, delimiter=separator, skipinitialspace=True)))
            yield from parse_rows(text, separator, columns, skipped + 2)

    return Table(file, chunks)


def parse_rows(text: TextIO, separator: str, columns: list[str], first_row: int) -> Iterator[pl.DataFrame]:
    """The rest of the text as numbered chunks, at least one."""
    row = first_row
    for block in _blocks(text):
        frame = _parse(block, separator, columns, row)
        _refuse_if_cut_short(block, separator, len(columns), row + frame.height - 1)
        yield numbered(frame, row)
        row += frame.height
    if row == first_row:
        yield numbered(pl.DataFrame(schema=dict.fromkeys(columns, pl.String)), row)


def _starts_with_numbers(line: str, separator: str) -> bool:
    """A quick way to pass over rows of data."""
    return (
        sum(cell[-1:].isdigit() and cell.lstrip("-")[:1].isdigit() for cell in line.split(separator, 8)) > 2
    )


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _blocks(text: TextIO) -> Iterator[str]:
    """Whole rows, some megabytes at a time."""
    while block := text.read(BLOCK):
        ending = [read_line(text)]
        if "\0" in block:
            raise InputError("it has binary data among its text, so it is damaged or not a text file.")
        quotes = ending[0].count('"') + (block.count('"') if '"' in block else 0)
        while quotes % 2 and ending[-1] and len(ending) < 1000:  # a quoted cell may hold line breaks
            ending.append(read_line(text))
            quotes += ending[-1].count('"')
        yield block + "".join(ending)


def _parse(block: str, separator: str, columns: list[str], first_row: int) -> pl.DataFrame:
    schema = dict.fromkeys(columns, pl.String)
    # Polars is fast but takes only strict CSV. The csv module also takes stray quotes and overlong rows.
    if '"' not in block or f'{separator} "' not in block:
        with suppress(pl.exceptions.PolarsError):
            header = separator.join(f"c{position}" for position in range(len(columns)))
            frame = pl.read_csv(f"{header}\n{block}".encode(), separator=separator, infer_schema=False)
            frame.columns = columns
            return frame
    rows: list[list[str | None]] = []
    reader = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True)
    line = 0
    for cells in reader:
        if reader.line_num > line + 1 and any(cell.count(separator) >= len(columns) - 1 for cell in cells):
            raise InputError(f"row {first_row + len(rows)} opens a quote that it does not close.")
        line = reader.line_num
        fault = "more cells than the header" if "".join(cells[len(columns) :]).strip() else None
        rows.append([*cells[: len(columns)], *[None] * (len(columns) - len(cells)), fault])
    return pl.DataFrame(rows, schema={**schema, FAULT: pl.String}, orient="row")


def _refuse_if_cut_short(block: str, separator: str, width: int, last_row: int) -> None:
    """A last row with no line break and fewer cells than the one before is a broken download."""
    if block.endswith("\n"):
        return
    *before, last = block[-2 * LONGEST_LINE :].rsplit("\n", 2)[-2:]
    is_short = (
        len(_cells(last, separator))
        < width
        <= min((len(_cells(b, separator)) for b in before), default=width)
    )
    if last.strip() and (is_short or (last.count('"') % 2 and f'{separator}"' in last)):
        raise InputError(
            f"it ends in the middle of row {last_row}, so it seems to be truncated. "
            "If it is whole, end it with a line break."
        )
