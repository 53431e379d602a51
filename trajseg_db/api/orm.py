"""The main views as SQLAlchemy classes, with shapely geometries. Get a session from `Database.orm()`.

Setting a segment's or a point's label, or a place's name, and committing does what the same UPDATE does.
"""

from datetime import datetime, timedelta

from geoalchemy2 import Geometry, WKBElement
from geoalchemy2.shape import from_shape, to_shape
from shapely import MultiLineString
from shapely import Point as Position
from shapely.geometry.base import BaseGeometry
from sqlalchemy import BigInteger, DateTime, Dialect, ForeignKey, MetaData, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


class _Shapely(TypeDecorator[BaseGeometry]):
    impl = Geometry(srid=4326, spatial_index=False)
    cache_ok = True

    def process_bind_param(self, value: object, dialect: Dialect) -> object:
        return from_shape(value, srid=4326) if isinstance(value, BaseGeometry) else value

    def process_result_value(self, value: WKBElement | None, dialect: Dialect) -> BaseGeometry | None:
        return None if value is None else to_shape(value)


class _View(DeclarativeBase):
    metadata = MetaData(schema="trajseg")
    type_annotation_map = {int: BigInteger, datetime: DateTime(timezone=True)}  # noqa: RUF012

    id: Mapped[int] = mapped_column(primary_key=True)
    dataset: Mapped[str]
    subject: Mapped[str | None]  # None for a place that subjects share


class Trajectory(_View):
    __tablename__ = "trajectories"

    name: Mapped[str]
    n_points: Mapped[int]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    max_gap: Mapped[timedelta | None]
    unobserved_duration: Mapped[timedelta]


class Point(_View):
    __tablename__ = "labelled_points"

    trajectory: Mapped[str]
    time: Mapped[datetime]
    is_outlier: Mapped[bool]
    segment_id: Mapped[int | None]
    label: Mapped[str | None]
    source: Mapped[str | None]
    geom: Mapped[Position] = mapped_column(_Shapely)


class Segment(_View):
    __tablename__ = "segments"

    trajectory: Mapped[str]
    label: Mapped[str | None]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    duration: Mapped[timedelta]
    unobserved_duration: Mapped[timedelta]
    n_points: Mapped[int]
    length_m: Mapped[float]
    mean_speed_mps: Mapped[float | None]
    confidence: Mapped[float | None]
    source: Mapped[str]
    geom: Mapped[MultiLineString | None] = mapped_column(_Shapely)


class Place(_View):
    __tablename__ = "places"

    name: Mapped[str | None]
    n_visits: Mapped[int]
    time_spent: Mapped[timedelta]
    first_seen: Mapped[datetime]
    last_seen: Mapped[datetime]
    unobserved_duration: Mapped[timedelta]
    width_m: Mapped[float]
    geom: Mapped[Position] = mapped_column(_Shapely)
    visits: Mapped[list["Visit"]] = relationship(order_by="Visit.arrived_at", viewonly=True)


class Visit(_View):
    __tablename__ = "visits"

    place_id: Mapped[int] = mapped_column(ForeignKey(Place.id))
    trajectory: Mapped[str]
    arrived_at: Mapped[datetime]
    left_at: Mapped[datetime]
    duration: Mapped[timedelta]
    unobserved_duration: Mapped[timedelta]
    place: Mapped[Place] = relationship(viewonly=True)
