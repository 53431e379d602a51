import threading

import numpy as np
import psycopg
import pytest
from sklearn.cluster import DBSCAN

from tests.cluster_oracle import (
    CENTRES,
    NOISE,
    around,
    brute_force,
    cluster_in_database,
    index_probes,
    random_case,
)
from tests.conftest import new_database
from tests.real_data import labelled_set
from trajseg_db.core.sphere import EARTH_RADIUS_M

METHODS = ("dbscan", "djcluster")


@pytest.fixture(scope="module")
def shared_url(server_url, template):
    with new_database(server_url, template) as (_, url):
        yield url


@pytest.fixture
def sql(shared_url):
    with psycopg.connect(shared_url, autocommit=True) as connection:
        yield connection


def on_equator(metres):
    lon = np.degrees(np.asarray(metres, float) / EARTH_RADIUS_M)
    return lon, 0 * lon


def dbscan(sql, query, eps_m=100, min_points=2):
    return sql.execute(
        "SELECT * FROM trajseg.dbscan(%s, %s::float8, %s::integer) ORDER BY id", [query, eps_m, min_points]
    ).fetchall()


def assert_equals_scikit_learn(sql, lon, lat, eps_m, min_points):
    clusters, core = cluster_in_database(sql, "dbscan", lon, lat, eps_m, min_points)
    peer = DBSCAN(eps_m / EARTH_RADIUS_M, min_samples=min_points, metric="haversine")
    peer.fit(np.radians(np.column_stack([lat, lon])))
    assert np.array_equal(np.flatnonzero(core), peer.core_sample_indices_)
    assert np.array_equal(clusters[core], peer.labels_[core] + 1)
    assert np.array_equal(clusters == NOISE, peer.labels_ == -1)


@pytest.mark.parametrize("seed", range(2 * len(CENTRES)))
def test_cores_their_partition_and_noise_equal_scikit_learn(sql, seed):
    assert_equals_scikit_learn(sql, *random_case(seed))


@pytest.mark.parametrize(
    ("name", "step", "eps_m", "min_points"),
    [("seals", 40, 1500, 5), ("pots", 1, 50, 10), ("terns", 80, 60, 4)],
)
def test_real_tracks_cluster_as_in_scikit_learn(sql, name, step, eps_m, min_points):
    fixes, _ = labelled_set(name)
    assert_equals_scikit_learn(sql, fixes.lon[::step], fixes.lat[::step], eps_m, min_points)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(100, 100 + 3 * len(CENTRES)))
def test_every_point_is_where_brute_force_puts_it(sql, method, seed):
    case = random_case(seed)
    assert np.array_equal(cluster_in_database(sql, method, *case), brute_force(*case, method))


@pytest.mark.parametrize("eps_m", [900_000, 2_000_000, 30_000_000])
def test_the_whole_globe_with_both_poles(sql, eps_m):
    rng = np.random.default_rng(0)
    lon = np.r_[0, 50, 0, 180, -180, 359, rng.uniform(-180, 180, 500)]
    lat = np.r_[90, 90, -90, 0, 0, 0, np.degrees(np.arcsin(rng.uniform(-1, 1, 500)))]
    found = cluster_in_database(sql, "dbscan", lon, lat, eps_m, 4)
    assert np.array_equal(found, brute_force(lon, lat, eps_m, 4, "dbscan"))


@pytest.mark.parametrize(("radius_m", "n_clusters"), [(50.2, 2), (50.004, 1)])
def test_a_dense_ring_joins_its_centre_only_if_some_pair_is_near(sql, radius_m, n_clusters):
    angle, centre = np.linspace(0, 2 * np.pi, 8000), np.r_[np.zeros(999), 0.01]
    east, north = np.r_[centre, radius_m * np.cos(angle)], np.r_[0 * centre, radius_m * np.sin(angle)]
    clusters, _ = cluster_in_database(sql, "dbscan", *around((180, 40), east, north), 50, 5)
    assert len(set(clusters)) == n_clusters


