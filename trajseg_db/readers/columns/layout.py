"""Which columns of a table of fixes hold the id, the time, the position and the label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers import exports, names
from trajseg_db.readers.cells.values import as_degrees, as_text
from trajseg_db.readers.columns.header import Header, listed

_FEW_ROWS = 10


@dataclass(frozen=True)
class Layout:
    export: exports.Export
    id: str | None
    subject: str | None
    time: tuple[str, ...]  # one column, or a date and a clock, or a year, a month and so on
    lon: str
    lat: str  # the same as `lon` for a column of WKT points
    hemispheres: tuple[str, ...]  # the E/W and N/S columns that some loggers write
    label: str | None
    label_source: str | None  # tells predictions, which are no examples, from the other labels
    sixtieths: Mapping[str, tuple[str, ...]]  # by column of whole degrees, those of its minutes and seconds

    @property
    def roles(self) -> dict[str, str]:
        found = {"trajectory": self.id, "subject": self.subject, "time": " + ".join(self.time)}
        lon, lat = (" + ".join([axis, *self.sixtieths[axis]]) for axis in (self.lon, self.lat))
        found |= {"longitude": lon, "latitude": lat, "label": self.label}
        if self.label_source:
            found["label"] = f"{self.label}, except a model's (--label {self.label} takes those too)"
        return {role: column for role, column in found.items() if column}

    @property
    def columns(self) -> list[str]:
        used = (self.id, self.subject, *self.time, self.lon, self.lat, *self.hemispheres, self.label)
        return [column for column in dict.fromkeys(chain(used, *self.sixtieths.values())) if column]


def find_layout(header: Header) -> Layout:
    lon, lat = _find_coordinates(header)
    time = header.several("time") or _find_time(header)
    if not (lon and lat and time):
        raise header.lacks(
            *(role for role, found in {"time": time, "lon": lon, "lat": lat}.items() if not found)
        )
    if lon == lat and not _has_wkt(header, lon):
        raise InputError(f"{lon!r} cannot be both the longitude and the latitude.")
    label = header.choose("label", header.like(names.LABEL))
    subject = header.given("subject")
    track = find_id(header, {lon, lat, *time, label, subject}, time)
    if not subject and track and names.key(track) in names.TRAJECTORY:
        subject = header.choose("subject", header.like({"subject"}))
    hemispheres = (*header.like({"ew"}), *header.like({"ns"}))
    hemispheres *= len(hemispheres) == 2
    sixtieths = {lon: _sixtieths(header, lon, names.LON), lat: _sixtieths(header, lat, names.LAT)}
    key = header.export.label_source
    source = header.like({key})[0] if key and label and not header.options.label else None
    return Layout(
        header.export, track or subject, subject, time, lon, lat, hemispheres, label, source, sixtieths
    )


def _sixtieths(header: Header, degrees: str, axis: frozenset[str]) -> tuple[str, ...]:
    """Logbooks have columns like lat_deg and lat_min."""
    related = header.where(lambda column: column != degrees and names.mentions(column, axis))
    minutes, seconds = (
        [column for column in related if names.mentions(column, unit)]
        for unit in (names.MINUTES, names.SECONDS)
    )
    if len(minutes) != 1 or not (as_degrees(header.sample[degrees]) % 1 == 0).all():
        return ()
    return (*minutes, *seconds[:1])


def _has_wkt(header: Header, column: str) -> bool:
    return as_text(header.sample[column].head(100)).str.contains(r"(?i)^(SRID=4326;)?POINT").any()


def _find_coordinates(header: Header) -> tuple[str | None, str | None]:
    found = []
    for role, degrees, axis, projected in (
        ("lon", names.LON, names.X, names.EASTING),
        ("lat", names.LAT, names.Y, names.NORTHING),
    ):
        mentioning = [
            column
            for column in header.columns
            if names.mentions(column, degrees)
            and not names.mentions(column, names.NOT_ANGLES)
            and as_degrees(header.sample[column].drop_nulls().head(100)).count()
        ]
        mentioning = [
            c for c in mentioning if not names.mentions(c, names.MINUTES | names.SECONDS)
        ] or mentioning
        tiers = [header.like(degrees), mentioning, header.like(axis), header.like(projected)]
        found.append(header.choose(role, *(tiers[2:] + tiers[:2] if header.options.crs else tiers)))
    if not any(found):
        points = [column for column in header.like(names.GEOMETRY) if _has_wkt(header, column)]
        return (points[0], points[0]) if len(points) == 1 else (None, None)
    return found[0], found[1]


def _find_time(header: Header) -> tuple[str, ...]:
    if given := header.given("time"):
        return (given,)
    by_name = header.where(lambda column: names.mentions(column, names.TIME_WORDS))
    for columns in (by_name, header.columns):
        if found := _time_among(header, columns):
            return found
        calendar = [next(iter(header.like({unit})), None) for unit in names.CALENDAR]
        if all(calendar[:3]):
            return tuple(filter(None, calendar[: [*calendar, None].index(None)]))
    # Nothing reads as a time. The likeliest name will get the message that says why.
    return tuple(filter(None, [header.choose("time", header.like(names.TIME))]))


def _time_among(header: Header, columns: list[str]) -> tuple[str, ...]:
    kinds = {column: header.kind(column) for column in columns}
    plain = [column for column in columns if names.is_plain_time(column)]

    def best(kind: str, among: list[str]) -> str | None:
        fitting = [column for column in among if kinds[column] == kind]
        return header.choose(
            "time", [column for column in fitting if names.mentions(column, names.UTC)], fitting
        )

    for among in (plain, columns):
        if instant := best("instant", among):
            return (instant,)
        numbers = [
            c for c in among if kinds[c] == "number" and (c in plain or names.mentions(c, names.EPOCH))
        ]
        epochs = [c for c in numbers if as_text(header.sample[c].head(1000)).str.contains(r"^\d{9}").any()]
        if epochs:
            return (header.choose("time", epochs) or "",)
        day = best("date", among) or next((c for c in numbers if names.mentions(c, names.DATE)), None)
        clock = day and (best("clock", among) or header.choose("time", [c for c in numbers if c != day]))
        if day and clock:
            return day, clock
    if not day:
        return ()
    clock = header.choose("time", header.where(lambda column: header.kind(column) == "clock"))
    hours = [column for unit in names.CALENDAR[3:] for column in header.like({unit})[:1]]
    return (day, clock) if clock else (day, *hours)


def find_id(header: Header, taken: set[str | None], time: Sequence[str] = ()) -> str | None:
    """The column that tells trajectories apart. With `time`, the rows are fixes, which may be numbered."""
    if given := header.given("id"):
        return given

    def repeats(column: str) -> bool:
        cells = header.sample[column].drop_nulls()
        return not time or len(cells) < 2 or cells.n_unique() < len(cells)

    def is_measured(column: str) -> bool:
        """A "track" of 271.5 is a heading."""
        return (
            names.key(column) == "track"
            and as_text(header.sample[column]).str.contains(r"^\d+\.\d*[1-9]").any()
        )

    def numbers_rows(column: str) -> bool:
        """Fixes that each have an id of their own are one track, unless many are from the same moment."""
        rows = header.sample.height
        is_counter = rows > _FEW_ROWS or as_text(header.sample[column]).str.contains(r"^(0|[1-9]\d*)$").all()
        return is_counter and header.sample.select(time).n_unique() > rows / 2

    filled = header.where(lambda column: column not in taken and header.is_filled(column))
    ids = [column for column in filled if names.is_object_id(column) and not is_measured(column)]
    bare = [column for column in ids if names.key(column) in names.COUNTERS and not repeats(column)]
    return header.choose(
        "id",
        header.like(names.TRAJECTORY),
        [column for column in ids if column not in bare],
        [name for name in filled if names.is_object_name(name) and repeats(name)],  # not waypoints' names
        [column for column in bare if not numbers_rows(column)],
    )


def refuse_if_mixed(header: Header, layout: Layout, fixes: pl.DataFrame) -> None:
    """A file with no id is one trajectory, unless a column plainly sorts it into several.

    `fixes` is the sample with its times and positions read, as ` time`, ` lon` and ` lat`.
    """
    fixes = fixes.unique([" time", " lon", " lat"], keep="first", maintain_order=True)
    step = pl.col(" time").diff()

    def disorder(column: str | None) -> int:
        steps = step.over(column) if column else step
        return int(fixes.select(pl.min_horizontal((steps <= 0).sum(), (steps >= 0).sum())).item())

    mixed = disorder(None)
    candidates = [
        column
        for column in (header.columns if mixed else [])
        if column not in layout.columns
        and not fixes[column].dtype.is_nested()
        and 1 < fixes[column].n_unique() <= min(fixes.height // 2, 4 * mixed)
        and disorder(column) == 0
    ]
    if candidates:
        raise InputError(
            f"it seems to hold several trajectories, told apart by {listed(candidates)}. "
            "Choose with --id COLUMN, or pass --id none if it is one trajectory."
        )
