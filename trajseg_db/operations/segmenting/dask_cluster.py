"""Cutting on a Dask cluster. Reading and writing stay here, so its workers need no database."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from trajseg_db.core.cutting import Cut, cut
from trajseg_db.core.fixes import Fixes
from trajseg_db.core.segmenter import Segmenter
from trajseg_db.db.schema import release
from trajseg_db.errors import InputError, InterruptedWork
from trajseg_db.operations.segmenting.catch_up import LOCAL, Compute

MOST_THREADS = 32  # each has a database connection
TIMEOUT_S = 10


def _check_workers(client: Any) -> None:
    """Another release might cut differently."""
    try:
        client.wait_for_workers(1, timeout=TIMEOUT_S)
        releases = set(client.run(release).values())
    except TimeoutError:
        raise InputError("The Dask cluster has no workers.") from None
    except Exception as error:
        raise InputError(f"The Dask scheduler and workers need trajseg-db installed: {error}") from None
    if releases != {release()}:
        raise InputError(
            f"This is trajseg {release()}, but the Dask workers have {', '.join(sorted(releases))}."
        )


@contextmanager
def computing_on(address: str | None) -> Iterator[Compute]:
    """On the cluster with that scheduler, or with no address here."""
    if address is None:
        yield LOCAL
        return
    try:
        import distributed
    except ImportError:
        raise InputError("--dask needs Dask. Install it with: pip install 'dask[distributed]'") from None
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler: {error}") from None

    def cut_there(segmenter: Segmenter, fixes: Fixes) -> Cut:
        try:
            made: Cut = client.submit(cut, segmenter, fixes, pure=False).result()
        except Exception as error:
            if client.status != "running" or isinstance(error, OSError | dask.CancelledError):
                raise InterruptedWork(f"The Dask cluster was lost: {error}") from error
            raise
        return made

    with client, warnings.catch_warnings():
        # A batch goes with its task, so that the scheduler can send it again if a worker dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        _check_workers(client)
        # One more than the cluster's threads, so that a batch is read while the others are cut.
        yield Compute(cut_there, min(MOST_THREADS, sum(client.nthreads().values()) + 1))
