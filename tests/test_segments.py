"""Segments as the views show them."""

from datetime import timedelta

import numpy as np
import pytest

from tests.tracks import add_examples, add_fixes, add_line, add_simulated, assert_segments_tile, at_minutes
from trajseg_db.core.simulation import simulate
from trajseg_db.errors import InputError
from trajseg_db.operations import manage
from trajseg_db.operations.learning.options import Options
from trajseg_db.operations.learning.train import train
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.segmenting.segment import segment

STAY_RULE = Options(settings={"radius_m": 50, "min_duration": "5min"})


def in_minutes(db, view="segments", columns="label"):
    rows = db.rows(
        f"""SELECT {columns}, date_part('epoch', started_at - '2024-06-01 00:00Z') / 60 AS first,
            date_part('epoch', ended_at - '2024-06-01 00:00Z') / 60 AS last
        FROM trajseg.{view} ORDER BY started_at, ended_at"""
    )
    return [tuple(row.values()) for row in rows]


def stays(db):
    return [(first, last) for label, first, last in in_minutes(db) if label == "stay"]


@pytest.mark.parametrize(
    ("minutes", "metres", "expected"),
    [
        (range(13), [0, 1000, *[2000] * 11], [(2, 12)]),
        ([*range(7), 20], [0] * 7 + [1000], [(0, 6)]),
        ([0, 1, 10], [0, 0, 1000], []),
        ([0, 2e6, 2e6 + 1], [0, 10, 1000], []),
        (range(3), [0, 1000, 2000], []),
        ([0], [0], []),
        (range(10), [0, *[40] * 4, *[60] * 4, 1000], [(1, 8)]),
        (range(11), [0] * 5 + [100_000] + [0] * 5, [(0, 10)]),
    ],
    ids=["last", "then travel", "too short", "years apart", "none", "one fix", "failed anchor", "spike"],
)
def test_stays_are_found_and_segments_tile(db, minutes, metres, expected):
    add_line(db, "d", minutes, metres, max_gap="15min")
    segment(db, "d", options=STAY_RULE)
    assert stays(db) == expected
    assert_segments_tile(db, "d")


def test_a_stay_that_spans_two_loads_stays_one_and_keeps_its_id(db):
    add_line(db, "d", range(6), [0] * 6)
    segment(db, "d", options=STAY_RULE)
    before = db.value("SELECT id FROM trajseg.segments")
    add_line(db, "d", range(6, 13), [0] * 7)
    refresh(db, "d")
    assert in_minutes(db, columns="id, label") == [(before, "stay", 0, 12)]


def test_the_step_between_segments_goes_to_the_later_one(db):
    add_line(db, "d", range(4), [0, 100, 200, 300])
    add_examples(db, "d", "aa", at_minutes([0, 2]), at_minutes([1, 3]), "AB")
    segment(db, "d")
    found = in_minutes(db, columns="label, source, round(length_m), duration, ST_NPoints(geom)")
    minute = timedelta(minutes=1)
    assert found == [("A", "example", 100, minute, 2, 0, 1), ("B", "example", 200, 2 * minute, 3, 2, 3)]


def test_a_move_owns_the_steps_beside_stays_even_with_no_fix_of_its_own(db):
    add_line(db, "d", range(19), [0] * 6 + [500] * 6 + [800] + [1500] * 6)
    segment(db, "d", options=STAY_RULE)
    assert in_minutes(db, columns="label, n_points, round(length_m)") == [
        ("stay", 6, 0, 0, 5),
        ("move", 0, 500, 5, 6),
        ("stay", 6, 0, 6, 11),
        ("move", 1, 1000, 12, 12),
        ("stay", 6, 0, 13, 18),
    ]
    assert_segments_tile(db, "d")


def test_a_stay_bridges_a_gap_unless_the_user_set_the_limit(db):
    minutes = [*range(40), *range(300, 340)]
    add_line(db, "d", minutes, [0] * 80)
    segment(db, "d")
    assert (stays(db), in_minutes(db, "gaps", "trajectory")) == ([(0, 339)], [])
    add_line(db, "d", [], [], max_gap="10min")
    refresh(db, "d")
    assert (stays(db), in_minutes(db, "gaps", "trajectory")) == ([(0, 39), (300, 339)], [("a", 39, 300)])


def test_no_feature_crosses_a_gap(db):
    add_line(db, "d", [0, 1, 2, 7, 8, 525_600], [0, 60, 120, 420, 480, 9000])
    segment(db, "d")
    first, last = (
        row["features"] for row in db.rows("SELECT * FROM trajseg.segment_features ORDER BY started_at")
    )
    assert (first["min_speed"], first["max_speed"]) == pytest.approx((1, 1))
    assert last["max_speed"] is None


def test_lines_are_split_at_180_degrees(db):
    add_fixes(db, "d", ["a"] * 3, at_minutes([0, 60, 120]), [179.5, -179.5, 179.5], [0, 0, 2])
    segment(db, "d")
    assert db.value("SELECT ST_AsText(geom) FROM trajseg.segments") == (
        "MULTILINESTRING((179.5 0,180 0),(-180 0,-179.5 0,-180 1),(180 1,179.5 2))"
    )
    assert db.value("SELECT length_m FROM trajseg.segments") == pytest.approx(111_195 + 248_629, rel=1e-4)


