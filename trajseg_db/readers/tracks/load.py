"""Everything that one import has read, held until it can be handed on in batches of whole trajectories."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from trajseg_db.core.arrays import Bools, Floats, Ints, run_bounds
from trajseg_db.core.threads import map_aside
from trajseg_db.errors import InputError
from trajseg_db.readers.columns.attributes import Attributes
from trajseg_db.readers.fixes import FixReader, Reading
from trajseg_db.readers.formats.table import Table
from trajseg_db.readers.labels import spellings
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.rules import GIVEN_ELSEWHERE
from trajseg_db.readers.sources import Source, blaming, open_tables
from trajseg_db.readers.tracks.duplicates import without_duplicates
from trajseg_db.readers.tracks.numbering import NO_FILE, SourceTracks
from trajseg_db.readers.tracks.spool import Spool

CELLS_PER_BATCH = 1_500_000
BATCHES_FOR_ONE_TRACK = 8  # a longer trajectory comes in pieces
_FIXES, _REJECTED = 0, 1


@dataclass(frozen=True)
class TrackBatch:
    """Whole trajectories in order of number, then time, with one fix an instant."""

    fixes: pl.DataFrame  # track, time, lon, lat, is_invalid, file, row
    measurements: list[Floats]  # of the numeric attributes in turn, NaN where missing
    texts: pl.Series | None  # JSON
    examples: pl.DataFrame  # track, start, end, label
    is_piece: bool  # it holds only a part of one very long trajectory

    @property
    def first_track(self) -> int:
        return int(self.fixes["track"][0])

    @cached_property
    def track(self) -> Ints:
        """For each fix, counting from the batch's first."""
        return (self.fixes["track"] - self.first_track).to_numpy()


