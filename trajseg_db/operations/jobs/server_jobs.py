"""Running jobs inside the server, on PL/Python."""

import site
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trajseg_db.db import schema
from trajseg_db.db.in_server import ServerSession
from trajseg_db.db.session import Session
from trajseg_db.errors import DatabaseError, TrajsegError

PROCEDURE = "trajseg_data.run_jobs_in_server"
# One thread, since a backend's signal handlers expect to be alone.
_ONE_THREAD = {"TRAJSEG_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_BODY = """
import os, sys
if sys.version_info[:2] != {version!r}:
    plpy.error("The server has Python %d.%d, but trajseg was installed for %d.%d." % (sys.version_info[:2] + {version!r}))
os.environ.update({environment!r})
sys.path[:0] = [path for path in {paths!r} if path not in sys.path]
from trajseg_db.operations.jobs.server_jobs import run
run(plpy, dataset_id)
"""


def run(plpy: Any, dataset_id: int) -> None:
    """The body of the procedure."""
    from trajseg_db.operations.jobs.running import run_jobs

    session = ServerSession(plpy)
    try:
        schema.check_usable(session)
        # The caller's transaction may hold locks that the other runner is waiting for.
        run_jobs(session, dataset_id, wait=not session.in_transaction)
    except TrajsegError as error:
        plpy.error(str(error))


def _own_paths() -> list[Path]:
    """Where this process finds trajseg and what it needs."""
    return [schema.PACKAGE.parent, *filter(Path.is_dir, map(Path, site.getsitepackages()))]


def enable(session: Session, paths: Sequence[Path] = (), cache: Path | None = None) -> None:
    """Make the procedure, and keep it only if the server can run it."""
    body = _BODY.format(
        version=tuple(sys.version_info[:2]),
        environment=_ONE_THREAD | ({"NUMBA_CACHE_DIR": str(cache.absolute())} if cache else {}),
        paths=list(dict.fromkeys(str(path.absolute()) for path in paths or _own_paths())),
    )
    try:
        with session.transaction():
            session.rows("CREATE EXTENSION IF NOT EXISTS plpython3u")
            create = f"CREATE OR REPLACE PROCEDURE {PROCEDURE}(dataset_id integer) LANGUAGE plpython3u AS "
            session.rows(create + session.value("SELECT quote_literal(%(body)s::text)", body=body))
            session.rows(f"REVOKE ALL ON PROCEDURE {PROCEDURE} FROM PUBLIC")
            if session.value("SELECT to_regrole('trajseg_operator') IS NOT NULL"):
                session.rows(f"GRANT EXECUTE ON PROCEDURE {PROCEDURE} TO trajseg_operator")
            session.rows(f"CALL {PROCEDURE}(NULL)")
    except TrajsegError as error:
        raise DatabaseError(
            f"The server cannot run trajseg: {error}\nThis takes a superuser, plpython3u, and trajseg installed on "
            "the server's machine where its account can read it. Without them, use `trajseg worker`."
        ) from error


def disable(session: Session) -> None:
    session.rows(f"DROP PROCEDURE IF EXISTS {PROCEDURE}")