def test_outliers_take_the_label_around_them_and_stay_out_of_lines(db):
    minutes = [*range(12), 100, 101]
    is_invalid = np.isin(minutes, [0, 4, 11, 100, 101])
    add_line(db, "d", minutes, np.where(is_invalid, 5000, 0), is_invalid=is_invalid, max_gap="15min")
    segment(db, "d", options=STAY_RULE)
    assert in_minutes(db, columns="label, length_m, ST_NPoints(geom)") == [
        ("stay", 0, 3, 0, 11),
        (None, 0, None, 100, 101),
    ]
    assert db.value("SELECT count(segment_id) FROM trajseg.labelled_points") == 14
    assert_segments_tile(db, "d")


@pytest.fixture
def boats(db):
    boats = simulate(4, 1500)
    add_simulated(db, "boats", boats, labelled=boats.track < 2)
    return boats


def test_lengths_match_postgis_but_for_jitter_and_examples_override(db, boats):
    segment(db, "boats")
    assert_segments_tile(db, "boats")
    share = "SELECT sum(length_m) / sum(ST_Length(geom::geography, false)) FROM trajseg.segments WHERE label = %(label)s"
    assert db.value(share, label="steaming") == pytest.approx(1, abs=0.002)
    assert db.value(share, label="in port") < 0.1  # jitter
    compared = db.row(
        """SELECT count(*) AS n, bool_and(p.label = e.label AND p.source = 'example') AS agree
        FROM trajseg.labelled_points p JOIN trajseg.examples e
            ON e.trajectory = p.trajectory AND p.time BETWEEN e.started_at AND e.ended_at"""
    )
    assert compared == {"n": 3000, "agree": True}


def test_trying_a_method_never_replaces_the_current_segmentation(db, boats):
    def current():
        return db.value("SELECT current_segmentation FROM trajseg.datasets")

    segment(db, "boats", "spd")
    assert current() == "spd"
    segment(db, "boats")
    segment(db, "boats", "spd", name="wide", options=Options(settings={"radius_m": 500}))
    assert current() == "learned"
    assert db.value("SELECT sum(n_points) FROM trajseg.segments") == 6000
    assert db.value("SELECT sum(n_points) FROM trajseg.all_segments") == 18_000
    manage.use(db, "boats", "wide")
    assert refresh(db, "boats").segmentation.summary["radius_m"] == 500


def test_a_stored_model_serves_another_dataset(db, boats, cli):
    train(db, "boats")
    others = simulate(2, 1500, seed=1)
    add_simulated(db, "others", others)
    assert segment(db, "others", model="boats").segmentation.is_pinned
    found = db.value(
        "SELECT array_agg(label = 'in port' ORDER BY trajectory, time) FROM trajseg.labelled_points"
        " WHERE dataset = 'others'"
    )
    assert np.mean(np.array(found) == (others.label == 1)) > 0.95
    assert not refresh(db, "others").was_trained
    assert "trajseg use others learned --unpin" in cli("refresh", "others").out

    segment(db, "boats", "spd", "stays 2024/25")
    assert segment(db, "others", model="boats/stays 2024/25").segmentation.method == "spd"


@pytest.mark.parametrize(
    ("labels", "arguments", "message"),
    [
        ("", {"method": "learned"}, "there are none"),
        ("A", {}, "--otherwise"),
        ("AB", {"method": "magic"}, "The methods are"),
        ("AB", {"options": Options(features=["depth"])}, "no feature 'depth'"),
        ("", {"options": Options(settings={"radius": 1})}, "radius_m, min_duration"),
        ("", {"options": Options(settings={"min_duration": "10"})}, "Give it a unit"),
    ],
)
def test_a_refused_run_leaves_nothing(db, labels, arguments, message):
    add_line(db, "d", range(9), range(0, 900, 100))
    starts = 4 * np.arange(len(labels))
    add_examples(db, "d", "a" * len(labels), at_minutes(starts), at_minutes(starts + 3), labels)
    with pytest.raises(InputError, match=message):
        segment(db, "d", **arguments)
    assert db.value("SELECT count(*) FROM trajseg.segmentations") == 0


def test_dropping_a_dataset_leaves_no_row_of_it(db, boats):
    segment(db, "boats")
    manage.drop(db, "boats")
    tables = db.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'trajseg_data'")
    filled = [
        t["tablename"] for t in tables if db.value(f"SELECT count(*) FROM trajseg_data.{t['tablename']}")
    ]
    assert filled == ["alembic_version"]


def test_a_mistyped_thread_count_is_named(db, cli, monkeypatch):
    add_line(db, "d", range(60), [0] * 60)
    monkeypatch.setenv("TRAJSEG_THREADS", "two")
    assert "TRAJSEG_THREADS" in cli("segment", "d", status=1).err
