"""What segmenting makes: segmentations, their models and their segments."""

from datetime import datetime

from geoalchemy2 import WKBElement
from sqlalchemy import BigInteger, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from trajseg_db.db.models.base import Base, Flag, Id, Json, Now, geometry, owned_by


class Segmentation(Base):
    __tablename__ = "segmentations"
    __table_args__ = (
        UniqueConstraint("dataset_id", "name"),
        Index("one_current_segmentation", "dataset_id", unique=True, postgresql_where=text("is_current")),
    )

    id: Mapped[Id]
    dataset_id: Mapped[int] = owned_by("datasets")
    name: Mapped[str]
    is_current: Mapped[Flag]
    is_automatic: Mapped[Flag]  # we chose the method, so a refresh may choose again when examples arrive
    is_internal: Mapped[Flag]  # the stays behind places, which no view of segments shows
    is_pinned: Mapped[Flag]  # new examples do not retrain its model


class Model(Base):
    """A segmentation's newest model is in force. Older ones last as long as segments that they made."""

    __tablename__ = "models"

    id: Mapped[Id]
    segmentation_id: Mapped[int] = owned_by("segmentations", index=True)
    method: Mapped[str]
    options: Mapped[Json]  # what the user asked for, to train the same way again
    examples_digest: Mapped[str]
    labels: Mapped[list[str]]
    features: Mapped[list[str]]
    segment_features: Mapped[list[str]]  # the names of `segments.features`
    summary: Mapped[Json]
    data: Mapped[str]  # JSON, as text so that it comes back exactly as written
    trained_at: Mapped[Now]


class SemanticLandmark(Base):
    __tablename__ = "semantic_landmarks"
    __table_args__ = (Index(None, "geom", postgresql_using="gist"),)

    id: Mapped[Id]
    model_id: Mapped[int] = owned_by("models", index=True)
    label: Mapped[str]
    features: Mapped[Json]
    # NULL for an average, which is no real stretch of a track.
    trajectory: Mapped[str | None]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    geom: Mapped[WKBElement | None] = geometry("MULTILINESTRING")


class Segment(Base):
    """Written only by write_segments(), and like points without foreign keys, for speed."""

    __tablename__ = "segments"
    __table_args__ = (
        Index("segments_in_order", "segmentation_id", "trajectory_id", "started_at", "ended_at", unique=True),
        Index(None, "geom", postgresql_using="gist"),
    )

    id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    segmentation_id: Mapped[int]
    trajectory_id: Mapped[int]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    # The same with the steps to its neighbours that it owns.
    span_from: Mapped[datetime]
    span_until: Mapped[datetime]
    landmark_at: Mapped[datetime | None]
    length_m: Mapped[float]
    confidence: Mapped[float | None]
    model_id: Mapped[int]
    n_points: Mapped[int]
    is_stay: Mapped[bool]
    is_example: Mapped[bool]
    is_anchor: Mapped[bool]  # the method itself cut at its start, so a refresh can splice there
    label: Mapped[str | None]
    centre: Mapped[WKBElement | None] = geometry("POINT")  # of a stay
    features: Mapped[list[float]]
    geom: Mapped[WKBElement | None] = geometry("MULTILINESTRING")  # NULL if every fix is an outlier
    radius_m: Mapped[float | None]  # of a stay, as the noise of its fixes would set it


class StaleRange(Base):
    """The work queue: times of a trajectory whose segments are out of date. Its row lock is the claim."""

    __tablename__ = "stale_ranges"

    segmentation_id: Mapped[int] = owned_by("segmentations", primary_key=True)
    trajectory_id: Mapped[int] = mapped_column(primary_key=True)
    changed_from: Mapped[datetime]
    changed_until: Mapped[datetime]
    failures: Mapped[int] = mapped_column(server_default="0")
    error: Mapped[str | None]
