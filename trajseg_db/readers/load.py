"""The sources of one import, as chunks of typed rows. SQL does the rest: see sql/6_loading."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from trajseg_db.core.arrays import Floats
from trajseg_db.core.threads import map_aside
from trajseg_db.readers.columns.attributes import Attributes
from trajseg_db.readers.fixes import FixReader, Reading
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.sources import Source, blaming, open_tables

_NO_TRACKS = pl.DataFrame(schema={"track": pl.Int32, "name": pl.String, "subject": pl.String})


class Chunk(NamedTuple):
    new_tracks: pl.DataFrame  # track, name, subject, file, file_number, is_local
    fixes: pl.DataFrame  # track, row, time, lon, lat, is_invalid, is_zero, label, and texts if there are any
    numbers: dict[str, Floats]  # the further numeric columns of `fixes`
    broken: pl.DataFrame  # the rows that lack a value: track, row, time, lon, lat, fault, cells


class Load:
    """`is_numeric` has the further columns whose kind is known."""

    def __init__(
        self, sources: Sequence[Source], options: ReadOptions, is_numeric: Mapping[str, bool]
    ) -> None:
        self._sources, self._options = sources, options
        self._n_tracks = 0
        self._tracks = _NO_TRACKS  # of the file that is being read
        self.files: list[str] = []
        self.skipped: list[str] = []
        self.readings: dict[Reading, list[str]] = {}
        self.attributes = Attributes(is_numeric)

    def chunks(self) -> Iterator[Chunk]:
        """Once only."""
        for table in open_tables(self._sources, self._options, self.skipped):
            self.files.append(table.file)
            self._tracks = _NO_TRACKS
            with blaming(table.file):
                reader = FixReader(table, self._options)
                yield from map_aside(partial(self._typed, reader), reader.chunks())
            self.readings.setdefault(reader.reading, []).append(table.file)

    def _typed(self, reader: FixReader, cells: pl.DataFrame) -> Chunk:
        rows, others = reader.read(cells)
        track, new_tracks = self._number_tracks(rows)
        rows = rows.with_columns(track)
        numbers, texts = self.attributes.read(others, reader.layout.export, reader.positions.decimal_comma)
        fixes = rows.filter(pl.col("cells").is_null())
        return Chunk(
            new_tracks.with_columns(
                file=pl.lit(self.files[-1]), file_number=len(self.files), is_local=reader.has_local_ids
            ),
            fixes if texts is None else fixes.with_columns(texts=texts),
            numbers,
            rows.filter(pl.col("cells").is_not_null()),
        )

    def _number_tracks(self, rows: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
        """A number travels and sorts much faster than a name. Returns each row's, and the tracks that are new."""
        known = self._tracks
        # One column is matched much faster than two.
        keys = ["name", "subject"] if rows["subject"].count() or known["subject"].count() else ["name"]
        new = rows.select("name", "subject").unique(keys, maintain_order=True)
        new = new.join(known, on=keys, how="anti", nulls_equal=True, maintain_order="left")
        new = new.with_row_index("track", self._n_tracks + 1).cast({"track": pl.Int32})
        self._n_tracks += new.height
        self._tracks = pl.concat([known, new], rechunk=True)
        numbered = rows.select(keys).join(
            self._tracks, on=keys, how="left", nulls_equal=True, maintain_order="left"
        )
        return numbered["track"], new