def test_a_shared_border_point_joins_clusters_only_in_djcluster(sql):
    points = on_equator([0, 10, 20, 45, 70, 80, 90])
    assert cluster_in_database(sql, "dbscan", *points, 26, 4)[0].tolist() == [1, 1, 1, 1, 2, 2, 2]
    assert cluster_in_database(sql, "djcluster", *points, 26, 4)[0].tolist() == [1] * 7


def test_points_exactly_eps_apart_are_neighbours(sql):
    clusters, _ = cluster_in_database(sql, "dbscan", *on_equator(19_000_000 + 10 * np.arange(50)), 10, 3)
    assert set(clusters) == {1}


@pytest.mark.parametrize("geom", ["geom", "ST_Transform(geom, 3857)", "geom::geography", "ST_Force4D(geom)"])
def test_eps_is_in_metres_whatever_the_srid(sql, geom):
    query = f"""SELECT id, {geom} AS geom FROM (VALUES (1, 10, 60), (2, 10.0015, 60), (3, 10, 60.0015))
        AS _ (id, lon, lat), ST_Point(lon, lat, 4326) AS geom;"""
    assert dbscan(sql, query) == [(1, 1, True), (2, 1, True), (3, None, False)]


def test_a_dense_disc_is_one_cluster_without_comparing_its_pairs(sql):
    rng = np.random.default_rng(0)
    radius, angle = 5 * np.sqrt(rng.random(50_000)), rng.uniform(0, 2 * np.pi, 50_000)
    sql.execute("SET statement_timeout = '1min'")
    clusters, core = cluster_in_database(
        sql, "dbscan", *around((0, 0), radius * np.cos(angle), radius * np.sin(angle)), 50, 5
    )
    assert set(clusters) == {1} and core.all()


def test_st_dwithin_on_the_gist_index_serves_lone_points(sql):
    lon, lat = np.random.default_rng(0).uniform(-50, 50, (2, 20_000))
    with index_probes(sql, "trajseg_tiles_geom") as probes:
        _, core = cluster_in_database(sql, "dbscan", lon, lat, 50, 5)
    assert not core.any()
    assert len(lon) / 200 < sum(probes) < len(lon) / 20  # one for each tile

    # They have no other way to their neighbours: when ST_DWithin finds no tile, a pair is no cluster.
    pair = (*on_equator([0, 10]), 50, 2)
    assert cluster_in_database(sql, "dbscan", *pair)[1].all()
    with sql.transaction(force_rollback=True):
        sql.execute(
            """CREATE FUNCTION trajseg_data.ST_DWithin(geometry, geometry, float8) RETURNS boolean
            LANGUAGE sql RETURN false"""
        )
        assert not cluster_in_database(sql, "dbscan", *pair)[1].any()


@pytest.mark.parametrize("centre", [(10, 50), (180, 0)])
@pytest.mark.parametrize(("bridge_m", "n_clusters"), [(50.4, 2), (49.9, 1)])
def test_long_chains_just_out_of_reach_join_only_through_a_near_pair(sql, centre, bridge_m, n_clusters):
    east = np.r_[np.linspace(-400, 400, 1500), np.linspace(-400, 400, 1500), 123]
    north = np.r_[np.zeros(1500), np.full(1500, 50.5), bridge_m]
    case = (*around(centre, east, north + east / 50), 50, 5)
    found = cluster_in_database(sql, "dbscan", *case)
    assert np.array_equal(found, brute_force(*case, "dbscan"))
    assert len(set(found[0])) == n_clusters


def test_points_without_a_position_are_noise_and_no_rows_give_none(sql):
    query = """SELECT * FROM (VALUES (1, NULL), (2, 'POINT EMPTY'), (3, 'SRID=4326;POLYGON EMPTY'),
        (4, 'SRID=4326;POINT(1 1)'::geometry)) AS _ (id, geom)"""
    assert dbscan(sql, query, min_points=1) == [
        (1, None, False),
        (2, None, False),
        (3, None, False),
        (4, 1, True),
    ]
    assert dbscan(sql, f"{query} WHERE id = 1") == [(1, None, False)]
    assert dbscan(sql, f"{query} WHERE false -- nothing") == []


