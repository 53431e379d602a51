"""Time zones: their names, and local times to UTC."""

import re
import zoneinfo
from functools import cache

import polars as pl

from trajseg_db.core.arrays import MICROSECONDS
from trajseg_db.errors import InputError
from trajseg_db.readers import names

# Only abbreviations that have one meaning: CST, IST and BST have several.
ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
ZONE_HOURS |= {"jst": 9, "edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
ZONE_HOURS |= {"akst": -9, "akdt": -8, "hst": -10, "aest": 10, "aedt": 11, "awst": 8, "nzst": 12, "nzdt": 13}
ZONE_HOURS |= {"sast": 2, "mez": 1, "mesz": 2}
_UNSURE_ZONES = ("CST", "CDT", "IST", "BST", "AST", "ADT")
OFFSET = r"(?<sign>[+-])(?<hours>[01]?[0-9])(?::?(?<minutes>[0-5][0-9]))?"


@cache
def _zone_names() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime", "Factory"}


@cache
def time_zone(name: str) -> str | int:
    """The zone's proper name, or the microseconds east of UTC for one like +02:00 or UTC-5."""
    text = name.strip().lower()
    if offset := re.fullmatch(r"(?:utc|gmt)?\s*" + OFFSET.replace("?<", "?P<"), text):
        minutes = int(offset["hours"]) * 60 + int(offset["minutes"] or 0)
        return int(f"{offset['sign']}{minutes}") * 60 * MICROSECONDS
    if text in ("utc", "gmt", "z"):
        return 0
    for known in _zone_names():
        if known.lower() == text:
            return known
    raise InputError(f"{name!r} is not a time zone. Give --timezone a name like Europe/Paris, or +02:00.")


def zone_in_name(column: str) -> str | None:
    """The zone of a column named like "Time (UTC+2)", "Time (Europe/Paris)", time_EST or DatetimeUTC."""
    if offset := re.search(r"(?i)(?:utc|gmt) ?[+-]\d\d?(?::?\d\d)?", column):
        return offset[0]
    if (place := re.search(r"[A-Z][a-z]+(?:/[A-Z][\w-]+)+", column)) and place[0] in _zone_names():
        return place[0]
    if names.mentions(column, names.UTC):
        return "UTC"
    # Only in capitals, since time_est is an estimate.
    for letters in re.findall(r"(?<![A-Z])[A-Z]{3,4}(?![A-Za-z])", column):
        if letters.lower() in ZONE_HOURS:
            return f"UTC{ZONE_HOURS[letters.lower()]:+}"
        if letters in _UNSURE_ZONES:
            raise InputError(f"{column!r} is in {letters}. Say which zone that is, as in --timezone=-06:00.")
    return None


def in_zone(zone: str) -> pl.Expr:
    """Local times to UTC. In the hour that comes twice, a track in time order shows which pass is which."""
    wall = pl.col("wall")
    first, second = (
        wall.dt.replace_time_zone(zone, ambiguous=choice, non_existent="null").dt.epoch("us")
        for choice in ("earliest", "latest")
    )
    is_twice = first != second
    went_back = pl.when(is_twice).then(wall).forward_fill().diff().dt.total_microseconds().fill_null(0) < 0
    night = ("track", wall.dt.date())
    is_in_order = (pl.when(~is_twice).then(wall).forward_fill().diff().dt.total_microseconds() >= 0).all()
    is_settled = is_in_order.over("track") & (went_back.sum() == 1).over(night)
    settled = pl.when((went_back.cum_sum() > 0).over(night)).then(second).otherwise(first)
    return pl.when(~is_twice).then(first).when(is_settled).then(settled)
