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
