"""Stays and distance on simulated dirty devices, beside trackintel and MovingPandas, as a Markdown table.

python -m benchmarks.dirty [--seed N] [--only-ours] [--details]
"""

import argparse
import uuid
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

import trajseg_db
from benchmarks.accuracy import print_table
from tests.dirty_devices import DEVICES, START, Errors, Simulated, simulate, stay_errors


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


def total_errors(scores: dict[str, Score]) -> int:
    return sum(score.errors.total for score in scores.values())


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
    n_fixes = sum(len(each.fixes) for each in devices.values())
    title = f"Seed {options.seed}, {n_fixes:,} simulated fixes. Errors are missed + spurious stays."
    print_scores(f"{title} Distance is found over true.", devices, tools)
    if options.details:
        print_details(tools["trajseg"])


if __name__ == "__main__":
    main()
