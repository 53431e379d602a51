"""Import files and data frames: all of them or nothing, with every row accounted for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import NamedTuple

import psycopg

from trajseg_db.core import settings
from trajseg_db.db.connection import Connection
from trajseg_db.db.datasets import dataset_id
from trajseg_db.errors import InputError
from trajseg_db.operations.loading.giving import give_sources
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded
from trajseg_db.readers.fixes import Reading
from trajseg_db.readers.load import Load
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.sources import Source

MOST_FILES_RECORDED = 100


@dataclass(frozen=True)
class Limits:
    """A dataset's limits for gaps and spikes. None leaves a limit as it is: by default each trajectory's own."""

    max_gap: timedelta | None = None
    max_speed_mps: float | None = None

    @classmethod
    def parse(cls, max_gap: object = None, max_speed: object = None) -> "Limits":
        gap = None if max_gap is None else timedelta(seconds=settings.duration_s(max_gap))
        try:
            return cls(gap, None if max_speed is None else settings.number(1e-6)(max_speed))
        except InputError:
            raise InputError(
                f"The speed limit must be a number above zero, in metres a second, and {max_speed!r} is not."
            ) from None


class RejectedRows(NamedTuple):
    """The rows of one file that were rejected for one reason. Others may lie between the first and the last."""

    file: str
    n_rows: int
    first: int
    last: int


@dataclass
class Imported:
    """n_rows = n_stored + n_repeats + n_rejected."""

    readings: dict[Reading, list[str]] = field(default_factory=dict)  # with the files that were read so
    skipped_files: list[str] = field(default_factory=list)
    n_rows: int = 0
    n_stored: int = 0
    n_enriched: int = 0  # repeats of stored fixes that brought new values
    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    first_rejected: dict[str, RejectedRows] = field(default_factory=dict)  # in the first file with each
    n_trajectories: int = 0
    n_invalid: int = 0  # fixes that the source marks as bad
    n_spikes: int = 0  # that were not flagged before
    n_gaps: int = 0  # in the whole dataset
    unobserved_duration: timedelta = timedelta()  # of those gaps
    duration: timedelta = timedelta()  # of all the dataset's trajectories
    gap_limits: tuple[timedelta, ...] = ()  # the lowest and the highest of its trajectories'
    shared_ids: list[str] = field(default_factory=list)  # of the dataset, that a second device seems to use
    n_examples: int = 0  # that are new or changed
    labels: list[str] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    other_columns: list[str] = field(default_factory=list)

    @property
    def n_rejected(self) -> int:
        return sum(self.rejected.values())

    @property
    def n_repeats(self) -> int:
        return self.n_rows - self.n_stored - self.n_rejected


def import_tracks(
    connection: Connection,
    dataset: str,
    sources: Sequence[Source],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    limits: Limits = Limits(),
    progress: Progress = SILENT,
    dry_run: bool = False,
) -> Imported:
    """Add paths or frames to a dataset, which is made if it is new. A dry run does the same, and rolls it back."""
    if not sources:
        raise InputError("Name at least one file to import.")
    with connection.transaction():
        connection.rows("SELECT trajseg_data.new_dataset(%(dataset)s::text)", dataset=dataset)
        id_ = dataset_id(connection, dataset)
        connection.rows(
            "SELECT trajseg_data.set_limits(%(id)s::integer, %(max_gap)s::interval, %(max_speed_mps)s::float8)",
            id=id_,
            **asdict(limits),
        )
        load = give_sources(connection, id_, sources, options, progress)
        given = {key: value for key, value in (asdict(options) | asdict(limits)).items() if value}
        with recorded(
            connection, id_, "import", {"files": load.files[:MOST_FILES_RECORDED], **given}
        ) as outcome:
            progress.begin("Storing")
            stored = connection.row(
                "SELECT * FROM trajseg_data.store_given_points(%(id)s::integer, %(zone)s::text)",
                id=id_,
                zone=options.timezone or "UTC",
            )
            stored["rejected"] = dict(Counter(stored["rejected"]).most_common())
            stored["first_rejected"] = {
                why: RejectedRows(**rows) for why, rows in stored["first_rejected"].items()
            }
            result = Imported(load.readings, load.skipped, **stored)
            if not result.n_trajectories:
                raise InputError(_why_no_fixes(connection, id_, load.files, result))
            progress.begin("Finding gaps and spikes")
            result.n_spikes = survey(connection, id_)
            _add_findings(connection, id_, load, result)
            outcome.update(
                rows=result.n_rows,
                stored=result.n_stored,
                repeats=result.n_repeats,
                rejected=result.n_rejected,
            )
        if dry_run:
            raise psycopg.Rollback
    return result


def _why_no_fixes(connection: Connection, id_: int, files: list[str], result: Imported) -> str:
    named = files[0] if len(files) == 1 else f"The {len(files)} files"
    if not result.n_rows:
        return f"{named}: there are no rows of fixes to import."
    first = connection.value(
        "SELECT format('row %%s of %%s: %%s', row, file, left(content, 300)) FROM trajseg_data.rejected_rows"
        " WHERE dataset_id = %(id)s AND file = ANY (%(files)s::text[]) ORDER BY rejected_at < now(), id LIMIT 1",
        id=id_,
        files=files,
    )
    reasons = ", ".join(f"{count:,} with {reason}" for reason, count in result.rejected.items())
    hint = " --time-format takes other spellings." * ("unreadable time" in result.rejected)
    return f"{named}: no row is a fix ({reasons}).{hint} The first is {first}"


def _add_findings(connection: Connection, id_: int, load: Load, result: Imported) -> None:
    found = connection.row(
        """SELECT * FROM (
            SELECT min(max_gap) AS lowest, max(max_gap) AS highest, sum(ended_at - started_at) AS duration,
                ARRAY(SELECT name FROM trajseg_data.dataset_columns WHERE dataset_id = %(id)s AND is_feature) AS features,
                ARRAY(SELECT s.trajectory FROM trajseg.shared_ids s JOIN trajseg_data.trajectories u USING (id)
                      WHERE u.dataset_id = %(id)s ORDER BY 1) AS shared_ids
            FROM trajseg_data.trajectories WHERE dataset_id = %(id)s) trajectories, (
            SELECT count(*) AS n_gaps, coalesce(sum(g.ended_at - g.started_at), '0') AS unobserved
            FROM trajseg_data.gaps g JOIN trajseg_data.trajectories t ON t.id = g.trajectory_id
            WHERE t.dataset_id = %(id)s) gaps""",
        id=id_,
    )
    result.n_gaps, result.gap_limits = found["n_gaps"], (found["lowest"], found["highest"])
    result.duration, result.unobserved_duration = found["duration"] or timedelta(), found["unobserved"]
    result.shared_ids = found["shared_ids"]
    for name in load.attributes.verdicts:
        (result.features if name in found["features"] else result.other_columns).append(name)
