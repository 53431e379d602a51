"""The faults of real devices, each with its right result under the default settings."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.dirty import score_ours
from tests.dirty_devices import DEVICES, simulate
from tests.real_data import data_file
from tests.tracks import assert_segments_tile, stored_segments
from trajseg_db import connect
from trajseg_db.core.sphere import EARTH_RADIUS_M
from trajseg_db.operations.loading.importing import Limits, import_tracks
from trajseg_db.operations.refresh import refresh

START = datetime(2024, 5, 13, tzinfo=UTC)
MINUTE, HOUR, DAY = 60, 3600, 86_400


def track(seconds, east_m, north_m=0, name="a", noise_m=0, **columns):
    """On the equator, from 10 degrees east."""
    noise = np.random.default_rng(len(seconds)).normal(0, noise_m, (2, len(seconds)))
    lon, lat = (
        np.degrees((metres + jitter) / EARTH_RADIUS_M)
        for metres, jitter in zip((east_m, north_m), noise, strict=True)
    )
    time = [START + timedelta(seconds=float(second)) for second in seconds]
    return pl.DataFrame({"trajectory": name, "time": time, "lon": 10 + lon, "lat": lat, **columns})


def commuting(seconds, **options):
    """10 km to work at 08:00 and back at 17:00, in 20 minutes each."""
    day = [8 * HOUR, 8 * HOUR + 1200, 17 * HOUR, 17 * HOUR + 1200]
    return track(seconds, np.interp(seconds % DAY, day, [0, 10_000, 10_000, 0]), **{"noise_m": 5} | options)


def run(db, *loads, dataset="d", **options):
    for load in loads:
        import_tracks(db, dataset, [load], **options)
        assert not refresh(db, dataset).failures
    assert_segments_tile(db, dataset)


def totals(db, dataset="d", trajectory=None):
    """The number of stays, of gaps, and the kilometres."""
    return tuple(
        db.row(
            """SELECT count(*) FILTER (WHERE label = 'stay') AS stays, (
                SELECT count(*) FROM trajseg_data.gaps g JOIN trajseg.trajectories t ON t.id = g.trajectory_id
                WHERE t.dataset = %(dataset)s AND t.name = coalesce(%(name)s, t.name)) AS gaps, sum(length_m) / 1000 AS km
            FROM trajseg.segments WHERE dataset = %(dataset)s AND trajectory = coalesce(%(name)s, trajectory)""",
            dataset=dataset,
            name=trajectory,
        ).values()
    )


def about(km):
    return pytest.approx(km, rel=0.03)


def verdicts(db, dataset):
    listings = (
        "SELECT trajectory, time FROM trajseg.points WHERE is_outlier AND",
        "SELECT trajectory, g.started_at, g.ended_at, g.geom FROM trajseg_data.gaps g"
        " JOIN trajseg.trajectories t ON t.id = g.trajectory_id WHERE",
        "SELECT trajectory, n_points, started_at FROM trajseg.shared_ids WHERE",
        "SELECT trajectory, max_gap, max_speed_mps FROM trajseg.trajectories WHERE",
    )
    found = [db.rows(f"{listing} dataset = '{dataset}' ORDER BY 1, 2") for listing in listings]
    return [*found, stored_segments(db, dataset)]


def test_a_first_load_at_another_rate_does_not_set_the_limits(db):
    run(db, commuting(np.arange(40) * 10), commuting(np.arange(600, 14 * DAY, 600)))
    assert totals(db) == (29, 0, about(280))


def test_a_first_load_of_three_fixes_does_not_set_the_stays(db):
    run(
        db,
        commuting(np.array([-30, -18, -6]) * HOUR, noise_m=0).with_columns(lon=10.0),
        commuting(np.arange(0, 14 * DAY, 60)),
    )
    assert totals(db)[::2] == (29, about(280))


def test_no_device_sets_the_defaults_of_another(db):
    tracks = [
        commuting(np.arange(0, 9 * DAY, 2 * HOUR), name="tag"),
        commuting(np.arange(7 * HOUR, 18 * HOUR, 10), name="van"),
        simulate("Argos").fixes,
        simulate("clean collar, 5 min").fixes,
    ]
    run(db, pl.concat(tracks, how="diagonal"))
    together = stored_segments(db, "d")
    for number, fixes in enumerate(tracks):
        run(db, fixes, dataset=str(number))
        name = fixes["trajectory"][0]
        assert stored_segments(db, str(number)) == [row for row in together if row["trajectory"] == name]
        assert totals(db, trajectory=name)[0] >= 3


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_size_of_loads_gives_what_one_load_gives(db, monkeypatch, seed):
    random = np.random.default_rng(seed)
    parts, end = [], START
    for device in random.permutation(list(DEVICES)):  # one track that changes its device again and again
        fixes = simulate(device, seed).fixes.head(random.integers(100, 900))
        pause = timedelta(seconds=int(random.choice([30, 600, 20_000])))
        parts.append(
            fixes.with_columns(pl.col("time") - fixes["time"][0] + end + pause, trajectory=pl.lit("a"))
        )
        end = parts[-1]["time"][-1]
    fixes = pl.concat(parts, how="diagonal")
    run(db, fixes, dataset="whole")

    load = random.integers(6, size=40)[np.sort(random.integers(40, size=fixes.height))]
    load[random.integers(fixes.height, size=10)] = 6
    monkeypatch.setattr("trajseg_db.db.points.PIECE_POINTS", 1500)
    run(db, *(fixes.filter(load == number) for number in random.permutation(np.unique(load))))
    expected = verdicts(db, "whole")
    assert all(expected[:2])
    assert verdicts(db, "d") == expected


def test_the_third_pause_shows_a_schedule_and_deleting_it_hides_that_again(db):
    days = [commuting(day * DAY + np.arange(6 * HOUR, 18 * HOUR, 30)) for day in range(4)]
    run(db, *days[:3])
    assert totals(db)[1] == 2
    run(db, days[3])
    assert totals(db)[1] == 0
    db.rows("SELECT trajseg.delete_points('d', since => %(last)s)", last=days[3]["time"][0])
    refresh(db, "d")
    run(db, pl.concat(days[:3]), dataset="three")
    assert verdicts(db, "d") == verdicts(db, "three")


@pytest.mark.parametrize(
    ("burst", "every_s", "by_night"), [(20, 1800, True), (600, HOUR, True), (10, 900, False)]
)
def test_bursts_are_no_gaps(db, burst, every_s, by_night):
    starts = np.delete(np.arange(0, 4 * DAY, every_s), 13)
    seconds = (starts[by_night | (starts % DAY < 14 * HOUR), None] + np.arange(burst)).ravel()
    run(db, track(seconds, np.interp(seconds, [6 * HOUR, 9 * HOUR], [0, 85_000]), noise_m=3))
    assert totals(db) == (2, 0, about(85))


@pytest.mark.parametrize(("missed_share", "delay_s"), [(0.25, 0), (0, 180)])
def test_bursts_that_fail_or_start_late_are_no_gaps(db, missed_share, delay_s):
    random = np.random.default_rng(5)
    starts = (np.arange(96) * 900 + random.integers(delay_s + 1, size=96))[random.random(96) >= missed_share]
    seconds = (starts[:, None] + np.arange(10)).ravel()
    run(db, track(seconds, 4 * seconds, noise_m=5))
    assert totals(db)[:2] == (0, 0)


@pytest.mark.parametrize("n_fixes", [2, 4, 10])
def test_the_hours_between_brief_sightings_are_gaps(db, n_fixes):
    starts = np.random.default_rng(2).integers(5 * HOUR, 40 * HOUR, 30).cumsum()
    seconds = (starts[:, None] + np.arange(n_fixes) * MINUTE).ravel()
    run(db, track(seconds, seconds))
    assert totals(db)[1] == 29


@pytest.mark.parametrize(
    ("step_h", "silence_h", "n_gaps"), [(2, 18, 1), (2, 6, 0), (1 / 6, 3, 1), (6, 48, 1)]
)
def test_a_long_silence_in_regular_pings_is_a_gap(db, step_h, silence_h, n_gaps):
    hours = np.arange(60) * step_h + (np.arange(60) >= 30) * (silence_h - step_h)
    run(db, track(hours * HOUR, hours * 5000))
    assert totals(db)[1] == n_gaps


@pytest.mark.parametrize("errand", [[1200, 2400, 1200], [600, 1200, 1200, 1200, 600], [400, 800, 400]])
def test_a_real_errand_is_no_spike(db, errand):
    east = np.array([0] * 1200 + errand + [0] * 100)
    run(db, track(np.arange(len(east)) * MINUTE, east, noise_m=4))
    assert totals(db) == (2, 0, about(2 * max(errand) / 1000))
    assert not verdicts(db, "d")[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("two_devices", (3, 0, about(24))),
        ("indoor_jitter", (3, 0, about(24))),
        ("silent_when_still", (5, 5, about(72))),
        ("bursts", (2, 0, about(85))),
    ],
)
def test_the_tracks_that_once_went_wrong(db, name, expected):
    fixes = pl.read_csv(data_file(f"faults/tracks/{name}.csv"))
    run(db, fixes)
    run(db, fixes.drop("accuracy", strict=False), dataset="bare")
    assert totals(db) == totals(db, "bare") == expected


@pytest.mark.parametrize("other_step_s", [180, 170, 60, 900])
def test_two_vessels_under_one_id_are_reported_and_never_joined(cli, db, tmp_path, other_step_s):
    one, other = np.arange(0, DAY, 180), np.arange(7, DAY, other_step_s)
    fixes = pl.concat([track(one, 6 * one, noise_m=4), track(other, 300_000 - 4 * other, 800_000, noise_m=4)])
    pl.concat([fixes, commuting(one, name="clean")]).write_csv(tmp_path / "d.csv")
    assert "a second device seems to share the id: a" in cli("import", tmp_path / "d.csv").out
    refresh(db, "d")
    assert db.value("SELECT array_agg(trajectory) FROM trajseg.shared_ids") == ["a"]
    assert db.value("SELECT max(ST_YMax(geom) - ST_YMin(geom)) FROM trajseg.segments") < 0.01
    assert totals(db, trajectory="a")[2] in (about(6 * 86.4), about(4 * 86.4))
    assert totals(db, trajectory="clean") == (3, 0, about(20))


def test_one_shared_id_leaves_the_rest_of_a_fleet_alone(db):
    run(db, data_file("faults/tracks/shared_id.csv"))
    [shared] = db.value("SELECT array_agg(trajectory) FROM trajseg.shared_ids")
    for name in db.value("SELECT array_agg(name) FROM trajseg.trajectories"):
        assert totals(db, trajectory=name) == ((0, 0, about(144)) if name == shared else (2, 0, about(151)))


def test_a_position_that_is_repeated_in_a_tunnel_is_no_stay(db):
    seconds = np.arange(0, 2 * HOUR, 10)
    run(db, track(seconds, 20 * np.where((seconds > 1800) & (seconds < 3000), 1800, seconds)))
    assert totals(db) == (0, 0, about(144))


def test_sources_that_take_long_turns_are_not_joined(db):
    run(db, track(np.arange(600) * 10, np.arange(600) // 30 % 2 * 50_000, noise_m=5))
    assert totals(db)[1:] == (19, pytest.approx(0, abs=0.5))


@pytest.mark.parametrize("step_s", [1, 10, 60])
def test_a_poor_receiver_has_noise_and_no_second_source(db, step_s):
    run(db, track(np.arange(2000) * step_s, 0, noise_m=60))
    outliers, _, shared, *_ = verdicts(db, "d")
    assert (totals(db)[:2], shared) == ((1, 0), [])
    assert len(outliers) < 20


def test_fixes_that_are_stated_to_be_poor_are_no_second_source(db):
    random = np.random.default_rng(5)
    accuracy = np.where(random.random(1000) < 0.3, 600, 10)
    run(db, track(np.arange(1000) * MINUTE, *random.normal(0, accuracy / 1.5, (2, 1000)), accuracy=accuracy))
    assert (totals(db)[0], verdicts(db, "d")[2]) == (1, [])


def test_two_strays_in_a_row_do_not_split_a_stay(db):
    east, north = np.zeros((2, 200))
    east[100:102], north[100:102] = (500, -200), (100, 450)
    run(db, track(np.arange(200) * MINUTE, east, north, noise_m=10))
    assert totals(db)[0] == 1


def test_an_accuracy_that_stands_for_unknown_changes_nothing(db):
    fixes = commuting(np.arange(0, DAY, MINUTE))
    run(db, fixes.with_columns(accuracy=9999))
    run(db, fixes, dataset="bare")
    assert stored_segments(db, "d") == stored_segments(db, "bare")


@pytest.mark.parametrize(("step_s", "columns"), [(DAY, {}), (HOUR, {}), (15 * MINUTE, {"hdop": 1.0})])
def test_an_animal_that_roams_between_fixes_is_not_taken_for_noise(db, step_s, columns):
    east, north = np.random.default_rng(0).normal(0, 5000, (2, 200))
    run(db, track(np.arange(200) * step_s, east, north, **columns))
    assert totals(db) == (0, 0, about(np.hypot(np.diff(east), np.diff(north)).sum() / 1000))


def test_argos_errors_are_smoothed_and_the_raw_positions_stay(db_url):
    path = data_file("formats/argos_locations.csv")
    with connect(db_url) as database:
        seal = database.load(path, "d")
        seal.segment()
        assert not seal.imported.features
        assert database.connection.value("SELECT max(mean_speed_mps) FROM trajseg.segments") < 5
        raw = set(pl.read_csv(path)["Longitude"])
        assert set(seal.points().geometry.x) <= raw
        assert {row["x"] for row in database.sql("SELECT ST_X(geom) AS x FROM trajseg.points")} <= raw


@pytest.mark.parametrize("column", ["accuracy", "Horizontal accuracy (m)", "HDOP"])
def test_a_fix_is_trusted_as_far_as_its_device_says(db, column):
    random = np.random.default_rng(0)
    seconds = np.arange(0, 6 * HOUR, 600)
    error_m = np.where(np.arange(36) % 4 == 2, 900, 4) * random.uniform(0.9, 1.1, 36)
    fixes = track(seconds, 1.0 * seconds, error_m * random.choice([-1, 1], 36))
    run(db, fixes.with_columns(pl.Series(column, error_m / 4 if column == "HDOP" else error_m * 1.5)))
    run(db, fixes, dataset="bare")
    assert totals(db)[2] == about(21)
    assert totals(db, "bare")[2] > 27
    assert not db.value("SELECT is_feature FROM trajseg_data.dataset_columns")


def test_a_fix_that_a_column_calls_invalid_is_an_outlier(db):
    run(db, track(np.arange(4) * MINUTE, 0, valid=[1, 0, 1, 1]))
    assert len(verdicts(db, "d")[0]) == 1


def test_features_are_chosen_again_when_the_data_has_outgrown_them(db):
    features = "SELECT array_agg(name) FROM trajseg_data.dataset_columns WHERE is_feature"
    run(db, track(np.arange(4) * MINUTE, 0, depth=5.0, length=[30.0, 30.0, 32.5, 32.5]))
    assert db.value(features) == ["length"]
    fleet = (
        track(np.arange(4) * MINUTE, 0, name=str(n), depth=[5.0, 9.5, 2.0, 7.0], length=30.0)
        for n in range(60)
    )
    run(db, pl.concat(fleet))
    assert db.value(features) == ["depth"]


def test_limits_that_the_user_gave_hold(db):
    fixes = simulate("bursts").fixes.head(400).with_columns(pl.col("lon") + 0.01 * (pl.int_range(400) == 100))
    run(db, fixes, limits=Limits.parse("10min", 1000))
    assert (totals(db)[1], verdicts(db, "d")[0]) == (49, [])


def test_dirty_devices_give_their_true_stays_and_distance(db_url):
    devices = {device: simulate(device, seed=11) for device in DEVICES}
    with connect(db_url) as database:
        scores = score_ours(database, devices)
    assert sum(score.errors.total for score in scores.values()) <= 6
    for device, score in scores.items():
        assert score.distance_m == pytest.approx(devices[device].distance_m, rel=0.1), device
