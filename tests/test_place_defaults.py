"""With no options, places are sites that one could walk to, whatever the devices and the order of loads."""

import re

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from tests.cluster_oracle import CENTRES, around
from tests.real_data import data_file
from tests.test_place_updates import assert_a_rebuild_changes_nothing, delete_fixes
from tests.test_places import allow_any_speed, column
from tests.tracks import add_fixes, add_line, at_minutes
from trajseg_db.core.sphere import distance_m
from trajseg_db.operations.places import find_places
from trajseg_db.operations.refresh import refresh

DAY = 1440


def add_rests(db, east, north, hours, first_day=0, centre=(0, 0), name="a"):
    """One stay a day, of 13 fixes. A fix far away follows each, so that no night is spent there."""
    days = DAY * (first_day + np.arange(len(east)))
    minutes = days[:, None] + np.outer(hours, np.r_[np.linspace(0, 60, 13), 0]) + np.r_[[0] * 13, 1300]
    lon, lat = around(centre, np.add.outer(east, np.r_[[0] * 13, 9000]).ravel(), np.repeat(north, 14))
    add_fixes(db, "d", [name] * len(lon), at_minutes(minutes.ravel()), lon, lat)
    allow_any_speed(db)
    return at_minutes(minutes)


def commute(days, noise_m=0, step=1):
    minutes = np.arange(0, days * DAY, step)
    metres = np.interp(minutes % DAY, [480, 510, 1020, 1050], [0, 30_000, 30_000, 0])
    return minutes, metres + np.random.default_rng(0).normal(0, noise_m, len(minutes))


def test_brief_stays_do_not_chain_two_dens_unless_dbscan_is_asked_for(db):
    add_rests(db, [0, 80, 170, 260, 350, 430], [0] * 6, [8, 0.5, 0.6, 0.4, 0.7, 9])
    find_places(db, "d")
    assert column(db, "SELECT width_m FROM trajseg.places ORDER BY first_seen") == [80, 90, 80]
    for options in ({"method": "dbscan"}, {"method": "djcluster"}, {"eps_m": 100}, {"min_points": 1}):
        find_places(db, "d", **options)
        find_places(db, "d", rebuild=True)
        assert column(db, "SELECT width_m FROM trajseg.places") == [430]


@pytest.mark.parametrize("shared", [False, True])
def test_a_long_quay_and_a_home_with_scattered_stays_are_each_one_place(db, shared):
    rng = np.random.default_rng(0)
    add_rests(db, rng.uniform(0, 600, 50), rng.normal(0, 15, 50), rng.uniform(1, 12, 50), name="boat")
    add_rests(db, *rng.normal(5000, 30, (2, 50)), rng.choice([0.3, 1, 10], 50), name="phone")
    find_places(db, "d", shared=shared)
    assert column(db, "SELECT n_points FROM trajseg.places") == [50, 50]


def assert_places_are_those_of_plain_anchors(db):
    rows = db.rows(
        """SELECT degrees(x), trajseg_data.latitude_at(y), date_part('epoch', until - time), place_id
        FROM trajseg_data.place_points ORDER BY until - time DESC"""
    )
    lon, lat, seconds, places = map(np.array, zip(*(row.values() for row in rows), strict=True))
    metres = distance_m(lon[:, None], lat[:, None], lon, lat)
    anchors = []
    for stay in range(len(rows)):
        if seconds[stay] >= 4 * 3600 or not (metres[stay, anchors] <= 100).any():
            anchors.append(stay)
    clusters = connected_components(metres[anchors][:, anchors] <= 100)[1][metres[:, anchors].argmin(axis=1)]
    assert len(set(zip(places, clusters, strict=True))) == len(set(places)) == len(set(clusters))


@pytest.mark.parametrize("centre", CENTRES[:3])
def test_anchors_follow_stays_that_come_and_go(db, centre):
    rng = np.random.default_rng(0)
    times = add_rests(db, *rng.uniform(-600, 600, (2, 150)), rng.uniform(0.3, 5, 150), centre=centre)
    find_places(db, "d")
    for day in range(150, 158, 2):
        add_rests(db, *rng.uniform(-600, 600, (2, 2)), rng.uniform(2, 5, 2), day, centre)
        delete_fixes(db, "d", "a", times[rng.integers(150), :13])
        refresh(db, "d")
        assert_places_are_those_of_plain_anchors(db)
    assert_a_rebuild_changes_nothing(db, "d")


@pytest.mark.parametrize("source", ["stays", "slow"])
def test_parameters_from_a_few_fixes_are_chosen_again_and_names_survive(db, source):
    add_line(db, "d", [-3 * 720, -2 * 720, -720], [0, 0, 0])
    find_places(db, "d", source=source, min_points=1 if source == "slow" else None)
    refresh(db, "d")
    db.rows("UPDATE trajseg.places SET name = 'Home'")
    home = db.row("SELECT id, name FROM trajseg.places")

    add_line(db, "d", *commute(14, noise_m=5))
    refresh(db, "d")
    assert db.rows("SELECT id, name FROM trajseg.places ORDER BY first_seen")[:1] == [home]
    results = """SELECT n_visits, n_points, time_spent, eps_m, knee_m
        FROM trajseg.places, trajseg.place_parameters ORDER BY first_seen"""
    refreshed = db.rows(results)
    assert [place["n_visits"] for place in refreshed] == [15, 14] or source == "slow"
    find_places(db, "d", rechoose=True)
    assert db.rows(results) == refreshed


def test_a_noisy_tag_and_a_collar_each_get_the_places_that_they_would_alone(db, cli):
    add_rests(db, [0, 250, 5, 255], [0] * 4, [8] * 4, name="collar")
    find_places(db, "d")
    add_line(db, "d", *commute(14, noise_m=400, step=10), name="tag")
    refresh(db, "d")
    assert db.rows("SELECT subject, count(*) FROM trajseg.places GROUP BY 1 ORDER BY 1") == [
        {"subject": "collar", "count": 2},
        {"subject": "tag", "count": 2},
    ]
    assert "noisier fixes have an eps of up to" in cli("places", "d").out
    assert_a_rebuild_changes_nothing(db, "d")


def test_a_subject_that_changes_its_device_gets_another_eps_though_the_dataset_has_hardly_grown(db):
    add_line(db, "d", *commute(4), name="van")
    minutes, metres = commute(14, noise_m=400, step=10)
    add_line(db, "d", range(-30, 0), [0] * 30, name="tag")
    assert find_places(db, "d").max_eps_m == 100
    add_line(db, "d", minutes, metres, name="tag")
    refresh(db, "d")
    assert db.value("SELECT max_eps_m FROM trajseg.place_parameters") >= 800
    assert db.value("SELECT count(*) FROM trajseg.places") == 4
    assert_a_rebuild_changes_nothing(db, "d")


def test_the_fishers_resting_sites_are_revisited_and_not_chained_together(db, cli):
    cli("import", data_file("formats/movebank_fishers.csv.gz"), "--dataset", "fishers")
    widths = [int(width) for width in re.findall(r" (\d+) m +-73", cli("places", "fishers").out)]
    assert len(widths) == 10 and np.median(widths) < 200
    sizes = db.row(
        """SELECT count(DISTINCT subject) FILTER (WHERE n_visits >= 3) AS returning, max(width_m) AS widest_m
        FROM trajseg.places"""
    )
    assert sizes["returning"] == 8 and sizes["widest_m"] < 350
