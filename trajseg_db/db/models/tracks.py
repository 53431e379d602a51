"""What users bring: datasets, trajectories, points and examples."""

from datetime import datetime, timedelta

from geoalchemy2 import WKBElement
from sqlalchemy import BigInteger, CheckConstraint, Index, PrimaryKeyConstraint, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from trajseg_db.db.models.base import Base, BigId, Flag, Id, Json, Now, geometry, owned_by


class Dataset(Base):
    __tablename__ = "datasets"
    __table_args__ = (
        CheckConstraint("max_gap > interval '0'", "gap_limit_is_positive"),
        CheckConstraint("max_speed_mps > 0", "speed_limit_is_positive"),
    )

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    # Limits that the user set. Where NULL, the fixes nearby decide.
    max_gap: Mapped[timedelta | None]
    max_speed_mps: Mapped[float | None]
    time_zones: Mapped[list[str]] = mapped_column(server_default="{}")  # that imports have read times in
    created_at: Mapped[Now]
    # Since the features were last chosen. NULL if there is a new column to choose from.
    n_changed_points: Mapped[int | None] = mapped_column(BigInteger)
    text_columns: Mapped[list[str]] = mapped_column(server_default="{}")  # the keys of `points.texts`


class DatasetColumn(Base):
    """A further numeric column of the source, kept in `points.measurements[slot]`."""

    __tablename__ = "dataset_columns"
    __table_args__ = (UniqueConstraint("dataset_id", "slot"),)

    dataset_id: Mapped[int] = owned_by("datasets", primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    slot: Mapped[int]
    is_feature: Mapped[Flag]
    is_angle: Mapped[Flag]


class Trajectory(Base):
    __tablename__ = "trajectories"
    __table_args__ = (UniqueConstraint("dataset_id", "name"),)

    id: Mapped[Id]
    dataset_id: Mapped[int] = owned_by("datasets")
    name: Mapped[str]
    subject: Mapped[str]
    n_points: Mapped[int] = mapped_column(BigInteger, server_default="0")
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    # The limits in force at its last fix.
    max_gap: Mapped[timedelta | None]
    max_speed_mps: Mapped[float | None]
    # The times whose gaps and spikes are not yet known.
    unsurveyed_from: Mapped[datetime | None]
    unsurveyed_until: Mapped[datetime | None]


class Point(Base):
    """A partition a dataset, so that a new one is indexed after loading and dropped at once.

    Foreign keys would triple the time of an import, so the functions that write points keep them true.
    """

    __tablename__ = "points"
    __table_args__ = (
        PrimaryKeyConstraint("trajectory_id", "dataset_id", "time"),
        Index(None, "geom", postgresql_using="gist"),
        # QGIS finds a row by id. Ids rise with storage order, so this index costs next to nothing.
        Index(
            None,
            "id",
            postgresql_using="brin",
            postgresql_ops={"id": "int8_minmax_multi_ops"},
            postgresql_with={"autosummarize": "on"},
        ),
        {"postgresql_partition_by": "LIST (dataset_id)"},
    )

    id: Mapped[int] = mapped_column(BigInteger)  # from reserve_point_ids()
    time: Mapped[datetime]
    dataset_id: Mapped[int]
    trajectory_id: Mapped[int]
    is_invalid: Mapped[Flag]  # says the source
    is_spike: Mapped[Flag]  # say we
    geom: Mapped[WKBElement] = geometry("POINT")
    measurements: Mapped[list[float] | None]  # NaN where missing
    texts: Mapped[Json | None]


class PackedPoints(Base):
    """A block of a trajectory's points, copied by the survey in the form of `db.points`. Blocks never overlap."""

    __tablename__ = "packed_points"

    trajectory_id: Mapped[int] = mapped_column(primary_key=True)
    ended_at: Mapped[datetime] = mapped_column(primary_key=True)
    started_at: Mapped[datetime] = mapped_column(primary_key=True)
    fixes: Mapped[bytes]
    measurements: Mapped[bytes | None]


class Silence(Base):
    """A step that is long beside those around it, or a jump between two sources. Not all are gaps."""

    __tablename__ = "silences"

    trajectory_id: Mapped[int] = owned_by("trajectories", primary_key=True)
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime] = mapped_column(primary_key=True)
    is_jump: Mapped[bool]
    from_lon: Mapped[float]
    from_lat: Mapped[float]
    to_lon: Mapped[float]
    to_lat: Mapped[float]


class SecondSourcePoint(Base):
    """An outlier that seems to come from another device under the same id."""

    __tablename__ = "second_source_points"

    trajectory_id: Mapped[int] = owned_by("trajectories", primary_key=True)
    time: Mapped[datetime] = mapped_column(primary_key=True)


class Gap(Base):
    __tablename__ = "gaps"
    __table_args__ = (
        UniqueConstraint("trajectory_id", "started_at"),
        Index(None, "geom", postgresql_using="gist"),
    )

    id: Mapped[BigId]
    trajectory_id: Mapped[int] = owned_by("trajectories")
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    geom: Mapped[WKBElement] = geometry("MULTILINESTRING")


class Label(Base):
    """Labels that differ only in case or spacing are one, under the spelling that came first."""

    __tablename__ = "labels"

    dataset_id: Mapped[int] = owned_by("datasets", primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)


class Example(Base):
    """A labelled time range, both ends included. Those of one trajectory never overlap."""

    __tablename__ = "examples"
    __table_args__ = (
        UniqueConstraint("trajectory_id", "started_at"),
        CheckConstraint("started_at <= ended_at", "example_runs_forward"),
        CheckConstraint("origin IN ('file', 'user', 'correction')", "example_origin_is_known"),
    )

    id: Mapped[BigId]
    trajectory_id: Mapped[int] = owned_by("trajectories")
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    label: Mapped[str]
    # A file's label column never overwrites the others. A correction is an edit of a result.
    origin: Mapped[str]
    created_at: Mapped[Now]


class LabelEdit(Base):
    """An edit of a view, on its way to becoming an example. No row outlives the transaction that wrote it."""

    __tablename__ = "label_edits"

    id: Mapped[BigId]
    kind: Mapped[str]  # edits of one kind are applied together
    trajectory_id: Mapped[int]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    label: Mapped[str | None]
    example_id: Mapped[int | None] = mapped_column(BigInteger)  # the id that the user was shown
