"""Every interface gives a fix the same label, whatever was loaded, edited and refreshed."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tests.tracks import add_fixes
from trajseg_db.core.simulation import START_US, simulate
from trajseg_db.db.frames import points
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.segmenting.segment import segment
from trajseg_db.outputs.export import export
from trajseg_db.outputs.report import contents

START = datetime.fromtimestamp(START_US / 1e6, UTC)
N_FIXES = 300
LABELS = ["stay", "move", "</script>\"=1+1'; --", None]
COLUMNS = ["id", "trajectory", "time", "is_outlier", "segment_id", "label", "source"]


def covering(rows, fix):
    own = (row for row in rows if row["trajectory_id"] == fix["trajectory_id"])
    return next((row for row in own if row["started_at"] <= fix["time"] <= row["ended_at"]), None)


def expected_labels(db):
    """Each fix's segment, label and source, by the rule in the manual, from the bare tables."""
    current = "segmentation_id = (SELECT id FROM trajseg_data.segmentations WHERE is_current)"
    segments = db.rows(f"SELECT * FROM trajseg_data.segments WHERE {current} AND n_points > 0")
    examples = db.rows("TABLE trajseg_data.examples")
    stale = db.rows(
        "SELECT trajectory_id, changed_from AS started_at, changed_until AS ended_at"
        f" FROM trajseg_data.stale_ranges WHERE {current}"
    )
    expected = {}
    for fix in db.rows(
        "SELECT id, trajectory_id, time, is_invalid OR is_spike AS is_outlier FROM trajseg_data.points"
    ):
        cut, example = covering(segments, fix), covering(examples, fix)
        # Once it is cut, an outlier goes with the segment before it, whatever example it lies in.
        can_be_corrected = not fix["is_outlier"] or covering(stale, fix)
        if example and (not cut or (example["origin"] == "correction" and can_be_corrected)):
            expected[fix["id"]] = (cut and cut["id"], example["label"], "example")
        elif cut:
            expected[fix["id"]] = (cut["id"], cut["label"], "example" if cut["is_example"] else "model")
        else:
            expected[fix["id"]] = (None, None, None)
    return expected


def assert_all_agree(db, folder):
    fixes = db.rows(f"SELECT {', '.join(COLUMNS)} FROM trajseg.labelled_points ORDER BY trajectory, time")
    assert {fix["id"]: (fix["segment_id"], fix["label"], fix["source"]) for fix in fixes} == expected_labels(
        db
    )
    export(db, "d", folder / "points.parquet", ["points"])
    assert pl.read_parquet(folder / "points.parquet", columns=COLUMNS).to_dicts() == fixes
    if not db.value("SELECT current_segmentation FROM trajseg.datasets"):
        return
    at_fixes = "SELECT trajseg.label_at('d', trajectory, time) AS label FROM trajseg.points ORDER BY trajectory, time"
    assert [row["label"] for row in db.rows(at_fixes)] == [fix["label"] for fix in fixes]

    segments = db.rows("SELECT * FROM trajseg.segments ORDER BY trajectory, started_at, ended_at")
    if db.value("SELECT n_stale_trajectories = 0 FROM trajseg.status"):
        of_segments = {
            (shown["id"], shown["label"], shown["source"]) for shown in segments if shown["n_points"]
        }
        assert {(fix["segment_id"], fix["label"], fix["source"]) for fix in fixes} == of_segments
    facts = contents.read_facts(db, "d", contents.choose_trajectories(db, "d", ()))
    in_report = [[*facts["labels"], None][number] for number in facts["segments"]["label"]]
    assert sorted(in_report, key=str) == sorted((shown["label"] for shown in segments), key=str)


@pytest.mark.parametrize(("seed", "batch_cells"), [(0, 1000), (1, 1_000_000), (2, 1_000_000)])
def test_the_view_exports_label_at_and_the_report_agree(db, tmp_path, monkeypatch, seed, batch_cells):
    monkeypatch.setattr(points, "BATCH_CELLS", batch_cells)
    monkeypatch.setattr(contents, "pack", lambda values, as_steps=False: values.tolist())
    chance = random.Random(seed)
    boats = simulate(2, N_FIXES, seed, step_s=180)
    is_invalid = np.random.default_rng(seed).random(len(boats.time)) < 0.15

    def load(rows):
        columns = (column[rows] for column in (boats.track, boats.time, boats.lon, boats.lat))
        add_fixes(db, "d", *columns, max_gap=timedelta(minutes=30), is_invalid=is_invalid[rows])

    def edit(statement):
        first = START + timedelta(minutes=chance.uniform(0, 3 * N_FIXES))
        last = first + timedelta(minutes=chance.uniform(0, 200))
        db.rows(statement, name=chance.choice("01"), first=first, last=last, label=chance.choice(LABELS))

    def load_more():
        first = chance.randrange(len(boats.time))
        load(slice(first, first + 100))

    statements = [
        "SELECT trajseg.label('d', %(name)s, %(first)s, %(last)s, %(label)s)",
        """UPDATE trajseg.labelled_points SET label = %(label)s
        WHERE trajectory = %(name)s AND time BETWEEN %(first)s AND %(last)s""",
        """UPDATE trajseg.segments SET label = %(label)s
        WHERE trajectory = %(name)s AND started_at BETWEEN %(first)s AND %(last)s AND n_points > 0""",
        "SELECT trajseg.delete_points('d', %(name)s, %(first)s, %(last)s)",
    ]
    load(np.arange(len(boats.time)) % N_FIXES < 200)
    for round_number in range(4):
        for statement in chance.sample(statements, len(statements)):
            edit(statement)
            assert_all_agree(db, tmp_path)
        load_more()
        assert_all_agree(db, tmp_path)
        refresh(db, "d") if round_number else segment(db, "d", "spd", "stops")
        assert_all_agree(db, tmp_path)
