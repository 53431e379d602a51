"""The two ways to store batches of fixes: into a new dataset's bare table, or merged into an old dataset."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trajseg_db.core import cleaning
from trajseg_db.core.arrays import Ints
from trajseg_db.db import bulk
from trajseg_db.db.connection import Connection
from trajseg_db.db.points import RANGES, Points, Ranges
from trajseg_db.db.wire import POSTGRES_EPOCH_US, select_arrays, unpack_array
from trajseg_db.operations.survey import add_surveyed, survey
from trajseg_db.readers.duplicates import SAME_PLACE_DEGREES, time_unit
from trajseg_db.readers.load import TrackBatch
from trajseg_db.readers.pipeline import one_ahead


class Written(NamedTuple):
    examples: pl.DataFrame  # the batch's, by the ids and times that are stored
    n_stored: int
    n_enriched: int
    conflicts: pl.DataFrame  # fixes whose instant is stored with another position


def _examples(batch: TrackBatch, ids: Ints) -> pl.DataFrame:
    return batch.examples.with_columns(track=ids[batch.examples["track"] - batch.first_track])


@dataclass
class _Writer:
    connection: Connection
    dataset_id: int
    trajectories: pl.DataFrame  # name and subject, by the batches' track numbers
    slots: Sequence[int]  # of the batches' measurements

    def _names(self, batch: TrackBatch) -> dict[str, list[Any]]:
        rows = self.trajectories[batch.first_track : batch.fixes["track"][-1] + 1]
        return {"names": rows["name"].to_list(), "subjects": rows["subject"].to_list()}

    def _copy(
        self, table: str, batch: TrackBatch, ids: Ints, more: Mapping[str, bulk.Field], freeze: bool
    ) -> None:
        fixes = batch.fixes
        fields = {
            "time": (fixes["time"].to_numpy() - POSTGRES_EPOCH_US).astype(">i8"),
            "trajectory_id": ids.astype(">i4")[fixes["track"].to_numpy() - batch.first_track],
            "geom": bulk.points(fixes["lon"].to_numpy(), fixes["lat"].to_numpy()),
            "is_invalid": fixes["is_invalid"].to_numpy(),
            **more,
        }
        if self.slots:
            by_slot = dict(zip(self.slots, batch.measurements, strict=True))
            fields["measurements"] = bulk.float_arrays(fixes.height, by_slot)
        columns = [*fields, *["texts"] * (batch.texts is not None)]
        bulk.copy_packed(
            self.connection, table, columns, bulk.pack_rows([*fields.values()], batch.texts), freeze
        )

    def _put_trajectories(self, batch: TrackBatch) -> Ints:
        packed_ids = self.connection.value(
            "SELECT array_send(trajseg_data.put_trajectories(%(id)s::integer, %(names)s::text[], %(subjects)s::text[]))",
            id=self.dataset_id,
            **self._names(batch),
        )
        return unpack_array(packed_ids)

    def _survey(self) -> int:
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


@dataclass
class Filler(_Writer):
    """A trajectory that comes whole is surveyed here, so that each of its rows is written once."""

    max_gap: timedelta | None
    max_speed_mps: float | None
    n_spikes: int = 0

    def write(self, batches: Iterator[TrackBatch]) -> Generator[tuple[TrackBatch, Written], None, None]:
        for batch, found in one_ahead((b, None if b.is_piece else self._examine(b)) for b in batches):
            yield batch, self._write(batch, found) if found else self._write_piece(batch)

    def _examine(self, batch: TrackBatch) -> cleaning.Findings:
        track = batch.fixes["track"].to_numpy() - batch.first_track
        time, lon, lat, is_invalid = (
            batch.fixes[name].to_numpy() for name in ("time", "lon", "lat", "is_invalid")
        )
        max_gap = np.full(track[-1] + 1, (self.max_gap or timedelta()) // timedelta(microseconds=1))
        max_speed = np.full(track[-1] + 1, self.max_speed_mps or 0.0)
        return cleaning.examine(track, time, lon, lat, is_invalid, max_gap, max_speed)

    def _write(self, batch: TrackBatch, found: cleaning.Findings) -> Written:
        track = batch.fixes["track"].to_numpy() - batch.first_track
        time, lon, lat, is_invalid = (
            batch.fixes[name].to_numpy() for name in ("time", "lon", "lat", "is_invalid")
        )
        names = self._names(batch)
        ids = add_surveyed(
            self.connection,
            self.dataset_id,
            names["names"],
            names["subjects"],
            Points(track, time, lon, lat, is_invalid, found.is_spike),
            found,
        )
        self.n_spikes += int(found.is_spike.sum())
        self._fill(batch, ids, is_spike=found.is_spike)
        return Written(_examples(batch, ids), len(time), 0, batch.fixes.clear())

    def _write_piece(self, batch: TrackBatch) -> Written:
        ids, time = self._put_trajectories(batch), batch.fixes["time"].to_numpy()
        self._fill(batch, ids)
        self.connection.rows(
            f"SELECT trajseg_data.note_changed_points(%(id)s::integer, {RANGES}, ARRAY[%(added)s::bigint])",
            id=self.dataset_id,
            added=len(time),
            **Ranges(ids, time[:1], time[-1:]).parameters(),
        )
        return Written(_examples(batch, ids), len(time), 0, batch.fixes.clear())

    def _fill(self, batch: TrackBatch, ids: Ints, **more: bulk.Field) -> None:
        more["dataset_id"] = np.full(batch.fixes.height, self.dataset_id, ">i4")
        self._copy(f"trajseg_data.points_{self.dataset_id}", batch, ids, more, freeze=True)

    def finish(self) -> int:
        """Returns the number of spikes."""
        self.connection.rows("SELECT trajseg_data.attach_points(%(id)s::integer)", id=self.dataset_id)
        return self.n_spikes + self._survey()


class Appender(_Writer):
    def write(self, batches: Iterator[TrackBatch]) -> Generator[tuple[TrackBatch, Written], None, None]:
        for batch in one_ahead(batches):
            yield batch, self._write(batch)

    def _write(self, batch: TrackBatch) -> Written:
        connection, id_ = self.connection, self.dataset_id
        ids = self._put_trajectories(batch)
        connection.rows("SELECT trajseg_data.begin_incoming_points()")
        self._copy("pg_temp.incoming_points", batch, ids, {}, freeze=False)
        examples = self._restore_times(time_unit(batch.fixes["time"]), _examples(batch, ids))
        met_ids, times, is_conflict = select_arrays(
            connection,
            ("trajectory_id", "time", "is_conflict"),
            "trajseg_data.reconcile_incoming_points(%(id)s::integer, %(same_place)s::float8)",
            id=id_,
            same_place=SAME_PLACE_DEGREES,
        )
        n_stored = connection.value("SELECT trajseg_data.merge_incoming_points(%(id)s::integer)", id=id_)
        is_conflict = is_conflict.astype(np.bool_)
        disputed = pl.DataFrame({"id": met_ids[is_conflict], "time": times[is_conflict]}).cast(pl.Int64)
        fixes = batch.fixes.select(
            "time", "lon", "lat", "file", "row", id=ids[batch.fixes["track"].to_numpy() - batch.first_track]
        )
        return Written(examples, n_stored, int((~is_conflict).sum()), fixes.join(disputed, on=("id", "time")))

    def _restore_times(self, unit: timedelta, examples: pl.DataFrame) -> pl.DataFrame:
        """Give incoming fixes back the seconds that a spreadsheet took, and move the examples with them."""
        columns = select_arrays(
            self.connection,
            ("trajectory_id", "shown", "exact"),
            "trajseg_data.restore_incoming_times(%(id)s::integer, %(unit)s::interval, %(same_place)s::float8)",
            id=self.dataset_id,
            unit=unit,
            same_place=SAME_PLACE_DEGREES,
        )
        moved = pl.DataFrame(dict(zip(("track", "shown", "exact"), columns, strict=True))).cast(pl.Int64)
        for side in ("start", "end"):
            examples = examples.join(
                moved, left_on=("track", side), right_on=("track", "shown"), how="left", maintain_order="left"
            ).select(pl.exclude(side, "exact"), pl.coalesce("exact", side).alias(side))
        # Two rows of an object at rest may have been taken for one fix.
        start = pl.max_horizontal("start", pl.col("end").cum_max().shift().over("track") + 1)
        return examples.with_columns(start).filter(pl.col("start") <= pl.col("end"))

    def finish(self) -> int:
        """Returns the number of spikes in the times that changed."""
        return self._survey()
