import numpy as np
import pytest

from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.core.tracks import make_fixes


def flagged(x, step_s, y=None):
    y = np.zeros(len(x)) if y is None else y
    time = np.arange(len(x)) * step_s * 1_000_000
    fixes = make_fixes(time, np.degrees(np.asarray(x) / EARTH_RADIUS_M), np.degrees(y / EARTH_RADIUS_M))
    return np.flatnonzero(fixes.is_outlier).tolist()


@pytest.mark.parametrize(
    ("speed", "step_s", "jump_m"),
    [(1.4, 1, 60), (1.4, 10, 300), (1.4, 60, 1500), (8, 60, 10_000), (250, 10, 10_000), (250, 60, 100_000)],
)
@pytest.mark.parametrize("spikes", [[], [40], [40, 41, 42], [40, 42]])
def test_the_default_rule_flags_the_spikes_of_a_walker_and_an_aircraft_alike(speed, step_s, jump_m, spikes):
    y = np.random.default_rng(0).normal(0, 0.1 * speed * step_s, 100)
    y[spikes] += jump_m * len(spikes)
    assert flagged(np.arange(100) * speed * step_s, step_s, y) == spikes


def test_a_first_or_last_fix_is_flagged_only_if_no_car_could_have_got_there():
    assert flagged([50_000] + [0] * 100 + [50_000], 60) == [0, 101]
    assert flagged([1500] + [0] * 100 + [1500], 60) == []


def test_real_trips_of_a_track_that_mostly_stands_still_are_not_flagged():
    assert flagged([0] * 100 + [12_000, 12_000] + [0] * 100, 600) == []
    flight = [*range(0, 150_000, 15_000), *range(150_000, 0, -15_000)]
    assert flagged([0] * 300 + flight + [0] * 300, 60) == []


@pytest.mark.parametrize(
    ("away_km", "hours_out", "hours_back", "is_flagged"),
    [
        ([400], 36, 1, True),  # the way back is impossible
        ([400, 401], 1, 36, True),
        ([4000], 1500, 60, True),  # no car keeps that up
        ([400], 36, 6, False),  # a drive
        ([4000], 1500, 1500, False),  # a migration
        ([4000, 4001], 1500, 60, False),  # a visit
        ([4000] * 4, 8, 8, False),
    ],
)
def test_a_far_fix_after_a_silence_is_flagged_if_either_step_is_impossible(
    away_km, hours_out, hours_back, is_flagged
):
    km = np.array([0, 1] * 25 + away_km + [0, 1] * 25)
    hours = np.ones(len(km), np.int64)
    hours[50], hours[-50] = hours_out, hours_back
    fixes = make_fixes(hours.cumsum() * 3600 * 10**6, np.degrees(km * 1000 / EARTH_RADIUS_M), 0.0 * km)
    assert np.array_equal(fixes.is_outlier, (km > 1) & is_flagged)
