"""What the tests of installing share: logins, PostgreSQL's own programs, and ways to compare databases."""

import re
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.debian import folder_of


def sql(url, *statements):
    """Each statement commits by itself, as in psql. Returns the last one's rows."""
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def new_login(url, options=""):
    """Yields its name, and the URL with which it reaches the same database."""
    name, password = f"trajseg_test_{uuid.uuid4().hex[:12]}", uuid.uuid4().hex
    sql(url, f"CREATE ROLE {name} LOGIN PASSWORD '{password}' {options}")
    try:
        yield name, make_conninfo(url, user=name, password=password, options=" ")  # not our PGOPTIONS
    finally:
        sql(url, f"REASSIGN OWNED BY {name} TO CURRENT_USER", f"DROP OWNED BY {name}", f"DROP ROLE {name}")


@contextmanager
def own_extension_folder(server_url, monkeypatch):
    """A folder in which the test's connections find extensions, so that the server's own stays untouched."""
    [(shared,)] = sql(server_url, "SELECT setting FROM pg_config WHERE name = 'SHAREDIR'")
    settings = {name for (name,) in sql(server_url, "SELECT name FROM pg_settings")}
    with folder_of("root") as root:
        if "extension_control_path" in settings:
            monkeypatch.setenv("PGOPTIONS", f"-c extension_control_path=$system:{root}")
            folder = root / "extension"
        elif "extension_destdir" in settings:  # Debian's forerunner of it
            monkeypatch.setenv("PGOPTIONS", f"-c extension_destdir={root}")
            folder = root / shared.lstrip("/") / "extension"
        else:
            pytest.skip("this server reads extensions only from its own folder")
        folder.mkdir(parents=True)
        for path in [root, *root.rglob("*")]:
            path.chmod(0o755)
        yield folder


def run_program(url, program, *arguments):
    """One of the server's own client programs, so that the versions match."""
    [(folder,)] = sql(url, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")
    if not Path(folder, program).exists():
        pytest.skip(f"the server's {program} is not on this machine")
    done = subprocess.run([Path(folder, program), "-d", url, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def definitions(url):
    """Both schemas as pg_dump writes them, grants and comments included."""
    dump = run_program(url, "pg_dump", "--schema-only", "--schema=trajseg*")
    lines = [line for line in dump.splitlines() if not re.match(r"--|\\|$|.*trajseg\.install\(", line)]
    assert any("CREATE VIEW trajseg.segments" in line for line in lines)
    return lines


def every_row(url):
    """A count and a digest of each table and view, and the state of each sequence."""
    names = sql(
        url,
        """SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
        WHERE relnamespace::regnamespace::text LIKE 'trajseg%' AND relkind IN ('r', 'p', 'v')""",
    )
    # The last digits of a sum depend on the order that the planner chooses.
    rounded = r"regexp_replace(whole::text, '(\.\d{3})\d+', '\1', 'g')"
    texts = {name: rounded if name.endswith("_totals") else "whole::text" for (name,) in names}
    summaries = " UNION ALL ".join(
        f"SELECT '{name}', count(*), sum(hashtext({text})) FROM {name} whole" for name, text in texts.items()
    )
    found = {name: (count, digest) for name, count, digest in sql(url, summaries)}
    assert found["trajseg.segments"][0] > 0 and found["trajseg.places"][0] > 0
    return found | dict(sql(url, "SELECT sequencename, last_value FROM pg_sequences"))
