"""Features that come from a user's own geometries, which are copied in so that jobs need no rights on them."""

from geoalchemy2 import Geography, WKBElement
from sqlalchemy import CheckConstraint, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from trajseg_db.db.models.base import Base, BigId, Id, Now, geometry, owned_by


class ContextFeature(Base):
    """Its values are those of the dataset's column of the same name."""

    __tablename__ = "context_features"
    __table_args__ = (
        UniqueConstraint("dataset_id", "name"),
        CheckConstraint("kind IN ('distance', 'inside')", "context_kind_is_known"),
    )

    id: Mapped[Id]
    dataset_id: Mapped[int] = owned_by("datasets")
    name: Mapped[str]
    kind: Mapped[str]
    source: Mapped[str]
    # Every point, line and ring in one value, for which PostGIS keeps a search tree from fix to fix.
    outline: Mapped[WKBElement | None] = mapped_column(Geography("GEOMETRY", srid=4326, spatial_index=False))
    created_at: Mapped[Now]


class ContextArea(Base):
    """A small piece of one of a feature's polygons."""

    __tablename__ = "context_areas"
    __table_args__ = (Index(None, "geom", postgresql_using="gist"),)

    id: Mapped[BigId]
    feature_id: Mapped[int] = owned_by("context_features", index=True)
    geom: Mapped[WKBElement] = geometry("GEOMETRY")
