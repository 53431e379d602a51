"""A process that fires schedules where there is no pg_cron, runs jobs, and helps with those of other workers."""

import time
from collections.abc import Callable
from contextlib import closing

from psycopg.conninfo import make_conninfo

from trajseg_db.db.connection import Connection, connect
from trajseg_db.db.segmentations import find_segmentation
from trajseg_db.db.session import Session
from trajseg_db.errors import TrajsegError
from trajseg_db.operations.jobs.running import datasets_with_jobs, run_next_job
from trajseg_db.operations.jobs.schedules import fire_due_schedules
from trajseg_db.operations.progress import SILENT
from trajseg_db.operations.segmenting.catch_up import catch_up

POLL_S = 0.5
RECONNECT_S = 1.0
Say = Callable[[str], None]


def help_running_jobs(session: Session) -> int:
    """Share the batches of whatever segmentations jobs are cutting. Returns the trajectories done."""
    being_cut = session.rows(
        """SELECT DISTINCT j.dataset_id, r.parameters ->> 'name' AS name
        FROM trajseg_data.jobs j JOIN trajseg_data.runs r ON r.dataset_id = j.dataset_id
        WHERE j.finished_at IS NULL AND r.action = 'segment' AND r.started_at >= j.started_at AND r.finished_at IS NULL"""
    )
    found = (find_segmentation(session, run["dataset_id"], run["name"]) for run in being_cut)
    return sum(catch_up(session, segmentation, SILENT) for segmentation in found if segmentation)


def work_once(session: Session, say: Say) -> bool:
    """Fire what is due and run one job, or else help with one. False if there was nothing to do."""
    fire_due_schedules(session)
    waiting = datasets_with_jobs(session)
    for dataset_id, is_busy in waiting.items():
        if not is_busy and (finished := run_next_job(session, dataset_id)):
            say(str(finished))
            return True
    if waiting and (n_done := help_running_jobs(session)):
        say(f"Helped another runner. Trajectories cut: {n_done:,}.")
        return True
    return False


def work(url: str, say: Say) -> None:
    """Until interrupted. Only the first connection must succeed; after that it waits for the server."""
    url = make_conninfo(url, application_name="trajseg worker")  # by which the views know that there is one
    session: Connection | None = connect(url)
    say("Waiting for jobs.")
    last_error = None
    while True:
        try:
            with closing(session or connect(url)) as session:
                while True:
                    did_something = work_once(session, say)
                    if last_error:
                        last_error = None
                        say("Working again.")
                    if not did_something:
                        time.sleep(POLL_S)
        except TrajsegError as error:
            if str(error) != last_error:
                last_error = str(error)
                say(f"{last_error} Trying again.")
            session = None
            time.sleep(RECONNECT_S)
