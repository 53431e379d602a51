"""A visit belongs to the subject: it runs through silences, and from one trajectory to the next."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.real_data import data_file
from tests.test_place_updates import assert_a_rebuild_changes_nothing, delete_fixes
from tests.tracks import add_line, at_minutes
from trajseg_db.operations.places import find_places
from trajseg_db.operations.refresh import refresh
from trajseg_db.operations.segmenting.segment import segment

DAY = 1440
HOME = "SELECT 'Home' AS name, ST_Point(0, 0, 4326) AS geom"


def add_file(db, name, start, metres):
    """A trajectory of Ann's, with a fix a minute."""
    add_line(db, "d", start + np.arange(len(metres)), metres, name)
    db.rows("UPDATE trajseg_data.trajectories SET subject = 'Ann'")


def outing(at_home=0, start_m=0):
    """To an office 5 km away for an hour, and back."""
    road = np.arange(500, 5000, 500)
    return np.r_[[0] * at_home, start_m, road, [5000] * 61, road[::-1], 0, [0] * at_home]


def minutes_at_home(db):
    """Each visit's duration, and the unobserved part of it."""
    rows = db.rows(
        "SELECT duration, unobserved_duration FROM trajseg.visits WHERE ST_X(geom) < 0.01 ORDER BY arrived_at"
    )
    return [tuple(value / timedelta(minutes=1) for value in row.values()) for row in rows]


@pytest.mark.parametrize("method", ["spd", "cb-smot"])
@pytest.mark.parametrize(("at_home", "start_m"), [(20, 0), (0, 0), (0, 300)])
def test_each_night_between_files_is_a_visit(db, method, at_home, start_m):
    day = outing(at_home, start_m)
    for number in (2, 0, 3, 1):
        add_file(db, f"day {number}", number * DAY, day)
        segment(db, "d", method=method)
        assert find_places(db, "d").n_places <= 2
    silence = DAY - len(day) + 1
    ends = [(at_home, 0)] if at_home else []
    assert minutes_at_home(db) == [*ends, *[(silence + 2 * at_home, silence)] * 3, *ends]
    home = db.row("SELECT * FROM trajseg.places WHERE ST_X(geom) < 0.01")
    assert (home["n_visits"], home["unobserved_duration"]) == (
        3 + 2 * len(ends),
        timedelta(minutes=3 * silence),
    )
    assert home["time_spent"] == timedelta(minutes=3 * silence + 8 * at_home)
    assert len(db.rows("SELECT 1 FROM trajseg.trips('d') WHERE duration = '10 min'")) == (8 if at_home else 6)


@pytest.mark.parametrize("source", ["stays", "slow", "all"])
def test_one_visit_runs_through_many_files_until_a_late_one_shows_an_outing(db, source):
    for number in range(4):
        add_file(db, f"day {number}", number * DAY, [0] * 31)
    find_places(db, "d", source=source)
    assert minutes_at_home(db) == [(3 * DAY + 30, 3 * DAY - 90)]

    add_file(db, "late", DAY + 600, [20_000] * 31)
    refresh(db, "d")
    assert minutes_at_home(db) == [(DAY + 30, DAY - 30)] * 2

    db.rows("SELECT trajseg.delete_points('d', 'late')")
    refresh(db, "d")
    assert minutes_at_home(db) == [(3 * DAY + 30, 3 * DAY - 90)]


@pytest.mark.parametrize(("silent_minutes", "resumed_m"), [(5, 0), (15, 400), (600, 2000), (3000, 2000)])
def test_a_silence_on_the_way_is_no_stay(db, silent_minutes, resumed_m):
    add_file(db, "before", -20, 200 * np.arange(-20, 1))
    add_file(db, "after", silent_minutes, resumed_m + 200 * np.arange(21))
    assert find_places(db, "d").n_places == 0


