import json
import uuid

import numpy as np
import pytest

from tests.tracks import add_examples, add_fixes, add_line, at_minutes
from trajseg_db.errors import InputError, TrajsegError
from trajseg_db.operations.learning.features import add_context_feature, drop_context_feature

PORT = "SELECT ST_MakeEnvelope(-0.001, -0.001, 0.001, 0.001, 4326) AS geom"


def add_places(db, lon, lat, first_minute=0):
    add_fixes(db, "d", ["a"] * len(lon), at_minutes(first_minute + np.arange(len(lon))), lon, lat)


def values(db, name):
    rows = db.rows(
        "SELECT (attributes ->> %(name)s)::float8 AS v FROM trajseg.points ORDER BY time", name=name
    )
    return [row["v"] for row in rows]


def test_values_equal_postgis_for_old_and_new_points(db):
    lon, lat = np.random.default_rng(0).uniform(-0.05, 0.05, (2, 400)) + np.array([[9], [54]])
    add_places(db, lon[:200], lat[:200])
    db.rows(
        """CREATE TABLE "My Shore" AS SELECT ST_Transform(shape, 25832) AS outline FROM unnest(ARRAY[
            ST_Difference(ST_Buffer(ST_Point(9, 54, 4326), 0.03, 60), ST_Buffer(ST_Point(9, 54, 4326), 0.01)),
            'SRID=4326;LINESTRING(8.95 54.04, 9 54.045)', 'SRID=4326;MULTIPOINT Z(9.04 53.96 1, 9.04 54 2)',
            'SRID=4326;POINT EMPTY', NULL]::geometry[]) shape"""
    )
    add_context_feature(db, "d", "shore", '"My Shore"')
    add_context_feature(db, "d", "ashore", '"My Shore"', "inside")
    expected = db.rows(
        """SELECT min(ST_Distance(ST_Transform(outline, 4326)::geography, ST_Point(lon, lat, 4326), false)) AS m
        FROM unnest(%(lon)s, %(lat)s) WITH ORDINALITY AS p (lon, lat, n), "My Shore" GROUP BY n ORDER BY n""",
        lon=lon,
        lat=lat,
    )
    db.rows('DROP TABLE "My Shore"')
    add_places(db, lon[200:], lat[200:], first_minute=200)
    assert values(db, "shore") == pytest.approx([row["m"] for row in expected], abs=0.5)
    assert values(db, "ashore") == [row["m"] == 0 for row in expected]
    assert 50 < sum(values(db, "ashore")) < 350


@pytest.mark.parametrize(
    "shape",
    [
        "'POLYGON((179 50, -179 50, -179 52, 179 52, 179 50))'::geography",
        "ST_MakeEnvelope(179, 50, 181, 52, 4326)",
        "ST_Transform(ST_MakeEnvelope(179, 50, 181, 52, 4326), 3338)",
    ],
)
def test_an_area_may_cross_180_degrees(db, shape):
    add_places(db, [179.5, -179.5, 0, -178], [51] * 4)
    add_context_feature(db, "d", "zone", f"SELECT {shape} AS geom", "inside")
    add_context_feature(db, "d", "away", f"SELECT {shape} AS geom")
    assert values(db, "zone") == [1, 1, 0, 0]
    assert values(db, "away") == pytest.approx([0, 0, 8_561_000, 69_980], rel=0.002)


def test_long_edges_run_as_in_their_own_coordinates(db):
    add_places(db, [0], [59])
    add_context_feature(db, "d", "away", "SELECT 'SRID=4326;LINESTRING(-40 60, 40 60)'::geometry AS geom")
    assert values(db, "away") == pytest.approx([111_195], abs=5)


@pytest.mark.parametrize(
    ("name", "source", "kind", "message"),
    [
        ("x", "nowhere", "distance", "no table"),
        ("x", "spatial_ref_sys", "distance", "0 geometry columns"),
        ("x", "SELECT ST_Point(1, 1) AS geom", "distance", "no SRID"),
        ("x", "SELECT ST_Point(500000, 1, 4326) AS geom", "distance", "SRID right"),
        ("x", f"{PORT} WHERE false", "distance", "no geometry"),
        ("x", "SELECT ST_Point(1, 1, 4326) AS geom", "inside", "no polygon"),
        ("x", PORT, "near", "distance or inside"),
        ("Speed", PORT, "inside", "already has"),
        ("a,b", PORT, "inside", "no comma"),
    ],
)
def test_a_bad_definition_is_refused_and_leaves_nothing(db, name, source, kind, message):
    add_places(db, [0], [0])
    with pytest.raises(InputError, match=message):
        add_context_feature(db, "d", name, source, kind)
    assert db.value("SELECT attributes FROM trajseg.points") is None


def test_the_source_is_read_with_the_callers_rights_and_search_path(db):
    add_places(db, [0], [0])
    db.rows("CREATE SCHEMA mine")
    db.rows(f"CREATE TABLE mine.ports AS {PORT}")
    role = f"operator_{uuid.uuid4().hex}"
    with pytest.raises(TrajsegError, match="permission denied for table ports"), db.transaction():
        db.rows("SET LOCAL search_path = mine")
        add_context_feature(db, "d", "port", "ports", "inside")
        db.rows(f"CREATE ROLE {role} IN ROLE trajseg_operator")
        db.rows(f"GRANT USAGE ON SCHEMA mine TO {role}")
        db.rows(f"SET LOCAL ROLE {role}")
        add_context_feature(db, "d", "again", "ports", "inside")


def test_a_feature_is_learned_from_redefined_and_dropped(cli, db):
    metres = np.abs(np.arange(400) * 10 % 800 - 400) + np.random.default_rng(0).uniform(3, 7, 400)
    add_line(db, "d", range(400), metres)
    starts = np.flatnonzero(np.diff(metres < 111, prepend=True))
    add_examples(db, "d", "a" * 10, at_minutes(starts[:-1]), at_minutes(starts[1:] - 1), ["sea", "port"] * 5)
    db.rows(f"CREATE TABLE ports AS {PORT}")
    ranking = json.loads(cli("features", "d", "--inside", "ports", "--json").out)
    assert {row["feature"]: row["chi_squared"] for row in ranking}["mean_inside_ports"] == pytest.approx(10)

    def fixes_in_port():
        cli("segment", "d", "--method", "rgrasp", "--features", "inside_ports")
        return db.value("SELECT sum(n_points) FROM trajseg.segments WHERE label = 'port'")

    before = fixes_in_port()
    assert before == (metres < 111).sum()
    cli("features", "d", "--inside", f"inside_ports={PORT.replace('0.001', '0.002')}")
    assert fixes_in_port() > before

    assert "used by the model of: rgrasp" in cli("features", "d", "--drop", "inside_ports", status=1).err
    cli("train", "d", "--method", "rgrasp", "--ignore", "inside_ports")
    drop_context_feature(db, "d", "inside_ports")
    assert db.rows("SELECT DISTINCT attributes FROM trajseg.points") == [{"attributes": {}}]
    add_examples(db, "d", "a", at_minutes([390]), at_minutes([399]), ["sea"])
    assert "Model: rgrasp" in cli("segment", "d", "--name", "rgrasp").out
