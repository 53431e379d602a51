"""Labelling by editing the views."""

import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from tests.tracks import add_examples, add_line, add_simulated, assert_segments_tile, at_minutes
from trajseg_db.core.simulation import LABELS, START_US, simulate
from trajseg_db.errors import InputError
from trajseg_db.operations.refresh import refresh

START = datetime.fromtimestamp(START_US / 1e6, UTC)
MINUTE = timedelta(minutes=1)
AWKWARD = "</script><b>\"=1+1'; --"


def set_label(db, label, minutes):
    db.rows(
        "UPDATE trajseg.labelled_points SET label = %(label)s WHERE time = ANY (%(times)s)",
        label=label,
        times=[START + int(minute) * MINUTE for minute in minutes],
    )


def examples(db):
    rows = db.rows("SELECT * FROM trajseg.examples ORDER BY trajectory, started_at")
    return [((e["started_at"] - START) / MINUTE, (e["ended_at"] - START) / MINUTE, e["label"]) for e in rows]


def shown(db):
    return db.value("SELECT array_agg(label ORDER BY trajectory, time) FROM trajseg.labelled_points")


@pytest.fixture
def line(db):
    add_line(db, "d", range(30), np.arange(30) * 100)


@pytest.fixture
def stay_move_stay(db):
    add_line(db, "d", range(90), np.clip(np.arange(90) - 30, 0, 30) * 500)
    refresh(db, "d")
    assert db.value("SELECT array_agg(label ORDER BY started_at) FROM trajseg.segments") == [
        "stay",
        "move",
        "stay",
    ]


@pytest.mark.parametrize("client", ["psql", "QGIS"])
def test_examples_are_always_the_longest_runs_of_what_was_set(db, line, client):
    db.rows("SELECT set_config('application_name', %(name)s, false)", name=client)
    random = np.random.default_rng(0)
    wanted = [None] * 30
    for _ in range(25):
        with db.transaction():
            for _ in range(random.integers(1, 4)):
                label = [None, "a", AWKWARD][random.integers(3)]
                first = random.integers(25)
                minutes = first + np.flatnonzero(random.random(6) < 0.7)
                set_label(db, label, minutes)
                wanted = [label if minute in minutes else old for minute, old in enumerate(wanted)]
        starts = [i for i in range(30) if i == 0 or wanted[i] != wanted[i - 1]]
        runs = [(a, b - 1, wanted[a]) for a, b in zip(starts, [*starts[1:], 30], strict=True) if wanted[a]]
        assert examples(db) == runs
        assert shown(db) == wanted
    assert db.value("SELECT count(*) FROM trajseg_data.label_edits") == 0


def test_an_edit_shows_within_its_transaction_and_goes_with_a_rollback(db, line):
    with db.driver.transaction(force_rollback=True):
        set_label(db, "a", [3, 4])
        assert examples(db) == [(3, 4, "a")]
    assert examples(db) == []


def test_spellings_of_one_label_make_one_example(db, line):
    set_label(db, "On foot", [1])
    set_label(db, " on  FOOT ", [2])
    set_label(db, "  ", [3])
    assert examples(db) == [(1, 2, "On foot")]


def test_an_example_does_not_reach_across_a_gap(db):
    add_line(db, "d", [0, 1, 2, 100, 101], np.arange(5) * 1000, max_gap=15 * MINUTE)
    refresh(db, "d")
    set_label(db, "a", [1, 2, 100, 101])
    assert examples(db) == [(1, 2, "a"), (100, 101, "a")]


def test_a_correction_splits_a_files_example_on_fixes(db, line):
    add_examples(db, "d", ["a"], at_minutes([0]), at_minutes([9]), ["old"], "file")
    set_label(db, "new", [4, 5])
    assert examples(db) == [(0, 3, "old"), (4, 5, "new"), (6, 9, "old")]
    origins = db.value("SELECT array_agg(origin ORDER BY started_at) FROM trajseg.examples")
    assert origins == ["file", "correction", "file"]


def test_a_corrected_segment_shows_at_once_and_survives_new_data(db, stay_move_stay):
    query = "SELECT id, label, source, confidence FROM trajseg.segments ORDER BY started_at"
    move = db.rows(query)[1]["id"]
    db.rows("UPDATE trajseg.segments SET label = %(label)s WHERE id = %(id)s", label=AWKWARD, id=move)
    corrected = {"id": move, "label": AWKWARD, "source": "example", "confidence": 1}
    assert db.rows(query)[1] == corrected
    assert shown(db)[45] == AWKWARD
    add_line(db, "d", range(90, 120), [15_000] * 30)
    refresh(db, "d")
    refresh(db, "d")
    assert db.rows(query)[1] == corrected
    assert_segments_tile(db, "d")


