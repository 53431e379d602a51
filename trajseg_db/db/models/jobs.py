"""Work that is asked for in SQL or on a schedule, and the tables that datasets follow."""

from datetime import datetime

from sqlalchemy import Index, func, text
from sqlalchemy.orm import Mapped, mapped_column

from trajseg_db.db.models.base import Base, BigId, Flag, Id, Json, Now, owned_by


class Job(Base):
    """No column says that it is running: a lock does, which goes when its runner does."""

    __tablename__ = "jobs"
    __table_args__ = (Index("unfinished_jobs", "dataset_id", postgresql_where=text("finished_at IS NULL")),)

    id: Mapped[BigId]
    dataset_id: Mapped[int] = owned_by("datasets", index=True)
    action: Mapped[str]
    arguments: Mapped[Json]
    requested_by: Mapped[str] = mapped_column(server_default=func.current_user())
    requested_at: Mapped[Now]
    attempts: Mapped[int] = mapped_column(server_default="0")
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    # The step under way, the fixes that it has to cut, and the dataset's backlog when it began.
    step: Mapped[str | None]
    step_points: Mapped[float | None]
    step_backlog: Mapped[float | None]
    outcome: Mapped[str | None]
    error: Mapped[str | None]


class Schedule(Base):
    __tablename__ = "schedules"

    id: Mapped[Id]
    dataset_id: Mapped[int] = owned_by("datasets", unique=True)
    cron: Mapped[str]
    is_on_pg_cron: Mapped[Flag]
    scheduled_by: Mapped[str] = mapped_column(server_default=func.current_user())
    created_at: Mapped[Now]
    fired_at: Mapped[datetime | None]


class Follow(Base):
    """Names, not oids, so that a dump restores and the user's table can be dropped and made again."""

    __tablename__ = "follows"

    dataset_id: Mapped[int] = owned_by("datasets", primary_key=True)
    source_schema: Mapped[str]
    source_name: Mapped[str]
    options: Mapped[Json]  # which columns are which, and the time zone
    reader: Mapped[str]  # the role whose rights it is read with
    search_path: Mapped[str]  # the reader's, which functions in a view may need
    bookmark: Mapped[Json | None]  # what has been read
    read_at: Mapped[datetime | None]
    error: Mapped[str | None]
