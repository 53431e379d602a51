import numpy as np
import pytest

from tests.real_data import labelled_set
from trajseg_db.core import methods
from trajseg_db.core.segmenter import Training
from trajseg_db.core.sphere import EARTH_RADIUS_M, distance_m
from trajseg_db.core.tracks import make_fixes

MINUTE = 60_000_000
DEGREE_M = np.radians(EARTH_RADIUS_M)


def along_equator(minutes, metres, **options):
    time = (np.array(minutes, float) * MINUTE).astype(np.int64)
    return make_fixes(time, np.array(metres, float) / DEGREE_M, np.zeros(len(time)), **options)


def cut(fixes, **settings):
    return methods.fit("spd", Training(fixes.without_examples()), settings).segment(fixes)


def stays(fixes, **settings):
    found = cut(fixes, **settings)
    assert found.end[:-1].tolist() == found.start[1:].tolist()
    assert (found.end - found.start).sum() == len(fixes)
    assert ((found.start <= found.landmark) & (found.landmark < found.end)).all()
    return list(zip(found.start[found.is_stay].tolist(), found.end[found.is_stay].tolist(), strict=True))


@pytest.mark.parametrize(
    ("minutes", "metres", "radius", "expected"),
    [
        pytest.param(range(13), [0, 1000] + [2000] * 11, 50, [(2, 12)], id="last stay"),
        pytest.param([*range(7), 20], [0] * 7 + [1000], 50, [(0, 6)], id="travel after a stay"),
        pytest.param([0, 1, 10], [0, 0, 1000], 50, [], id="too short"),
        pytest.param([0, 2e6, 2e6 + 1], [0, 10, 1000], 50, [], id="years of gap"),
        pytest.param(range(3), [0, 1000, 2000], 50, [], id="nothing stops"),
        pytest.param([0], [0], 50, [], id="one fix"),
        pytest.param([], [], 50, [], id="no fix"),
        pytest.param(range(10), [0] + [40] * 4 + [60] * 4 + [1000], 25, [(1, 8)], id="failed anchor"),
        pytest.param(range(10), [0] + [40] * 4 + [60] * 4 + [1000], 50, [(1, 8)], id="short first run"),
        pytest.param(range(11), [0] * 5 + [100_000] + [0] * 5, 50, [(0, 10)], id="spike"),
        pytest.param(range(6), [0] + [50] * 5, 50, [(0, 5)], id="limits are inclusive"),
        pytest.param(range(12), [0] * 6 + [80] * 6, 50, [(0, 5), (6, 11)], id="neighbouring stays"),
    ],
)
def test_known_cases_give_the_right_stays(minutes, metres, radius, expected):
    fixes = along_equator(minutes, metres, max_gap=15 * MINUTE, max_speed_mps=50).without_outliers()
    found = stays(fixes, radius_m=radius, min_duration="5min")
    assert [(fixes.time[a] / MINUTE, fixes.time[b - 1] / MINUTE) for a, b in found] == expected


@pytest.mark.parametrize(("step_m", "step_min"), [(30, 0.5), (3000, 60)])
def test_steady_travel_is_no_stay_by_default(step_m, step_min):
    assert stays(along_equator(np.arange(51) * step_min, np.arange(51) * step_m)) == []


@pytest.mark.parametrize(
    ("hours", "max_gap", "count"), [(8, None, 1), (25, None, 2), (8, 15 * MINUTE, 2)], ids=str
)
def test_a_stay_bridges_a_day_at_most_and_no_limit_that_the_user_set(hours, max_gap, count):
    minutes = np.r_[0:30, hours * 60 + np.arange(30, 60)]
    assert len(stays(along_equator(minutes, np.zeros(60), max_gap=max_gap))) == count


def stays_by_definition(fixes, radius, duration):
    found, anchor = [], 0
    while anchor < len(fixes):
        end = anchor + 1
        while (
            end < len(fixes)
            and fixes.track[end] == fixes.track[anchor]
            and fixes.time[end] - fixes.time[end - 1] <= 1440 * MINUTE
            and distance_m(fixes.lon[anchor], fixes.lat[anchor], fixes.lon[end], fixes.lat[end]) <= radius
        ):
            end += 1
        if fixes.time[end - 1] - fixes.time[anchor] >= duration:
            found.append((anchor, end))
            anchor = end
        else:
            anchor += 1
    return found


@pytest.mark.parametrize(("lon", "lat"), [(0, 0), (180, 60), (30, -89.99)])
def test_stays_equal_the_definition_anywhere_on_earth(lon, lat):
    random = np.random.default_rng(1)
    size = 3000
    steps = random.choice([1, 2, 100, 2000], size, p=[0.7, 0.28, 0.01, 0.01])
    time = np.cumsum(steps + random.integers(steps)) * MINUTE  # silences of one length would be a schedule
    north, east = (
        np.cumsum(random.normal(0, 6, (2, size)), axis=1) + random.normal(0, 12, (2, size))
    ) / DEGREE_M
    lons = (lon + east / np.cos(np.radians(lat)) + 180) % 360 - 180
    fixes = make_fixes(time, lons, lat + north, np.arange(size) // 700)
    expected = stays_by_definition(fixes, 50, 12 * MINUTE)
    assert len(expected) > 30
    assert stays(fixes, radius_m=50, min_duration="12min") == expected
    moves = cut(fixes, radius_m=50, min_duration="12min")
    assert (fixes.stretch[moves.start] == fixes.stretch[moves.end - 1])[~moves.is_stay].all()


def test_defaults_rise_to_find_hauled_out_seals():
    fixes, labels = labelled_set("seals")
    fixes = fixes.without_outliers()
    found = cut(fixes)
    in_stay = np.repeat(found.is_stay, found.end - found.start)
    assert in_stay[fixes.known == labels.index("hauled_out")].mean() > 0.6