def test_taking_back_a_correction_restores_the_models_label(db, stay_move_stay):
    before = shown(db)
    set_label(db, "odd", range(40, 45))
    refresh(db, "d")
    assert shown(db) != before
    set_label(db, None, range(40, 45))
    refresh(db, "d")
    assert shown(db) == before


def test_points_labelled_before_any_segmentation_teach_the_first(db):
    boats = simulate(3, 1500)
    add_simulated(db, "d", boats)
    truth = [LABELS[label] for label in boats.label]
    db.rows(
        """UPDATE trajseg.labelled_points
        SET label = (%(labels)s::text[])[1 + extract(epoch FROM time - %(start)s) / 60] WHERE trajectory = '0'""",
        labels=truth[:1500],
        start=START,
    )
    assert shown(db) == truth[:1500] + [None] * 3000
    assert refresh(db, "d").segmentation.method == "learned"
    assert np.mean(np.array(shown(db))[1500:] == truth[1500:]) > 0.8


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE trajseg.segments SET label = 'x', length_m = 1", "only label can be changed, not length_m"),
        ("UPDATE trajseg.labelled_points SET geom = ST_Translate(geom, 0, 1e-12)", "not geom"),
        ("DELETE FROM trajseg.segments", "cannot be added or deleted"),
        ("INSERT INTO trajseg.labelled_points (label) VALUES ('x')", "cannot be added or deleted"),
        ("UPDATE trajseg.examples SET trajectory = 'b', label = 'x'", "can be changed, not trajectory"),
        ("UPDATE trajseg.examples SET label = ''", "needs a dataset, a trajectory, a label"),
        ("UPDATE trajseg.examples SET ended_at = started_at - interval '1 s'", "cannot end before it starts"),
        ("UPDATE trajseg.examples SET ended_at = ended_at + interval '1 h'", "overlap"),
        (
            "INSERT INTO trajseg.examples (dataset, trajectory, label, started_at, ended_at)"
            " VALUES ('d', 'b', 'x', now(), now())",
            'no trajectory "b"',
        ),
    ],
)
def test_other_edits_are_refused_and_change_nothing(db, stay_move_stay, statement, message):
    set_label(db, "a", [1, 2, 5, 6])
    with pytest.raises(InputError, match=message):
        db.rows(statement)
    assert examples(db) == [(1, 2, "a"), (5, 6, "a")]


def test_examples_can_be_inserted_shifted_and_deleted_under_the_same_ids(db, line):
    made = db.rows(
        """INSERT INTO trajseg.examples (dataset, trajectory, label, started_at, ended_at)
        SELECT 'd', 'a', 'l' || i, %(start)s + i * interval '5 min', %(start)s + i * interval '5 min' + interval '4 min'
        FROM generate_series(0, 2) AS i RETURNING *""",
        start=START,
    )
    assert db.rows("SELECT * FROM trajseg.examples ORDER BY id") == made
    db.rows("UPDATE trajseg.examples SET started_at = started_at + '2 min', ended_at = ended_at + '2 min'")
    assert examples(db) == [(2, 6, "l0"), (7, 11, "l1"), (12, 16, "l2")]
    refresh(db, "d")
    db.rows("DELETE FROM trajseg.examples WHERE id = %(id)s", id=made[1]["id"])
    assert examples(db) == [(2, 6, "l0"), (12, 16, "l2")]
    refresh(db, "d")
    assert "l1" not in shown(db)


def test_rights_on_the_views_are_enough_to_label(db, stay_move_stay):
    role = f"labeller_{uuid.uuid4().hex[:8]}"
    with db.driver.transaction(force_rollback=True):
        db.driver.execute(
            f"""CREATE ROLE {role}; GRANT USAGE ON SCHEMA trajseg TO {role};
            GRANT ALL ON trajseg.segments, trajseg.labelled_points, trajseg.examples TO {role}; SET LOCAL ROLE {role}"""
        )
        set_label(db, "a", [1, 2])
        db.rows("UPDATE trajseg.segments SET label = 'b' WHERE label = 'move'")
        db.rows("UPDATE trajseg.examples SET label = 'c' WHERE label = 'a'")
        assert [label for _, _, label in examples(db)] == ["c", "b"]


def test_every_edit_in_the_manual_changes_rows(db):
    boats = simulate(3, 1200)
    add_simulated(db, "boats", boats, labelled=boats.track == 0)
    refresh(db, "boats")
    manual = (Path(__file__).parents[1] / "docs" / "qgis.md").read_text()
    statements = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)[0].strip().rstrip(";").split(";")
    assert [db.driver.execute(statement).rowcount > 0 for statement in statements] == [True] * 5
