"""What is stale, running, waiting or failed."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.session import Row, Session
from trajseg_db.operations.jobs.schedules import Schedule, list_schedules
from trajseg_db.operations.segmenting.segment import LISTED_FAILURES

GRACE = timedelta(minutes=2)  # how late pg_cron may fire before that is worth a note


@dataclass(frozen=True)
class Status:
    datasets: list[Row]  # of trajseg.status
    notes: list[str]


def dataset_names(session: Session, only: str | None = None) -> list[str]:
    """All of them, or the one given if it exists."""
    if only is not None:
        dataset_id(session, only)
        return [only]
    return [row["name"] for row in session.rows("SELECT name FROM trajseg_data.datasets ORDER BY name")]


def _when(instant: datetime | None) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if instant else "never"


def _describe_schedule(schedule: Schedule, has_worker: bool) -> str:
    text = f"Scheduled for '{schedule.cron}' on {schedule.fired_by}, next due {_when(schedule.due_at)}."
    if schedule.fired_by == "worker" and not has_worker:
        return f"{text} Nothing will fire it: start `trajseg worker`."
    if schedule.fired_by == "pg_cron" and schedule.overdue > GRACE:
        return f"{text} It has not fired: see cron.job_run_details."
    return text


def _notes(session: Session, state: Row) -> Iterator[str]:
    def rows(source: str, rest: str = "") -> list[Row]:
        return session.rows(
            f"SELECT * FROM {source} WHERE dataset = %(name)s::text {rest}", name=state["dataset"]
        )

    for follow in rows("trajseg.follows"):
        yield f"Follows {follow['source']} as {follow['reader']}, last read {_when(follow['read_at'])}."
    for job in rows("trajseg.jobs", "AND finished_at IS NULL ORDER BY id"):
        share = None if job["progress"] is None else f"{job['progress']:.0%}"
        details = (job["note"], share, job["error"] and f"Its last attempt failed: {job['error']}")
        yield f"Job {job['id']} ({job['action']}) is {job['status']}. {' '.join(filter(None, details))}"
    for run in rows("trajseg.runs", "ORDER BY id DESC LIMIT 1"):
        if run["finished_at"] is None and not state["n_unfinished_jobs"]:
            yield f"The {run['action']} run that began {_when(run['started_at'])} is {run['status']}."
    if state["error"]:
        yield f"Error: {state['error']}"
    for failed in rows("trajseg.stale_trajectories", f"AND failures > 0 ORDER BY id LIMIT {LISTED_FAILURES}"):
        yield f"Trajectory {failed['trajectory']} could not be cut: {failed['error']}"
    if state["n_failed_trajectories"] > LISTED_FAILURES:
        yield f"trajseg.stale_trajectories lists all {state['n_failed_trajectories']:,} that failed."


def status(session: Session, dataset: str | None = None) -> Status:
    states = session.rows(
        "SELECT * FROM trajseg.status WHERE dataset = ANY (%(names)s::text[]) ORDER BY dataset",
        names=dataset_names(session, dataset),
    )
    has_worker = session.value("SELECT trajseg_data.has_worker()")
    schedules = list_schedules(session)
    notes = []
    for state in states:
        name = state["dataset"]
        scheduled = [_describe_schedule(one, has_worker) for one in schedules if one.dataset == name]
        notes += [f"{name}: {note}" for note in (*scheduled, *_notes(session, state))]
    return Status(states, notes)
