"""File locks. The system frees them when the last process that shares one ends, however it ends."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trajseg_db.errors import DatabaseError

Say = Callable[[str], None]

_QUIET_SECONDS = 1.0


@contextmanager
def locked(path: Path, say: Say, holder: str, timeout_s: float = math.inf) -> Iterator[int]:
    """Hold the lock, and give its descriptor, through which a child process can go on holding it."""
    import fcntl  # Windows has none, and must get as far as the message that says what to do there

    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        began, announced = time.monotonic(), False
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                waited = time.monotonic() - began
            if waited > timeout_s:
                raise DatabaseError(f"Gave up waiting for {holder}, which holds {path}.")
            if waited > _QUIET_SECONDS and not announced:
                say(f"Waiting for {holder}")
                announced = True
            time.sleep(0.02)
        yield descriptor
    finally:
        os.close(descriptor)
