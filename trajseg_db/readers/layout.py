"""Which column is what. A choice between two plausible columns is left to the user."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers import exports, names
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.times import is_local, joined, kind_of
from trajseg_db.readers.values import as_degrees, as_text
from trajseg_db.readers.zones import zone_in_name

NONE = "none"
_MOST_LISTED = 30
_FEW_ROWS = 10
_NOUNS = {"id": "trajectory", "lon": "longitude", "lat": "latitude"}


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
    sixtieths: Mapping[str, tuple[str, ...]]  # by column of whole degrees, those of its minutes and seconds

    @property
    def roles(self) -> dict[str, str]:
        found = {"trajectory": self.id, "subject": self.subject, "time": " + ".join(self.time)}
        lon, lat = (" + ".join([axis, *self.sixtieths[axis]]) for axis in (self.lon, self.lat))
        found |= {"longitude": lon, "latitude": lat, "label": self.label}
        return {role: column for role, column in found.items() if column}

    @property
    def columns(self) -> list[str]:
        used = (self.id, self.subject, *self.time, self.lon, self.lat, *self.hemispheres, self.label)
        return [column for column in dict.fromkeys(chain(used, *self.sixtieths.values())) if column]


def listed(columns: Sequence[str]) -> str:
    more = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
    return ", ".join(repr(column[:40]) for column in columns[:_MOST_LISTED]) + more


class Header:
    """A table's columns, with its first rows as evidence."""

    def __init__(self, sample: pl.DataFrame, fixed: Mapping[str, str], options: ReadOptions) -> None:
        self.sample = sample
        self.columns = [column for column in sample.columns if not column.startswith(" ")]
        self.export = exports.recognise(self.columns)
        self._fixed = fixed
        self.options = options

    def named(self, name: str, role: str) -> str:
        """The column that the user means, whatever its case and punctuation."""
        for spelling in (str, names.words, names.key):
            found = [column for column in self.columns if spelling(column) == spelling(name)]
            if len(found) == 1:
                return found[0]
        raise InputError(f"there is no column {name!r} (--{role}). The columns are: {listed(self.columns)}.")

    def several(self, role: str) -> tuple[str, ...]:
        """The columns that the user gave for a time, as in DATE,CLOCK."""
        given = getattr(self.options, role) or ""
        parts = [given] if given in self.columns else given.split(",")
        return tuple(self.named(part, role) for part in parts if part)

    def like(self, vocabulary: frozenset[str] | set[str]) -> list[str]:
        return [column for column in self.columns if names.key(column) in vocabulary]

    def where(self, test: Callable[[str], bool]) -> list[str]:
        return [column for column in self.columns if test(column)]

    def is_filled(self, column: str) -> bool:
        cells = self.sample[column].drop_nulls()
        return as_text(cells.head(100)).count() > 0 or as_text(cells).count() > 0

    def given(self, role: str) -> str | None:
        """The column that the user, the format or a known export gives the role."""
        if name := getattr(self.options, role):
            return None if self.is_declined(role) else self.named(name, role)
        usual = [column for key in self.export.roles.get(role, "").split() for column in self.like({key})]
        return self._fixed.get(role) or next(filter(self.is_filled, usual), None)

    def is_declined(self, role: str) -> bool:
        return role in ("id", "subject", "label") and (getattr(self.options, role) or "").lower() == NONE

    def choose(self, role: str, *tiers: Sequence[str]) -> str | None:
        """The given column, or else the only one in the first tier that has any."""
        if (given := self.given(role)) or self.is_declined(role):
            return given
        candidates = next(filter(None, tiers), [])
        if len(candidates) > 1:
            candidates = list(filter(self.is_filled, candidates)) or candidates[:1]
        if len(candidates) > 1:
            raise InputError(
                f"the {_NOUNS.get(role, role)} could be any of {listed(candidates)}. "
                f"Choose with --{role} COLUMN."
            )
        return candidates[0] if candidates else None

    def lacks(self, *roles: str) -> InputError:
        nouns = " or the ".join(_NOUNS.get(role, role) for role in roles)
        if any(re.fullmatch(r"-?\d+[.,]\d+", column) for column in self.columns):
            return InputError("it seems to have no header. Add a first row that names the columns.")
        flags = " ".join(f"--{role} COLUMN" for role in roles)
        return InputError(
            f"no column is named like the {nouns}. Pass {flags}. The columns are: {listed(self.columns)}."
        )

    def zone(self, time: Sequence[str]) -> str | None:
        """The zone of those of these columns' times that have none of their own."""
        if zone := self.options.timezone or next(filter(None, map(zone_in_name, time[::-1])), None):
            return zone
        for column in [] if self.export.name else self.like(names.ZONE):
            zones = as_text(self.sample[column].unique()).drop_nulls().unique().sort().to_list()
            if zones and is_local(joined([self.sample[part].head(100) for part in time])):
                if len(zones) > 1:
                    raise InputError(
                        f"{column!r} gives several time zones ({listed(zones)}). Put the offset in the times, "
                        "or pass --timezone if they are all in one."
                    )
                return str(zones[0])
        return None

    def kind(self, column: str) -> str | None:
        return kind_of(self.sample[column].drop_nulls().head(1000))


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
    return Layout(header.export, track or subject, subject, time, lon, lat, hemispheres, label, sixtieths)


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
        [
            column for column in filled if names.is_object_name(column) and repeats(column)
        ],  # not waypoints' names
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
