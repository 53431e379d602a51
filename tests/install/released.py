"""Release 0.1.0: where its source is, and how to run it."""

import json
import os
import subprocess
import sys

import pytest

from tests.debian import CHECKOUT

COMMIT = "2eb6e13ea965ec4086c0e11e8210cb2f3378b032"
VERSION = "0.1.0"

# One process takes all the steps, since each start of Python costs a second or two.
_TAKE_STEPS = """
import json, os, shlex, sys
import psycopg
import trajseg_db.cli

assert trajseg_db.__file__.startswith(sys.argv[1])
for step in json.load(sys.stdin):
    if step.startswith("trajseg "):
        assert not trajseg_db.cli.app(shlex.split(step)[1:], standalone_mode=False), step
    else:
        with psycopg.connect(os.environ["TRAJSEG_DB"], autocommit=True) as connection:
            connection.execute(step)
"""


def export_source(folder):
    """The folder in TRAJSEG_RELEASE, which CI sets, or else `folder` filled from the checkout's history."""
    if given := os.environ.get("TRAJSEG_RELEASE"):
        return given
    try:
        archive = subprocess.check_output(["git", "-C", CHECKOUT, "archive", COMMIT])
    except (FileNotFoundError, subprocess.CalledProcessError):
        stop = pytest.fail if os.environ.get("TRAJSEG_REQUIRE_PACKAGES") == "1" else pytest.skip
        stop(f"needs commit {COMMIT} in the checkout's history, or its files in TRAJSEG_RELEASE")
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return str(folder)


def take_steps(source, folder, url, steps):
    """As the fixture `do`, with the release's code, in `folder`."""
    # Without this, the release would report the version of the trajseg that is installed.
    metadata = folder / f"trajseg_db-{VERSION}.dist-info"
    metadata.mkdir(exist_ok=True)
    (metadata / "METADATA").write_text(f"Name: trajseg-db\nVersion: {VERSION}\n")
    subprocess.run(
        [sys.executable, "-c", _TAKE_STEPS, source],
        input=json.dumps(steps).encode(),
        cwd=folder,
        env=os.environ | {"PYTHONPATH": source, "TRAJSEG_DB": url},
        check=True,
    )
