"""Run the jobs that SQL and schedules ask for: in a worker, in `trajseg refresh` or inside the server."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from trajseg_db.db.session import Session
from trajseg_db.errors import DatabaseError, InputError, InterruptedWork
from trajseg_db.operations.learning.options import Options
from trajseg_db.operations.learning.train import train
from trajseg_db.operations.places import find_places
from trajseg_db.operations.progress import Progress
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.segmenting.segment import Segmented, segment

MAX_ATTEMPTS = 3
RETRY_PAUSE_S = 1.0  # times the attempts so far
POLL_S = 0.2
_LOCK = "trajseg_data.job_lock(), %(id)s::integer"


@dataclass(frozen=True)
class Job:
    id: int
    dataset: str
    action: str
    arguments: str  # JSON
    attempts: int  # this one included
    outcome: str | None = None
    error: str | None = None

    def __str__(self) -> str:
        job = f"Job {self.id} ({self.action} {self.dataset})"
        return f"{job} failed: {self.error}" if self.error else f"{job}: {self.outcome}"


@dataclass(frozen=True)
class _JobProgress(Progress):
    """Records only the start of a step. trajseg.jobs follows the backlog, so other workers' help counts too."""

    session: Session
    job_id: int

    def begin(self, task: str, total: float | None = None) -> None:
        self.session.rows(
            "UPDATE trajseg_data.jobs SET step = %(step)s::text, step_points = %(total)s::float8,"
            " step_backlog = trajseg_data.backlog(dataset_id) WHERE id = %(id)s::bigint",
            step=task,
            total=total,
            id=self.job_id,
        )


def _outcome(result: Segmented | None) -> str:
    if result is None:
        return "There are no points yet."
    result.raise_failures()
    verb = "Trained and updated" if result.was_trained else "Updated"
    return f"{verb} segmentation {result.segmentation.name}. Trajectories cut: {result.n_trajectories:,}."


def _perform(session: Session, job: Job) -> str:
    dataset, given, progress = job.dataset, json.loads(job.arguments), _JobProgress(session, job.id)
    if job.action == "refresh":
        return _outcome(refresh(session, dataset, progress, **given))
    if job.action == "places":
        places = find_places(session, dataset, progress=progress, **given)
        return f"Places: {places.n_places:,}. Visits: {places.n_visits:,}."
    options = Options(
        tuple(given.pop("features", ())), tuple(given.pop("ignore", ())), given.pop("settings", {})
    )
    if job.action == "train":
        trained = train(session, dataset, options=options, progress=progress, **given)
        return f"Trained {trained.name}. The next segment or refresh applies it."
    return _outcome(segment(session, dataset, options=options, progress=progress, **given))


def _attempt(session: Session, job: Job) -> Job | None:
    """The finished job, or None if it is to be tried again."""

    def update(change: str, **values: object) -> None:
        session.rows(f"UPDATE trajseg_data.jobs SET {change} WHERE id = %(id)s::bigint", id=job.id, **values)

    def finish(outcome: str | None = None, error: str | None = None) -> Job:
        statement = "SELECT trajseg_data.finish_job(%(id)s::bigint, %(outcome)s::text, %(error)s::text)"
        session.rows(statement, id=job.id, outcome=outcome, error=error)
        return replace(job, outcome=outcome, error=error)

    if job.attempts > MAX_ATTEMPTS:
        update(f"attempts = {MAX_ATTEMPTS}")
        return finish(error=f"Its runner was lost in the last of {MAX_ATTEMPTS} attempts. Is memory short?")
    try:
        return finish(_perform(session, job))
    except KeyboardInterrupt:
        with suppress(DatabaseError):
            update("attempts = attempts - 1")  # stopping a worker is no fault of the job
        raise
    except InterruptedWork as error:
        # A cancelled or refused job has failed. Without a connection that cannot be recorded, and the job waits again.
        with suppress(DatabaseError):
            finish(error=str(error))
        raise
    except Exception as error:
        message = str(error) or type(error).__name__
        if isinstance(error, InputError) or job.attempts == MAX_ATTEMPTS:
            return finish(error=message)
        update("error = %(error)s::text", error=message)
        time.sleep(RETRY_PAUSE_S * job.attempts)
        return None


@contextmanager
def _job_lock(session: Session, dataset_id: int) -> Iterator[bool]:
    """Try to take the dataset's job lock, which lasts through our commits and is freed if this process dies."""
    if session.can_open_more:
        # Held by an open transaction, which a pooler keeps on one backend. The SET also frees its snapshot.
        with session.another() as holder, holder.transaction():
            is_ours = holder.value(f"SELECT pg_try_advisory_xact_lock({_LOCK})", id=dataset_id)
            holder.rows("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield is_ours
    else:
        # Inside the server, all this is within one CALL.
        is_ours = session.value(f"SELECT pg_try_advisory_lock({_LOCK})", id=dataset_id)
        try:
            yield is_ours
        finally:
            if is_ours:
                session.rows(f"SELECT pg_advisory_unlock({_LOCK})", id=dataset_id)


def datasets_with_jobs(session: Session) -> dict[int, bool]:
    """The ids of those with unfinished jobs, longest waiting first, and whether something is running them."""
    rows = session.rows(
        "SELECT dataset_id, dataset_id IN (TABLE trajseg_data.busy_datasets) AS is_busy"
        " FROM trajseg_data.jobs WHERE finished_at IS NULL GROUP BY dataset_id ORDER BY min(id)"
    )
    return {row["dataset_id"]: row["is_busy"] for row in rows}


def run_next_job(session: Session, dataset_id: int) -> Job | None:
    """Run the dataset's oldest job to its end. None if there is none, or another runner has the dataset."""
    start = "SELECT * FROM trajseg_data.start_next_job(%(id)s::integer)"
    with _job_lock(session, dataset_id) as is_ours:
        while is_ours and (started := session.rows(start, id=dataset_id)):
            if finished := _attempt(session, Job(**started[0])):
                return finished
    return None


def run_jobs(session: Session, dataset_id: int, wait: bool = True) -> list[Job]:
    """Run the jobs that the dataset has now. With `wait`, also wait for those that another runner is doing."""
    unfinished = "FROM trajseg_data.jobs WHERE dataset_id = %(id)s::integer AND finished_at IS NULL"
    last_id = session.value(f"SELECT max(id) {unfinished}", id=dataset_id)
    done = []
    while session.value(f"SELECT min(id) <= %(last)s::bigint {unfinished}", id=dataset_id, last=last_id):
        if finished := run_next_job(session, dataset_id):
            done.append(finished)
        elif wait:
            time.sleep(POLL_S)
        else:
            break
    return done