@pytest.mark.parametrize(
    ("query", "eps_m", "min_points", "message"),
    [
        (
            "SELECT 7 AS id, ST_Point(x, 0, 4326) AS geom FROM generate_series(1, 2) x",
            1,
            1,
            "id 7 is repeated",
        ),
        ("SELECT NULL AS id, ST_Point(0, 0, 4326) AS geom", 1, 1, "NULL id"),
        ("SELECT 1 AS id, ST_Point(0, 0) AS geom", 1, 1, "no SRID"),
        ("SELECT 1 AS id, ST_Point(500000, 6e6, 4326) AS geom", 1, 1, "is its SRID right"),
        ("SELECT 1 AS id, ST_Point('NaN', 0, 4326) AS geom", 1, 1, "no longitude and latitude"),
        ("SELECT 1 AS id, ST_MakeEnvelope(0, 0, 1, 1, 4326) AS geom", 1, 1, "not a POLYGON"),
        ("SELECT 1 AS id", 1, 1, 'column "geom" does not exist'),
        (None, 1, 1, "query is empty"),
        *[("SELECT 1 AS id, NULL::geometry AS geom", eps, 1, "eps must be") for eps in (0, -1, None, "NaN")],
        *[("SELECT 1 AS id, NULL::geometry AS geom", 1, n, "min_points must be") for n in (0, None)],
    ],
)
def test_bad_input_is_refused_with_its_cause(sql, query, eps_m, min_points, message):
    with pytest.raises(psycopg.Error, match=message):
        dbscan(sql, query, eps_m, min_points)


def test_calls_nest_and_repeat_within_a_statement_and_leave_nothing_behind(sql):
    cluster_in_database(sql, "dbscan", *on_equator([0, 10, 20, 100]), 15, 2)
    inner = "SELECT id, geom FROM given JOIN trajseg.djcluster('TABLE given', 15, 2) USING (id) WHERE is_core"
    counts = sql.execute(
        """SELECT count(DISTINCT cluster) FROM unnest('{5, 15}'::float8[]) AS eps, trajseg.dbscan(%s, eps, 1)
           GROUP BY eps ORDER BY eps""",
        [inner],
    )
    assert counts.fetchall() == [(3,), (1,)]
    assert not sql.execute("SELECT FROM pg_class WHERE relnamespace = pg_my_temp_schema()").fetchall()


def test_the_query_runs_with_the_callers_search_path_and_rights(sql):
    with sql.transaction(force_rollback=True):
        sql.execute(
            "CREATE SCHEMA own; CREATE TABLE own.sightings AS SELECT 1 AS id, ST_Point(0, 0, 4326) AS geom"
        )
        sql.execute("SET LOCAL search_path = own")
        assert dbscan(sql, "TABLE sightings", min_points=1) == [(1, 1, True)]
        sql.execute("GRANT USAGE ON SCHEMA own, trajseg, trajseg_data TO pg_monitor")
        sql.execute("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA trajseg, trajseg_data TO pg_monitor")
        sql.execute("SET LOCAL ROLE pg_monitor")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="sightings"):
            dbscan(sql, "TABLE sightings")


def test_a_long_run_can_be_cancelled(sql):
    slow = (
        "SELECT id, ST_Point(random() / 20, random() / 20, 4326) AS geom FROM generate_series(1, 100000) id"
    )
    threading.Timer(0.5, sql.cancel).start()
    with pytest.raises(psycopg.errors.QueryCanceled):
        dbscan(sql, slow, 1000, 12_000)
    assert dbscan(sql, "SELECT 1 AS id, ST_Point(0, 0, 4326) AS geom") == [(1, None, False)]
