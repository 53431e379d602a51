"""Dirty rows give the same points, examples and rejections from a file as from a query."""

import unicodedata
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from trajseg_db.db.datasets import dataset_id
from trajseg_db.errors import InputError
from trajseg_db.operations.loading.importing import import_tracks
from trajseg_db.operations.loading.survey import survey

START = datetime(2024, 6, 1, tzinfo=UTC)
COLUMNS = {
    "trajectory": (pl.String, "text"),
    "subject": (pl.String, "text"),
    "time": (pl.Datetime("us", "UTC"), "timestamptz"),
    "lon": (pl.Float64, "float8"),
    "lat": (pl.Float64, "float8"),
    "label": (pl.String, "text"),
    "depth": (pl.Float64, "float8"),
    "note": (pl.String, "text"),
}
LISTINGS = (
    "SELECT trajectory, time, subject, is_outlier, attributes, geom::text FROM trajseg.points",
    "SELECT trajectory, started_at, ended_at, label FROM trajseg.examples",
    "SELECT name, subject, n_points, started_at, ended_at FROM trajseg.trajectories",
    "SELECT name, is_feature FROM trajseg_data.dataset_columns JOIN (SELECT id, dataset FROM trajseg.datasets) d"
    " ON d.id = dataset_id",
)
DECOMPOSED = unicodedata.normalize("NFD", "pêche")


def frame(rows):
    return pl.DataFrame(rows, {name: kind for name, (kind, _) in COLUMNS.items()}, orient="row")


def fix(minute, lon=10.0, lat=50.0, trajectory="1", subject=None, label=None):
    return [trajectory, subject, START + timedelta(minutes=minute), lon, lat, label, None, None]


def by_file(db, folder, rows):
    rows.write_csv(folder / "rows.csv")
    found = import_tracks(db, "file", [folder / "rows.csv"])
    return found.n_rows, found.n_stored, found.n_repeats, found.n_rejected


def by_query(db, folder, rows):
    db.rows(f"CREATE TEMP TABLE given ({', '.join(f'{name} {kind}' for name, (_, kind) in COLUMNS.items())})")
    with db.driver.cursor().copy("COPY given FROM STDIN CSV HEADER") as copy:
        copy.write(rows.write_csv())
    db.rows("SELECT trajseg.create_dataset('query')")
    counts = db.row("SELECT * FROM trajseg.add_points('query', 'given')")
    db.rows("DROP TABLE given")
    survey(db, dataset_id(db, "query"))
    return tuple(counts.values())


def stored(db, dataset):
    return [db.rows(f"{listing} WHERE dataset = '{dataset}' ORDER BY 1, 2") for listing in LISTINGS]


def dirty_rows(random):
    def pick(*values):
        return values[random.integers(len(values))]

    rows = []
    for trajectory, subject, lon in (("1", "A", 10), ("1", "B", 179.9), ("007", None, 350), ("x", "A", 0.5)):
        for minute in random.permutation(40)[:25].tolist():
            label = (
                pick("pêche", DECOMPOSED, " PÊCHE ", "NA", None)
                if minute < 15
                else pick("On foot", "on  foot")
            )
            row = fix(minute, round(lon + minute / 100, 2), 50 * (lon > 1), trajectory, subject, label)
            row[6:] = pick(None, -999, 1.5, 7.25), pick(None, "NA", "calm", ' it\'s "wet" ')
            rows.append(row)
            column, spoilt = pick(
                *((0, name) for name in (None, "NA", " ", f" {trajectory}\u00a0", "'=1", "'NA")),
                (1, "N/A"),
                (2, None),
                (2, datetime(1500, 1, 1, tzinfo=UTC)),
                *((3, value) for value in (None, float("nan"), 181, 361, -181, row[3] + 0.3)),
                (4, 91),
                (slice(3, 5), (0, 0)),
                (slice(5, 8), ("other", 3.5, "more")),
            )
            if random.random() < 0.5:
                rows.append(row.copy())
            if random.random() < 0.5:
                rows[-1][column] = spoilt
    return frame(rows).sample(fraction=1, shuffle=True, seed=int(random.integers(1000)))


