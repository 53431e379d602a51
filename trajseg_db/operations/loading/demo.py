"""Simulated tracks as a table such as a user would bring."""

import numpy as np
import polars as pl

from trajseg_db.core.simulation import LABELS, simulate
from trajseg_db.db.session import Session
from trajseg_db.errors import InputError

NAME_START = "simulated boat "


def check_holds_no_real_tracks(session: Session, dataset: str) -> None:
    if session.value(
        "SELECT true FROM trajseg.trajectories WHERE dataset = %(dataset)s AND NOT starts_with(name, %(start)s) LIMIT 1",
        dataset=dataset,
        start=NAME_START,
    ):
        raise InputError(
            f'You have tracks of your own in a dataset "{dataset}". Use --save and `trajseg run`.'
        )


def simulated_table(n_tracks: int, fixes_per_track: int, labelled_tracks: int, seed: int = 0) -> pl.DataFrame:
    """Columns trajectory, time, lon, lat and label. Only the first tracks have labels: the simulation's own."""
    boats = simulate(n_tracks, fixes_per_track, seed)
    names = pl.Series([f"{NAME_START}{number + 1:0{len(str(n_tracks))}}" for number in range(n_tracks)])
    label = np.where(boats.track < labelled_tracks, boats.label, len(LABELS))
    return pl.DataFrame(
        {
            "trajectory": names.gather(boats.track),
            "time": pl.Series(boats.time).cast(pl.Datetime("us", "UTC")),
            "lon": boats.lon.round(6),
            "lat": boats.lat.round(6),
            "label": pl.Series([*LABELS, None]).gather(label),
        }
    )
