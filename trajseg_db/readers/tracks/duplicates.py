"""One fix for each trajectory and instant, chosen the same whatever the order of the rows."""

from datetime import timedelta

import numpy as np
import polars as pl

from trajseg_db.core.arrays import MICROSECONDS, run_bounds
from trajseg_db.core.sphere import distance_m
from trajseg_db.readers.rules import SAME_PLACE_DEGREES

_INSTANT = ("track", "time")


def time_unit(times: pl.Series) -> timedelta:
    """What the times may have been cut to. A spreadsheet saves a CSV file without seconds."""
    units = (60 * MICROSECONDS, MICROSECONDS, 1000, 1)
    return timedelta(microseconds=next(unit for unit in units if (times % unit == 0).all()))


def without_duplicates(fixes: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The fixes to keep, and those in conflict with one of them. The rest are repeats.

    Of the rivals for an instant, a valid one wins, and then the one nearest the undisputed fixes around it.
    Repeats lend it the labels and cells that it lacks. `fixes` is sorted by track and time.
    """
    bounds = run_bounds(fixes["track"].to_numpy(), fixes["time"].to_numpy())
    if len(bounds) > fixes.height:
        return fixes, fixes.clear()
    sizes = np.diff(bounds)
    is_rival = pl.Series(np.repeat(sizes > 1, sizes))
    cells = [name for name in fixes.columns if name == "label" or name.startswith(("number ", "text "))]
    rivals = (
        fixes.with_columns(detour=_detours(fixes, is_rival))
        .filter(is_rival)
        .sort(*_INSTANT, "is_invalid", "detour", "lon", "lat", *sorted(cells), "file", "row", nulls_last=True)
        .drop("detour")
    )
    is_same = pl.all_horizontal(
        (pl.col(axis) - pl.col(axis).first().over(_INSTANT)).abs() <= SAME_PLACE_DEGREES
        for axis in ("lon", "lat")
    )
    winners = rivals.filter(is_same).group_by(_INSTANT).agg(pl.all().first(ignore_nulls=True))
    kept = pl.concat([fixes.filter(~is_rival), winners.select(fixes.columns)]).sort(_INSTANT)
    return kept, rivals.filter(~is_same)


def _detours(fixes: pl.DataFrame, is_rival: pl.Series) -> pl.Series:
    """Metres from each fix to the undisputed ones before and after it."""
    lon, lat = fixes["lon"].to_numpy(), fixes["lat"].to_numpy()
    undisputed = fixes.select(pl.when(~is_rival).then(pl.col(name)) for name in ("track", "lon", "lat"))
    metres = np.zeros(fixes.height)
    for neighbours in (undisputed.fill_null(strategy="forward"), undisputed.fill_null(strategy="backward")):
        rows = (is_rival & (neighbours["track"] == fixes["track"])).arg_true().to_numpy()
        near = neighbours[rows]
        metres[rows] += distance_m(lon[rows], lat[rows], near["lon"].to_numpy(), near["lat"].to_numpy())
    return pl.Series(metres)
