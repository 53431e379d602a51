import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.debian import accepts_connections, as_account, folder_of, wait_until
from trajseg_db.db import embedded
from trajseg_db.db.embedded import folders
from trajseg_db.errors import DatabaseError

pytestmark = pytest.mark.database

PRINT_URL = "from trajseg_db.db import embedded; print(embedded.url(lambda text: print(text, flush=True)))"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAJSEG_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    embedded.stop()


@pytest.fixture
def open_folder(home):
    with folder_of("root") as folder:
        folder.chmod(0o755)
        yield folder
        embedded.stop()


def run(*statements):
    with psycopg.connect(embedded.url(), autocommit=True) as connection:
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def first_command():
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True, "umask": 0o077}
    return subprocess.Popen([sys.executable, "-c", PRINT_URL], **options)


def test_data_outlives_a_stop_and_a_copy_of_its_folder(home, monkeypatch):
    assert not embedded.stop()
    run("CREATE TABLE kept AS SELECT 7")
    assert embedded.stop()
    assert not embedded.stop()
    monkeypatch.setenv("TRAJSEG_HOME", str(shutil.copytree(home, home.with_name("copy"))))
    assert run("TABLE kept") == 7


def test_postgis_projects_from_a_long_and_odd_home_whatever_the_environment(home, monkeypatch):
    monkeypatch.setenv("TRAJSEG_HOME", str(home / ("long" * 60) / 'it\'s "é", $HOME `a` 100% \\ ?&#'))
    for name, value in {"PGPORT": "1", "PGUSER": "x", "PGDATA": "/nonexistent", "PROJ_DATA": "/x"}.items():
        monkeypatch.setenv(name, value)
    easting = run("CREATE EXTENSION postgis", "SELECT ST_X(ST_Transform(ST_Point(9, 60, 4326), 32632))")
    assert easting == pytest.approx(500_000)  # the central meridian of zone 32


def test_an_interrupted_install_is_finished_by_two_commands_at_once(open_folder, monkeypatch):
    monkeypatch.setenv("TRAJSEG_PROGRAMS", str(open_folder / "with space"))
    with first_command() as interrupted:
        next(line for line in interrupted.stdout if line.startswith("Installed"))
        os.killpg(interrupted.pid, signal.SIGKILL)
    with first_command() as one, first_command() as other:
        lines = one.stdout.readlines() + other.stdout.readlines()
    assert lines.count(embedded.url() + "\n") == 2
    for step in ("Installing", "Creating", "Starting"):
        assert sum(line.startswith(step) for line in lines) == 1
    assert run("CREATE EXTENSION postgis", "SELECT postgis_lib_version()").startswith("3.6")


def test_a_half_made_cluster_is_made_again(home):
    (home / "cluster.draft" / "base").mkdir(parents=True)
    assert run("SELECT current_database()") == "trajseg"


def test_commits_survive_a_killed_server_whose_pid_is_reused(home):
    run("CREATE TABLE kept AS SELECT generate_series(1, 100000)")
    pid_file = home / "cluster" / "postmaster.pid"
    pid, *rest = pid_file.read_text().splitlines()
    url = embedded.url()
    with closing(psycopg.connect(url, autocommit=True)) as busy:
        busy.execute("SET statement_timeout = 1500")  # so long does this backend outlive its server
        busy.pgconn.send_query(b"SELECT count(*) FROM kept a, kept b, kept c")
        wait_until(lambda: run("SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%kept c'"))
        os.kill(int(pid), signal.SIGKILL)
        wait_until(lambda: not accepts_connections(url))
        with subprocess.Popen(["sleep", "60"], user=pid_file.stat().st_uid) as bystander:
            pid_file.write_text("\n".join([str(bystander.pid), *rest, ""]))
            assert not embedded.stop()
            assert run("SELECT count(*) FROM kept") == 100_000
            assert bystander.poll() is None
            bystander.kill()


def test_only_its_owner_can_reach_the_server(open_folder, monkeypatch):
    monkeypatch.setenv("TRAJSEG_HOME", str(open_folder))
    assert run("SHOW listen_addresses") == ""
    assert [path.name for path in open_folder.iterdir() if path.stat().st_mode & 0o077] == []
    if os.geteuid() == 0:
        assert (open_folder / "cluster").owner() == "trajseg-server"
        socket = open_folder / "cluster" / folders.SOCKET_NAME
        assert socket.is_socket()
        assert subprocess.run(["test", "-w", socket], **as_account("nobody")).returncode == 1


def test_a_running_server_is_found_without_heavy_imports(home):
    embedded.url()
    check = "; import sys; print(sorted({'rattler', 'numpy', 'psycopg', 'sqlalchemy'} & set(sys.modules)))"
    printed = subprocess.check_output([sys.executable, "-c", PRINT_URL + check], text=True)
    assert printed.splitlines() == [embedded.url(), "[]"]


def test_a_server_that_cannot_start_says_why(home):
    run("SELECT 1")
    embedded.stop()
    with (home / "cluster" / "postgresql.conf").open("a") as settings:
        settings.write("work_mem = plenty\n")
    with pytest.raises(DatabaseError, match='"work_mem": "plenty"'):
        embedded.url()


def test_a_home_that_is_a_file_is_refused(home):
    home.write_text("")
    with pytest.raises(DatabaseError, match="TRAJSEG_HOME"):
        embedded.url()


def test_programs_are_not_put_where_they_could_not_run(home, monkeypatch):
    monkeypatch.setenv("TRAJSEG_PROGRAMS", str(home / ("private" if os.geteuid() == 0 else "$HOME")))
    with pytest.raises(DatabaseError, match="Set TRAJSEG_PROGRAMS"):
        embedded.url()


def test_an_unsupported_platform_points_to_other_servers(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setattr("platform.system", lambda: "Linux")
    with pytest.raises(DatabaseError, match=r"Linux on aarch64.*--db.*docker/"):
        embedded.url()


def test_the_commands_start_and_stop_a_server_that_has_the_schema(home):
    def trajseg_db(command):
        return subprocess.check_output([Path(sys.executable).with_name("trajseg"), "db", command], text=True)

    url = trajseg_db("url").strip()
    assert run("SELECT count(*) FROM trajseg.segments") == 0
    assert "Stopped" in trajseg_db("stop")
    assert not accepts_connections(url)
    assert "not running" in trajseg_db("stop")
    assert url in trajseg_db("start")
    assert accepts_connections(url)
