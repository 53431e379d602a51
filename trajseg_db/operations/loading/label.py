"""Examples from time intervals: a logbook, one typed range, and a label for all the rest."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from trajseg_db.db.datasets import dataset_id, lock_dataset
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import microseconds, timestamps
from trajseg_db.errors import InputError
from trajseg_db.operations.runs import recorded
from trajseg_db.readers.intervals import Interval, IntervalFile, read_intervals, read_range, without_overlaps
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.sources import Source


@dataclass
class Labelled:
    files: list[IntervalFile] = field(default_factory=list)
    n_intervals: int = 0
    n_trajectories: int = 0
    n_examples: int = 0  # that are new or changed
    n_otherwise: int = 0  # those among them that cover the rest
    unknown_ids: list[str] = field(default_factory=list)
    overlaps: list[tuple[str, str]] = field(default_factory=list)  # where each of the two intervals stands
    without_fixes: list[str] = field(default_factory=list)  # intervals outside their trajectory's time


def label_intervals(
    session: Session,
    dataset: str,
    sources: Sequence[Source],
    options: ReadOptions = ReadOptions(),  # noqa: B008
    otherwise: str | None = None,
) -> Labelled:
    """Take examples from files or frames of intervals. `otherwise` labels the rest of their trajectories.

    With no source, `otherwise` labels the rest of every trajectory that has an example.
    """
    if not sources and not otherwise:
        raise InputError(
            "Give a file of intervals, or one range by --start, --end and --label, or --otherwise."
        )
    files = read_intervals(sources, options)
    return _label(
        session, dataset, [one for file in files for one in file.intervals], otherwise, Labelled(files)
    )


def label_range(
    session: Session,
    dataset: str,
    trajectory: str | None,
    start: object,
    end: object,
    label: str,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    otherwise: str | None = None,
) -> Labelled:
    """Label one range, both ends included. The times are datetimes or text."""
    if not label.strip():
        raise InputError("The label is blank.")
    interval = Interval(*read_range(str(start), str(end), options), label, trajectory, f"{start} to {end}")
    return _label(session, dataset, [interval], otherwise, Labelled())


def _label(
    session: Session, dataset: str, intervals: list[Interval], otherwise: str | None, result: Labelled
) -> Labelled:
    with session.transaction():
        id_ = dataset_id(session, dataset)
        lock_dataset(session, id_)
        parameters = {"files": [file.file for file in result.files], "otherwise": otherwise}
        with recorded(session, id_, "label", parameters) as outcome:
            by_trajectory = _matched(session, id_, intervals, result) if intervals else {}
            trajectory_ids, examples = [], []
            for trajectory_id, own in by_trajectory.items():
                pieces, overlaps = without_overlaps(own)
                trajectory_ids += [trajectory_id] * len(pieces)
                examples += pieces
                result.overlaps += [(first.where, second.where) for first, second in overlaps]
            result.overlaps = list(dict.fromkeys(result.overlaps))
            result.n_intervals, result.n_trajectories = len(intervals), len(by_trajectory)
            result.n_examples = session.value(
                "SELECT trajseg_data.put_examples(%(id)s::integer, %(ids)s::integer[], %(starts)s::timestamptz[],"
                " %(ends)s::timestamptz[], %(labels)s::text[], 'user')",
                id=id_,
                ids=np.array(trajectory_ids, np.int64),
                starts=timestamps(np.array([example.start for example in examples], np.int64)),
                ends=timestamps(np.array([example.end for example in examples], np.int64)),
                labels=[example.label for example in examples],
            )
            if otherwise:
                result.n_otherwise = session.value(
                    "SELECT trajseg_data.label_the_rest(%(id)s::integer, %(ids)s::integer[], %(label)s::text)",
                    id=id_,
                    ids=list(by_trajectory) or None,
                    label=otherwise,
                )
                result.n_examples += result.n_otherwise
            outcome.update(intervals=result.n_intervals, examples=result.n_examples)
    return result


def _loosely(name: str) -> str:
    return " ".join(name.casefold().split()).lstrip("0")


_WAYS_TO_MATCH: list[tuple[Callable[[str], str], str]] = list(product((str, _loosely), ("name", "subject")))


class _Owners:
    """Trajectories by their name or subject: as spelled, or else loosely if that fits only one spelling."""

    def __init__(self, trajectories: list[Row]) -> None:
        self._all = trajectories
        self._known = defaultdict(list)
        for row, (spelling, column) in product(trajectories, _WAYS_TO_MATCH):
            self._known[spelling, column, spelling(row[column])].append(row)

    def of(self, name: str | None) -> list[Row]:
        if name is None:
            if len(self._all) != 1:
                raise InputError(
                    "The dataset has several trajectories. Say which: --trajectory NAME, or --id COLUMN."
                )
            return self._all
        for spelling, column in _WAYS_TO_MATCH:
            rows = self._known.get((spelling, column, spelling(name)), [])
            if len({row[column] for row in rows}) == 1:
                return rows
        return []


def _matched(
    session: Session, id_: int, intervals: list[Interval], result: Labelled
) -> dict[int, list[Interval]]:
    """Each interval under the trajectory that it names, or under those of the subject that it names."""
    trajectories = session.rows(
        f"SELECT id, name, subject, {microseconds('started_at')} AS first, {microseconds('ended_at')} AS last"
        " FROM trajseg_data.trajectories WHERE dataset_id = %(id)s::integer AND n_points > 0 ORDER BY name",
        id=id_,
    )
    known = _Owners(trajectories)
    by_trajectory = defaultdict(list)
    for interval in intervals:
        owners = known.of(interval.track)
        if not owners:
            result.unknown_ids.append(interval.track or "")
            continue
        during = [row for row in owners if row["first"] <= interval.end and interval.start <= row["last"]]
        if not during:
            result.without_fixes.append(interval.where)
        # The fixes of a lone owner may be yet to come.
        for row in during or owners * (len(owners) == 1):
            by_trajectory[row["id"]].append(interval)
    n_unused = len(result.unknown_ids) + len(result.without_fixes)
    result.unknown_ids = sorted(set(result.unknown_ids))
    if n_unused == len(intervals) and not result.without_fixes:
        names = ", ".join(repr(row["name"]) for row in trajectories[:5])
        raise InputError(
            f"No trajectory or subject is called {result.unknown_ids[0]!r}. Some that exist: {names}."
        )
    if n_unused == len(intervals):
        raise InputError(
            f"No interval lies within the time of its trajectory, the first being {result.without_fixes[0]}. "
            "Check the dates, --timezone and --time-format."
        )
    return by_trajectory