def test_no_night_is_spent_at_home_while_another_device_is_out(db):
    add_file(db, "day 0", 0, outing())
    add_file(db, "day 1", DAY, outing())
    add_file(db, "watch", 70, 200 * np.arange(DAY))
    find_places(db, "d")
    assert minutes_at_home(db) == []


def test_a_morning_that_starts_on_the_move_starts_from_home(db):
    add_file(db, "day 0", 0, outing())
    add_file(db, "day 1", DAY, outing())
    segment(db, "d")
    find_places(db, "d")
    db.rows("UPDATE trajseg.places SET name = 'Home' WHERE ST_X(geom) < 0.01")
    first = "SELECT start_place FROM trajseg.segment_places WHERE trajectory = 'day 1' ORDER BY started_at LIMIT 1"
    assert db.value(first) == "Home"


def test_nights_in_port_end_trips_but_a_silent_passage_does_not(db):
    for number in range(3):
        add_file(db, f"day {number}", number * DAY, outing())
    add_file(db, "in", 3 * DAY, [*outing()[:-1], 100])
    add_file(db, "through", 3 * DAY + len(outing()) + 14, -outing(start_m=450))
    segment(db, "d")
    trips = db.rows("SELECT duration FROM trajseg.trips('d', %(home)s, 200, '10 min')", home=HOME)
    assert [round(trip["duration"].seconds / 60) for trip in trips] == [79, 79, 79, 174]


@pytest.mark.parametrize("seed", range(4))
def test_files_that_come_and_go_in_pieces_end_as_from_scratch(db, seed):
    rng = np.random.default_rng(seed)
    options = ({}, {"shared": True}, {"min_points": 2}, {"source": "slow"})[seed]
    pieces, start = [], 0
    for _ in range(90):
        metres = rng.choice([0, 70, 140, 210, 280, 900]) + rng.normal(0, 3, rng.choice([1, 15, 15, 15, 250]))
        pieces.append((f"file {start // 4000}", start + np.arange(len(metres)), metres))
        start += len(metres) + rng.choice([0, 0, 30, 2000])
    late = rng.choice(len(pieces), 5, replace=False)
    for name, minutes, metres in (piece for i, piece in enumerate(pieces) if i not in late):
        add_line(db, "d", minutes, metres, name)
    db.rows("UPDATE trajseg_data.trajectories SET subject = 'Ann'")
    find_places(db, "d", **options)
    for name, minutes, metres in (pieces[i] for i in late):
        add_file(db, name, minutes[0], metres)
        name, minutes, _ = pieces[rng.integers(len(pieces))]
        delete_fixes(db, "d", name, at_minutes(minutes[:15]))
        refresh(db, "d")
        assert_a_rebuild_changes_nothing(db, "d", **options)


def test_a_logger_that_is_off_in_port_shows_its_trips_and_port_calls(db, cli):
    path = data_file("faults/tracks/adriatic_trips.csv")
    cli("import", path, "--id", "vessel_id", "--dataset", "d")
    segment(db, "d")
    starts = pl.read_csv(path, try_parse_dates=True).group_by("trip").agg(pl.min("time_stamp"))
    # The sixth trip starts in another port.
    true = np.delete(np.sort(starts["time_stamp"].dt.epoch("s").to_numpy()), 5)

    port = "ST_Point(12.7503, 43.9683, 4326)"
    trips = db.rows(
        "SELECT departed_at FROM trajseg.trips('d', %(port)s, 1000, '1 hour')",
        port=f"SELECT 'Cattolica' AS name, {port} AS geom",
    )
    assert [trip["departed_at"].timestamp() for trip in trips] == pytest.approx(true, abs=1200, rel=0)

    find_places(db, "d")
    calls = db.rows(
        f"""SELECT place_id, left_at FROM trajseg.visits
        WHERE ST_DWithin(geom::geography, {port}, 1000) AND duration > '1 hour' ORDER BY left_at"""
    )
    assert [call["left_at"].timestamp() for call in calls] == pytest.approx(true[1:], abs=1200, rel=0)
    assert len({call["place_id"] for call in calls}) == 1
