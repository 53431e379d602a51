"""A column of times, in any spelling, to microseconds since 1970 UTC."""

import re
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from trajseg_db.core.arrays import DAY, MICROSECONDS
from trajseg_db.errors import InputError
from trajseg_db.readers import names
from trajseg_db.readers.cells import dates
from trajseg_db.readers.cells.values import as_numbers, as_text, per_distinct
from trajseg_db.readers.cells.zones import OFFSET, ZONE_HOURS, in_zone, time_zone
from trajseg_db.readers.rules import EARLIEST, LATEST

# Microseconds in one unit, and at zero.
_COUNTS = {
    "epoch": (MICROSECONDS, 0),
    "epoch-ms": (1000, 0),
    "epoch-us": (1, 0),
    "epoch-ns": (0.001, 0),
    "excel": (DAY, -25_569 * DAY),
}
_DIGIT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(?::?\d\d)?)?")
_CLOCK = (
    r"^(?<before>|.*?[^0-9:])(?<h>[0-9]{1,2}):(?<m>[0-5][0-9])(?::(?<s>[0-5][0-9]|60)(?:[.,](?<f>[0-9]+))?)?"
    rf"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<zone>{'|'.join(ZONE_HOURS)})?(?:\s*{OFFSET})?(?<after>|[\s,].*)$"
)
_WALL = pl.Datetime("us")


def joined(columns: Sequence[pl.Series], time_format: str | None = None) -> pl.Series:
    """One column from a time, from a date and a clock, or from year, month, day and so on."""
    if len(columns) == 1:
        return columns[0]
    parts = [as_text(column) for column in columns]
    pattern = time_format if time_format and "%" in time_format else ""  # fits digits as they are written
    if len(parts) > 2 and parts[0].str.contains(r"^\d{2,4}$").any():
        parts[:3] = [parts[0] + "-" + parts[1] + "-" + parts[2]]
    # A spreadsheet's date cell has a midnight in it, and its clock cell a day in 1899.
    day = parts[0].str.replace(r"[T ]00:00:00(\.0+)?$", "")
    if len(parts) == 1:
        return day
    if not pattern:
        day = day.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
    clock = parts[1].str.replace(r"^1899-12-3\d[T ]", "")
    for part in parts[2:]:
        clock += ":" + part.str.replace(r"^(\d)(\.|$)", "0$1$2")
    if clock.str.contains(r"^\d{1,2}$").all() and names.key(columns[-1].name) == "hour":
        clock += ":00"
    if clock.str.contains(r"^\d{1,6}$").all():
        has_seconds = (clock.str.len_bytes() > 4).any()
        clock = clock.str.zfill(6 if has_seconds else 4)
        if not pattern or ":" in pattern:
            clock = clock.str.replace_all(r"(\d\d)", "$1:").str.head(-1)
    return day + " " + clock


