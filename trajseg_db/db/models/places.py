"""Places, their visits, and the state that lets an update touch only what changed."""

from datetime import datetime
from decimal import Decimal

from geoalchemy2 import Geometry, WKBElement
from sqlalchemy import BigInteger, CheckConstraint, Index, Numeric, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from trajseg_db.db.models.base import Base, BigId, Id, Json, geometry, owned_by


class PlaceSettings(Base):
    """How a dataset's places are found. There is no row until someone asks for them."""

    __tablename__ = "place_settings"

    dataset_id: Mapped[int] = owned_by("datasets", primary_key=True)
    method: Mapped[str]
    source: Mapped[str]
    label: Mapped[str | None]
    is_shared: Mapped[bool]
    options: Mapped[Json]  # what the parameters were chosen from: those given, and the stay radius
    segmentation_id: Mapped[int | None]  # that the stays or the labelled fixes last came from
    eps_m: Mapped[float | None]  # NULL while there has been nothing to choose it from
    min_points: Mapped[int | None]
    k: Mapped[int | None]
    k_distances_m: Mapped[list[float] | None]
    knee_m: Mapped[float | None]
    chosen_from: Mapped[int | None] = mapped_column(BigInteger)  # how many fixes the dataset had then


class PlaceSubject(Base):
    __tablename__ = "place_subjects"
    __table_args__ = (UniqueConstraint("dataset_id", "subject"),)

    id: Mapped[Id]
    dataset_id: Mapped[int] = owned_by("datasets")
    subject: Mapped[str]
    slow_mps: Mapped[float | None]  # its median speed
    stay_radius_m: Mapped[float | None]  # the usual one of its stays
    chosen_from: Mapped[int | None] = mapped_column(BigInteger)  # how many fixes it had when those were set


class Succession(Base):
    """The silence from one trajectory of a subject to its next, as places last saw it."""

    __tablename__ = "successions"

    trajectory_id: Mapped[int] = owned_by("trajectories", primary_key=True)
    next_id: Mapped[int] = mapped_column(index=True)
    ended_at: Mapped[datetime]
    resumed_at: Mapped[datetime]


class PlacePoint(Base):
    """A stay or a fix that is clustered. Without foreign keys, like points."""

    __tablename__ = "place_points"
    __table_args__ = (
        Index(None, "scope", "cell", "is_core"),
        Index(None, "place_id", postgresql_where=text("place_id IS NOT NULL")),
    )

    trajectory_id: Mapped[int] = mapped_column(primary_key=True)
    scope: Mapped[int]  # points cluster within a scope: a place_subjects id, or minus the dataset's if shared
    time: Mapped[datetime] = mapped_column(primary_key=True)
    until: Mapped[datetime]
    x: Mapped[float]  # on the Mercator map of the unit sphere
    y: Mapped[float]
    cell: Mapped[int] = mapped_column(BigInteger)
    place_id: Mapped[int | None] = mapped_column(BigInteger)
    is_core: Mapped[bool]


class PlaceCell(Base):
    """A cell that holds place points. Its box is what the neighbour search of an update finds."""

    __tablename__ = "place_cells"
    __table_args__ = (Index(None, "geom", postgresql_using="gist"),)

    scope: Mapped[int] = mapped_column(primary_key=True)
    cell: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    geom: Mapped[WKBElement] = mapped_column(Geometry(spatial_index=False))  # see index_geom()


class PlaceChange(Base):
    """Times of a trajectory that places have yet to catch up with. Writers only append, so never wait."""

    __tablename__ = "place_changes"

    id: Mapped[BigId]
    dataset_id: Mapped[int] = owned_by("datasets", index=True)
    trajectory_id: Mapped[int]
    changed_from: Mapped[datetime]
    changed_until: Mapped[datetime]


class Place(Base):
    """A named place that has lost all its points stays here, unseen, so that its name can come back."""

    __tablename__ = "places"
    __table_args__ = (
        CheckConstraint("btrim(name) <> ''", "place_name_is_not_blank"),
        Index(None, "dataset_id", "scope"),
        Index("dormant_places", "dataset_id", postgresql_where=text("n_points = 0")),
        Index(None, "centre", postgresql_using="gist"),
        Index(None, "area", postgresql_using="gist"),
    )

    id: Mapped[BigId]
    dataset_id: Mapped[int] = owned_by("datasets")
    scope: Mapped[int]
    name: Mapped[str | None]
    n_points: Mapped[int] = mapped_column(BigInteger)
    # The sum of its points' unit vectors, in whole numbers so that the order of adding them cannot matter.
    sum_x: Mapped[Decimal] = mapped_column(Numeric)
    sum_y: Mapped[Decimal] = mapped_column(Numeric)
    sum_z: Mapped[Decimal] = mapped_column(Numeric)
    centre: Mapped[WKBElement] = geometry("POINT")
    hull: Mapped[WKBElement] = geometry("GEOMETRY")  # its longitudes may run past 180
    area: Mapped[WKBElement] = geometry("MULTIPOLYGON")


class Visit(Base):
    """The part of a visit that lies in one trajectory. The first part has the id that users see."""

    __tablename__ = "visits"
    __table_args__ = (UniqueConstraint("trajectory_id", "arrived_at"),)

    id: Mapped[BigId]
    place_id: Mapped[int] = mapped_column(BigInteger, index=True)
    trajectory_id: Mapped[int] = owned_by("trajectories")
    arrived_at: Mapped[datetime]
    left_at: Mapped[datetime]
    previous_id: Mapped[int | None] = mapped_column(BigInteger, index=True)  # the part that this continues
