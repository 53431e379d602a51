"""Rows whose GPS clock fell back are rejected with the cause. Data that truly spans the years is stored."""

from datetime import UTC, datetime, timedelta

import polars as pl

from trajseg_db.operations.loading.importing import import_tracks

PERIOD = timedelta(weeks=1024)
START = datetime(2024, 5, 13, 8, tzinfo=UTC)
MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
REASON = "GPS week rollover: the clock fell back 1,024 weeks, so add 7,168 days to the time"


def walk(first, after, shift=timedelta(), step=MINUTE, lat=50.0):
    """The fixes with these numbers, with `shift` added to their times."""
    numbers = range(first, after)
    times = [START + n * step + shift for n in numbers]
    return pl.DataFrame(
        {"trajectory": "logger", "time": times, "lon": [10 + n / 1000 for n in numbers], "lat": lat}
    )


def load(db, *parts, dataset="d"):
    return import_tracks(db, dataset, [pl.concat(parts)])


def test_the_import_names_the_cause_and_the_rows(cli, db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.concat([walk(0, 90), walk(90, 180, -PERIOD)]).write_csv("a.csv")
    lat = pl.Series([95.0, 50, 95, 50])
    pl.concat([walk(180, 190, -PERIOD), walk(-4, 0).with_columns(lat=lat)]).write_csv("b.csv")
    out = cli("import", "a.csv", "b.csv").out
    assert f"100 rejected: {REASON} (rows 92 to 181 of a.csv, and 10 in other files)" in out
    assert "2 rejected: position out of range (among rows 12 to 14 of b.csv)" in out
    assert db.value("SELECT duration FROM trajseg.trajectories") == 92 * MINUTE


def test_a_query_in_any_order_and_zone_is_judged_as_a_file_is(db):
    db.rows("SET timezone = 'Europe/Paris'")  # the clocks changed on other days in 2004
    db.rows(
        """CREATE TABLE fixes AS SELECT 'a' AS trajectory, 10 + n / 1000.0 AS lon, 50 AS lat,
            timestamptz '2024-03-01Z' + (n - n / 20 * 1024 * 7 * 24 * 60) * interval '1 minute' AS time
        FROM generate_series(0, 49) AS n ORDER BY md5(n::text)"""
    )
    db.rows("SELECT trajseg.create_dataset('d'), trajseg.add_points('d', 'fixes')")
    assert db.rows("SELECT reason, count(*) FROM trajseg.rejected_rows GROUP BY 1 ORDER BY 1") == [
        {"reason": REASON, "count": 20},
        {"reason": REASON.replace("1,024", "2,048").replace("7,168", "14,336"), "count": 10},
    ]


def test_later_loads_are_rejected_until_their_times_are_mended(db):
    load(db, walk(0, 30))
    assert load(db, walk(30, 50, DAY - PERIOD)).rejected == {REASON: 20}
    assert load(db, walk(50, 60, 90 * DAY - PERIOD)).rejected == {REASON: 10}
    assert load(db, walk(30, 50, DAY)).n_stored == 20
    assert load(db, walk(30, 50, DAY - PERIOD)).rejected == {REASON: 20}


def test_a_clock_that_recovers_loses_only_the_rows_between(db):
    assert load(db, walk(0, 30), walk(30, 40, -PERIOD), walk(40, 60)).rejected == {REASON: 10}


TRUE_SPANS = {
    "weekly for 1,024 weeks": [walk(-1023, 1, step=7 * DAY)],
    "weekly for 30 years": [walk(-1560, 0, step=7 * DAY)],
    "yearly": [walk(-20, 1, step=358 * DAY)],
    "two seasons that do not meet": [walk(0, 30), walk(30, 60, 60 * DAY - PERIOD)],
    "two seasons that overlap": [walk(0, 90, step=DAY), walk(30, 60, MINUTE - PERIOD, step=DAY)],
    "two places": [walk(0, 30), walk(30, 60, -PERIOD, lat=40.0)],
    "before GPS": [walk(0, 30, -2 * PERIOD), walk(30, 60, -3 * PERIOD)],
    "one fix from the future": [walk(0, 1, 4 * PERIOD), walk(1, 30)],
}


def test_data_that_truly_spans_the_years_is_stored(db):
    parts = [
        part.with_columns(trajectory=pl.lit(name)) for name, frames in TRUE_SPANS.items() for part in frames
    ]
    assert load(db, *parts).rejected == {}
    is_recent = pl.col("time").dt.year() > 2020
    for chosen in (is_recent, ~is_recent):
        assert load(db, pl.concat(parts).filter(chosen), dataset="in two loads").rejected == {}