@pytest.mark.parametrize("seed", range(6))
def test_dirty_rows_give_the_same_from_a_file_and_from_a_query(db, tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = dirty_rows(random)
    for load in (rows[:90], rows[60:]):
        counts = by_file(db, tmp_path, load)
        assert counts == by_query(db, tmp_path, load.reverse())
        assert min(counts) > 0
        assert stored(db, "file") == stored(db, "query")
    reasons = "SELECT reason, count(*) FROM trajseg.rejected_rows WHERE dataset = '{}' GROUP BY 1 ORDER BY 1"
    assert db.rows(reasons.format("file")) == db.rows(reasons.format("query"))


@pytest.fixture(params=[by_file, by_query])
def load(request, db, tmp_path):
    return lambda *rows: request.param(db, tmp_path, frame(list(rows)))


def test_two_subjects_keep_their_own_trip_1(db, load):
    assert load(fix(0, 10, subject="A"), fix(0, 20, subject="B")) == (2, 2, 0, 0)
    assert db.value("SELECT array_agg(name ORDER BY name) FROM trajseg.trajectories") == ["A/1", "B/1"]


def test_a_trip_that_is_already_called_a_1_stays_apart_too(load):
    assert load(
        fix(0, 10, subject="A"), fix(0, 20, subject="B"), fix(0, 30, trajectory="A/1", subject="C")
    ) == (3, 3, 0, 0)


def test_a_stray_181_is_rejected_also_when_it_comes_alone_but_a_crossing_of_180_is_not(db, load):
    assert load(*map(fix, range(5)), fix(5, 181)) == (6, 5, 0, 1)
    assert load(fix(6, 181)) == (1, 0, 0, 1)
    assert load(*(fix(n, lon, trajectory="2") for n, lon in enumerate((179, 180, 181)))) == (3, 3, 0, 0)
    assert db.value("SELECT min(ST_X(geom)) FROM trajseg.points") == -179


def test_failed_fixes_in_a_load_of_their_own_are_rejected(load):
    load(*(fix(n, 10 + n / 1000) for n in range(40)))
    assert load(*(fix(n, 0, 0) for n in range(40, 50))) == (10, 0, 0, 10)


def test_a_late_fix_of_a_parked_device_is_stored(load):
    load(*(fix(seconds / 60) for seconds in (10, 20, 30, 40, 50, 70)))
    assert load(fix(0)) == (1, 1, 0, 0)


def test_na_is_no_label_and_no_id_and_forms_of_a_label_are_one(db, load):
    labels = ("pêche", DECOMPOSED, "PÊCHE", "NA", "pêche")
    assert load(*(fix(n, label=label) for n, label in enumerate(labels)), fix(0, trajectory="NA")) == (
        6,
        5,
        0,
        1,
    )
    db.rows(
        "SELECT trajseg.label(dataset, name, now(), now(), %(label)s) FROM trajseg.trajectories",
        label=DECOMPOSED,
    )
    assert db.value("SELECT array_agg(label) FROM trajseg.examples") == ["pêche"] * 3


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([fix(0, trajectory="x" * 501)], "500 bytes"),
        ([fix(0, subject="é" * 251)], "500 bytes"),
        ([fix(0, trajectory="3.67E+08")], "rounded its ids"),
        ([fix(0, label="x" * 201)], "200 characters"),
        ([fix(n, label=f"L{n}") for n in range(101)], "100 labels"),
    ],
)
def test_the_limits_hold(db, load, rows, message):
    with pytest.raises(InputError, match=message):
        load(*rows)
    assert db.value("SELECT count(*) FROM trajseg.trajectories") == 0
