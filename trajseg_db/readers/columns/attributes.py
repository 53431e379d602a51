"""The further columns of a source, as numbers or as text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from trajseg_db.core.arrays import Floats
from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.errors import InputError
from trajseg_db.readers import names
from trajseg_db.readers.cells.values import as_text_and_numbers
from trajseg_db.readers.exports import Export
from trajseg_db.readers.formats.table import MOST_COLUMNS
from trajseg_db.readers.rules import NOT_AVAILABLE

NUMERIC_SHARE = 0.9  # of the filled cells; the rest of such a column is kept as text
# What a float would spoil: leading zeros, and whole numbers too long for it.
_CODE = r"^(0\d+|\d{16,})$"


@dataclass
class _Column:
    name: str
    n_filled: int = 0
    n_numbers: int = 0

    @property
    def has_numbers(self) -> bool:
        return self.n_numbers >= NUMERIC_SHARE * self.n_filled


class Attributes:
    """Columns are the same across files if their names differ only in case.

    A column that is not in `is_numeric` is judged by its first cells, and `verdicts` shows if that was right.
    """

    def __init__(self, is_numeric: Mapping[str, bool]) -> None:
        self._known = {name.casefold(): verdict for name, verdict in is_numeric.items()}
        self._assumed = dict(self._known)
        self._spelling = {name.casefold(): name for name in is_numeric}
        self._columns: dict[str, _Column] = {}

    @property
    def verdicts(self) -> dict[str, bool]:
        """Whether each column that has a value is numeric, going by all its cells."""
        return {
            column.name: self._known.get(key, column.has_numbers) for key, column in self._columns.items()
        }

    @property
    def were_read_rightly(self) -> bool:
        return all(self._assumed[name.casefold()] == verdict for name, verdict in self.verdicts.items())

    def read(
        self, cells: pl.DataFrame, export: Export, decimal_comma: bool
    ) -> tuple[dict[str, Floats], pl.Series | None]:
        """The numeric columns, NaN where missing, and each row's other cells as a JSON object."""
        numbers_by_name, texts = {}, []
        for given in cells:
            name = _stored_name(given.name, cells.columns)
            text, numbers = as_text_and_numbers(given, export.keeps_na, decimal_comma)
            if not text.count():
                continue
            is_code = names.is_bookkeeping(name) or names.mentions(name, names.CODES)
            if is_code and text.str.contains(_CODE).any():
                numbers = numbers.clear(len(numbers))
            key = name.casefold()
            column = self._columns.setdefault(key, _Column(self._spelling.get(key, name)))
            column.n_filled += text.count()
            column.n_numbers += numbers.count()
            if self._assumed.setdefault(key, column.has_numbers):
                values = numbers.to_numpy()
                is_missing = np.isin(values, [*NOT_AVAILABLE, *export.missing.get(names.key(name), ())])
                numbers_by_name[column.name] = np.where(is_missing, np.nan, values)
                if numbers.count() == text.count():
                    continue
                text = text.set(numbers.is_not_null(), None)
            texts.append(text.alias(column.name))
        if len(self._columns) > MOST_COLUMNS:
            raise InputError(
                f"the files have more than {MOST_COLUMNS} different columns, which is the limit."
            )
        return numbers_by_name, _as_json(texts) if texts else None


def _stored_name(name: str, header: Iterable[str]) -> str:
    """Computed features keep their names to themselves."""
    if name.casefold() not in MOTION_FEATURES:
        return name
    name = f"reported_{name.casefold()}"
    return name + "_" * (name in map(str.casefold, header))


def _as_json(texts: list[pl.Series]) -> pl.Series:
    """Without the empty cells, and null for a row that has no others."""
    members = (
        pl.when(text.is_not_null()).then(pl.struct(text).struct.json_encode().str.slice(1).str.head(-1))
        for text in texts
    )
    inner = pl.concat_str(members, separator=",", ignore_nulls=True).replace("", None)
    return pl.select(pl.format("{{{}}}", inner)).to_series()