def _split(text: pl.Series) -> pl.DataFrame:
    """Each text's date part, its clock in microseconds, and its offset from UTC if it has one."""
    text = text.str.to_lowercase().str.replace(r"^(\d{8})[t _-]?(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
    text = text.str.replace(r" (\d\d?)\.(\d\d)\.(\d\d)$", " $1:$2:$3")
    text = text.str.replace(r"(^| )(\d\d?) ?h ?(\d\d)$", "$1$2:$3")
    text = text.str.replace(r"(gmt[+-]\d{4}) \(.*\)$", "$1")  # as JavaScript writes it
    parts = text.str.extract_groups(_CLOCK).struct.unnest().with_columns(text=text)
    h, m, s, hours, minutes = (pl.col(name).cast(pl.Int64) for name in ("h", "m", "s", "hours", "minutes"))
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(h).when(h <= 12).then(h % 12 + 12 * (half == "p"))
    fraction = pl.col("f").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    clock = ((hour * 60 + m) * 60 + s.fill_null(0)) * MICROSECONDS + fraction
    east = (hours * 60 + minutes.fill_null(0)) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    named = pl.col("zone").replace_strict(ZONE_HOURS, default=None, return_dtype=pl.Int64) * 60
    return parts.select(
        date=pl.coalesce(pl.col("before") + " " + pl.col("after"), "text").str.strip_chars(" ,"),
        clock=pl.when(h.is_null()).then(0).when(clock <= DAY).then(clock),
        offset=pl.coalesce(east, named) * 60 * MICROSECONDS,
        has_clock=h.is_not_null(),
    )


def kind_of(sample: pl.Series) -> str | None:
    """What most of some values are: "instant", "date", "clock", "number" or none of these."""
    if sample.dtype == pl.Datetime:
        sample = sample.cast(_WALL)
    text = as_text(sample).drop_nulls()
    text = text.gather_every(len(text) // 20 + 1).str.replace(r"^1899-12-3\d[T ]", "")
    parts = _split(text.str.replace(r"[T ]00:00:00(\.0+)?$", ""))
    kinds = [
        ("instant" if has_clock else "date") if dates.readings(day) else "clock" if not day else None
        for day, has_clock in parts.select("date", "has_clock").iter_rows()
    ]
    if 2 * kinds.count(None) <= len(kinds):
        return next((kind for kind in ("instant", "date", "clock") if kind in kinds), None)
    return "number" if 2 * as_numbers(text).count() > len(text) else None


def are_dates(cells: pl.Series) -> bool:
    """Whether these are dates with no time of day, not even midnight."""
    return kind_of(cells) == "date" and not as_text(cells).str.contains(":").any()


def is_local(sample: pl.Series) -> bool:
    """Whether some of these times are clock readings with no zone."""
    parts = _split(as_text(sample).drop_nulls())
    return (parts["has_clock"] & parts["offset"].is_null()).any()


class TimeReader:
    """Reads one column of a table, chunk after chunk, by the same rule."""

    def __init__(
        self,
        time_format: str | None,
        zone: str | None,
        whole_column: Callable[[], Iterable[pl.Series]] = tuple,
    ) -> None:
        """`whole_column` is read only if the dates at hand do not show which number is the day."""
        if time_format and "%" not in time_format and time_format not in (*dates.ORDERS, *_COUNTS):
            raise InputError(
                f"--time-format is a pattern like '%d/%m/%Y %H:%M' or one of "
                f"{', '.join([*dates.ORDERS, *_COUNTS])}, not {time_format!r}."
            )
        self._order = dates.DateOrder(time_format if time_format in dates.ORDERS else None)
        self._format = None if time_format in dates.ORDERS else time_format
        self._is_guessed = time_format is None
        self._zone_name = zone
        self._zone = time_zone(zone or "UTC")
        self._whole_column = whole_column
        self._has_zoned = self._has_local = False

    def describe(self) -> str:
        """The time zone and, where it was a choice, the spelling."""
        local = self._zone_name or "UTC, as no zone is given (--timezone)"
        zones = ["as the file gives it"] * self._has_zoned + [local] * self._has_local
        is_chosen = self._order.is_given or self._order.witness
        spelling = self._format or (self._order.orders[0] if is_chosen else None)
        return ", else ".join(zones or [local]) + (f"; read as {spelling}" if spelling else "")

    def read(self, cells: pl.Series, track: pl.Series | None = None) -> pl.DataFrame:
        """`time`, and `fault` where that is null. `track` lets the row order settle a repeated hour."""
        if cells.dtype == pl.Datetime or cells.dtype == pl.Date:
            parts = _wall_and_offset(cells if cells.dtype == pl.Datetime else cells.cast(_WALL))
        else:
            cells = as_text(cells)
            parts = self._parse(cells)
        wall, offset = pl.col("wall"), pl.col("offset")
        parts = parts.with_columns(is_blank=cells.is_null(), track=0 if track is None else track)
        parts = parts.with_columns(pl.when(wall.is_between(EARLIEST, LATEST)).then(wall), read=wall)
        self._has_zoned |= parts.select((wall.is_not_null() & offset.is_not_null()).any()).item()
        self._has_local |= parts.select((wall.is_not_null() & offset.is_null()).any()).item()
        local = wall.dt.epoch("us") - self._zone if isinstance(self._zone, int) else in_zone(self._zone)
        parts = parts.with_columns(time=pl.coalesce(wall.dt.epoch("us") - offset, local))
        if not parts["time"].has_nulls():
            return parts.select("time", fault=pl.lit(None, pl.String))
        fault = (
            pl.when("is_blank")
            .then(pl.lit("no time"))
            .when(pl.col("read").is_null())
            .then(pl.lit("unreadable time"))
            .when(wall.is_null())
            .then(pl.lit("time out of range"))
            .when(pl.col("time").is_null())
            .then(pl.lit("time skipped or repeated by a clock change"))
        )
        return parts.select("time", fault=fault)

    def _parse(self, text: pl.Series) -> pl.DataFrame:
        sample = text.drop_nulls().head(1000)
        if self._format is None and 2 * as_numbers(sample).count() > len(sample):
            self._format = _format_of_numbers(sample)
        if self._format in _COUNTS:
            if self._is_guessed:  # loggers write 0 before they have a time
                text = text.replace("0", None)
            return _from_count(text, *_COUNTS[self._format])
        if self._format:
            return _by_pattern(text, self._format)
        if self._is_guessed:
            dates.refuse_if_half_swapped(text.gather_every(len(text) // 200 + 1).drop_nulls())
        iso = next(filter(None, map(_ISO.fullmatch, sample.head(3))), None)
        if not iso:
            return per_distinct(text, self._parse_freely).struct.unnest()
        # One fixed pattern is ten times as fast, and most files need no other.
        digits = len(iso[2] or ".") - 1
        fraction = f"%.{digits}f" if digits in (3, 6, 9) else "%.f" if digits else ""
        zone = "%#z" if iso[3] and iso[3] != "Z" else iso[3] or ""
        parts = _by_pattern(text, f"%Y-%m-%d{iso[1]}%H:%M:%S{fraction}{zone}")
        rest = (text.is_not_null() & (parts["wall"] < EARLIEST).fill_null(True)).arg_true()
        if rest.is_empty():
            return parts
        others = per_distinct(text.gather(rest), self._parse_freely).struct.unnest()
        return pl.DataFrame([column.scatter(rest, others[column.name]) for column in parts])

    def _parse_freely(self, text: pl.Series) -> pl.Series:
        parts = _split(text)
        spelled = parts["date"].unique().sort().to_list()
        self._order.learn(spelled)
        if self._order.doubt(spelled):
            for cells in self._whole_column():
                self._order.learn(_split(as_text(cells).drop_nulls().unique())["date"].unique().sort())
                if not self._order.doubt(spelled):
                    break
        if doubt := self._order.doubt(spelled):
            raise InputError(doubt)
        days = per_distinct(parts["date"], lambda days: pl.Series(map(self._order.read, days), dtype=pl.Date))
        wall = (days.cast(pl.Int64) * DAY + parts["clock"]).cast(_WALL)
        return pl.DataFrame({"wall": wall, "offset": parts["offset"]}).to_struct()


def _wall_and_offset(times: pl.Series, is_utc: bool = False) -> pl.DataFrame:
    is_utc |= getattr(times.dtype, "time_zone", None) is not None
    wall = times.dt.epoch("us").cast(_WALL)
    return wall.to_frame("wall").with_columns(
        offset=pl.repeat(0 if is_utc else None, pl.len(), dtype=pl.Int64)
    )


def _by_pattern(text: pl.Series, pattern: str) -> pl.DataFrame:
    pattern = pattern.replace(".%f", "%.f")  # Python's spelling of a fraction
    if pattern.endswith("%H"):  # polars wants minutes with an hour
        text, pattern = text + ":00", pattern + ":%M"
    try:
        times = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {pattern!r} cannot be used: {str(error).splitlines()[0]}") from None
    if "%y" in pattern:
        times = times.zip_with(times.dt.year() <= dates.latest_year(), times.dt.offset_by("-100y"))
    return _wall_and_offset(times, is_utc=pattern.endswith("Z") and not pattern.endswith("%Z"))


def _format_of_numbers(sample: pl.Series) -> str:
    """Calendar digits such as 20240131, or the unit that puts an epoch time between 1973 and 2100."""
    middle = as_numbers(sample).drop_nulls().sort()
    typical = middle[len(middle) // 2]
    pattern = _DIGIT_FORMATS.get(len(f"{typical:.0f}"))
    if pattern:
        years = _by_pattern(sample, pattern)["wall"].dt.year()
        if years.is_between(1800, 2099).sum() > 0.9 * len(middle):
            return pattern
    for name, (unit, zero) in _COUNTS.items():
        if zero == 0 and 1e8 <= typical * unit / MICROSECONDS < 4.1e9:
            return name
    raise InputError(
        f"times such as {sample[0]!r} are numbers of an unknown kind. Pass --time-format epoch (seconds "
        "since 1970), epoch-ms or excel (a spreadsheet's days), or name another column with --time."
    )


def _from_count(text: pl.Series, unit: float, zero: int) -> pl.DataFrame:
    count = as_numbers(text)
    precision = 1000 if unit == DAY else 1  # a spreadsheet's days are exact only to a millisecond
    time = (count * (unit / precision)).round() * precision
    whole = time.clip(-1e17, 1e17).cast(pl.Int64) + zero
    if unit < 1:  # nanoseconds need more digits than a float has
        whole = (text.cast(pl.Int64, strict=False) // 1000).fill_null(whole)
    return _wall_and_offset(whole.cast(_WALL), is_utc=zero == 0)
