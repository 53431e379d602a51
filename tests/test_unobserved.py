"""Unobserved time stands beside every total, and with the labelled time adds up to each trajectory."""

from collections import Counter
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from tests.tracks import add_line, at_minutes
from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.operations.learning.options import Options
from trajseg_db.operations.segmenting.segment import segment

STAYS = Options(settings={"radius_m": 50, "min_duration": "5min"})
HOUR = timedelta(hours=1)


def wander(seed):
    """A fix a minute, in stays and moves. Each stay has a silence within it, and each move one with a jump."""
    random = np.random.default_rng(seed)
    steps = []  # minutes, metres, and what kind of silence it is
    for _ in range(4):
        stay, move = [(1, 0, "")] * 30, [(1, 500, "")] * 10
        steps += [*stay, (random.integers(120, 1400), 10, "bridged"), *stay]
        steps += [*move, (random.integers(120, 4000), 20_000, "between"), *move]
    minutes, metres, kinds = map(np.array, zip(*steps, strict=True))
    return np.cumsum(minutes), np.cumsum(metres) - 5, kinds[1:]


@pytest.fixture
def silences(db):
    """The kind of each minute of each trajectory, counted from the midnight at which they start."""
    found = {}
    for seed, name in enumerate("ab"):
        minutes, metres, kinds = wander(seed)
        add_line(db, "d", minutes, metres, name)
        found[name] = dict(enumerate(np.repeat(kinds, np.diff(minutes)), minutes[0]))
    segment(db, "d", options=STAYS)
    return found


def hours_of(silences, *kinds):
    return sum(kind in kinds for track in silences.values() for kind in track.values()) / 60


def test_views_account_for_every_minute(db, silences):
    for name, track in silences.items():
        minutes = {kind: timedelta(minutes=n) for kind, n in Counter(track.values()).items()}
        whole = db.row("SELECT * FROM trajseg.trajectories WHERE name = %(name)s", name=name)
        assert whole["unobserved_duration"] == minutes["bridged"] + minutes["between"]
        parts = db.row(
            """SELECT sum(duration - unobserved_duration) AS observed, sum(unobserved_duration) AS bridged
            FROM trajseg.segments WHERE trajectory = %(name)s""",
            name=name,
        )
        assert parts == {"observed": minutes[""], "bridged": minutes["bridged"]}
        assert parts["observed"] + whole["unobserved_duration"] == whole["duration"]

    segment(db, "d", "wkmeans")  # it bridges no gap
    totals = db.rows(
        """SELECT sum(duration) AS labelled, sum(unobserved_duration) AS bridged, sum(gap_duration) AS between
        FROM trajseg.label_totals GROUP BY segmentation ORDER BY segmentation"""
    )
    assert [[time / HOUR for time in row.values()] for row in totals] == [
        pytest.approx([hours_of(silences, *kinds) for kinds in row])
        for row in ([("", "bridged"), ("bridged",), ("between",)], [("",), (), ("bridged", "between")])
    ]


