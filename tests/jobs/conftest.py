"""Debian's server, with jobs running inside it."""

import subprocess
import sys

import pytest

from tests import debian


@pytest.fixture
def cluster():
    with debian.running_cluster() as started:
        yield started


@pytest.fixture(scope="session")
def enable_python():
    """Runs the documented command. The tests share one cache of compiled code."""
    with debian.importable_by_all() as paths, debian.folder_of("postgres") as cache:
        options = [f"--cache-dir={cache}", *(f"--python-path={path}" for path in paths)]
        yield lambda url: subprocess.run(
            [sys.executable, "-m", "trajseg_db", "db", "enable-python", "--db", url, *options], check=True
        )
