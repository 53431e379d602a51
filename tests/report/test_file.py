"""The report as a file, and the sample of fixes in it."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.tracks import add_fixes, add_line, add_simulated, at_minutes
from trajseg_db.core.simulation import simulate
from trajseg_db.db.connection import connect
from trajseg_db.operations.refresh import refresh
from trajseg_db.outputs import report as writing
from trajseg_db.outputs.report import contents, sampling, write_report
from trajseg_db.outputs.report.contents import choose_trajectories


def sample_of(db, dataset):
    return sampling.read_sample(db, choose_trajectories(db, dataset, ()))


@pytest.mark.parametrize("batch", [7, 50, 130])
def test_the_sample_does_not_depend_on_the_batches(db, monkeypatch, batch):
    track = np.repeat(np.arange(5), [3, 200, 150, 1, 40])
    random = np.random.default_rng(0)
    is_invalid = random.random(len(track)) < 0.2
    lon = random.random(len(track)) / 1000
    add_fixes(db, "d", track, at_minutes(range(len(track))), lon, 0 * lon, is_invalid=is_invalid)
    whole = sample_of(db, "d")
    np.testing.assert_array_equal(whole.lon, lon[~is_invalid])
    monkeypatch.setattr(sampling, "PIECE_POINTS", batch)
    np.testing.assert_equal(sample_of(db, "d").columns, whole.columns)


def test_thinning_keeps_each_tracks_ends_and_length(db, monkeypatch):
    add_simulated(db, "boats", simulate(3, 1000))
    whole = sample_of(db, "boats")
    monkeypatch.setattr(sampling, "PIECE_POINTS", 300)
    monkeypatch.setattr(sampling, "MOST_FIXES", 430)
    thin = sample_of(db, "boats")
    assert thin.stride == 7 and len(thin.time) < 450
    for track in range(3):
        kept, every = thin.track == track, whole.track == track
        assert list(thin.time[kept][[0, -1]]) == list(whole.time[every][[0, -1]])
        assert thin.path_m[kept][1:].sum() == pytest.approx(whole.path_m[every][1:].sum())


def test_corrections_show_before_a_refresh_as_in_the_view(db, monkeypatch):
    add_simulated(db, "boats", simulate(2, 1000))
    refresh(db, "boats")
    db.rows("UPDATE trajseg.segments SET label = 'moored' WHERE trajectory = '1' AND label = 'stay'")
    monkeypatch.setattr(contents, "pack", lambda values, as_steps=False: values.tolist())
    facts = contents.read_facts(db, "boats", choose_trajectories(db, "boats", ()))
    segments = facts["segments"]
    shown = [
        (facts["labels"][i], flag) for i, flag in zip(segments["label"], segments["is_example"], strict=True)
    ]
    view = db.rows("SELECT label, source FROM trajseg.segments ORDER BY trajectory, started_at, ended_at")
    assert shown == [(row["label"], row["source"] == "example") for row in view]
    assert ("moored", True) in shown


def test_fixes_that_compress_badly_are_thinned_until_the_file_fits(db, tmp_path, monkeypatch):
    add_simulated(db, "boats", simulate(2, 5000))
    limit = write_report(db, "boats", tmp_path).stat().st_size - 1000
    monkeypatch.setattr(writing, "MOST_BYTES", limit)
    content = write_report(db, "boats", tmp_path).read_bytes()
    assert len(content) <= limit and b'"fixes":{"stride":2' in content


def test_a_read_only_session_writes_it_and_the_file_tells_nothing_of_the_database(db, db_url, tmp_path):
    add_line(db, "walk", range(10), range(10))
    given = {"password": "hunter2-secret"} | conninfo_to_dict(db_url)
    with closing(connect(make_conninfo(**given, options="-c default_transaction_read_only=on"))) as reader:
        content = write_report(reader, "walk", tmp_path).read_text()
    assert not any(given[key] in content for key in ("password", "dbname", "host"))


def test_the_command_loads_no_heavy_library(db, db_url, tmp_path):
    add_line(db, "walk", range(10), range(10))
    command = [sys.executable, "-X", "importtime", "-m", "trajseg_db", "report", "walk", "--db", db_url]
    imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    loaded = {line.split()[-1] for line in imports.splitlines()}
    assert "numpy" in loaded and not loaded & {"numba", "polars", "sqlalchemy"}


def test_bad_requests_name_the_cause_and_leave_files_alone(db, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_line(db, "../walk", range(10), range(10), name="Anna")
    tracks = tmp_path / "tracks.csv"
    tracks.write_text("precious")
    assert "no dataset" in cli("report", "run", status=1).err
    assert "'Anna'" in cli("report", "../walk", "--trajectory", "anna", status=1).err
    assert "no folder" in cli("report", "../walk", "-o", "nowhere/a.html", status=1).err
    assert "not an HTML file" in cli("report", "../walk", "-o", tracks, status=1).err
    cli("report", "../walk")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tracks.csv", "walk-report.html"]
    assert tracks.read_text() == "precious"
