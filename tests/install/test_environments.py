"""The job can be done behind a pooler, with nowhere to write, and from an installed package."""

import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests import debian
from tests.debian import CHECKOUT
from tests.install.servers import sql
from tests.install.work import EVERY_JOB, boats, fill
from tests.tracks import assert_segments_tile, stored_segments
from trajseg_db.db.connection import connect
from trajseg_db.operations.loading.importing import Limits, import_tracks
from trajseg_db.operations.segmenting.segment import segment

pytestmark = pytest.mark.database


@pytest.fixture(scope="module")
def cluster():
    with debian.running_cluster() as cluster:
        yield cluster


def test_two_clients_work_through_a_transaction_pooler(cluster, do):
    def work(dataset):
        with closing(connect(url)) as db:
            for fixes_per_track in (400, 600):
                import_tracks(db, dataset, [boats(fixes_per_track)], limits=Limits.parse("1h", "50"))
                segment(db, dataset, "spd")
            assert_segments_tile(db, dataset)
            return stored_segments(db, dataset)

    sql(cluster.url(), "CREATE DATABASE pooled")
    with debian.running_pgbouncer(cluster, "pooled") as url, ThreadPoolExecutor() as clients:
        one, other = clients.map(work, ["one", "other"])
        assert one == other != []
        fill(url)
        do(url, EVERY_JOB)


def test_kernels_compile_where_nothing_can_be_written(cluster):
    sql(cluster.url(), "CREATE DATABASE uncached")
    with debian.importable_by_all() as paths, debian.folder_of("root") as folder:
        debian.copy_source(folder)
        boats(600).drop("label").write_csv(folder / "boats.csv")
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o555)
        for arguments in (["import", "boats.csv"], ["segment", "boats"]):
            subprocess.run(
                [debian.PYTHON, "-m", "trajseg_db", *arguments, "--db", cluster.url("uncached")],
                cwd=folder,
                env={"HOME": "/nonexistent", "PYTHONPATH": paths[1]},
                check=True,
                **debian.as_account("postgres"),
            )
        assert list(folder.rglob("*.nbi")) == []
    assert sql(cluster.url("uncached"), "SELECT sum(n_points) FROM trajseg.segments") == [(1800,)]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", *arguments], check=True)


def built_wheel(folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
    [wheel] = folder.glob("*.whl")
    return wheel


def git_url(folder):
    """A repository of the files as they are now, since the checkout may have changes or no history."""
    debian.require("git", shutil.which("git"))
    git = ["git", f"--git-dir={folder}", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q", "--bare"], check=True)
    for arguments in (["add", "."], ["commit", "-qm", "Snapshot", "--no-gpg-sign", "--no-verify"]):
        subprocess.run([*git, "--work-tree=.", *arguments], cwd=CHECKOUT, check=True)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_package_does_the_main_job_outside_the_checkout(source, empty_url, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip("--python", venv, "install", "--no-deps", source(tmp_path / "source"))
    # The dependencies are borrowed. A path named this way does not bring its editable install of trajseg.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    boats(600).write_csv(tmp_path / "boats.csv")
    subprocess.run(
        [venv / "bin" / "trajseg", "run", "boats.csv", "--db", empty_url], cwd=tmp_path, check=True
    )
    assert sql(empty_url, "SELECT sum(n_points), count(DISTINCT label) FROM trajseg.segments") == [(1800, 3)]
    shipped = next(venv.glob("lib/*/site-packages")) / "trajseg_db"
    beside = {Path(name, path) for name in ("sql", "migrations") for path in files_in(CHECKOUT / name)}
    assert files_in(shipped) == files_in(CHECKOUT / "trajseg_db") | beside


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}
