"""docs/sql.md is complete, and its examples run in psql."""

import re
from pathlib import Path

from tests.install.servers import run_program, sql
from trajseg_db.operations.jobs.worker import work_once

MANUAL = (Path(__file__).parents[2] / "docs" / "sql.md").read_text("utf-8")


def work_through_the_manual(url, after_each=lambda: None):
    """Each statement goes by itself, as when it is typed, and each query must have an answer."""
    for example in re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL):
        statements = ["SET client_min_messages = warning", *example.split(";\n")[:-1]]
        printed = run_program(
            url, "psql", "-X", "-v", "ON_ERROR_STOP=1", *(f"-c{each}" for each in statements)
        )
        assert "(0 rows)" not in printed, example
        after_each()
        assert sql(url, "SELECT action, status, error FROM trajseg.jobs WHERE status <> 'done'") == []


def test_the_examples_run_with_jobs_left_to_a_worker(db, db_url):
    def work():
        while work_once(db, print):
            pass

    work_through_the_manual(db_url, work)


def test_the_examples_run_wholly_inside_the_server(cluster, enable_python):
    enable_python(cluster.url())
    work_through_the_manual(cluster.url())


def test_every_public_view_and_routine_is_listed(db_url):
    names = sql(
        db_url,
        """SELECT relname FROM pg_class WHERE relnamespace = 'trajseg'::regnamespace
        UNION SELECT proname FROM pg_proc WHERE pronamespace = 'trajseg'::regnamespace AND proname <> 'install'""",
    )
    assert [name for (name,) in names if not re.search(rf"`(CALL )?{name}[`(]", MANUAL)] == []
