"""The two ways to store batches of fixes: into a dataset's bare table, or merged with its points."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from trajseg_db.core import cleaning
from trajseg_db.core.arrays import Ints
from trajseg_db.db import bulk
from trajseg_db.db.connection import Connection
from trajseg_db.db.points import RANGES, Points, Ranges
from trajseg_db.db.wire import POSTGRES_EPOCH_US, select_arrays, unpack_array
from trajseg_db.operations.loading.survey import add_surveyed, survey
from trajseg_db.readers.tracks.duplicates import time_unit
from trajseg_db.readers.tracks.load import TrackBatch


class Written(NamedTuple):
    n_fixes: int
    n_stored: int
    examples: pl.DataFrame  # the batch's, by the ids and times that are stored
    n_enriched: int = 0
    conflicts: pl.DataFrame = pl.DataFrame()  # fixes whose instant is stored with another position


@dataclass
class _Writer(ABC):
    connection: Connection
    dataset_id: int
    trajectories: pl.DataFrame  # name and subject, by the batches' track numbers
    slots: Sequence[int]  # of the batches' measurements

    @abstractmethod
    def prepare(self, batch: TrackBatch) -> Callable[[], Written]:
        """Do the work that needs no database, in any thread, and return the rest."""

    def finish(self) -> int:
        """Survey the times that changed, and count their spikes."""
        changed = select_arrays(
            self.connection,
            ("id", "unsurveyed_from", "unsurveyed_until"),
            "trajseg_data.trajectories WHERE dataset_id = %(id)s AND unsurveyed_from IS NOT NULL",
            id=self.dataset_id,
        )
        survey(self.connection, self.dataset_id)
        n_spikes: int = self.connection.value(
            f"""SELECT coalesce(sum((
                SELECT count(*) FROM trajseg_data.points p WHERE p.dataset_id = %(id)s AND p.trajectory_id = r.id
                    AND p.time BETWEEN r.first AND r.last AND p.is_spike)), 0)::bigint
            FROM unnest({RANGES}) AS r (id, first, last)""",
            id=self.dataset_id,
            **Ranges(*changed).parameters(),
        )
        return n_spikes

    def _names(self, batch: TrackBatch) -> tuple[list[str], list[str | None]]:
        rows = self.trajectories[batch.first_track : batch.fixes["track"][-1] + 1]
        return rows["name"].to_list(), rows["subject"].to_list()

    def _put_trajectories(self, batch: TrackBatch) -> Ints:
        names, subjects = self._names(batch)
        packed_ids = self.connection.value(
            "SELECT array_send(trajseg_data.put_trajectories(%(id)s::integer, %(names)s::text[], %(subjects)s::text[]))",
            id=self.dataset_id,
            names=names,
            subjects=subjects,
        )
        return unpack_array(packed_ids)

    def _fields(self, batch: TrackBatch) -> dict[str, bulk.Field]:
        """All that is known before the trajectories have ids."""
        fixes = batch.fixes
        fields = {
            "time": (fixes["time"].to_numpy() - POSTGRES_EPOCH_US).astype(">i8"),
            "geom": bulk.points(fixes["lon"].to_numpy(), fixes["lat"].to_numpy()),
            "is_invalid": fixes["is_invalid"].to_numpy(),
        }
        if self.slots:
            by_slot = dict(zip(self.slots, batch.measurements, strict=True))
            fields["measurements"] = bulk.float_arrays(fixes.height, by_slot)
        return fields

    def _copy(self, table: str, batch: TrackBatch, ids: Ints, fields: dict[str, bulk.Field]) -> None:
        fields = {"trajectory_id": ids.astype(">i4")[batch.track], **fields}
        bulk.copy_fields(self.connection, table, fields, batch.texts)


@dataclass
class Filler(_Writer):
    """In a new dataset, a trajectory that comes whole is examined first, so that each of its rows is written once."""

    new_limits: (
        tuple[timedelta | None, float | None] | None
    )  # for gaps and spikes; None unless the dataset is new
    n_spikes: int = 0

    def prepare(self, batch: TrackBatch) -> Callable[[], Written]:
        fields = self._fields(batch) | {"dataset_id": np.full(batch.fixes.height, self.dataset_id, ">i4")}
        if batch.is_piece or not self.new_limits:
            return lambda: self._fill(batch, self._put_trajectories(batch), fields)
        gap, speed = self.new_limits
        track, n_tracks = batch.track, batch.track[-1] + 1
        time, lon, lat, is_invalid = map(pl.Series.to_numpy, batch.fixes["time", "lon", "lat", "is_invalid"])
        max_gap = np.full(n_tracks, (gap or timedelta()) // timedelta(microseconds=1))
        found = cleaning.examine(track, time, lon, lat, is_invalid, max_gap, np.full(n_tracks, speed or 0.0))
        points = Points(track, time, lon, lat, is_invalid, found.is_spike)
        return partial(self._write_whole, batch, fields | {"is_spike": found.is_spike}, points, found)

    def finish(self) -> int:
        self.connection.rows("SELECT trajseg_data.attach_points(%(id)s::integer)", id=self.dataset_id)
        self.connection.rows("SELECT trajseg_data.note_uncounted_points(%(id)s::integer)", id=self.dataset_id)
        return self.n_spikes + super().finish()

    def _write_whole(
        self, batch: TrackBatch, fields: dict[str, bulk.Field], points: Points, found: cleaning.Findings
    ) -> Written:
        self.n_spikes += int(found.is_spike.sum())
        ids = add_surveyed(self.connection, self.dataset_id, *self._names(batch), points, found)
        return self._fill(batch, ids, fields)

    def _fill(self, batch: TrackBatch, ids: Ints, fields: dict[str, bulk.Field]) -> Written:
        size = batch.fixes.height
        first = self.connection.value("SELECT trajseg_data.reserve_point_ids(%(n)s::bigint)", n=size)
        fields["id"] = np.arange(first, first + size).astype(">i8")
        self._copy(f"trajseg_data.points_{self.dataset_id}", batch, ids, fields)
        return Written(size, size, _examples(batch, ids))


class Appender(_Writer):
    def prepare(self, batch: TrackBatch) -> Callable[[], Written]:
        return partial(self._write, batch, self._fields(batch))

    def _write(self, batch: TrackBatch, fields: dict[str, bulk.Field]) -> Written:
        ids = self._put_trajectories(batch)
        self.connection.rows("SELECT trajseg_data.begin_incoming_points()")
        self._copy("pg_temp.incoming_points", batch, ids, fields)
        examples = self._restore_times(time_unit(batch.fixes["time"]), _examples(batch, ids))
        merged = self.connection.row(
            "SELECT n_stored, n_enriched, array_send(conflict_ids) AS id, array_send(conflict_times) AS time"
            " FROM trajseg_data.merge_incoming_points(%(id)s::integer)",
            id=self.dataset_id,
        )
        disputed = pl.DataFrame({key: unpack_array(merged[key]) for key in ("id", "time")})
        fixes = batch.fixes.select("time", "lon", "lat", "file", "row", id=ids[batch.track])
        conflicts = fixes.join(disputed, on=("id", "time"))
        return Written(fixes.height, merged["n_stored"], examples, merged["n_enriched"], conflicts)

    def _restore_times(self, unit: timedelta, examples: pl.DataFrame) -> pl.DataFrame:
        """Give incoming fixes back the seconds that a spreadsheet took, and move the examples with them."""
        columns = select_arrays(
            self.connection,
            ("trajectory_id", "shown", "exact"),
            "trajseg_data.restore_incoming_times(%(id)s::integer, %(unit)s::interval)",
            id=self.dataset_id,
            unit=unit,
        )
        moved = pl.DataFrame(dict(zip(("track", "shown", "exact"), columns, strict=True)))
        for side in ("start", "end"):
            examples = examples.join(
                moved, left_on=("track", side), right_on=("track", "shown"), how="left", maintain_order="left"
            ).select(pl.exclude(side, "exact"), pl.coalesce("exact", side).alias(side))
        # Two rows of an object at rest may have been taken for one fix.
        start = pl.max_horizontal("start", pl.col("end").cum_max().shift().over("track") + 1)
        return examples.with_columns(start).filter(pl.col("start") <= pl.col("end"))


def _examples(batch: TrackBatch, ids: Ints) -> pl.DataFrame:
    return batch.examples.with_columns(track=ids[batch.examples["track"] - batch.first_track])
