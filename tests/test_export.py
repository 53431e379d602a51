"""Exports, read back by other libraries."""

import _thread
import csv
import json
import operator
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial

import geopandas as gpd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyogrio
import pytest
import shapely
from psycopg import sql

from tests.debian import wait_until
from tests.tracks import add_line, add_simulated
from trajseg_db.core.simulation import simulate
from trajseg_db.db.frames import points, queries, snapshot
from trajseg_db.db.points import read_points
from trajseg_db.errors import TrajsegError
from trajseg_db.operations.loading.importing import import_tracks
from trajseg_db.operations.places import find_places
from trajseg_db.operations.refresh import refresh
from trajseg_db.outputs.export import GEOMETRY_KINDS, GEOPACKAGE_LAYERS, export

AWKWARD = "</script><b>\"=1+1'; --"
SUFFIXES = (".gpkg", ".parquet", ".geojson", ".csv")


@pytest.fixture(autouse=True)
def _small_batches_in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(queries, "BATCH_ROWS", 7)
    monkeypatch.setattr(points, "BATCH_CELLS", 3000)


@pytest.fixture
def boats(db):
    add_simulated(db, "boats", simulate(3, 700))
    add_line(db, "other", range(9), range(9))
    refresh(db, "boats")
    db.rows(
        "UPDATE trajseg.segments SET label = %(label)s WHERE label = 'move' AND n_points > 0", label=AWKWARD
    )
    refresh(db, "boats")
    find_places(db, "boats", min_points=1)


def read_back(path):
    if path.suffix == ".csv":
        table = pd.read_csv(path, dtype={"trajectory": str, "subject": str})
        shapes = (
            shapely.from_wkt(table["wkt"]) if "wkt" in table else shapely.points(table["lon"], table["lat"])
        )
        return gpd.GeoDataFrame(table, geometry=shapes, crs=4326)
    return gpd.read_parquet(path) if path.suffix == ".parquet" else gpd.read_file(path)


def test_every_format_holds_what_the_views_show(db, boats, tmp_path):
    db.rows("SET timezone = 'Asia/Kathmandu'")
    db.rows("SET extra_float_digits = -5")
    for layer, kind in GEOMETRY_KINDS.items():
        rows = db.rows(
            f"SELECT *, ST_AsBinary(geom) AS geom FROM trajseg.{layer} WHERE dataset = 'boats' ORDER BY id"
        )
        assert rows or layer == "gaps"
        for path in (tmp_path / f"{layer}{suffix}" for suffix in SUFFIXES):
            assert export(db, "boats", path, [layer]) == {layer: len(rows)}
            found = read_back(path)
            assert len(found) == len(rows)
            if not rows:
                continue
            found, wanted = found.sort_values("id"), pd.DataFrame(rows)
            assert found.crs.equals("EPSG:4326", ignore_axis_order=True) and set(found.geom_type) == {kind}
            assert (
                shapely.hausdorff_distance(found.geometry.values, shapely.from_wkb(wanted.pop("geom"))).max()
                < 1e-8
            )
            for name, column in wanted.dropna(axis="columns").items():
                if column.dtype.kind == "m":
                    name, column = f"{name}_s", column.dt.total_seconds()
                cells = pd.to_datetime(found[name], utc=True) if column.dtype.kind == "M" else found[name]
                assert cells.tolist() == (
                    pytest.approx(column.tolist(), rel=1e-12) if column.dtype == float else column.tolist()
                ), (path.name, name)