@pytest.mark.parametrize(("include_gaps", "counted"), [(False, {"bridged"}), (True, {"bridged", "between"})])
def test_days_account_for_every_minute(db, silences, include_gaps, counted):
    expected = {}
    for name, track in silences.items():
        for minute, kind in track.items():
            if kind in {"", *counted}:
                day = expected.setdefault((name, (minute + 330) // 1440), [0, 0])
                day[0] += 1
                day[1] += kind in counted
    days = db.rows(
        """SELECT trajectory, day - '2024-06-01' AS day, round(60 * sum(hours)) AS whole,
            round(60 * sum(unobserved_hours)) AS unobserved
        FROM trajseg.daily_totals('d', 'Asia/Kolkata', include_gaps => %(gaps)s) GROUP BY 1, 2""",
        gaps=include_gaps,
    )
    assert {(row["trajectory"], row["day"]): [row["whole"], row["unobserved"]] for row in days} == expected


def test_cells_and_zones_share_a_bridged_gap_between_its_ends(db, silences):
    world = "'SELECT 1 AS name, ST_MakeEnvelope(-9, -9, 9, 9, 4326) AS geom'"
    early = {
        name: {minute: track[minute] for minute in track if minute < 700} for name, track in silences.items()
    }
    for period, truth in (("", silences), (", before => '2024-06-01 11:40Z'", early)):
        for totals in (f"grid_totals('d', 0.01{period})", f"zone_totals('d', {world}{period})"):
            found = db.value(f"SELECT sum(unobserved_hours) FROM trajseg.{totals}")
            assert found == pytest.approx(hours_of(truth, "bridged"))

    # Each first stay is 5 m west of Greenwich before its silence, and 5 m east of it afterwards.
    half = sum(np.diff(wander(seed)[0])[29] for seed in range(2)) / 2 / 60
    west = "'SELECT 1 AS name, ST_MakeEnvelope(-9, -9, 0, 9, 4326) AS geom'"
    for totals in ("grid_totals('d', 0.01) WHERE ST_XMin(geom) < 0", f"zone_totals('d', {west})"):
        assert db.value(f"SELECT sum(unobserved_hours) FROM trajseg.{totals}") == pytest.approx(half)


def add_ports(db, *metres):
    db.rows(
        "CREATE TABLE ports AS SELECT x AS name, ST_Point(x, 0, 3857) AS geom FROM unnest(%(xs)s::integer[]) AS x",
        xs=list(metres),
    )


def test_a_trip_is_unobserved_in_gaps_and_between_trajectories(db):
    add_line(db, "d", [0, 1, 2, 62, 63], [0, 500, 1000, 5000, 5500], "out", max_gap=HOUR / 4)
    add_line(db, "d", [83, 84, 85], [9000, 9500, 10_000], "in")
    add_line(db, "d", [73, 84], [7000, 9500], "second device")
    db.rows("UPDATE trajseg_data.trajectories SET subject = 'Ann'")
    segment(db, "d", options=STAYS)
    add_ports(db, 0, 10_000)
    trip = db.row("SELECT duration, unobserved_duration FROM trajseg.trips('d', 'TABLE ports', 100)")
    assert trip == {"duration": timedelta(minutes=84), "unobserved_duration": timedelta(minutes=60 + 10)}


def test_days_and_trips_share_out_the_stored_length(db):
    add_line(db, "d", range(1430, 1461), np.interp(range(31), [0, 10, 30], [0, 15_000, 20_000]), "moving")
    add_line(db, "d", range(1430, 1471), [-9000] * 41, "still")
    segment(db, "d", options=STAYS)
    db.rows("UPDATE trajseg_data.segments SET length_m = 100")
    days = db.rows("SELECT length_m FROM trajseg.daily_totals('d')")
    assert [day["length_m"] for day in days] == pytest.approx([75, 25, 25, 75])
    add_ports(db, 0, 15_000, 20_000)
    trips = db.rows("SELECT length_m FROM trajseg.trips('d', 'TABLE ports', 100)")
    # Half of a step lies in the port at each end.
    assert [trip["length_m"] for trip in trips] == pytest.approx([13_500 / 200, 4750 / 200])


def test_the_commands_print_unobserved_time(cli, tmp_path):
    minutes = [*range(-30, 11), *range(190, 221), *range(520, 541)]
    metres = np.interp(minutes, [210, 220, 520, 540], [0, 5000, 20_000, 30_000])
    fixes = {"time": at_minutes(minutes), "lon": 1 + np.degrees(metres / EARTH_RADIUS_M), "lat": 1.0}
    pl.DataFrame(fixes).with_columns(pl.from_epoch("time", "us")).write_csv(tmp_path / "d.csv")
    imported = cli("import", tmp_path / "d.csv").out
    assert "8.0 h of the dataset's 9.5 h unobserved" in imported
    lines = cli("segment", "d", "--set", "radius_m=50", "--set", "min_duration=5min").out.splitlines()
    assert next(line for line in lines if line.lstrip().startswith("stay ")).split()[-2:] == ["3.0", "h"]
    assert "Unobserved: 3.0 h within these times, and 5.0 h in gaps between segments." in lines
