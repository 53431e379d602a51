"""Work through a segmentation's stale ranges. Any number of threads, processes and machines may share them.

Each batch commits its claim and its segments together, so a killed worker loses only that batch.
"""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Event

import numpy as np

from trajseg_db.core.arrays import Ints
from trajseg_db.core.cutting import cut
from trajseg_db.core.threads import taking_a_core, thread_count
from trajseg_db.db.points import Ranges
from trajseg_db.db.segmentations import Segmentation, load_segmenter, require_segmentation
from trajseg_db.db.session import Row, Session
from trajseg_db.db.wire import select_arrays
from trajseg_db.errors import InterruptedWork
from trajseg_db.operations.loading.survey import survey
from trajseg_db.operations.progress import Progress
from trajseg_db.operations.segmenting.splice import Cutter, Splicer

BATCH_POINTS = 100_000
MAX_FAILURES = 3  # then a trajectory waits until its points or its model change
POLL_S = 0.05


@dataclass(frozen=True)
class Compute:
    """Where batches are cut, and how many are under way at once (by default one a core)."""

    cutter: Cutter = cut
    n_threads: int | None = None


LOCAL = Compute()


@dataclass
class _Run:
    """What the threads of one run share."""

    progress: Progress
    batch_points: int = 0
    done: list[int] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)
    stop: Event = field(default_factory=Event)

    def batch(self, splicer: Splicer, only: Ints | None = None) -> bool:
        """Claim and do one batch; False if there was none. One that fails is halved to find the culprit."""
        session, ids = splicer.session, np.empty(0, np.int64)
        try:
            with session.transaction():
                claimed = select_arrays(
                    session,
                    ("trajectory_id", "changed_from", "changed_until"),
                    f"trajseg_data.claim_stale(%(model_id)s::integer, {self.batch_points}, {splicer.margin},"
                    f" {MAX_FAILURES}, %(only)s::integer[], %(failed)s::integer[])",
                    model_id=splicer.segmentation.model_id,
                    only=only,
                    failed=np.array(self.failed, np.int64),
                )
                ids = claimed[0]
                splicer.splice(Ranges(*claimed), self.progress.advance)
        except Exception as error:
            if len(ids) == 0 or isinstance(error, InterruptedWork):
                raise
            if len(ids) == 1:
                self._note_failure(session, splicer.segmentation, int(ids[0]), error)
            for half in np.array_split(ids, 2) if len(ids) > 1 else ():
                self.batch(splicer, half)
            return True
        self.done.extend(ids.tolist())
        return len(ids) > 0

    def _note_failure(
        self, session: Session, segmentation: Segmentation, trajectory_id: int, error: Exception
    ) -> None:
        self.failed.append(trajectory_id)
        session.rows(
            "UPDATE trajseg_data.stale_ranges SET failures = failures + 1, error = %(error)s::text"
            " WHERE segmentation_id = %(segmentation_id)s::integer AND trajectory_id = %(trajectory_id)s::integer",
            error=str(error) or type(error).__name__,
            segmentation_id=segmentation.id,
            trajectory_id=trajectory_id,
        )

    @taking_a_core()
    def drain(self, splicer: Splicer) -> None:
        try:
            while not self.stop.is_set() and self.batch(splicer):
                pass
        except BaseException:
            self.stop.set()
            raise

    def drain_on_new_connection(self, splicer: Splicer) -> None:
        with splicer.session.another() as session:
            self.drain(replace(splicer, session=session))


def _backlog(session: Session, segmentation: Segmentation, failed: list[int]) -> Row:
    return session.row(
        f"""SELECT count(*) AS n_trajectories,
            coalesce(sum(trajseg_data.estimate_points(t, r.changed_from, r.changed_until)), 0) AS n_points
        FROM trajseg_data.stale_ranges r
        JOIN trajseg_data.trajectories t ON t.id = r.trajectory_id AND t.unsurveyed_from IS NULL
        WHERE r.segmentation_id = %(id)s::integer AND r.failures < {MAX_FAILURES}
            AND r.trajectory_id <> ALL (%(failed)s::integer[])""",
        id=segmentation.id,
        failed=np.array(failed, np.int64),
    )


def _share_out(backlog: Row, most_threads: int) -> tuple[int, int]:
    """The number of threads, and a batch size with which they finish together."""
    n_points = backlog["n_points"]
    n_threads = min(most_threads, backlog["n_trajectories"], math.ceil(n_points / BATCH_POINTS))
    if n_threads == 1:
        return 1, BATCH_POINTS
    return n_threads, math.ceil(n_points / n_threads / math.ceil(n_points / n_threads / BATCH_POINTS))


def catch_up(
    session: Session, segmentation: Segmentation, progress: Progress, compute: Compute = LOCAL
) -> int:
    """Return when nothing is stale but what failed, with the number of trajectories that this call did."""
    survey(session, segmentation.dataset_id)
    work = _Run(progress)
    backlog = _backlog(session, segmentation, work.failed)
    if backlog["n_trajectories"]:
        progress.begin("Finding stays" if segmentation.is_internal else "Segmenting", backlog["n_points"])
    while backlog["n_trajectories"]:
        handled = len(work.done) + len(work.failed)
        segmentation = require_segmentation(session, segmentation.dataset_id, segmentation.name)
        if segmenter := load_segmenter(session, segmentation):
            splicer = Splicer(session, segmentation, segmenter, compute.cutter)
            most_threads = (compute.n_threads or thread_count()) if session.can_open_more else 1
            n_threads, work.batch_points = _share_out(backlog, most_threads)
            with ThreadPoolExecutor(n_threads) as pool:
                others = [pool.submit(work.drain_on_new_connection, splicer) for _ in range(n_threads - 1)]
                work.drain(splicer)
                for other in others:
                    other.result()
        if len(work.done) + len(work.failed) == handled:  # another worker holds the rest
            time.sleep(POLL_S)
        backlog = _backlog(session, segmentation, work.failed)
    if work.done:
        session.rows("SELECT trajseg_data.tidy_up(%(id)s::integer)", id=segmentation.id)
    return len(work.done)