def test_points_keep_their_own_columns_and_text_stays_text(db, cli, tmp_path):
    notes = ["=1+1", "-2+3", "-5", 'two\nlines, "é"', "@cell"]
    fixes = {
        "time": [f"2024-06-01 00:0{i}:00.25Z" for i in range(5)],
        "lon": 1.5,
        "lat": 2.5,
        "trajectory": "+a",
    }
    import_tracks(
        db, "d", [pl.DataFrame(fixes | {"wind {%s}": [1.5, None, 3, 4, 2], "Source": notes, "=x": notes})]
    )
    cli("export", "d", "points.csv", "--layer", "points")
    with (tmp_path / "points.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["Source_1"] for row in rows] == ["'=1+1", "'-2+3", "-5", notes[3], "'@cell"]
    assert (rows[0]["trajectory"], rows[0]["'=x"], rows[0]["time"]) == (
        "'+a",
        "'=1+1",
        "2024-06-01T00:00:00.250Z",
    )
    assert [row["wind {%s}"] for row in rows[:2]] == ["1.5", ""]
    cli("export", "d", "points.geojson", "--layer", "points")
    features = json.loads((tmp_path / "points.geojson").read_text())["features"]
    assert [feature["properties"]["Source_1"] for feature in features] == notes
    cli("export", "d", "all.gpkg")
    assert gpd.read_file("all.gpkg", layer="labelled_points")["=x"].tolist() == notes


def test_a_geopackage_keeps_the_users_layers_even_while_it_is_open(cli, boats):
    mine = gpd.GeoDataFrame({"note": ["mine"]}, geometry=[shapely.Point(0, 0)], crs=4326)
    mine.to_file("all.gpkg", layer="coast")
    with closing(sqlite3.connect("all.gpkg")) as open_in_qgis:
        open_in_qgis.executescript(
            "PRAGMA journal_mode = wal; CREATE TABLE notes (note TEXT); INSERT INTO notes VALUES ('in the log')"
        )
        cli("export", "boats", "all.gpkg")
        cli("export", "boats", "all.gpkg")
        assert open_in_qgis.execute("SELECT note, count(*) FROM notes, labelled_points").fetchone() == (
            "in the log",
            2100,
        )
    assert {"coast", *GEOPACKAGE_LAYERS} <= set(pyogrio.list_layers("all.gpkg")[:, 0])
    assert gpd.read_file("all.gpkg", layer="coast")["note"].tolist() == ["mine"]
    assert "not an export of other" in cli("export", "other", "all.gpkg", status=1).err

    mine.to_file("own.gpkg", layer="Places")
    assert "--overwrite" in cli("export", "boats", "own.gpkg", status=1).err
    assert len(pyogrio.list_layers("own.gpkg")) == 1
    cli("export", "boats", "own.gpkg", "--overwrite")
    assert len(pyogrio.list_layers("own.gpkg")) == len(GEOPACKAGE_LAYERS)


def test_only_an_earlier_export_is_replaced(db, cli, tmp_path):
    add_line(db, "d", range(9), range(9))
    for path in (tmp_path / f"tracks{suffix}" for suffix in SUFFIXES):
        path.write_text("trajectory,time,lon,lat\n")
        cli("export", "d", path, status=1)
        assert path.read_text() == "trajectory,time,lon,lat\n"
        path.unlink()
        cli("export", "d", path)
        cli("export", "d", path, "--layer", "Points")


def test_a_failure_half_way_leaves_the_old_file_and_nothing_else(db, boats, tmp_path, monkeypatch):
    paths = [tmp_path / f"points{suffix}" for suffix in SUFFIXES]
    for path in paths:
        export(db, "boats", path, ["points"])
    before = [path.read_bytes() for path in paths]
    last = db.value("SELECT id FROM trajseg.trajectories WHERE dataset = 'boats' AND name = '2'")

    def failing_at_the_last_boat(session, dataset_id, ranges, slots):
        session.rows("SELECT 1 / %(zero)s", zero=int(last not in ranges.trajectory_id))
        return read_points(session, dataset_id, ranges, slots)

    monkeypatch.setattr(points, "read_points", failing_at_the_last_boat)
    for path in paths:
        with pytest.raises(TrajsegError, match="division by zero"):
            export(db, "boats", path, ["points"])
    assert [path.read_bytes() for path in paths] == before
    assert sorted(tmp_path.iterdir()) == sorted(paths)


@pytest.fixture
def ctrl_c():
    """Marks an interrupt as pending. SIGINT itself may be ignored in the background."""
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    yield partial(_thread.interrupt_main, signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, before)


def test_ctrl_c_before_gdal_asks_for_rows_is_no_error_of_gdals(db, ctrl_c, tmp_path, monkeypatch):
    add_line(db, "d", range(9), range(9))

    def interrupted(stream, *arguments, **options):
        # Through Arrow's C interface, as GDAL reads, and with no Python between the two calls.
        list(map(operator.call, [ctrl_c, pa.RecordBatchReader.from_stream(stream).read_all]))

    monkeypatch.setattr(pyogrio, "write_arrow", interrupted)
    with pytest.raises(KeyboardInterrupt):
        export(db, "d", "d.gpkg", ["points"])
    assert list(tmp_path.iterdir()) == []


def test_a_connection_still_works_after_ctrl_c_during_a_read(db, ctrl_c):
    frames = queries.select(db, {"slept": "pg_sleep(30)::text"}, sql.SQL("generate_series(1, 1)"))
    threading.Timer(0.5, ctrl_c).start()
    with pytest.raises(KeyboardInterrupt), snapshot(db):
        list(frames)
    assert db.value("SELECT 1") == 1


def test_a_terminated_export_leaves_no_draft(db, db_url, tmp_path):
    add_line(db, "d", range(9), range(9))
    command = [sys.executable, "-m", "trajseg_db", "export", "d", "d.csv", "--db", db_url]
    with db.transaction():
        db.rows("LOCK trajseg_data.segments")
        with subprocess.Popen(command) as exporting:
            wait_until(lambda: list(tmp_path.iterdir()))
            exporting.terminate()
            assert exporting.wait(30) != 0
    assert list(tmp_path.iterdir()) == []


def test_bad_requests_name_their_cause(db, cli, tmp_path):
    add_line(db, "d", range(9), range(9))
    for arguments, message in [
        (("d", "a.shp"), "must end in .gpkg"),
        (("d", "a.csv", "--layer", "points,places"), "holds one layer"),
        (("d", "a.gpkg", "--layer", "lines"), "The layers are"),
        (("d", "missing/a.gpkg"), "no folder"),
        (("e", "a.csv"), 'no dataset "e"'),
    ]:
        assert message in cli("export", *arguments, status=1).err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("file", ["points.csv", "points.gpkg", "points.parquet"])
def test_importing_exported_points_makes_no_example_of_a_prediction(db, boats, cli, file):
    cli("export", "boats", file, "--layer", "points")
    labels = "SELECT array_agg(DISTINCT label) FROM trajseg.examples WHERE dataset = %(name)s"
    assert "except a model's" in cli("import", file, "--dataset", "copy").out
    assert len(db.value(labels, name="copy")) == 1
    cli("import", file, "--dataset", "whole", "--label", "label")
    assert "stay" in set(db.value(labels, name="whole")) - set(db.value(labels, name="copy"))
