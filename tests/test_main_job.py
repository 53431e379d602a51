"""trajseg run and demo, as a user meets them."""

import polars as pl
import pytest

from tests.real_data import LABELLED_SETS, data_file
from tests.tracks import assert_segments_tile

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", LABELLED_SETS)
def test_a_tenth_of_the_labels_gives_segments_everywhere(cli, db, name):
    table = pl.read_csv(data_file(f"labelled/{name}.csv.gz"), infer_schema=False)
    is_kept = pl.col("trajectory").rank("dense") % 10 == 1
    table.with_columns(pl.when(is_kept).then("label")).write_csv(f"{name}.csv")
    printed = cli("run", f"{name}.csv").out
    labels = db.value("SELECT array_agg(DISTINCT label) FROM trajseg.segments WHERE source = 'model'")
    assert set(labels) == set(table["label"].drop_nulls())
    assert all(label in printed for label in labels)
    assert db.value("SELECT count(segment_id) FROM trajseg.labelled_points") == table.height
    assert_segments_tile(db, name)


def test_the_demo_can_be_run_again(cli, db, tmp_path):
    assert (tmp_path / "demo-report.html").as_uri() in cli("demo").out
    listed = "SELECT id, label FROM trajseg.segments ORDER BY id"
    first = db.rows(listed)
    assert "nothing new to cut" in cli("demo").out
    assert db.rows(listed) == first
    assert db.value("SELECT count(*) FROM trajseg.places") == 5  # the simulation's ports


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "tracks.csv"),
        ("", [], "empty"),
        ("trajectory,time,lon\na,2024-01-01,1\n", [], "--lat"),
        ("time,lon,lat\n2024-01-01,1,2\n", ["--label", "activity"], "activity"),
        ("time,lon,lat\n2024-01-01,1,2\n", ["--method", "magic"], "The methods are"),
        (
            "time,lon,lat\n2024-01-01,1,2\n",
            ["--db", "postgresql://me:secret@/x?host=/nowhere"],
            "Cannot reach",
        ),
        ("time,lon,lat\n2024-01-01,1,2\n", ["--db", "postgres//me:secret@host"], "not valid"),
    ],
)
def test_bad_input_gets_one_message_and_stores_nothing(cli, db, tmp_path, content, options, message):
    if content is not None:
        (tmp_path / "tracks.csv").write_text(content)
    error = cli("run", "tracks.csv", *options, status=1).err
    assert message in error
    assert error.count("Error") == 1
    assert "secret" not in error
    assert db.value("SELECT count(*) FROM trajseg.datasets") == 0
