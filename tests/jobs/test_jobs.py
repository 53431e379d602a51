"""Jobs and schedules where there is neither PL/Python nor pg_cron."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from threading import Event

import pytest
from cronsim import CronSim

from tests.debian import wait_until
from tests.jobs.feed import assert_as_a_clean_run, feed, following, n_points
from trajseg_db.core.cutting import cut
from trajseg_db.db.datasets import dataset_id
from trajseg_db.errors import DatabaseError, InputError
from trajseg_db.operations.jobs import running as jobs
from trajseg_db.operations.jobs.worker import work_once
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.runs import recorded
from trajseg_db.operations.segmenting import catch_up


def statuses(db):
    return db.value("SELECT array_agg(status ORDER BY id) FROM trajseg.jobs")


def test_a_job_with_nothing_to_run_it_says_so_and_does_not_pile_up(db, cli):
    following(db)
    notices = []
    db.driver.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    for _ in range(3):
        db.rows("CALL trajseg.refresh('d')")
    assert statuses(db) == ["waiting"]
    for said in (notices[-1], db.value("SELECT note FROM trajseg.jobs"), cli("status").out):
        assert "Nothing is running it. Start `trajseg worker`" in said
    assert db.value("SELECT n_stale_trajectories FROM trajseg.status") == 3
    assert db.value("SELECT trajseg.cancel_jobs('d')") == 1


def test_refresh_runs_jobs_in_order_and_a_bad_one_fails_alone(db, cli):
    following(db)
    db.rows("""CALL trajseg.train('d', 'spd', name => 'wide', settings => '{"radius_m": 300}')""")
    db.rows("CALL trajseg.segment('d', method => 'magic')")
    db.rows("CALL trajseg.segment('d', name => 'wide')")
    db.rows("CALL trajseg.find_places('d', min_points => 1)")
    assert "no method 'magic'" in cli("refresh", status=1).err
    assert statuses(db) == ["done", "failed", "done", "done"]
    assert db.value("SELECT max(attempts) FROM trajseg.jobs") == 1
    assert db.value("SELECT summary -> 'radius_m' FROM trajseg.segmentations") == 300
    assert db.value("SELECT count(*) FROM trajseg.places") > 0
    assert "up to date" in cli("status", "d").out
    assert db.value("SELECT error FROM trajseg.status") is None
    assert "no dataset" in cli("refresh", "e", status=1).err


def test_one_datasets_failure_does_not_stop_the_next(db, cli):
    following(db)
    db.rows("SELECT trajseg.create_dataset('e'), trajseg.add_points('e', 'TABLE feed')")
    db.rows("DROP TABLE feed")
    assert "Error in d: Cannot read public.feed" in cli("refresh", status=1).err
    assert db.value("SELECT count(DISTINCT dataset) FROM trajseg.segments") == 2
    assert "d: Error: Cannot read public.feed" in cli("status").out


@pytest.mark.parametrize(("n_faults", "status"), [(2, "done"), (99, "failed")])
def test_retries_are_bounded(db, monkeypatch, n_faults, status):
    following(db)
    faults = [DatabaseError("deadlock detected")] * n_faults

    def flaky(*arguments, **options):
        if faults:
            raise faults.pop()
        return refresh(*arguments, **options)

    monkeypatch.setattr(jobs, "refresh", flaky)
    monkeypatch.setattr(jobs, "RETRY_PAUSE_S", 0)
    db.rows("CALL trajseg.refresh('d')")
    assert work_once(db, print) and not work_once(db, print)
    assert db.row("SELECT status, attempts FROM trajseg.jobs") == {"status": status, "attempts": 3}


def test_a_job_that_keeps_killing_its_runner_is_given_up(db, monkeypatch):
    following(db)
    monkeypatch.setattr(jobs, "refresh", lambda *_, **__: exit())
    db.rows("CALL trajseg.refresh('d')")
    for _ in range(jobs.MAX_ATTEMPTS):
        with pytest.raises(SystemExit):
            work_once(db, print)
        assert statuses(db) == ["waiting"]
    work_once(db, print)
    assert "runner was lost" in db.value("SELECT error FROM trajseg.status")


def test_a_bad_trajectory_is_named_in_the_job_and_the_status(db, cli):
    following(db)
    db.rows("ALTER TABLE trajseg_data.segments ADD CONSTRAINT cursed CHECK (trajectory_id <> 2)")
    db.rows("CALL trajseg.refresh('d')")
    work_once(db, print)
    assert "1 trajectory could not be cut" in db.value("SELECT error FROM trajseg.jobs")
    assert "Trajectory 1 could not be cut" in cli("status").out
    assert db.value("SELECT count(DISTINCT trajectory) FROM trajseg.segments") == 2


def test_a_second_worker_helps_with_a_running_job(db, monkeypatch):
    following(db, n_tracks=4)
    monkeypatch.setattr(catch_up, "BATCH_POINTS", 100)
    is_cutting, may_go_on = Event(), Event()

    def held_up(segmenter, fixes):
        is_cutting.set()
        assert may_go_on.wait(60)
        return cut(segmenter, fixes)

    monkeypatch.setattr(jobs, "refresh", lambda *given, **_: refresh(*given, catch_up.Compute(held_up, 1)))
    db.rows("CALL trajseg.refresh('d')")
    with db.another() as first, db.another() as second, ThreadPoolExecutor() as pool:
        runs = [pool.submit(work_once, first, print)]
        assert is_cutting.wait(60)
        runs.append(pool.submit(work_once, second, print))
        try:
            wait_until(lambda: db.value("SELECT progress = 0.75 FROM trajseg.jobs"))
            assert db.row("SELECT status, note FROM trajseg.jobs") == {
                "status": "running",
                "note": "Segmenting",
            }
        finally:
            may_go_on.set()
        assert all(run.result() for run in runs)
    assert statuses(db) == ["done"]
    assert_as_a_clean_run(db)


def test_a_worker_fires_a_due_schedule_once(db, cli):
    following(db, "n < 300")
    assert "trajseg worker" in db.value("SELECT trajseg.schedule(dataset => 'd', cron => '@yearly')")
    assert "Nothing will fire it" in cli("status").out
    feed(db, "n >= 300")
    assert not work_once(db, print)
    db.rows("UPDATE trajseg_data.schedules SET created_at = now() - interval '5 years'")
    assert work_once(db, print) and not work_once(db, print)
    assert (statuses(db), n_points(db)) == (["done"], 1800)
    db.rows("SELECT trajseg.unschedule('d')")
    assert db.rows("TABLE trajseg.schedules") == []


def test_a_worker_finds_the_next_time_of_every_schedule_that_sql_accepts(db):
    def checked(cron):
        return db.value("SELECT trajseg_data.checked_cron(%(cron)s)", cron=cron)

    usual = (
        "*/10 * * * *",
        " 0  2 * * MON-fri",
        "0,30 8-18/2 1 jan,6 7",
        "@Daily",
        "0 0 29 2 *",
        "0 0 30 2 mon",
    )
    accepted = [checked(cron) for cron in usual]
    days = ("*", "*/40", "29", "30", "31", "30-31", "31,1", "1-31/30", "32")
    for fields in itertools.product(
        days, ("*", "2", "feb,4", "2-4/2", "2-3", "*/12"), ("*", "*/7", "0-7", "8")
    ):
        with suppress(InputError):
            accepted.append(checked(" ".join(("0", "0", *fields))))
    assert len(accepted) > 100
    assert all(next(CronSim(cron, datetime.now())) for cron in accepted)


def test_a_bad_schedule_is_refused_and_the_old_one_stays(db):
    db.rows("SELECT trajseg.create_dataset('d'), trajseg.schedule('d', '@daily')")
    for cron in (
        None,
        "",
        "nightly",
        "* * * *",
        "60 * * * *",
        "*/0 * * * *",
        "5-1 * * * *",
        "* * 0 * *",
        "1, * * * *",
        "*5 * * * *",
        "1,60 * * * *",
    ):
        with pytest.raises(InputError, match="not a cron schedule"):
            db.rows("SELECT trajseg.schedule('d', %(cron)s)", cron=cron)
    for cron in ("0 0 30 2 *", "0 0 31 feb,4-6/2 *"):
        with pytest.raises(InputError, match="would never fire"):
            db.rows("SELECT trajseg.schedule('d', %(cron)s)", cron=cron)
    assert db.value("SELECT cron FROM trajseg.schedules") == "0 0 * * *"


def test_runs_are_bounded_and_keep_the_last_result_of_each_action(db):
    def runs(action, status):
        query = (
            "SELECT outcome FROM trajseg.runs WHERE action = %(action)s AND status = %(status)s ORDER BY id"
        )
        return [row["outcome"] for row in db.rows(query, action=action, status=status)]

    following(db)
    feed(db, "true")
    for _ in range(4):
        refresh(db, "d")
    assert [outcome["trajectories"] for outcome in runs("segment", "done")] == [3, 0]

    found_id = dataset_id(db, "d")
    with recorded(db, found_id, "evaluate", {}) as outcome:
        outcome["auc"] = 1
    for n in range(105):
        with recorded(db, found_id, "label", {}) as outcome:
            outcome["n"] = n
        with pytest.raises(InputError), recorded(db, found_id, "evaluate", {}):
            raise InputError("No examples.")
    assert runs("evaluate", "done") == [{"auc": 1}]
    assert len(runs("evaluate", "failed")) == 100
    assert runs("label", "done") == [{"n": n} for n in range(5, 105)]
