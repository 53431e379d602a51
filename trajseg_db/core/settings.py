"""Parsers for the values that users type. Each takes text or a Python value, and raises InputError."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

from trajseg_db.errors import InputError

_UNIT_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_DURATION_PART = re.compile(r"\s*(?:(\d+):(\d\d):(\d\d(?:\.\d+)?)|(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+))\s*")
_LONGEST_S = 1000 * 365 * 86400


def duration_s(value: object) -> float:
    """Seconds in a timedelta, or in text such as 15min, 1h 30min or 00:15:00. A bare number has no unit."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    else:
        text = str(value).lower()
        parts = _DURATION_PART.findall(text) if len(text) < 100 else []
        has_strange_unit = any(unit and unit not in _UNIT_SECONDS for *_, unit in parts)
        if not parts or has_strange_unit or _DURATION_PART.sub("", text):
            raise InputError(f"{value!r} is not a duration. Give it a unit, as in 90s, 15min, 6h or 2d.")
        seconds = sum(
            float(count) * _UNIT_SECONDS[unit] if unit else float(h) * 3600 + float(m) * 60 + float(s)
            for h, m, s, count, unit in parts
        )
    if not 1e-6 <= seconds <= _LONGEST_S:
        raise InputError(f"{value!r} must be longer than zero and shorter than 1000 years.")
    return seconds


def number(low: float, high: float = math.inf) -> Callable[[Any], float]:
    """A parser for finite numbers from low to high."""

    def parse(value: Any) -> float:
        try:
            parsed = float(value)
        except (TypeError, ValueError, OverflowError):
            parsed = math.nan
        if not (math.isfinite(parsed) and low <= parsed <= high):
            limits = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
            raise InputError(f"{value!r} is not a number {limits}.")
        return parsed

    return parse


def whole_number(low: int, high: int = 2**31 - 1) -> Callable[[Any], int]:
    """A parser for integers from low to high."""

    def parse(value: Any) -> int:
        parsed = number(low, high)(value)
        if not parsed.is_integer():
            raise InputError(f"{value!r} is not a whole number.")
        return int(parsed)

    return parse


def parse_settings(
    method: str, parsers: Mapping[str, Callable[[Any], Any]], given: Mapping[str, object]
) -> dict[str, Any]:
    parsed = {}
    for key, value in given.items():
        if key not in parsers:
            raise InputError(f"{method} has no setting {key!r}. Its settings are: {', '.join(parsers)}.")
        try:
            parsed[key] = parsers[key](value)
        except InputError as error:
            raise InputError(f"Setting {key}: {error}") from None
    return parsed
