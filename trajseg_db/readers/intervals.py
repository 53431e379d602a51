"""Labelled time intervals, as logbooks and observers give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from trajseg_db.core.arrays import DAY
from trajseg_db.errors import InputError
from trajseg_db.readers import names
from trajseg_db.readers.cells.times import TimeReader, are_dates, joined
from trajseg_db.readers.cells.values import as_guarded_text, as_ids, as_text
from trajseg_db.readers.columns.header import Header
from trajseg_db.readers.columns.layout import find_id
from trajseg_db.readers.formats.table import FAULT, ROW, Table, filled_chunks
from trajseg_db.readers.labels import label_key, spellings
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.sources import Source, blaming, open_tables

MOST_INTERVALS = 1_000_000


class Interval(NamedTuple):
    start: int  # microseconds since 1970; both ends are included
    end: int
    label: str
    track: str | None  # None if the file has no column of ids
    where: str  # the file and row


@dataclass(frozen=True)
class IntervalFile:
    file: str
    columns: dict[str, str]  # by role
    time_zone: str
    intervals: list[Interval]


def read_intervals(sources: Sequence[Source], options: ReadOptions) -> list[IntervalFile]:
    files = []
    for table in open_tables(sources, options, []):
        with blaming(table.file):
            files.append(_read(table, options))
    return files


def read_range(start: str, end: str, options: ReadOptions) -> tuple[int, int]:
    """A start and an end as typed."""
    times = _times(pl.Series([start]), pl.Series([end]), TimeReader(options.time_format, options.timezone))
    if fault := times["fault"][0]:
        raise InputError(f"{start!r} to {end!r}: {fault}. Times look like 2024-05-31 14:30.")
    return times["start"][0], times["end"][0]


def _read(table: Table, options: ReadOptions) -> IntervalFile:
    rows, rest = filled_chunks(table)
    for chunk in rest:
        rows = pl.concat([rows, chunk], how="diagonal_relaxed")
        if rows.height > MOST_INTERVALS:
            raise InputError(f"it has more than {MOST_INTERVALS:,} intervals, which is the limit.")
    if rows.is_empty():
        raise InputError("it has no intervals.")
    header = Header(rows, {}, options)
    start, end = _side(header, "start", names.START), _side(header, "end", names.END)
    label = _find_label(header, options)
    track = find_id(header, {*start, *end, label})
    reader = TimeReader(options.time_format, header.zone(start))
    starts, ends = (joined([rows[column] for column in side], options.time_format) for side in (start, end))
    times = _times(starts, ends, reader, is_one_day=len(start) > 1 and start[0] == end[0])
    rows = times.with_columns(
        label=as_guarded_text(rows[label]) if label else pl.lit(options.label),
        track=as_ids(rows[track]) if track else pl.lit(None, pl.String),
        row=rows[ROW],
        fault=pl.coalesce(rows.get_column(FAULT, default=None), "fault"),
    ).with_columns(
        fault=pl.coalesce(
            "fault",
            pl.when(pl.col("label").is_null()).then(pl.lit("no label")),
            pl.when(pl.col("track").is_null() & bool(track)).then(pl.lit("no trajectory")),
        )
    )
    if faults := rows.drop_nulls("fault").select("row", "fault").rows():
        listed = "; ".join(f"row {row}: {fault}" for row, fault in faults[:5])
        raise InputError(f"{len(faults)} of its {rows.height} intervals cannot be used ({listed}).")
    spelled = spellings(dict(rows["label"].value_counts().iter_rows()))
    intervals = [
        Interval(first, last, spelled[name], owner, f"{table.file} row {row}")
        for first, last, name, owner, row in rows.select("start", "end", "label", "track", "row").iter_rows()
    ]
    columns = {"trajectory": track, "start": " + ".join(start), "end": " + ".join(end), "label": label}
    return IntervalFile(table.file, {k: v for k, v in columns.items() if v}, reader.describe(), intervals)


def _side(header: Header, role: str, vocabulary: frozenset[str]) -> tuple[str, ...]:
    """The start or the end: one column, or a date and a clock."""
    if given := header.several(role):
        return given
    kinds = {c: header.kind(c) for c in header.columns if names.mentions(c, vocabulary)}

    def having(*wanted: str) -> list[str]:
        return [column for column, kind in kinds.items() if kind in wanted]

    if clock := not having("instant") and header.choose(role, having("clock")):
        shared = [c for c in header.like(names.DATE) if header.kind(c) == "date"]
        if day := header.choose(role, having("date"), shared):
            return day, clock
    timely = [column for column in kinds if names.mentions(column, names.TIME_WORDS)]
    if column := header.choose(role, having("instant"), having("date"), header.like(vocabulary), timely):
        return (column,)
    raise header.lacks(role)


def _find_label(header: Header, options: ReadOptions) -> str | None:
    """None where the file lists one activity only, and the user gave its name."""
    usual = header.like(names.LABEL), header.like(names.LIKELY_LABELS)
    if options.label and not any(usual) and not header.like({names.key(options.label)}):
        return None
    if column := header.choose("label", *usual):
        return column
    raise InputError(f"{header.lacks('label')} If all its intervals are one activity, pass --label NAME.")


def _times(starts: pl.Series, ends: pl.Series, reader: TimeReader, is_one_day: bool = False) -> pl.DataFrame:
    """start, end and fault. Read as one column, so that either side can show which number is the day."""
    both = pl.concat([starts, ends] if starts.dtype == ends.dtype else [as_text(starts), as_text(ends)])
    read = reader.read(both)
    first, last = read[: len(starts)], read[len(starts) :]
    end = last["time"]
    if are_dates(both):
        end += DAY - 1  # "1 May to 3 May" includes the third
    if is_one_day:
        end += (end < first["time"]).cast(pl.Int64) * DAY  # past midnight
    backwards = pl.when(end < first["time"]).then(pl.lit("it ends before it starts"))
    return pl.select(
        start=first["time"], end=end, fault=pl.coalesce(first["fault"], last["fault"], backwards)
    )


def without_overlaps(intervals: Sequence[Interval]) -> tuple[list[Interval], list[tuple[Interval, Interval]]]:
    """One trajectory's intervals made disjoint, and the pairs that overlapped by more than a shared end.

    The interval that starts later has the shared time, so a short one inside a long one is kept whole.
    """
    ordered = sorted(intervals, key=lambda one: (one.start, -one.end, label_key(one.label)))
    overlaps = []
    furthest = ordered[0]
    for one in ordered[1:]:
        if one.start < furthest.end:
            overlaps.append((furthest, one))
        furthest = max(furthest, one, key=lambda interval: interval.end)
    pieces: list[Interval] = []
    begun: list[Interval] = []
    waiting = ordered[::-1]
    for start, stop in pairwise(sorted({time for one in ordered for time in (one.start, one.end + 1)})):
        while waiting and waiting[-1].start <= start:
            begun.append(waiting.pop())
        while begun and begun[-1].end < start:
            begun.pop()
        if not begun:
            continue
        if pieces and pieces[-1].end + 1 == start and pieces[-1].label == begun[-1].label:
            start = pieces.pop().start
        pieces.append(begun[-1]._replace(start=start, end=stop - 1))
    return pieces, overlaps
