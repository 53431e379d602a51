"""What to label next."""

from datetime import datetime

from geoalchemy2 import WKBElement
from sqlalchemy import Index
from sqlalchemy.orm import Mapped

from trajseg_db.db.models.base import Base, Id, Json, geometry, owned_by


class SuggestionList(Base):
    """A dataset has one once its user has asked, and a refresh then keeps it up."""

    __tablename__ = "suggestion_lists"

    dataset_id: Mapped[int] = owned_by("datasets", primary_key=True)
    options: Mapped[Json]
    examples_digest: Mapped[str]


class Suggestion(Base):
    __tablename__ = "suggestions"
    __table_args__ = (Index(None, "geom", postgresql_using="gist"),)

    id: Mapped[Id]
    trajectory_id: Mapped[int] = owned_by("trajectories", index=True)
    rank: Mapped[int]
    started_at: Mapped[datetime]
    ended_at: Mapped[datetime]
    n_points: Mapped[int]
    confidence: Mapped[float | None]
    geom: Mapped[WKBElement] = geometry("MULTILINESTRING")
