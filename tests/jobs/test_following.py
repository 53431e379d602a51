"""A followed table or view loses no row, and is read only with the rights of whoever set that up."""

from contextlib import closing

import pytest

from tests.debian import wait_until
from tests.install.servers import new_login
from tests.jobs.feed import assert_as_a_clean_run, feed, following, make_fixes, n_points
from trajseg_db.db.connection import connect
from trajseg_db.errors import InputError, TrajsegError
from trajseg_db.operations.jobs.worker import work_once
from trajseg_db.operations.refresh import refresh


def rows_read(db):
    return db.value("SELECT n_rows FROM trajseg_data.read_followed(trajseg_data.dataset_id('d'))")


@pytest.mark.parametrize("source", ["feed", "feed_view"])
def test_late_and_late_committed_rows_are_not_lost(db, source):
    make_fixes(db)
    db.rows("CREATE VIEW feed_view AS TABLE feed")
    feed(db, "n BETWEEN 100 AND 299")
    db.rows(f"SELECT trajseg.create_dataset('d'), trajseg.follow('d', '{source}')")
    with db.another() as slow, slow.transaction():
        with slow.transaction():  # a subtransaction has a number of its own
            feed(slow, "n BETWEEN 300 AND 399")
        feed(db, "n >= 400")
        refresh(db, "d")
        assert n_points(db) == 1200
    feed(db, "n < 100")
    refresh(db, "d")
    assert n_points(db) == 1800
    assert_as_a_clean_run(db)


@pytest.mark.parametrize("source", ["feed", "feed_view"])
def test_old_rows_are_not_read_again_and_a_repaired_one_is(db, source):
    make_fixes(db)
    db.rows("CREATE VIEW feed_view AS TABLE feed")
    feed(db, "true")
    db.rows("UPDATE feed SET lon = NULL WHERE n = 5")
    db.rows(f"SELECT trajseg.create_dataset('d'), trajseg.follow('d', '{source}')")
    wait_until(lambda: rows_read(db) == 0)  # transactions in other databases hold the bookmark back
    assert db.value("SELECT count(*) FROM trajseg.rejected_rows") == 3
    db.rows("UPDATE feed SET lon = -4 WHERE n = 5")
    assert 3 <= rows_read(db) <= 200
    assert n_points(db) == 1800


def test_old_rows_in_a_new_partition_or_a_swapped_table_are_read(db):
    make_fixes(db)
    db.rows("CREATE TABLE parts (LIKE simulated) PARTITION BY LIST (trajectory)")
    for track in (0, 1):
        db.rows(f"CREATE TABLE part_{track} AS SELECT * FROM simulated WHERE trajectory = {track}")
    db.rows("ALTER TABLE parts ATTACH PARTITION part_0 FOR VALUES IN (0)")
    db.rows("SELECT trajseg.create_dataset('d'), trajseg.follow('d', 'parts')")
    db.rows("ALTER TABLE parts ATTACH PARTITION part_1 FOR VALUES IN (1)")
    rows_read(db)
    assert n_points(db) == 1200
    db.rows("DROP TABLE parts")
    with pytest.raises(InputError, match=r"public\.parts: It no longer exists"):
        refresh(db, "d")
    assert db.value("SELECT count(*) FROM trajseg.segments") > 0
    db.rows("ALTER TABLE simulated RENAME TO parts")
    refresh(db, "d")
    assert (n_points(db), db.value("SELECT error FROM trajseg.status")) == (1800, None)


def test_unfollowing_keeps_the_points_and_reads_no_more(db):
    following(db, "n < 10")
    db.rows("SELECT trajseg.unfollow('d')")
    feed(db, "n >= 10")
    refresh(db, "d")
    assert n_points(db) == 30


@pytest.fixture
def analyst(db, db_url):
    """An operator's session. She has a schema of her own, and may read `feed`."""
    make_fixes(db)
    with new_login(db_url, "IN ROLE trajseg_operator") as (name, url), closing(connect(url)) as session:
        db.rows(f"CREATE SCHEMA AUTHORIZATION {name}")
        db.rows(f"GRANT SELECT ON feed TO {name}")
        session.name = name
        session.rows("SELECT trajseg.create_dataset('d')")
        yield session


def test_a_superusers_refresh_reads_no_more_than_the_follower_may(db, analyst):
    db.rows("ALTER TABLE feed ENABLE ROW LEVEL SECURITY")
    db.rows(f"CREATE POLICY own ON feed USING (trajectory = 0 OR session_user <> '{analyst.name}')")
    analyst.rows("SELECT trajseg.follow('d', 'feed')")
    feed(db, "n < 100")
    refresh(db, "d")
    assert n_points(db) == 100
    db.rows(f"REVOKE SELECT ON feed FROM {analyst.name}")
    feed(db, "n >= 100")
    with pytest.raises(InputError, match="may not read"):
        refresh(db, "d")
    assert n_points(db) == 100
    with pytest.raises(TrajsegError, match="may not read"):
        analyst.rows("SELECT trajseg.follow('d', 'simulated')")


@pytest.mark.parametrize(
    ("statement", "refusal"),
    [
        ("PERFORM FROM simulated", "permission denied"),
        ("RESET ROLE", "cannot set parameter"),
        ("RESET SESSION AUTHORIZATION", "cannot set parameter"),
        ("CREATE TEMP TABLE left_behind ()", "read-only"),
        ("SET search_path = ''; SET work_mem = 77", None),
    ],
)
def test_a_function_in_a_followed_view_gains_no_rights_and_leaves_nothing(db, analyst, statement, refusal):
    def define(body):
        analyst.rows(
            "CREATE OR REPLACE FUNCTION who() RETURNS text LANGUAGE plpgsql"
            f" AS $$ BEGIN {body}; RETURN current_user; END $$"
        )

    define("NULL")
    analyst.rows("CREATE VIEW mine AS SELECT who() AS subject, * FROM feed")
    analyst.rows("SELECT trajseg.follow('d', 'mine')")
    define(statement)
    feed(db, "n < 2")
    state = (
        "SELECT current_user, current_setting('search_path') AS path, current_setting('work_mem') AS memory"
    )
    before = db.row(state)
    if refusal:
        with pytest.raises(InputError, match=refusal):
            refresh(db, "d")
    else:
        refresh(db, "d")
        assert db.value("SELECT array_agg(DISTINCT subject) FROM trajseg.points") == [analyst.name]
    assert db.row(state) == before


def test_an_operator_cannot_borrow_anothers_rights(db, analyst):
    db.rows("SELECT trajseg.follow('d', 'feed')")
    for statement in (
        "UPDATE trajseg_data.follows SET source_name = 'simulated'",
        "INSERT INTO trajseg_data.follows TABLE trajseg_data.follows",
    ):
        with pytest.raises(TrajsegError, match="may say what is read"):
            analyst.rows(statement)
    with pytest.raises(InputError, match="is read with the rights of"):
        refresh(analyst, "d")


def test_a_worker_needs_the_followers_role_only_if_it_has_to_read(db, db_url, analyst):
    analyst.rows("SELECT trajseg.follow('d', 'feed')")
    feed(db, "n < 100")
    analyst.rows("CALL trajseg.refresh('d')")
    with new_login(db_url, "IN ROLE trajseg_operator") as (name, url), closing(connect(url)) as worker:
        assert work_once(worker, print)
        assert db.value("SELECT sum(n_points) FROM trajseg.segments") == 300
        feed(db, "n >= 100")
        db.rows(f"GRANT {analyst.name} TO {name}")
        refresh(worker, "d")
    assert n_points(db) == 1800
