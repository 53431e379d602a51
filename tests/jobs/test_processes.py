"""Real workers and real servers: pg_cron, PL/Python, a pooler, and kill -9."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests import debian
from tests.debian import wait_until
from tests.jobs.feed import assert_as_a_clean_run, feed, following, make_fixes, n_points
from trajseg_db.db import schema
from trajseg_db.db.connection import connect
from trajseg_db.errors import DatabaseError, InputError, TrajsegError
from trajseg_db.operations.jobs import server_jobs

WORKER_WITH_SMALL_BATCHES = """
from trajseg_db.operations.segmenting import catch_up
catch_up.BATCH_POINTS = 100
from trajseg_db.cli import main
main()
"""
HALF_WRITTEN = """
SELECT count(*) FROM (SELECT trajectory, sum(n_points) AS n FROM trajseg.segments GROUP BY 1) s
JOIN trajseg.trajectories t USING (trajectory) WHERE s.n <> t.n_points"""


@contextmanager
def running_worker(url):
    command = [sys.executable, "-c", WORKER_WITH_SMALL_BATCHES, "worker", "--db", url]
    with subprocess.Popen(command, env=os.environ | {"TRAJSEG_THREADS": "1"}) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def job_status(db):
    return db.value("SELECT status FROM trajseg.jobs ORDER BY id DESC LIMIT 1")


def stall_in_the_third_trajectory(db):
    """Whoever writes its segments waits part way through, for as long as this session lasts or until `go_on`."""
    db.rows("SELECT pg_advisory_lock(1)")
    db.rows(
        """ALTER TABLE trajseg_data.segments ADD CHECK (trajectory_id <> 3 OR started_at < '2024-06-01 03:00Z'
            OR pg_advisory_xact_lock_shared(1) IS NOT NULL)"""
    )


def go_on(db):
    db.rows("SELECT pg_advisory_unlock(1)")


def stalled_backend(db):
    """Its pid. Readers meanwhile see the trajectories that are done, and nothing of the third."""
    waiting = (
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    )
    pid = wait_until(lambda: db.value(waiting), 120)
    assert job_status(db) == "running"
    assert db.value("SELECT array_agg(DISTINCT trajectory) FROM trajseg.segments") == ["0", "1"]
    assert db.value(HALF_WRITTEN) == 0
    return pid


@pytest.mark.parametrize(
    ("stop", "attempts"), [(signal.SIGKILL, 2), (signal.SIGTERM, 1)], ids=["kill", "term"]
)
def test_another_worker_takes_over_from_one_that_is_stopped(db, db_url, stop, attempts):
    following(db, n_tracks=5)
    stall_in_the_third_trajectory(db)
    db.rows("CALL trajseg.refresh('d')")
    with running_worker(db_url) as worker:
        stalled_backend(db)
        worker.send_signal(stop)
        assert worker.wait(30) == (0 if stop == signal.SIGTERM else -stop)
    wait_until(lambda: job_status(db) == "waiting")
    go_on(db)
    with running_worker(db_url):
        wait_until(lambda: job_status(db) == "done")
    assert db.value("SELECT attempts FROM trajseg.jobs") == attempts
    assert_as_a_clean_run(db)


def test_loading_and_labelling_under_two_workers_and_a_kill_end_as_a_clean_run(db, db_url):
    following(db, "n < 200", n_tracks=8)
    db.rows("CALL trajseg.find_places('d', eps_m => 300, min_points => 1)")
    overlaps = """SELECT count(*) FROM (
        SELECT started_at < lag(ended_at) OVER (PARTITION BY trajectory ORDER BY started_at, ended_at) AS does
        FROM trajseg.segments) s WHERE does"""
    with running_worker(db_url) as doomed, running_worker(db_url):
        wait_until(lambda: job_status(db) == "done")
        for step in (7, 4, 11, 5, 9, 6, 10, 8):
            feed(db, f"n / 50 = {step}")
            db.rows("CALL trajseg.refresh('d')")
            wait_until(lambda: job_status(db) != "waiting")
            if step == 9:
                doomed.kill()
            db.rows(
                f"""SELECT trajseg.label('d', '{step % 8}', first, first + interval '9 min', 'stay')
                FROM (SELECT min(time) FROM simulated WHERE n = {step * 50}) AS _ (first)"""
            )
            assert db.value(overlaps) == 0
        db.rows("CALL trajseg.refresh('d')")
        wait_until(lambda: db.value("SELECT bool_and(status = 'done') FROM trajseg.jobs"))
    assert n_points(db) == 4800
    assert_as_a_clean_run(db)
    visits = "SELECT trajectory, arrived_at, left_at FROM trajseg.visits ORDER BY 1, 2"
    kept_up = db.rows(visits)
    db.rows("CALL trajseg.find_places('d', eps_m => 300, min_points => 1, rebuild => true)")
    assert db.rows(visits) == kept_up != []


def has_ended(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "State:\tZ" in status.read_text()


def test_a_worker_outlives_a_killed_server_and_finishes_its_job(cluster):
    with running_worker(cluster.url()) as worker:
        with closing(connect(cluster.url())) as db:
            following(db, n_tracks=5)
            stall_in_the_third_trajectory(db)
            db.rows("CALL trajseg.refresh('d')")
            stalled_backend(db)
            pid_file = cluster.folder / "data" / "postmaster.pid"
            pids = [
                int(pid_file.read_text().split()[0]),
                *db.value("SELECT array_agg(pid) FROM pg_stat_activity"),
            ]
            for sent in (signal.SIGSTOP, signal.SIGKILL):  # so that none sees another die
                for pid in pids:
                    os.kill(pid, sent)
        wait_until(lambda: all(map(has_ended, pids)))
        for lock in (pid_file, *cluster.folder.glob(".s.PGSQL.*")):  # a zombie would pass for their owner
            lock.unlink()
        cluster.start()
        with closing(connect(cluster.url())) as db:
            wait_until(lambda: job_status(db) == "done")
            assert worker.poll() is None
            assert_as_a_clean_run(db)
    assert "automatic recovery" in cluster.log.read_text()


def test_a_worker_behind_a_pooler_keeps_its_job(cluster):
    with closing(connect(cluster.url())) as db, debian.running_pgbouncer(cluster, "postgres") as pooled:
        following(db, n_tracks=5)
        stall_in_the_third_trajectory(db)
        db.rows("CALL trajseg.refresh('d')")
        with running_worker(pooled):
            stalled_backend(db)
            go_on(db)
            wait_until(lambda: job_status(db) == "done")
        assert_as_a_clean_run(db)


def test_pg_cron_turns_new_rows_into_segments_and_places_with_no_outside_process(cluster, enable_python):
    url = cluster.url(debian.CRON_DATABASE)
    enable_python(url)
    with closing(connect(url)) as admin:
        admin.rows("CREATE EXTENSION pg_cron")
        admin.rows("CREATE ROLE analyst LOGIN IN ROLE trajseg_operator")
        admin.rows("GRANT USAGE, CREATE ON SCHEMA cron, public TO analyst")
    with closing(connect(cluster.url(debian.CRON_DATABASE, "analyst"))) as db:
        following(db, "trajectory = 0 AND n < 300")
        db.rows("CALL trajseg.segment('d')")
        db.rows("CALL trajseg.find_places('d', min_points => 1)")
        feed(db, "trajectory > 0 OR n >= 300")
        assert "inside the server" in db.value("SELECT trajseg.schedule('d', '* * * * *')")
        wait_until(lambda: db.value("SELECT true FROM cron.job_run_details WHERE end_time IS NOT NULL"), 150)
        assert db.value("SELECT return_message FROM cron.job_run_details") == "CALL"
        assert db.value("SELECT sum(n_points) FROM trajseg.segments") == 1800
        assert db.value("SELECT count(DISTINCT subject) FROM trajseg.places") == 3
        assert_as_a_clean_run(db)
        db.rows("SELECT trajseg.drop_dataset('d')")
        assert db.rows("TABLE cron.job") == []


def test_calls_run_at_once_inside_the_server(cluster, enable_python):
    enable_python(cluster.url())
    schema.upgrade(cluster.url())  # which must leave the procedure that enable_python made
    with closing(connect(cluster.url())) as db:
        make_fixes(db)
        db.rows("SET jit_above_cost = 0")  # the server's LLVM, loaded here, must not clash with numba's
        db.rows("SELECT sum(n) FROM simulated")
        db.rows("RESET jit_above_cost")
        with db.transaction():  # as `psql --single-transaction` has it
            db.rows("SELECT trajseg.create_dataset('d'), trajseg.add_points('d', 'TABLE simulated')")
            db.rows("CALL trajseg.find_places('d', min_points => 1)")
        assert db.value("SELECT count(*) FROM trajseg.places") >= 3
        with pytest.raises(InputError, match="no method 'magic'"):
            db.rows("CALL trajseg.segment('d', method => 'magic')")
        assert job_status(db) == "failed"
        db.rows(
            "SELECT trajseg.add_points('d', 'SELECT * FROM simulated WHERE trajectory = 0', label_column => 'activity')"
        )
        db.rows("CALL trajseg.refresh('d')")
        assert db.value("SELECT current_segmentation FROM trajseg.status") == "learned"
        assert_as_a_clean_run(db)  # which is made outside the server

        server_jobs.disable(db)
        db.rows("CALL trajseg.refresh('d')")
        assert job_status(db) == "waiting"
        with db.another() as fresh, pytest.raises(DatabaseError, match="cannot run trajseg"):
            server_jobs.enable(fresh, [cluster.folder])
        assert not db.value("SELECT trajseg_data.runs_jobs_in_server()")


def test_a_cancelled_call_keeps_its_finished_work_and_frees_the_dataset(cluster, enable_python):
    enable_python(cluster.url())
    with closing(connect(cluster.url())) as db, db.another() as caller:
        following(db, "trajectory < 2")
        caller.rows("CALL trajseg.refresh('d')")
        feed(db, "trajectory = 2")
        stall_in_the_third_trajectory(db)
        with ThreadPoolExecutor() as pool:
            call = pool.submit(caller.rows, "CALL trajseg.refresh('d')")
            db.rows("SELECT pg_cancel_backend(%(pid)s)", pid=stalled_backend(db))
            with pytest.raises(TrajsegError, match="canceling statement"):
                call.result()
        assert (job_status(db), n_points(db)) == ("failed", 1800)
        go_on(db)
        db.rows("CALL trajseg.refresh('d')")
        assert_as_a_clean_run(db)


def test_the_default_paths_for_the_server_hold_the_package():
    assert any((path / "trajseg_db" / "__init__.py").exists() for path in server_jobs._own_paths())
