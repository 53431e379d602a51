"""When schedules are due, by the database's clock, in UTC."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cronsim import CronSim

from trajseg_db.db.session import Session


@dataclass(frozen=True)
class Schedule:
    id: int
    dataset: str
    cron: str
    fired_by: str
    fired_at: datetime | None
    due_at: datetime
    overdue: timedelta  # below zero until it is due


def list_schedules(session: Session) -> list[Schedule]:
    schedules = []
    for row in session.rows(
        "SELECT id, dataset, cron, fired_by, fired_at, created_at, now() FROM trajseg.schedules ORDER BY dataset"
    ):
        now, created_at = row.pop("now"), row.pop("created_at")
        due_at = next(CronSim(row["cron"], (row["fired_at"] or created_at).astimezone(UTC)))
        schedules.append(Schedule(**row, due_at=due_at, overdue=now - due_at))
    return schedules


def fire_due_schedules(session: Session) -> None:
    """Each fires once, however many workers look and however many of its times were missed."""
    for schedule in list_schedules(session):
        if schedule.fired_by == "worker" and schedule.overdue >= timedelta():
            session.rows(
                """WITH fired AS (
                    UPDATE trajseg_data.schedules SET fired_at = now()
                    WHERE id = %(id)s::integer AND fired_at IS NOT DISTINCT FROM %(last)s::timestamptz
                    RETURNING dataset_id
                ) SELECT trajseg_data.enqueue(dataset_id, 'refresh', '{"read_followed": true}') FROM fired""",
                id=schedule.id,
                last=schedule.fired_at,
            )
