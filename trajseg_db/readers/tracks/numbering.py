"""Numbers for the tracks that sources name: by id and subject, and by file too where ids are local to one."""

import numpy as np
import polars as pl

from trajseg_db.errors import InputError

LONGEST_ID = 500
NO_FILE = -1  # for a real id


class SourceTracks:
    def __init__(self) -> None:
        # `track` is also the row number.
        self.table = pl.DataFrame(
            schema={"name": pl.String, "subject": pl.String, "file": pl.Int32, "track": pl.Int32}
        )
        self.sizes = np.zeros(0, np.int64)

    def number(self, fixes: pl.DataFrame, file: int) -> pl.Series:
        """The track of each fix, from its `trajectory` and `subject`."""
        given = fixes.select("subject", name="trajectory")
        track = self._look_up(given, file)
        if track.has_nulls():
            new = given.filter(track.is_null()).unique(_keys(given), maintain_order=True)
            _check_ids(new)
            numbers = pl.int_range(self.table.height, self.table.height + new.height, dtype=pl.Int32)
            new = new.select("name", "subject", file=pl.lit(file, pl.Int32), track=numbers)
            self.table = pl.concat([self.table, new], rechunk=True)
            self.sizes = np.pad(self.sizes, (0, new.height))
            track = self._look_up(given, file)
        self.sizes += np.bincount(track.to_numpy(), minlength=len(self.sizes))
        return track

    def _look_up(self, given: pl.DataFrame, file: int) -> pl.Series:
        keys = _keys(given)
        known = self.table.filter(pl.col("file") == file, pl.col("subject").is_null() | ("subject" in keys))
        return given.select(keys).join(
            known.select(*keys, "track"), on=keys, how="left", nulls_equal=True, maintain_order="left"
        )["track"]


def _keys(given: pl.DataFrame) -> list[str]:
    """One column is matched much faster than two."""
    return ["name", "subject"] if given["subject"].count() else ["name"]


def _check_ids(ids: pl.DataFrame) -> None:
    if ids.select(pl.any_horizontal(pl.all().str.len_bytes() > LONGEST_ID).any()).item():
        raise InputError(f"it has an id of more than {LONGEST_ID} bytes, which is the limit.")
    rounded = ids["name"].filter(ids["name"].str.contains(r"^\d[.,]\d+E\+\d\d$"))
    if len(rounded):
        raise InputError(
            f"a spreadsheet has rounded its ids, as in {rounded[0]!r}. Save that column as text."
        )
