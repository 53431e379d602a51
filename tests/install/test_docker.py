"""The image's set-up script, on Debian's server. CI itself is installed by the image's other script."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests import debian
from tests.install.servers import own_extension_folder, sql
from trajseg_db.db import extension

pytestmark = pytest.mark.database

SET_UP = Path(__file__).parents[2] / "docker" / "set-up-database.sh"
PASSWORD = "it's $a \\ secret"


def test_the_set_up_needs_a_password_and_gives_a_worker_that_can_schedule(monkeypatch):
    with (
        debian.running_cluster() as cluster,
        debian.importable_by_all() as paths,
        debian.folder_of("postgres") as cache,
        own_extension_folder(cluster.url(), monkeypatch) as folder,
    ):
        extension.write_files(folder)
        command = [SET_UP, f"--cache-dir={cache}", *(f"--python-path={path}" for path in paths)]
        environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(debian.BIN), os.defpath]),
            "PGHOST": str(cluster.folder),
            "PGPORT": "5432",
            "POSTGRES_DB": debian.CRON_DATABASE,
        }
        refused = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert refused.returncode and "TRAJSEG_WORKER_PASSWORD" in refused.stderr
        subprocess.run(command, env=environment | {"TRAJSEG_WORKER_PASSWORD": PASSWORD}, check=True)

        monkeypatch.delenv("PGOPTIONS")
        (cluster.folder / "data" / "pg_hba.conf").write_text("local all all scram-sha-256\n")
        cluster.stop()
        cluster.start()
        worker = cluster.url(debian.CRON_DATABASE, "trajseg_worker")
        assert not debian.accepts_connections(worker)
        monkeypatch.setenv("PGPASSWORD", PASSWORD)
        assert sql(
            worker, "SELECT trajseg.create_dataset('d')", "SELECT trajseg.schedule('d', '@yearly')"
        ) == [("pg_cron fires it, and it runs inside the server.",)]
        assert "secret" not in cluster.log.read_text()
