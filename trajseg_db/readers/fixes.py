"""A table's rows as typed columns."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers import names
from trajseg_db.readers.cells.times import TimeReader, are_dates, joined
from trajseg_db.readers.cells.values import as_guarded_text, as_ids, as_text
from trajseg_db.readers.columns.header import Header
from trajseg_db.readers.columns.layout import Layout, find_layout, refuse_if_mixed
from trajseg_db.readers.columns.positions import PositionReader
from trajseg_db.readers.formats.table import FAULT, ROW, Table, filled_chunks
from trajseg_db.readers.options import ReadOptions


@dataclass(frozen=True)
class Reading:
    """How a file was understood."""

    export: str  # such as Movebank, or blank
    columns: tuple[tuple[str, str], ...]  # role and column
    time_zone: str
    crs: str
    unused_labels: tuple[str, ...]  # columns that may be labels, but were not taken for them


class FixReader:
    """Decides what a table's columns are from its first rows, and then reads it."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table = table
        sample, self._rest = filled_chunks(table)
        self._header = Header(sample, table.roles, options)
        self.layout = layout = find_layout(self._header)
        self._sample = sample = _without_units_row(sample, layout)
        is_own_position = layout.lon == table.roles.get("lon")
        self.positions = PositionReader(
            layout, options.crs or (table.crs if is_own_position else None), sample
        )
        self._times = TimeReader(
            options.time_format or layout.export.time_format,
            self._header.zone(layout.time),
            lambda: map(self._time_cells, table.chunks()),
        )
        self._has_only_dates = len(layout.time) == 1 and are_dates(sample[layout.time[0]].head(1000))
        self.has_local_ids = not layout.id or (table.has_local_ids and layout.id == table.roles.get("id"))

    @property
    def reading(self) -> Reading:
        likely = () if self.layout.label else self._header.like(names.LIKELY_LABELS)
        return Reading(
            self.layout.export.name,
            tuple(self.layout.roles.items()),
            self._times.describe(),
            self.positions.crs,
            tuple(filter(self._header.is_filled, likely)),
        )

    def chunks(self) -> Iterator[pl.DataFrame]:
        """Once only. Each is to be given to `read`, in turn."""
        return (chunk for chunk in chain([self._sample], self._rest) if chunk.height)

    def _time_cells(self, chunk: pl.DataFrame) -> pl.Series:
        return joined([chunk[column] for column in self.layout.time], self._header.options.time_format)

    def read(self, chunk: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The typed rows, and the further cells of those that are whole.

        A row that is not whole has its `cells` as JSON, and a `fault` if one of them could not be read.
        """
        layout = self.layout
        nothing = pl.repeat(None, chunk.height, dtype=pl.String, eager=True)
        # In formats with no header, a later chunk may lack a column of the first.
        chunk = chunk.with_columns(nothing.alias(c) for c in self._header.columns if c not in chunk.columns)
        subject, label = (
            as_guarded_text(chunk[column]) if column else nothing for column in (layout.subject, layout.label)
        )
        if layout.label_source:
            label = label.zip_with(as_text(chunk[layout.label_source]).ne_missing("model"), nothing)
        track = as_ids(chunk[layout.id]) if layout.id else nothing.fill_null(self._table.stem)
        if self.has_local_ids and layout.id:
            track = f"{self._table.stem}/" + track
        times = self._times.read(self._time_cells(chunk), track)
        positions = self.positions.read(chunk)
        rows = positions.with_columns(
            row=chunk[ROW],
            name=track,
            subject=subject,
            time=times["time"],
            label=label,
            is_invalid=self._marked_invalid(chunk),
            fault=pl.coalesce(chunk.get_column(FAULT, default=nothing), times["fault"], "fault"),
            cells=nothing,
        )
        is_whole = track.is_not_null() & rows["lon"].is_not_null() & rows["fault"].is_null()
        fixes = rows
        if not is_whole.all():
            cells = _as_json(chunk.filter(~is_whole))
            _refuse_if_header_changes(cells, layout)
            rows = rows.with_columns(cells=nothing.clone().scatter((~is_whole).arg_true(), cells["cells"]))
            fixes, chunk = rows.filter(is_whole), chunk.filter(is_whole)
        if not layout.id and not self._header.is_declined("id"):
            read = fixes.select("time", "lon", "lat").rename(lambda name: f" {name}")
            refuse_if_mixed(self._header, layout, chunk.hstack(read))
        if self._has_only_dates:
            _refuse_if_clock_is_lost(fixes, layout.time[0])
        return rows, chunk.drop(ROW, FAULT, *layout.columns, strict=False)

    def _marked_invalid(self, chunk: pl.DataFrame) -> pl.Series:
        is_invalid = pl.repeat(False, chunk.height, eager=True)
        for key, marks in self.layout.export.invalid.items():
            for column in self._header.like({key}):
                is_invalid |= as_text(chunk[column]).str.to_lowercase().is_in(marks).fill_null(False)
        return is_invalid


def _without_units_row(sample: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """A first row with something other than numbers for coordinates, and no time, gives units."""
    if sample.is_empty() or sample[layout.lat].dtype != pl.String:
        return sample
    lon, lat, time = (
        str(sample[column][0] or "").strip() for column in (layout.lon, layout.lat, layout.time[0])
    )
    is_units = lon + lat and not re.search(r"\d", re.sub(r"(?i)wgs.?84", "", lon + lat))
    return sample.slice(1) if is_units and not re.match(r"\d", time) else sample


def _refuse_if_header_changes(broken: pl.DataFrame, layout: Layout) -> None:
    """Files that were joined end to end repeat their header, and may have their columns in another order."""
    spelled = {column: json.dumps(column, ensure_ascii=False) for column in layout.columns}
    headers = broken.filter(pl.col("cells").str.contains(f":{spelled[layout.lat]}", literal=True))
    for row, content in headers.unique("cells", maintain_order=True).iter_rows():
        if any(f"{name}:{name}" not in content for name in spelled.values()):
            raise InputError(f"row {row} is another header, with other columns. Save each part as a file.")


def _refuse_if_clock_is_lost(fixes: pl.DataFrame, column: str) -> None:
    """Many positions a day with only dates would leave one fix a day."""
    days, positions = (fixes.n_unique(["name", "time", *more]) for more in ([], ["lon", "lat"]))
    if positions > 3 * days:
        raise InputError(
            f"{column!r} has dates with no time of day, and most days have several positions. Name the clock "
            "too, with --time DATE,CLOCK. A shapefile's date field drops it: save the time as text."
        )


def _as_json(rows: pl.DataFrame) -> pl.DataFrame:
    cells = pl.DataFrame([as_text(column) for column in rows.drop(ROW, FAULT, strict=False)])
    return pl.DataFrame({"row": rows[ROW], "cells": cells.to_struct().struct.json_encode()})
