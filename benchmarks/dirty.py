"""Stays and distance on simulated dirty devices, beside trackintel and MovingPandas, as a Markdown table.

python -m benchmarks.dirty [--seed N] [--only-ours] [--details]
"""

import argparse
import multiprocessing
import uuid
import warnings
from collections.abc import Iterator
from datetime import timedelta
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
import pyproj

import trajseg_db
from benchmarks.accuracy import print_table
from tests.dirty_devices import DEVICES, HOME_LAT, HOME_LON, START, Errors, Simulated, simulate, stay_errors

# MovingPandas is much faster in metres than in degrees.
PLANE = pyproj.CRS(proj="aeqd", lon_0=HOME_LON, lat_0=HOME_LAT)


class Score(NamedTuple):
    errors: Errors
    distance_m: float


def score_ours(db: trajseg_db.Database, devices: dict[str, Simulated]) -> dict[str, Score]:
    """All devices go into one dataset, with no settings."""
    name = f"dirty_{uuid.uuid4().hex[:8]}"
    dataset = db.load(pl.concat([each.fixes for each in devices.values()], how="diagonal"), name)
    try:
        dataset.segment("spd")
        rows = db.sql(
            """SELECT trajectory, label, length_m, extract(epoch FROM started_at)::float8 AS start,
                extract(epoch FROM ended_at)::float8 AS end
            FROM trajseg.segments WHERE dataset = %(name)s ORDER BY started_at""",
            name=name,
        )
    finally:
        dataset.drop()
    scores = {}
    for device, simulated in devices.items():
        own = [row for row in rows if row["trajectory"] == device]
        stays = np.array([(row["start"], row["end"]) for row in own if row["label"] == "stay"])
        errors = stay_errors(simulated, stays - START.astype("datetime64[s]").astype(float))
        scores[device] = Score(errors, sum(row["length_m"] for row in own))
    return scores


def _seconds(times) -> np.ndarray:
    return (np.asarray(times, "datetime64[us]") - START) / np.timedelta64(1, "s")


def _points(devices: dict[str, Simulated]):
    import geopandas

    fixes = pl.concat([each.fixes.select("trajectory", "time", "lon", "lat") for each in devices.values()])
    columns = fixes.select(user_id="trajectory", tracked_at="time").to_pandas()
    return geopandas.GeoDataFrame(
        columns, geometry=geopandas.points_from_xy(fixes["lon"], fixes["lat"]), crs=4326
    )


def _score_peer(simulated: Simulated, stays, time: np.ndarray, points) -> Score:
    """A peer's distance leaves out the steps inside its stays, which spares it their jitter."""
    stays = np.reshape(stays, (-1, 2))
    inside = ((time[:-1] >= stays[:, :1]) & (time[1:] <= stays[:, 1:])).any(axis=0)
    steps = np.hypot(np.diff(points.x), np.diff(points.y))
    return Score(stay_errors(simulated, stays), steps[~inside].sum())


def trackintel_trials(devices: dict[str, Simulated]) -> Iterator[tuple[str, dict[str, Score]]]:
    import trackintel

    fixes = trackintel.Positionfixes(_points(devices))
    tracks = dict(list(fixes.to_crs(PLANE).groupby("user_id")))
    for radius_m, minutes, gap in product((100, 200, 400), (10, 15, 20, 30), (10, 15, 25, 24 * 60)):
        _, found = fixes.generate_staypoints(
            dist_threshold=radius_m, time_threshold=minutes, gap_threshold=gap, include_last=True
        )
        located, _ = found.generate_locations(epsilon=radius_m, num_samples=1)
        # A move between two stays would forbid their merger, and a stray fix makes one.
        no_moves = located.iloc[:0][["user_id", "started_at", "finished_at"]]
        versions = {"no merging": found}
        for pause in ("1min", "3min", "10min"):
            merged = trackintel.preprocessing.merge_staypoints(located, no_moves, max_time_gap=pause)
            versions[f"merged with max_time_gap={pause}"] = merged
        for merging, stays in versions.items():
            spans = np.column_stack((_seconds(stays.started_at), _seconds(stays.finished_at)))
            scores = {
                device: _score_peer(
                    devices[device], spans[stays.user_id == device], _seconds(own.tracked_at), own.geometry
                )
                for device, own in tracks.items()
            }
            yield (
                f"dist_threshold={radius_m}, time_threshold={minutes}, gap_threshold={gap}, {merging}",
                scores,
            )


