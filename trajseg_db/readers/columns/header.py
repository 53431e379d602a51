"""Looking columns up by name and content. A choice between two plausible ones is left to the user."""

import re
from collections.abc import Callable, Mapping, Sequence

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers import exports, names
from trajseg_db.readers.cells.times import is_local, joined, kind_of
from trajseg_db.readers.cells.values import as_text
from trajseg_db.readers.cells.zones import zone_in_name
from trajseg_db.readers.options import ReadOptions

NONE = "none"
_MOST_LISTED = 30
_NOUNS = {"id": "trajectory", "lon": "longitude", "lat": "latitude"}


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
