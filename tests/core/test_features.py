"""Features and lines on the sphere, against pyproj and shapely."""

import numpy as np
import pyproj
import pytest
import shapely

from trajseg_db.core.arrays import search_pairs
from trajseg_db.core.features import motion, point_features, segment_features
from trajseg_db.core.lines import make_lines
from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.core.tracks import make_fixes

SPHERE = pyproj.Geod(a=EARTH_RADIUS_M, b=EARTH_RADIUS_M)
MINUTE = 60_000_000


@pytest.mark.parametrize(("lon", "lat", "spread"), [(10, 50, 0.001), (180, -20, 1), (0, 89.9, 0.02)])
def test_motion_agrees_with_pyproj(lon, lat, spread):
    random = np.random.default_rng(0)
    lons = (lon + random.normal(0, spread if lat < 80 else 100, 200) + 180) % 360 - 180
    lats = lat + random.normal(0, spread, 200)
    time = random.integers(MINUTE // 2, MINUTE, 200).cumsum()
    leaving, back, metres = SPHERE.inv(lons[:-1], lats[:-1], lons[1:], lats[1:])
    found = motion(make_fixes(time, lons, lats, max_speed_mps=1e6))
    assert found.step[1:] == pytest.approx(metres, rel=1e-7)
    assert found.speed[1:] == pytest.approx(metres / np.diff(time) * 1e6, rel=1e-7)
    assert found.turn[1:-1] == pytest.approx(np.abs((leaving[1:] - back[:-1]) % 360 - 180), abs=1e-3)


def test_standing_still_has_no_heading():
    lon, lat = np.array([0, 1, 1, 1]) / 1000, np.array([0, 0, 0, 1]) / 1000
    assert np.isnan(motion(make_fixes(np.arange(4) * MINUTE, lon, lat)).turn).all()


def test_segment_features_pass_over_missing_values():
    depth = np.array([1, np.nan, 5, np.nan])
    fixes = make_fixes(np.arange(4) * MINUTE, np.arange(4.0) / 100, np.zeros(4), columns={"depth": depth})
    found = segment_features(fixes, point_features(fixes, ["depth"]), np.array([0, 3]), np.array([3, 4]))
    first = {name: values[0] for name, values in found.items()}
    expected = {"mean_depth": 3, "min_depth": 1, "max_depth": 5, "displacement": 2223.9, "elapsed": 120}
    assert first == pytest.approx(expected, rel=1e-4)
    assert np.isnan(found["mean_depth"][1])


@pytest.mark.parametrize("seed", range(5))
def test_lines_hold_their_fixes_and_never_cross_the_map(seed):
    random = np.random.default_rng(seed)
    lon, lat = (random.normal(180, 2, 300) + 180) % 360 - 180, random.normal(0, 5, 300)
    start = random.integers(290, size=40)
    end = start + random.integers(6, size=40)
    wkb, bounds = make_lines(lon, lat, start, end)
    for first, after, low, high in zip(start, end, bounds, bounds[1:], strict=False):
        assert (low == high) == (first == after)
        if low < high:
            line = shapely.from_wkb(wkb[low:high])
            assert all(part.bounds[2] - part.bounds[0] < 20 for part in line.geoms)
            assert line.is_valid
            inner = [x for x in shapely.get_coordinates(line)[:, 0] if abs(x) < 180]
            assert inner == list(lon[first:after]) * (3 if after - first == 1 else 1)


def test_search_pairs_agrees_with_counting():
    random = np.random.default_rng(0)
    rows, wanted = sorted(map(tuple, random.integers(9, size=(60, 2)))), random.integers(-1, 11, size=(99, 2))
    expected = [sum(row < tuple(pair) for row in rows) for pair in wanted]
    assert search_pairs(*np.array(rows).T, *wanted.T).tolist() == expected
