"""The further columns of a source: which are numbers, and which of those measure something."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajseg_db.core.arrays import Floats, Ints
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.errors import InputError
from trajseg_db.readers import names
from trajseg_db.readers.cells.values import as_text_and_numbers
from trajseg_db.readers.exports import Export
from trajseg_db.readers.formats.table import MOST_COLUMNS
from trajseg_db.readers.rules import COUNTING_SHARE, NOT_AVAILABLE, VARYING_SHARE

NUMERIC_SHARE = 0.9  # of the filled cells; the rest of such a column is kept as text
ENOUGH_STEPS = 20
# What a float would spoil: leading zeros, and whole numbers too long for it.
_CODE = r"^(0\d+|\d{16,})$"


@dataclass
class Attribute:
    name: str
    n_filled: int = 0
    n_numbers: int = 0
    is_numeric: bool = False
    # How its values move from each fix of a track to the next.
    n_steps: int = 0
    n_rising: int = 0
    n_counting: int = 0
    n_tracks: int = 0
    n_varying_tracks: int = 0

    @property
    def number(self) -> str:
        """Its two columns in a frame of fixes."""
        return f"number {self.name.casefold()}"

    @property
    def text(self) -> str:
        return f"text {self.name.casefold()}"

    @property
    def is_angle(self) -> bool:
        return names.is_angle(self.name)

    @property
    def is_feature(self) -> bool:
        always_rises = ENOUGH_STEPS <= 0.99 * self.n_steps < self.n_rising
        is_counter = always_rises or self.n_counting > COUNTING_SHARE * self.n_steps
        varies = self.n_varying_tracks > VARYING_SHARE * self.n_tracks
        return self.is_numeric and varies and not is_counter and not names.is_bookkeeping(self.name)

    def observe(self, values: Floats, track: Ints, row: Ints) -> None:
        """Take note of whole tracks, in time order."""
        filled = ~np.isnan(values)
        values, track, row = values[filled], track[filled], row[filled]
        within = track[1:] == track[:-1]
        step, track = np.diff(values)[within], track[1:][within]
        self.n_steps += len(step)
        self.n_rising += int(np.count_nonzero((step > 0) & (step == np.floor(step))))
        self.n_counting += int(np.count_nonzero((step == 1) | (step == np.diff(row)[within])))
        self.n_tracks += int(np.count_nonzero(np.diff(track, prepend=-1)))
        self.n_varying_tracks += int(np.count_nonzero(np.diff(track[step != 0], prepend=-1)))


class Attributes:
    """Columns are the same across files if their names differ only in case."""

    def __init__(self) -> None:
        self._by_name: dict[str, Attribute] = {}

    def __iter__(self) -> Iterator[Attribute]:
        return (attribute for attribute in self._by_name.values() if attribute.n_filled)

    @property
    def numeric(self) -> list[Attribute]:
        return [attribute for attribute in self if attribute.is_numeric]

    def read(self, cells: pl.DataFrame, export: Export, decimal_comma: bool) -> list[pl.Series]:
        """Each column both as numbers and as text, since only the last row settles which it is."""
        found = []
        for column in cells:
            name = column.name
            if name.casefold() in MOTION_FEATURES:
                name = f"reported_{name.casefold()}"
                name += "_" * (name in map(str.casefold, cells.columns))
            attribute = self._by_name.setdefault(name.casefold(), Attribute(name))
            text, numbers = as_text_and_numbers(column, export.keeps_na, decimal_comma)
            if not text.count():
                continue
            is_code = names.is_bookkeeping(name) or names.mentions(name, names.CODES)
            if is_code and text.str.contains(_CODE).any():
                numbers = numbers.clear(len(numbers))
            attribute.n_filled += text.count()
            attribute.n_numbers += numbers.count()
            found.append(text.alias(attribute.text))
            if numbers.count():
                codes = [*NOT_AVAILABLE, *export.missing.get(names.key(name), ())]
                is_missing = pl.Series(np.isin(numbers.to_numpy(), codes))
                found.append(numbers.set(is_missing, np.nan).alias(attribute.number))
        if len(self._by_name) > MOST_COLUMNS:
            raise InputError(
                f"the files have more than {MOST_COLUMNS} different columns, which is the limit."
            )
        return found

    def settle(self, stored_numeric: Iterable[str]) -> None:
        """Decide which are numeric. Those that the dataset has as numbers stay so, under its spelling."""
        stored = {name.casefold(): name for name in stored_numeric}
        for key, attribute in self._by_name.items():
            attribute.name = stored.get(key, attribute.name)
            attribute.is_numeric = key in stored or attribute.n_numbers >= NUMERIC_SHARE * attribute.n_filled

    def narrowed(self, fixes: pl.DataFrame) -> pl.DataFrame:
        """Without the second copy of each cell: a number's text, and the numbers in a column of text."""
        for attribute in self:
            if attribute.number not in fixes.columns:
                continue
            if not attribute.is_numeric:
                fixes = fixes.drop(attribute.number)
            elif fixes[attribute.number].count() == fixes[attribute.text].count():
                fixes = fixes.drop(attribute.text)
            else:
                fixes = fixes.with_columns(pl.when(pl.col(attribute.number).is_null()).then(attribute.text))
        return fixes

    def as_json(self, fixes: pl.DataFrame) -> pl.Series | None:
        """Each row's texts as a JSON object, null if it has none."""
        members = [
            pl.when(pl.col(attribute.text).is_not_null()).then(
                pl.struct(pl.col(attribute.text).alias(attribute.name))
                .struct.json_encode()
                .str.slice(1)
                .str.head(-1)
            )
            for attribute in self
            if attribute.text in fixes.columns
        ]
        if not members:
            return None
        inner = pl.concat_str(members, separator=",", ignore_nulls=True).replace("", None)
        return fixes.select(pl.format("{{{}}}", inner)).to_series()