def movingpandas_trials(devices: dict[str, Simulated]) -> Iterator[tuple[str, dict[str, Score]]]:
    import movingpandas

    raw = movingpandas.TrajectoryCollection(_points(devices).to_crs(PLANE), "user_id", t="tracked_at")
    # Its detector takes time quadratic in a stay's fixes, so every trial thins them first.
    for step_s in (60, 180, 300):
        thinned = movingpandas.MinTimeDeltaGeneralizer(raw).generalize(timedelta(seconds=step_s))
        versions = {
            "no cleaning": thinned,
            "OutlierCleaner(alpha=3)": movingpandas.OutlierCleaner(thinned).clean(alpha=3),
            "OutlierCleaner(alpha=1)": movingpandas.OutlierCleaner(thinned).clean(alpha=1),
        }
        for cleaning, diameter_m, minutes in product(versions, (100, 200, 400), (10, 15, 20)):
            scores = {}
            for track in versions[cleaning]:
                detector = movingpandas.TrajectoryStopDetector(track)
                stops = detector.get_stop_time_ranges(diameter_m, timedelta(minutes=minutes))
                spans = _seconds([(stop.t_0, stop.t_n) for stop in stops])
                scores[track.id] = _score_peer(
                    devices[track.id], spans, _seconds(track.df.index), track.df.geometry
                )
            yield (
                f"max_diameter={diameter_m}, min_duration={minutes} min, thinned to {step_s} s, {cleaning}",
                scores,
            )


PEERS = {"trackintel": trackintel_trials, "MovingPandas": movingpandas_trials}


def total_errors(scores: dict[str, Score]) -> int:
    return sum(score.errors.total for score in scores.values())


def score_best(peer: str, devices: dict[str, Simulated]) -> tuple[str, dict[str, Score]]:
    """The one setting with the fewest errors over all devices, and its scores."""
    with warnings.catch_warnings(action="ignore"):
        trials = dict(PEERS[peer](devices))
    best = min(trials, key=lambda setting: total_errors(trials[setting]))
    return f"best of {len(trials)} settings: {best}", trials[best]


def print_scores(title: str, devices: dict[str, Simulated], tools: dict[str, dict[str, Score]]) -> None:
    def row(name, group):
        true_m = sum(devices[device].distance_m for device in group)
        cells = [name, str(sum(len(devices[device].stays) for device in group)), f"{true_m / 1000:.0f}"]
        for scores in tools.values():
            missed = sum(len(scores[device].errors.missed) for device in group)
            spurious = sum(len(scores[device].errors.spurious) for device in group)
            cells.append(f"{missed + spurious} ({missed} + {spurious})" if missed + spurious else "0")
        for scores in tools.values():
            cells.append(f"{sum(scores[device].distance_m for device in group) / true_m:.2f}")
        return cells

    columns = (f"{measure}: {tool}" for measure in ("Errors", "Distance") for tool in tools)
    rows = [*(row(device, [device]) for device in devices), row("**Total**", devices)]
    print_table(title, ("Device", "True stays", "True km", *columns), rows)


def print_details(scores: dict[str, Score]) -> None:
    print(f"\nThe errors of trajseg, in time since {START.astype('datetime64[m]')} UTC:\n")
    for device, score in scores.items():
        spans = [(*span, kind) for kind, spans in score.errors._asdict().items() for span in spans]
        for start, end, kind in sorted(spans):
            first, last = (timedelta(seconds=round(time)) for time in (start, end))
            print(f"- {device}: {kind}, {first} to {last} ({(end - start) / 60:.0f} min)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only-ours", action="store_true", help="leave out the other tools")
    parser.add_argument("--details", action="store_true", help="list our missed and spurious stays")
    options = parser.parse_args()

    devices = {device: simulate(device, options.seed) for device in DEVICES}
    with trajseg_db.connect() as db:
        tools = {"trajseg": score_ours(db, devices)}
    if not options.only_ours:
        # Polars is not safe in a forked process.
        with multiprocessing.get_context("spawn").Pool(len(PEERS)) as pool:
            results = pool.starmap(score_best, [(peer, devices) for peer in PEERS])
        for peer, (setting, scores) in zip(PEERS, results, strict=True):
            print(f"- {peer}, {setting}")
            tools[peer] = scores
    n_fixes = sum(len(each.fixes) for each in devices.values())
    title = f"Seed {options.seed}, {n_fixes:,} simulated fixes. Errors are missed + spurious stays."
    print_scores(f"{title} Distance is found over true.", devices, tools)
    if options.details:
        print_details(tools["trajseg"])


if __name__ == "__main__":
    main()
