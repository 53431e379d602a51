"""However the data changes, places end up as a run from scratch would find them."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.cluster_oracle import CENTRES, NOISE, around, brute_force, index_probes
from tests.tracks import add_fixes, add_line, add_simulated, at_minutes
from trajseg_db.core.simulation import simulate
from trajseg_db.db.connection import connect
from trajseg_db.db.wire import timestamps
from trajseg_db.operations.places import find_places, refresh_places
from trajseg_db.operations.refresh import refresh

EPS_M = 30


def delete_fixes(db, dataset, trajectory, times):
    db.rows(
        """SELECT trajseg.delete_points(%(dataset)s, %(name)s, time, time + '1 second')
        FROM unnest(%(times)s) AS time""",
        dataset=dataset,
        name=trajectory,
        times=timestamps(times),
    )


def snapshot(db):
    return (
        db.rows("SELECT *, geom::text FROM trajseg.places ORDER BY id"),
        db.rows("SELECT id, round(area_m2) FROM trajseg.place_areas ORDER BY id"),
        db.rows("SELECT *, geom::text FROM trajseg.visits ORDER BY id"),
        db.rows("SELECT * FROM trajseg_data.place_points ORDER BY trajectory_id, time"),
    )


def assert_a_rebuild_changes_nothing(db, dataset, **options):
    updated = snapshot(db)
    db.rows("DELETE FROM trajseg_data.visits")
    find_places(db, dataset, rebuild=True, **options)
    rebuilt = snapshot(db)
    for visit in (*updated[2], *rebuilt[2]):
        del visit["id"]
    for visits in (updated[2], rebuilt[2]):
        visits.sort(key=lambda visit: (visit["trajectory"], visit["arrived_at"]))
    assert updated == rebuilt


def assert_each_cell_has_points_and_a_box_around_them(db):
    assert not db.rows(
        """SELECT cell FROM trajseg_data.place_points FULL JOIN trajseg_data.place_cells USING (scope, cell)
        WHERE (ST_Distance(geom, trajseg_data.index_geom(scope, box(point(x, y)))) = 0) IS NOT TRUE"""
    )


def assert_clusters_are_those_of_brute_force(db, min_points, method):
    rows = db.rows(
        """SELECT scope, degrees(x) AS lon, trajseg_data.latitude_at(y) AS lat, place_id, is_core
        FROM trajseg_data.place_points ORDER BY scope, trajectory_id, time"""
    )
    for _, points in itertools.groupby(rows, lambda row: row["scope"]):
        _, lon, lat, places, core = zip(*(point.values() for point in points), strict=True)
        clusters, true_core = brute_force(np.array(lon), np.array(lat), EPS_M, min_points, method)
        assert list(core) == true_core.tolist()
        pairs = set(zip(places, clusters, strict=True))
        assert len(pairs) == len(set(places)) == len(set(clusters))
        assert all((place is None) == (cluster == NOISE) for place, cluster in pairs)


def play_random_changes(db, seed, rounds, width_eps=None):
    """Two wanderers whose fixes come and go a few at a time, at a density where clusters merge and split."""
    rng = np.random.default_rng(seed)
    options = {
        "method": ("dbscan", "djcluster")[seed % 2],
        "source": ("all", "all", "slow")[seed % 3],
        "min_points": (4, 1, 3, 6, 2)[seed % 5],
        "shared": seed % 7 < 2,
        "eps_m": EPS_M,
    }
    n = 800
    width = EPS_M * (width_eps or rng.choice([12, 18, 26]))
    offsets = (np.cumsum(rng.normal(0, EPS_M, (n, 2)), axis=0) % width) - width / 2
    lon, lat = around(CENTRES[seed // 2 % len(CENTRES)], *offsets.T)
    names = np.repeat(["a", "b"], n // 2)
    time = at_minutes(np.cumsum(rng.choice([1, 20], n, p=[0.97, 0.03])))
    present = rng.random(n) < 0.8
    add_fixes(db, "d", names[present], time[present], lon[present], lat[present], max_gap="15min")
    find_places(db, "d", **options)
    for _ in range(rounds):
        come = rng.choice(np.flatnonzero(~present), rng.integers(1, 9), replace=False)
        go = rng.choice(
            np.flatnonzero(present), rng.choice([0, 1, 6, 60], p=[0.4, 0.25, 0.3, 0.05]), replace=False
        )
        present[come], present[go] = True, False
        add_fixes(db, "d", names[come], time[come], lon[come], lat[come])
        for name in "ab":
            delete_fixes(db, "d", name, time[go[names[go] == name]])
        find_places(db, "d", **options)
        assert_clusters_are_those_of_brute_force(db, options["min_points"], options["method"])
        assert_each_cell_has_points_and_a_box_around_them(db)
        assert_a_rebuild_changes_nothing(db, "d", **options)


@pytest.mark.parametrize("seed", [*range(10), 25])
def test_random_additions_and_deletions_end_as_from_scratch(db, seed):
    play_random_changes(db, seed, rounds=4)


@pytest.mark.parametrize("seed", [0, 7, 9, 12])
def test_changes_among_full_cells_end_as_from_scratch(db, seed):
    play_random_changes(db, seed, rounds=3, width_eps=7)


@pytest.mark.parametrize("options", [{}, {"shared": True}, {"label": "STAY"}, {"min_stay": "30min"}])
def test_refresh_keeps_places_as_from_scratch_when_days_are_appended(db, options):
    boats = simulate(3, 3000)
    position = np.tile(np.arange(3000), 3)
    add_simulated(db, "d", boats, position < 2500)
    refresh(db, "d")
    before = find_places(db, "d", **options)
    for first, last in itertools.pairwise([2500, 2510, 2600, 3000]):
        add_simulated(db, "d", boats, (position >= first) & (position < last))
        refresh(db, "d")
        assert not db.value("SELECT is_stale FROM trajseg.place_parameters")
        assert_a_rebuild_changes_nothing(db, "d", **options)
    after = find_places(db, "d", **options)
    assert after.n_visits > before.n_visits
    assert after.eps_m == before.eps_m


def names_by_id(db):
    return {row["id"]: row["name"] for row in db.rows("SELECT id, name FROM trajseg.places")}


def test_ids_and_names_survive_a_merge_and_a_split(db):
    options = {"source": "all", "eps_m": 26, "min_points": 3}
    add_line(db, "d", [0, 1, 2, 3, 5, 6, 7], [0, 5, 10, 20, 70, 80, 90])
    find_places(db, "d", **options)
    west, east = sorted(names_by_id(db))
    db.rows("UPDATE trajseg.places SET name = 'East' WHERE id = %(id)s", id=east)

    def bridge():
        add_line(db, "d", [4], [45])
        refresh_places(db, "d")

    def unbridge():
        delete_fixes(db, "d", "a", at_minutes([4]))
        refresh_places(db, "d")

    db.rows("UPDATE trajseg.places SET name = 'West' WHERE id = %(id)s", id=west)
    bridge()
    assert names_by_id(db) == {west: "West"}  # both are named, so the larger wins
    unbridge()
    assert names_by_id(db) == {west: "West", east: "East"}

    db.rows("UPDATE trajseg.places SET name = NULL WHERE id = %(id)s", id=west)
    bridge()
    assert names_by_id(db) == {east: "East"}  # a name outweighs size


def test_a_name_follows_a_stay_that_drifts_as_it_grows(db):
    add_line(db, "d", range(11), [0] * 11)
    find_places(db, "d", eps_m=20)
    db.rows("UPDATE trajseg.places SET name = 'Camp'")
    before = names_by_id(db)
    add_line(db, "d", range(11, 100), [90] * 89)
    refresh(db, "d")
    assert names_by_id(db) == before
    assert db.value("SELECT ST_X(geom) FROM trajseg.places") > 0.0007


def test_a_name_survives_another_source_method_or_scope(db):
    add_line(db, "d", range(60), [0] * 30 + [1000] * 30)
    find_places(db, "d")
    db.rows("UPDATE trajseg.places SET name = 'Home' WHERE ST_X(geom) < 0.001")
    first = names_by_id(db)
    for options in ({"source": "all"}, {"method": "djcluster", "eps_m": 20}, {"shared": True}, {}):
        find_places(db, "d", **options)
        assert names_by_id(db) == first
        assert_each_cell_has_points_and_a_box_around_them(db)


def test_an_update_reads_little_of_what_it_does_not_touch(db):
    def rows_read():
        return db.value(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'place_points'"
        )

    metres = np.random.default_rng(0).normal(0, 3, 20_020)
    add_line(db, "d", range(20_000), metres[:20_000])
    find_places(db, "d", source="all", eps_m=50)
    add_line(db, "d", range(20_000, 20_020), metres[20_000:])
    with db.transaction():
        before = rows_read()
        refresh_places(db, "d")
        assert rows_read() - before < 1000
    assert db.rows("SELECT n_points, n_visits FROM trajseg.places") == [{"n_points": 20_020, "n_visits": 1}]


def test_an_update_finds_stored_neighbours_by_st_dwithin_on_the_gist_index(db):
    add_line(db, "d", range(100), 1000 * np.arange(100))
    assert find_places(db, "d", source="all", eps_m=50, min_points=2).n_places == 0
    add_line(db, "d", [100], [99_040])
    with index_probes(db.driver, "place_cells_geom_idx") as probes:
        refresh_places(db, "d")
    assert 0 < sum(probes) < 10
    assert db.rows("SELECT n_points FROM trajseg.places") == [{"n_points": 2}]


def test_an_interrupted_update_loses_nothing_and_concurrent_ones_agree(db, db_url):
    add_line(db, "d", range(10), [0] * 10)
    find_places(db, "d", source="all")
    add_line(db, "d", range(10, 20), [500] * 10)
    with closing(connect(db_url)) as killed:
        killed.rows("BEGIN")
        refresh_places(killed, "d")
    assert len(names_by_id(db)) == 1

    def update(_):
        with closing(connect(db_url)) as connection:
            refresh_places(connection, "d")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(update, range(3)))
    assert [row["n_points"] for row in db.rows("SELECT n_points FROM trajseg.places")] == [10, 10]
    assert_a_rebuild_changes_nothing(db, "d", source="all")