class Load:
    def __init__(self, folder: Path, options: ReadOptions) -> None:
        self.options = options
        self._folder = folder
        self._spool = Spool(folder / "read")
        self.tracks = SourceTracks()
        self._labels: Counter[str] = Counter()
        self._first_rejection = ""
        self.files: list[str] = []
        self.skipped: list[str] = []
        self.readings: dict[Reading, list[str]] = {}
        self.attributes = Attributes()
        self.n_rows = 0
        self.n_invalid = 0
        self.rejected: Counter[str] = Counter()

    def add(self, table: Table, report: Callable[[int], None]) -> None:
        self.files.append(table.file)
        reader = FixReader(table, self.options)
        for n_fixes in map_aside(partial(self._add_chunk, reader), reader.chunks()):
            report(n_fixes)
        self.readings.setdefault(reader.reading, []).append(table.file)

    def _add_chunk(self, reader: FixReader, chunk: pl.DataFrame) -> int:
        fixes, others, rejected = reader.read(chunk)
        file = len(self.files) - 1
        self.n_rows += chunk.height
        self._add_rejected(rejected.with_columns(file=pl.lit(self.files[file])))
        if fixes.is_empty():
            return 0
        if reader.layout.label:
            self._labels.update(dict(fixes["label"].drop_nulls().value_counts().iter_rows()))
            self.label_spellings()  # refuses too many before more is read
        cells = self.attributes.read(others, reader.layout.export, reader.positions.decimal_comma)
        track = self.tracks.number(fixes, file if reader.has_local_ids else NO_FILE)
        fixes = fixes.drop("trajectory", "subject").with_columns(
            *cells, track=track, file=pl.lit(file, pl.Int32)
        )
        self._spool.add(_FIXES, fixes)
        return fixes.height

    def _add_rejected(self, rejected: pl.DataFrame) -> None:
        if not rejected.is_empty():
            if not self.rejected:
                self._first_rejection = "row {row} of {file}: {content:.300}".format(
                    **rejected.row(0, named=True)
                )
            self.rejected.update(dict(rejected["reason"].value_counts().iter_rows()))
            self._spool.add(_REJECTED, rejected.select("file", "row", "reason", "content"))

    def reject(self, fixes: pl.DataFrame, reason: str) -> None:
        """Record fixes that were read well but cannot be stored."""
        if not fixes.is_empty():
            time = pl.col("time").cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
            content = pl.struct(time, "lon", "lat").struct.json_encode()
            files = pl.Series(self.files).gather(fixes["file"])
            self._add_rejected(fixes.select("row", file=files, reason=pl.lit(reason), content=content))

    def rejections(self) -> Iterator[pl.DataFrame]:
        """file, row, reason, content."""
        return self._spool.read(_REJECTED)

    def refuse_if_empty(self) -> None:
        files = self.files[0] if len(self.files) == 1 else f"The {len(self.files)} files"
        if not self.n_rows:
            raise InputError(f"{files}: there are no rows of fixes to import.")
        if self.tracks.table.is_empty():
            reasons = ", ".join(f"{count:,} with {reason}" for reason, count in self.rejected.most_common())
            hint = " --time-format takes other spellings." * ("unreadable time" in self.rejected)
            raise InputError(
                f"{files}: no row is a fix ({reasons}).{hint} The first is {self._first_rejection}"
            )

    def label_spellings(self) -> dict[str, str]:
        return spellings(self._labels)

    def positions(self) -> Iterator[pl.DataFrame]:
        """The fixes as they were read, by source track."""
        return (fixes.select("track", "time", "lon", "lat") for fixes in self._spool.read(_FIXES))

    def batches(self, numbers: Ints) -> Iterator[TrackBatch]:
        """Once only. `numbers` gives each source track its trajectory, counting from 0."""
        by_heap, long_tracks = self._sort_into_heaps(numbers)
        labels = self.label_spellings()
        for heap in by_heap.heaps():
            fixes = _in_order(pl.concat(by_heap.take(heap), how="diagonal", rechunk=True))
            if labels:
                fixes = fixes.with_columns(pl.col("label").replace_strict(labels, default=None))
            fixes, conflicts = without_duplicates(fixes)
            self.reject(conflicts, GIVEN_ELSEWHERE)
            self.n_invalid += int(fixes["is_invalid"].sum())
            texts, is_piece = self.attributes.as_json(fixes), fixes["track"][0] in long_tracks
            yield TrackBatch(fixes, self._measurements(fixes), texts, _examples(fixes), is_piece)

    def _sort_into_heaps(self, numbers: Ints) -> tuple[Spool, set[int]]:
        """Heaps of about one batch each, and the trajectories that are spread over several by time."""
        sizes = np.bincount(numbers, self.tracks.sizes)
        shares = sizes * (8 + len(list(self.attributes))) / CELLS_PER_BATCH
        heaps = (np.cumsum(shares) - shares).astype(np.int64)
        long_tracks = np.flatnonzero(shares > BATCHES_FOR_ONE_TRACK).tolist()
        # A long track's pieces take the heap numbers that its size leaves unused.
        cuts = {track: self._cuts(numbers == track, int(shares[track]) - 2) for track in long_tracks}
        by_heap = Spool(self._folder / "sorted")
        for fixes in self._spool.take(_FIXES):
            track, time = numbers[fixes["track"].to_numpy()], fixes["time"].to_numpy()
            heap = heaps[track]
            for long_track, times in cuts.items():
                rows = track == long_track
                heap[rows] += 1 + np.searchsorted(times, time[rows])
            fixes = self.attributes.narrowed(fixes).with_columns(track=track, heap=heap)
            for part in fixes.partition_by("heap"):
                by_heap.add(part["heap"][0], part.drop("heap"))
        return by_heap, set(long_tracks)

    def _cuts(self, is_chosen: Bools, n_pieces: int) -> Ints:
        """Times that cut the chosen source tracks into even pieces, from a sample that ignores row order."""
        is_sampled = pl.col("track").is_in(np.flatnonzero(is_chosen).tolist()) & (
            pl.col("time").hash() % 64 == 0
        )
        sample = np.sort(pl.concat(fixes.filter(is_sampled)["time"] for fixes in self.positions()).to_numpy())
        return sample[len(sample) * np.arange(1, n_pieces if len(sample) else 0) // n_pieces]

    def _measurements(self, fixes: pl.DataFrame) -> list[Floats]:
        columns = []
        for attribute in self.attributes.numeric:
            is_there = attribute.number in fixes.columns
            columns.append(fixes[attribute.number].to_numpy() if is_there else np.full(fixes.height, np.nan))
            attribute.observe(columns[-1], fixes["track"].to_numpy(), fixes["row"].to_numpy())
        return columns


def _in_order(fixes: pl.DataFrame) -> pl.DataFrame:
    """Most files are in time order within each track, and a sort by track alone is much quicker."""
    fixes = fixes.sort("track", maintain_order=True)
    goes_back = (pl.col("time").diff() < 0) & (pl.col("track").diff() == 0)
    return fixes.sort("track", "time") if fixes.select(goes_back.any()).item() else fixes


def _examples(fixes: pl.DataFrame) -> pl.DataFrame:
    """Each run of fixes with one label."""
    bounds = run_bounds(fixes["track"].to_numpy(), fixes["label"].rle_id().to_numpy())
    runs = fixes.select("track", "label", start="time")[bounds[:-1]]
    return runs.with_columns(end=fixes["time"].gather(bounds[1:] - 1)).drop_nulls("label")


@contextmanager
def read_sources(
    sources: Sequence[Source], options: ReadOptions, report: Callable[[int], None] = lambda rows: None
) -> Iterator[Load]:
    """Read and check everything. `report` gets the size of each batch of fixes."""
    if not sources:
        raise InputError("Name at least one file to import.")
    with tempfile.TemporaryDirectory(prefix="trajseg-") as folder:
        load = Load(Path(folder), options)
        for table in open_tables(sources, options, load.skipped):
            with blaming(table.file):
                load.add(table, report)
        load.refuse_if_empty()
        yield load
