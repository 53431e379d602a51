"""Debian's PostgreSQL 15 with pg_cron, PL/Python and PgBouncer, as private processes on private sockets."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

CHECKOUT = Path(__file__).parents[1]
BIN = Path("/usr/lib/postgresql/15/bin")
EXTENSIONS = Path("/usr/share/postgresql/15/extension")
PGBOUNCER = Path("/usr/sbin/pgbouncer")
PYTHON = Path("/usr/bin/python3")
CRON_DATABASE = "scheduled"


def require(package, present):
    """Skip a test whose Debian package is missing. CI installs them all, so there the test fails instead."""
    if not present:
        stop = pytest.fail if os.environ.get("TRAJSEG_REQUIRE_PACKAGES") == "1" else pytest.skip
        stop(f"needs the Debian package {package}")


def as_account(name):
    """Options with which root runs a process as another account. Other users stay who they are."""
    if os.geteuid() != 0:
        return {}
    account = pwd.getpwnam(name)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


@contextmanager
def folder_of(name):
    """A private folder with a short path, for a process that runs `as_account(name)`."""
    with tempfile.TemporaryDirectory(prefix="trajseg-test-", dir="/tmp") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, name)
        yield Path(folder)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return result


def accepts_connections(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


class Cluster:
    """Trusts whoever can enter its folder. pg_cron lives in CRON_DATABASE, which exists and is empty."""

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "server.log"
        self.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        self.run("postgres", "--single", "-D", "data", "postgres", input=f"CREATE DATABASE {CRON_DATABASE}")
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"""
                listen_addresses = ''
                unix_socket_directories = '{folder}'
                shared_preload_libraries = 'pg_cron'
                cron.database_name = '{CRON_DATABASE}'
                cron.host = '{folder}'
                fsync = off
            """)

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@:5432/{database}?host={self.folder}"

    def run(self, program, *arguments, input=""):
        options = {"cwd": self.folder, "env": {"PATH": os.defpath}, **as_account("postgres")}
        done = subprocess.run(
            [BIN / program, *arguments], input=input, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stderr

    def start(self):
        self.run("pg_ctl", "start", "-D", "data", "-l", self.log)

    def stop(self):
        self.run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@contextmanager
def running_cluster():
    require("postgresql-15-postgis-3", (EXTENSIONS / "postgis.control").exists())
    require("postgresql-15-cron", (EXTENSIONS / "pg_cron.control").exists())
    require("postgresql-plpython3-15", (EXTENSIONS / "plpython3u.control").exists())
    with folder_of("postgres") as folder:
        cluster = Cluster(folder)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()


@contextmanager
def running_pgbouncer(cluster, database):
    """The URL of `database` through a transaction pooler, which wipes the session after every transaction."""
    require("pgbouncer", PGBOUNCER.exists())
    with folder_of("postgres") as folder:
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n{database} = host={cluster.folder} user=postgres\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 6432\nauth_type = any\n"
            "pool_mode = transaction\nserver_round_robin = 1\nserver_reset_query_always = 1\n"
        )
        (folder / "pgbouncer.ini").chmod(0o644)
        url = f"postgresql://postgres@:6432/{database}?host={folder}"
        with subprocess.Popen(
            [PGBOUNCER, "-q", "pgbouncer.ini"], cwd=folder, **as_account("postgres")
        ) as pool:
            try:
                wait_until(lambda: accepts_connections(url))
                yield url
            finally:
                pool.kill()


def is_open_to_all(path):
    return os.geteuid() != 0 or all(folder.stat().st_mode & 0o001 for folder in [path, *path.parents])


def open_to_all(path, copies):
    """`path` if every account can reach it, or else a copy of it in the open folder `copies`."""
    if is_open_to_all(path):
        return path
    copy = Path(tempfile.mkdtemp(dir=copies))
    copy.chmod(0o755)
    return Path(shutil.copytree(path, copy / path.name, ignore=shutil.ignore_patterns("*.nb[ic]")))


def copy_source(folder):
    """What a process needs of the checkout in order to import trajseg from `folder`."""
    for name in ("trajseg_db", "sql", "migrations"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))


@contextmanager
def importable_by_all():
    """A sys.path on which Debian's Python, run by any account, finds trajseg and what it needs."""
    import numpy

    require("python3", PYTHON.exists())
    ask_version = [PYTHON, "-c", "import sys; print(sys.implementation.cache_tag)"]
    same_version = subprocess.check_output(ask_version, text=True).strip() == sys.implementation.cache_tag
    require("python3, in the version that runs these tests", same_version)
    with tempfile.TemporaryDirectory(prefix="trajseg-test-", dir="/tmp") as copies:
        Path(copies).chmod(0o755)
        source = CHECKOUT
        if not is_open_to_all(source):
            source = Path(copies)
            copy_source(source)
        yield [str(source), str(open_to_all(Path(numpy.__file__).parents[1], copies))]
