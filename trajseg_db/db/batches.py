"""Whole trajectories, divided so that each part can be read into bounded memory."""

from collections.abc import Iterator

import numpy as np

from trajseg_db.core.arrays import Ints, run_bounds
from trajseg_db.db.points import EARLIEST, LATEST, Ranges, whole
from trajseg_db.db.session import Session
from trajseg_db.db.wire import select_arrays, timestamps


def batches(
    session: Session, dataset_id: int, trajectory_ids: Ints, n_points: Ints, size: int
) -> Iterator[tuple[Ints, Ranges]]:
    """Several short trajectories at a time, or pieces of a long one: at least one batch, of about `size` fixes.

    Each comes with its positions in `trajectory_ids`. A piece starts a microsecond after a good fix.
    """
    is_long = n_points > size
    groups = run_bounds(np.cumsum(n_points) // size, is_long)
    for positions in np.split(np.arange(len(trajectory_ids)), groups[1:-1]):
        ids = trajectory_ids[positions]
        if not is_long[positions].any():
            yield positions, whole(ids)
            continue
        first = np.array([EARLIEST])
        while first[0] <= LATEST:
            (last,) = select_arrays(
                session,
                [f"trajseg_data.nth_fix_before({dataset_id}, {ids[0]}, first, -{size})"],
                "unnest(%(first)s::timestamptz[]) AS first",
                first=timestamps(first),
            )
            yield positions, Ranges(ids, first, last)
            first = last + 1
