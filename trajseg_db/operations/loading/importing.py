"""Import files and data frames: all of them or nothing, with every row accounted for."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import timedelta

import numpy as np
import polars as pl

from trajseg_db.core import settings
from trajseg_db.core.threads import one_ahead
from trajseg_db.db import bulk
from trajseg_db.db.connection import Connection
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.wire import timestamps
from trajseg_db.errors import InputError
from trajseg_db.operations.loading.label import put_examples
from trajseg_db.operations.loading.storing import Appender, Filler
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded
from trajseg_db.readers.columns.attributes import ENOUGH_STEPS
from trajseg_db.readers.fixes import Reading
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.rules import STORED_ELSEWHERE
from trajseg_db.readers.sources import Source
from trajseg_db.readers.tracks.duplicates import time_unit
from trajseg_db.readers.tracks.identity import identify
from trajseg_db.readers.tracks.load import Load, TrackBatch, read_sources


@dataclass(frozen=True)
class Limits:
    """A dataset's limits for gaps and spikes. None leaves a limit as it is: by default each trajectory's own."""

    max_gap: timedelta | None = None
    max_speed_mps: float | None = None

    @classmethod
    def parse(cls, max_gap: object = None, max_speed: object = None) -> "Limits":
        gap = None if max_gap is None else timedelta(seconds=settings.duration_s(max_gap))
        try:
            return cls(gap, None if max_speed is None else settings.number(1e-6)(max_speed))
        except InputError:
            raise InputError(
                f"The speed limit must be a number above zero, in metres a second, and {max_speed!r} is not."
            ) from None


@dataclass
class Imported:
    """n_rows = n_stored + n_repeats + n_rejected."""

    readings: dict[Reading, list[str]] = field(default_factory=dict)  # with the files that were read so
    skipped_files: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_stored: int = 0
    n_enriched: int = 0  # repeats of stored fixes that brought new values
    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    n_trajectories: int = 0
    n_invalid: int = 0  # fixes that the source marks as bad
    n_spikes: int = 0  # in the times that the import touched
    n_gaps: int = 0  # in the whole dataset
    gap_limits: tuple[timedelta, ...] = ()  # the lowest and the highest of its trajectories'
    n_examples: int = 0  # that are new or changed
    labels: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    other_columns: list[str] = field(default_factory=list)

    @property
    def n_rejected(self) -> int:
        return sum(self.rejected.values())

    @property
    def n_repeats(self) -> int:
        return self.n_rows - self.n_stored - self.n_rejected


def import_tracks(
    connection: Connection,
    dataset: str,
    sources: Sequence[Source],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    limits: Limits = Limits(),
    progress: Progress = SILENT,
) -> Imported:
    """Add paths or frames to a dataset, which is made if it is new."""
    progress.begin("Reading")
    with read_sources(sources, options, progress.advance) as load:
        return store(connection, dataset, load, limits, progress)


def preview(load: Load) -> Imported:
    """What `store` would report for a new dataset."""
    load.attributes.settle([])
    trajectories, batches = _arranged(load, identify(load, {}, lambda probes: {}))
    result = Imported(n_trajectories=trajectories.height)
    for batch in batches:
        result.n_stored += batch.fixes.height
        result.n_examples += batch.examples.height
    return _completed(result, load)


def store(
    connection: Connection, dataset: str, load: Load, limits: Limits, progress: Progress = SILENT
) -> Imported:
    with connection.transaction():
        new_id = connection.value("SELECT trajseg_data.new_dataset(%(dataset)s::text)", dataset=dataset)
        id_ = new_id or dataset_id(connection, dataset)
        connection.rows(
            "SELECT trajseg_data.set_limits(%(id)s::integer, %(max_gap)s::interval, %(max_speed_mps)s::float8),"
            " trajseg_data.note_time_zone(%(id)s::integer, %(zone)s::text)",
            id=id_,
            zone=load.options.timezone or "UTC",
            **asdict(limits),
        )
        given = {key: value for key, value in (asdict(load.options) | asdict(limits)).items() if value}
        with recorded(connection, id_, "import", {"files": load.files[:100], **given}) as outcome:
            result = _store(connection, id_, load, limits if new_id else None, progress)
            outcome.update(
                rows=result.n_rows,
                stored=result.n_stored,
                repeats=result.n_repeats,
                rejected=result.n_rejected,
            )
    return result


def _store(
    connection: Connection, id_: int, load: Load, new_limits: Limits | None, progress: Progress
) -> Imported:
    """`new_limits` are those of a dataset that has just been made, and None for one that was there."""
    columns = connection.rows(
        "SELECT name FROM trajseg_data.dataset_columns WHERE dataset_id = %(id)s", id=id_
    )
    load.attributes.settle(column["name"] for column in columns)
    trajectories, batches = _arranged(load, _identified(connection, id_, load))
    slots = _put_columns(connection, id_, load)
    if connection.value("SELECT trajseg_data.make_points_table(%(id)s::integer)", id=id_):
        limits = (new_limits.max_gap, new_limits.max_speed_mps) if new_limits else None
        writer: Filler | Appender = Filler(connection, id_, trajectories, slots, limits)
    else:
        writer = Appender(connection, id_, trajectories, slots)
    result = Imported(n_trajectories=trajectories.height)
    progress.begin("Storing", load.n_rows - load.rejected.total())
    conflicts = []
    with closing(one_ahead(map(writer.prepare, batches))) as writes:
        for write in writes:
            written = write()
            conflicts.append(written.conflicts)
            result.n_stored += written.n_stored
            result.n_enriched += written.n_enriched
            result.n_examples += put_examples(connection, id_, written.examples, "file")
            progress.advance(written.n_fixes)
    for fixes in conflicts:
        load.reject(fixes, STORED_ELSEWHERE)
    _put_rejected(connection, id_, load)
    _mark_features(connection, id_, load, {column["name"] for column in columns})
    progress.begin("Indexing")
    result.n_spikes = writer.finish()
    gaps = connection.row(
        """SELECT min(t.max_gap) AS lowest, max(t.max_gap) AS highest,
            (SELECT count(*) FROM trajseg_data.gaps g JOIN trajseg_data.trajectories u ON u.id = g.trajectory_id
             WHERE u.dataset_id = %(id)s) AS count
        FROM trajseg_data.trajectories t WHERE t.dataset_id = %(id)s""",
        id=id_,
    )
    result.n_gaps, result.gap_limits = gaps["count"], (gaps["lowest"], gaps["highest"])
    return _completed(result, load)


def _arranged(load: Load, tracks: pl.DataFrame) -> tuple[pl.DataFrame, Iterator[TrackBatch]]:
    """The trajectories in order of name, and their fixes numbered by that order."""
    trajectories = tracks.group_by("name").agg(pl.col("subject").min()).sort("name")
    numbers = (tracks["name"].rank("dense") - 1).to_numpy().astype(np.int64)
    return trajectories, load.batches(numbers)


def _identified(connection: Connection, id_: int, load: Load) -> pl.DataFrame:
    def find_stored(probes: pl.DataFrame) -> dict[int, str]:
        rows = connection.rows(
            "SELECT * FROM trajseg_data.match_tracks(%(id)s::integer, %(tracks)s::integer[],"
            " %(times)s::timestamptz[], %(lons)s::float8[], %(lats)s::float8[], %(unit)s::interval)",
            id=id_,
            tracks=probes["track"].to_numpy(),
            times=timestamps(probes["time"].to_numpy()),
            lons=probes["lon"].to_numpy(),
            lats=probes["lat"].to_numpy(),
            unit=time_unit(probes["time"]),
        )
        return {row["track"]: row["name"] for row in rows}

    stored = connection.value(
        "SELECT json_object_agg(name, subject) FROM trajseg_data.trajectories WHERE dataset_id = %(id)s",
        id=id_,
    )
    return identify(load, stored or {}, find_stored)


def _put_columns(connection: Connection, id_: int, load: Load) -> list[int]:
    numeric = load.attributes.numeric
    slots: list[int] = connection.value(
        "SELECT trajseg_data.put_columns(%(id)s::integer, %(names)s::text[], %(features)s::boolean[],"
        " %(angles)s::boolean[])",
        id=id_,
        names=[attribute.name for attribute in numeric],
        features=np.zeros(len(numeric), np.bool_),
        angles=np.array([attribute.is_angle for attribute in numeric], np.bool_),
    )
    return slots


def _mark_features(connection: Connection, id_: int, load: Load, known: set[str]) -> None:
    """Only whole tracks show what varies. A few appended fixes do not overturn an earlier verdict."""
    connection.rows(
        "UPDATE trajseg_data.dataset_columns SET is_feature = true"
        " WHERE dataset_id = %(id)s AND name = ANY (%(names)s::text[]) AND NOT is_feature",
        id=id_,
        names=[
            a.name
            for a in load.attributes
            if a.is_feature and (a.name not in known or a.n_steps > ENOUGH_STEPS)
        ],
    )


def _put_rejected(connection: Connection, id_: int, load: Load) -> None:
    if not load.rejected:
        return
    connection.rows("CREATE TEMP TABLE incoming_rejects (file text, row bigint, reason text, content text)")
    bulk.copy_frames(connection, "pg_temp.incoming_rejects", load.rejections())
    connection.rows("SELECT trajseg_data.merge_incoming_rejects(%(id)s::integer)", id=id_)


def _completed(result: Imported, load: Load) -> Imported:
    result.readings, result.skipped_files = load.readings, load.skipped
    result.n_rows, result.n_invalid = load.n_rows, load.n_invalid
    result.rejected = dict(load.rejected.most_common())
    result.labels = sorted(set(load.label_spellings().values()))
    result.features = [attribute.name for attribute in load.attributes if attribute.is_feature]
    result.other_columns = [attribute.name for attribute in load.attributes if not attribute.is_feature]
    return result
