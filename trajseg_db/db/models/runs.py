"""The record of what was done."""

from datetime import datetime

from sqlalchemy import BigInteger, func
from sqlalchemy.orm import Mapped, mapped_column

from trajseg_db.db.models.base import Base, BigId, Json, Now, owned_by


class Run(Base):
    __tablename__ = "runs"

    id: Mapped[BigId]
    dataset_id: Mapped[int] = owned_by("datasets", index=True)
    action: Mapped[str]
    parameters: Mapped[Json]
    seed: Mapped[int | None] = mapped_column(BigInteger)
    backend_pid: Mapped[int] = mapped_column(server_default=func.pg_backend_pid())
    started_at: Mapped[Now]
    finished_at: Mapped[datetime | None]
    outcome: Mapped[Json | None]
    error: Mapped[str | None]


class RejectedRow(Base):
    __tablename__ = "rejected_rows"

    id: Mapped[BigId]
    dataset_id: Mapped[int] = owned_by("datasets", index=True)
    file: Mapped[str]
    row: Mapped[int] = mapped_column(BigInteger)
    reason: Mapped[str]
    content: Mapped[str]  # JSON, as text because jsonb refuses some of what bad rows hold
    rejected_at: Mapped[Now]
