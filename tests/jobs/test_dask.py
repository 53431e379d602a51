"""Cutting on a Dask cluster, here two processes on loopback."""

import socket

import pytest
from distributed import LocalCluster

from tests.jobs.feed import assert_as_a_clean_run, following, make_fixes
from trajseg_db.core.methods import METHODS
from trajseg_db.errors import InterruptedWork
from trajseg_db.operations.segmenting import catch_up, dask_cluster
from trajseg_db.operations.segmenting.segment import segment


def local_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


@pytest.fixture(scope="module")
def dask():
    with local_cluster(2) as local:
        yield local


@pytest.mark.parametrize("method", METHODS)
def test_a_cluster_gives_the_same_segments(db, cli, dask, monkeypatch, method):
    monkeypatch.setattr(catch_up, "BATCH_POINTS", 500)
    make_fixes(db, n_tracks=4)
    db.rows("UPDATE simulated SET activity = NULL WHERE trajectory > 0")
    db.rows(
        "SELECT trajseg.create_dataset('d'), trajseg.add_points('d', 'TABLE simulated', label_column => 'activity')"
    )
    n_tasks = dask.scheduler.n_tasks
    cli("segment", "d", "--method", method, "--dask", dask.scheduler_address)
    assert dask.scheduler.n_tasks >= n_tasks + 4
    assert_as_a_clean_run(db)


def test_a_scheduler_that_does_not_answer_is_a_plain_error(cli, monkeypatch):
    monkeypatch.setattr(dask_cluster, "TIMEOUT_S", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = cli("segment", "d", "--dask", f"tcp://127.0.0.1:{closed.getsockname()[1]}", status=1)
    assert "Cannot reach the Dask scheduler" in ran.err


def test_losing_the_cluster_is_no_fault_of_the_trajectories(db):
    following(db)
    with (
        local_cluster(1) as lost,
        dask_cluster.computing_on(lost.scheduler_address) as compute,
        pytest.raises(InterruptedWork, match="cluster was lost"),
    ):
        lost.close()
        segment(db, "d", compute=compute)
    assert db.value("SELECT max(failures) FROM trajseg.stale_trajectories") == 0
