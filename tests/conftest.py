"""A real PostGIS for every test that asks.

It is an embedded server of the tests' own, unless TRAJSEG_TEST_DB is a superuser's URL, or `debian` for a
cluster of their own made with Debian's PostgreSQL.
"""

import os
import uuid
from contextlib import closing, contextmanager
from typing import NamedTuple

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.debian import running_cluster
from trajseg_db.cli import main
from trajseg_db.db import embedded
from trajseg_db.db.connection import connect
from trajseg_db.db.embedded.folders import programs


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "server_url" in item.fixturenames:
            item.add_marker("database")


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory):
    """No test can reach the database of the person who runs it."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TRAJSEG_DB", raising=False)
        patch.setenv("TRAJSEG_HOME", str(home))
        patch.setenv("TRAJSEG_PROGRAMS", str(programs(home).parent))  # one download for all the tests' homes
        yield
        if (home / "cluster").exists():
            embedded.stop()


@pytest.fixture(scope="session")
def server_url():
    """A superuser's URL."""
    chosen = os.environ.get("TRAJSEG_TEST_DB")
    if chosen == "debian":
        with running_cluster() as cluster:
            yield cluster.url()
    elif chosen:
        yield chosen
    else:
        with psycopg.connect(embedded.url(), autocommit=True) as admin:
            admin.execute("ALTER SYSTEM SET fsync = off")  # or each dropped database waits for the disk
            admin.execute("SELECT pg_reload_conf()")
        yield embedded.url()


@contextmanager
def new_database(server_url, template="template0"):
    """Yields its name and its URL."""
    name = f"trajseg_test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    try:
        yield name, make_conninfo(server_url, dbname=name)
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def template(server_url):
    with new_database(server_url) as (name, url):
        connect(url).close()
        yield name


@pytest.fixture
def empty_url(server_url):
    """A database with nothing in it, not even PostGIS."""
    with new_database(server_url) as (_, url):
        yield url


@pytest.fixture
def db_url(server_url, template):
    """A database with the schema and no data."""
    with new_database(server_url, template) as (_, url):
        yield url


@pytest.fixture
def db(db_url):
    with closing(connect(db_url)) as connection:
        yield connection


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(db_url, monkeypatch, capsys):
    """Runs `trajseg ...` in this process, on the test's database, and checks the exit status."""
    monkeypatch.setenv("TRAJSEG_DB", db_url)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        ran = Ran(stopped.value.code or 0, *capsys.readouterr())
        assert ran.status == status, ran.out + ran.err
        return ran

    return run
