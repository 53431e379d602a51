"""A real PostGIS for every test that asks: TRAJSEG_TEST_DB, else an embedded server of its own."""

import os
import uuid
from contextlib import closing, contextmanager
from typing import NamedTuple

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from trajseg_db.cli import main
from trajseg_db.db import embedded
from trajseg_db.db.connection import connect


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    """A superuser's URL."""
    if url := os.environ.get("TRAJSEG_TEST_DB"):
        yield url
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRAJSEG_HOME", str(tmp_path_factory.mktemp("home")))
        yield embedded.url()
        embedded.stop()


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
