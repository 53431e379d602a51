"""The helpers for the usual questions, against small cases and against brute force."""

from datetime import date, timedelta

import numpy as np
import pytest

from tests.tracks import add_examples, add_fixes, add_line, add_simulated, at_minutes
from trajseg_db.core.simulation import simulate
from trajseg_db.errors import InputError
from trajseg_db.operations.learning.options import Options
from trajseg_db.operations.places import find_places
from trajseg_db.operations.segmenting.segment import segment

STAYS = Options(settings={"radius_m": 50, "min_duration": "5min"})
# Each step, with its label, half at either end.
HALF_STEPS = """(
    SELECT trajectory, trajseg.label_at(dataset, trajectory, time + step / 2) AS label, time, step, metres,
        unnest(ARRAY[geom, next]) AS geom, date_part('epoch', step) / 7200 AS hours
    FROM (SELECT *, lead(time) OVER w - time AS step, lead(geom) OVER w AS next,
              ST_DistanceSphere(geom, lead(geom) OVER w) AS metres
          FROM trajseg.points WINDOW w AS (PARTITION BY trajectory ORDER BY time)) steps WHERE step IS NOT NULL
) halves"""


@pytest.fixture
def boats(db):
    simulated = simulate(2, 3200)
    add_simulated(db, "d", simulated, np.arange(len(simulated.time)) % 3200 // 400 != 5)
    segment(db, "d")


def table(db, query):
    """The last column by the others."""
    return {tuple(row.values())[:-1]: tuple(row.values())[-1] for row in db.rows(query)}


def assert_same(db, query, brute_force):
    found = table(db, query)
    assert len(found) > 1
    assert found == pytest.approx(table(db, brute_force), rel=1e-6)


def test_days_add_up_to_the_segments(db, boats):
    for ours, theirs in (("hours", "date_part('epoch', duration) / 3600"), ("length_m", "length_m")):
        assert_same(
            db,
            f"SELECT trajectory, label, sum({ours}) FROM trajseg.daily_totals('d', 'Asia/Kolkata') GROUP BY 1, 2",
            f"SELECT trajectory, label, sum({theirs}) FROM trajseg.segments GROUP BY 1, 2",
        )


def test_days_split_at_local_midnight_also_when_the_clocks_change(db):
    start = np.datetime64("2018-03-24T11:30", "us").astype(np.int64)  # 12:30 in Paris
    hours = np.arange(49)
    add_fixes(db, "d", ["a"] * 49, start + hours * 3_600_000_000, np.degrees(hours**2 / 6371.0088), 0 * hours)
    segment(db, "d", options=STAYS)
    days = db.rows("SELECT day, hours, length_m / 1000 AS km FROM trajseg.daily_totals('d', 'Europe/Paris')")
    assert [(row["day"].day, row["hours"]) for row in days] == [(24, 11.5), (25, 23), (26, 13.5)]
    assert [row["km"] for row in days] == pytest.approx([132.5, 1190.5 - 132.5, 2304 - 1190.5])
    only = "SELECT * FROM trajseg.daily_totals('d', 'Europe/Paris', '2018-03-25', last_day => '2018-03-25')"
    assert [(row["day"], row["hours"]) for row in db.rows(only)] == [(date(2018, 3, 25), 23)]


@pytest.mark.parametrize(("size", "srid"), [(0.05, 4326), (5000, 3035)])
def test_grid_hours_equal_brute_force(db, boats, size, srid):
    assert_same(
        db,
        f"""SELECT label, round(ST_XMin(geom) / {size}), round(ST_YMin(geom) / {size}) AS y, hours
        FROM trajseg.grid_totals('d', {size}, {srid})""",
        f"""SELECT label, floor(ST_X(at) / {size}), floor(ST_Y(at) / {size}) AS y, sum(hours)
        FROM {HALF_STEPS}, ST_Transform(geom, {srid}) AS at WHERE label IS NOT NULL GROUP BY 1, 2, 3""",
    )


def test_a_period_counts_only_its_own_time(db, boats):
    period = "since => '2024-06-01 10:00:10Z', before => '2024-06-01 13:00:10Z'"
    assert db.value(f"SELECT sum(hours) FROM trajseg.grid_totals('d', 0.01, {period})") == pytest.approx(6)
    world = "'SELECT ''all'' AS name, ST_MakeEnvelope(-180, -90, 180, 90, 4326) AS geom'"
    assert db.value(f"SELECT sum(hours) FROM trajseg.zone_totals('d', {world}, {period})") == pytest.approx(6)


def test_zone_hours_equal_brute_force(db, boats):
    db.rows(
        """CREATE TABLE zones AS SELECT id % 5 AS name, ST_Buffer(geom, 0.07) AS geom
        FROM trajseg.points WHERE id % 450 = 1"""
    )
    assert_same(
        db,
        "SELECT zone, subject, label, hours FROM trajseg.zone_totals('d', 'TABLE zones')",
        f"""SELECT z.name::text, trajectory, label, sum(hours) FROM {HALF_STEPS}
        JOIN (SELECT name, ST_Union(geom) AS outline FROM zones GROUP BY 1) z ON ST_Intersects(outline, geom)
        WHERE label IS NOT NULL GROUP BY 1, 2, 3""",
    )


def test_a_zone_may_lie_across_180_degrees(db):
    lon = (np.arange(21) / 10 + 359) % 360 - 180
    add_fixes(db, "d", ["a"] * 21, at_minutes(np.arange(21) * 60), lon, 0 * lon)
    segment(db, "d", options=STAYS)
    for geom, radius_m in (
        ("ST_Point(180, 0, 4326)", 28_000),
        ("ST_MakeEnvelope(179.75, -1, 180.25, 1, 4326)", 0),
        ("ST_Transform(ST_MakeEnvelope(179.75, -1, 180.25, 1, 4326), 3832)", 0),
        ("ST_ShiftLongitude(ST_MakeEnvelope(179.75, -1, 180.25, 1, 4326))::geography", 0),
        ("ST_Buffer(ST_Transform(ST_Point(180, 0, 4326), 3832), 28000)", 0),
    ):
        query = (
            f"SELECT sum(hours) FROM trajseg.zone_totals('d', 'SELECT 1 AS name, {geom} AS geom', {radius_m})"
        )
        assert db.value(query) == 5
    with pytest.raises(InputError, match="radius_m"):
        db.rows("SELECT trajseg.zone_totals('d', 'SELECT 1 AS name, ST_Point(0, 0, 4326) AS geom')")


@pytest.fixture
def ferry(db):
    """At 0 m until minute 10, at 5 km from 20 to 30, back from 40 to 50; after a gap, on the move."""
    minutes = [*range(51), 600, 601]
    metres = np.interp(minutes, [10, 20, 30, 40, 50, 600, 601], [0, 5000, 5000, 0, 0, 20_000, 21_000])
    add_line(db, "d", minutes, metres, max_gap=timedelta(minutes=15))
    add_examples(db, "d", "a", at_minutes([13]), at_minutes([15]), ["move"], "correction")
    segment(db, "d", options=STAYS)


def test_the_label_at_an_instant(db, ferry):
    labels = {
        -1: None,
        0: "stay",
        10: "stay",
        10.5: "move",
        19.5: "move",
        20: "stay",
        50: "stay",
        51: None,
        601: "move",
    }
    query = "SELECT trajseg.label_at('d', 'a', to_timestamp(%(seconds)s))"
    assert {minute: db.value(query, seconds=float(at_minutes(minute)) / 1e6) for minute in labels} == labels
    with pytest.raises(InputError, match="no dataset"):
        db.rows("SELECT trajseg.label_at('other', 'a', now())")


def test_neither_an_examples_edge_nor_a_gap_is_a_transition(db, ferry):
    assert db.value("SELECT count(*) FROM trajseg.segments") == 8
    found = db.rows("SELECT * FROM trajseg.transitions('d') ORDER BY changed_at")
    assert [(row["changed_at"].minute, row["to_label"]) for row in found] == [
        (10, "move"),
        (20, "stay"),
        (30, "move"),
        (40, "stay"),
    ]


def test_trips_between_places_and_between_ports(db, ferry):
    with pytest.raises(InputError, match="has no places"):
        db.rows("SELECT trajseg.trips('d')")
    find_places(db, "d", eps_m=100, min_points=1)
    out, back = db.rows("SELECT * FROM trajseg.trips('d')")
    assert (out["origin_id"], out["destination_id"]) == (back["destination_id"], back["origin_id"])
    assert (out["duration"], out["length_m"]) == (timedelta(minutes=10), pytest.approx(5000))
    assert out["hours_by_label"] == {"move": pytest.approx(1 / 6)}

    db.rows(
        """CREATE TABLE ports AS SELECT name, ST_Point(x, 0, 3857) AS geom
        FROM (VALUES ('west', 0), ('buoy', 2500), ('east', 5000)) AS ports (name, x)"""
    )
    trips = "SELECT origin, destination, length_m FROM trajseg.trips('d', 'TABLE ports', radius_m => 600{})"
    assert len(db.rows(trips.format(""))) == 4
    calls = table(db, trips.format(", min_stay => '5 min'"))
    assert calls == pytest.approx({("west", "east"): 3500, ("east", "west"): 3500})


def test_a_trip_may_span_several_trajectories_of_its_subject(db):
    add_line(db, "d", range(13), [0] * 11 + [500, 1000], "out")
    add_line(db, "d", range(20, 23), [2000, 2500, 3000], "between")
    add_line(db, "d", range(30, 53), [4000, *[5000] * 11, 2500, *[0] * 10], "there and back")
    db.rows("UPDATE trajseg_data.trajectories SET subject = 'Ann'")
    segment(db, "d", options=STAYS)
    find_places(db, "d", eps_m=100, min_points=1)
    trips = db.rows("SELECT * FROM trajseg.trips('d')")
    assert [trip["duration"].seconds / 60 for trip in trips] == [21, 2]
    assert [trip["length_m"] for trip in trips] == pytest.approx([3000, 5000])
