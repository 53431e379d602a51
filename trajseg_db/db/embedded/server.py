"""Finds, starts and stops the embedded server."""

import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from trajseg_db.db.embedded import folders, programs
from trajseg_db.db.embedded.locks import Say, locked
from trajseg_db.errors import DatabaseError

_TIMEOUT_S = 120
_PID_LINE, _STATUS_LINE = 0, 7  # of postmaster.pid


def url(say: Say | None = None) -> str:
    """The server's URL. Installs and starts the server where needed, and tells `say` how that goes."""
    programs.check_platform()
    with _explained():
        cluster = folders.home() / "cluster"
        if _state(cluster) != "ready":
            _bring_up(cluster, say or _say_nothing)
        host = folders.socket_folder(cluster)
    return f"postgresql://{folders.SUPERUSER}@:{folders.PORT}/{folders.DATABASE}?host={host}"


def stop() -> bool:
    """Shut the server down cleanly, rolling back open transactions. False if it was not running."""
    programs.check_platform()
    with _explained():
        cluster = folders.home() / "cluster"
        if not cluster.exists():
            return False
        with _command_lock(cluster, _say_nothing):
            if _state(cluster) is None:
                return False
            os.kill(int(_pid_file(cluster)[_PID_LINE]), signal.SIGINT)
            with _server_lock(cluster, _say_nothing):
                return True


def _bring_up(folder: Path, say: Say) -> None:
    from trajseg_db.db.embedded.cluster import Cluster  # needs modules that Windows lacks

    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _command_lock(folder, say):
        if _settled_state(folder) == "ready":
            return
        prefix = folders.programs(folder.parent)
        programs.install(prefix, say)
        with _server_lock(folder, say) as lock:
            cluster = Cluster(folder, prefix, lock)
            if not folder.exists():
                say(f"Creating a database in {folder.parent}")
                cluster.create()
            say("Starting the embedded server (trajseg db stop ends it)")
            cluster.start()


def _command_lock(cluster: Path, say: Say) -> AbstractContextManager[int]:
    return locked(cluster.with_name("command.lock"), say, "another command that is setting up the server")


def _server_lock(cluster: Path, say: Say) -> AbstractContextManager[int]:
    """Every process of the server inherits this lock, so it is free only when all of them are gone."""
    return locked(cluster.with_name("server.lock"), say, "the last server to end", _TIMEOUT_S)


def _state(cluster: Path) -> str | None:
    """What the server calls itself (starting, ready, stopping), or None if nothing listens."""
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.connect(str(folders.socket_folder(cluster) / folders.SOCKET_NAME))
        lines = _pid_file(cluster)
    except (FileNotFoundError, ConnectionError):
        return None
    return lines[_STATUS_LINE].strip() if len(lines) > _STATUS_LINE else "starting"


def _settled_state(cluster: Path) -> str | None:
    """Wait for the end of a start or stop whose own command was interrupted."""
    deadline = time.monotonic() + _TIMEOUT_S
    while (state := _state(cluster)) not in ("ready", None):
        if time.monotonic() > deadline:
            raise DatabaseError(
                f"The embedded server is still {state}; see {cluster.with_name('server.log')}."
            )
        time.sleep(0.05)
    return state


def _pid_file(cluster: Path) -> list[str]:
    return (cluster / "postmaster.pid").read_text().splitlines()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatabaseError(
            f"Cannot use the embedded server: {error}. "
            f"TRAJSEG_HOME and TRAJSEG_PROGRAMS say where it goes. {programs.OWN_SERVER_HINT}"
        ) from error


def _say_nothing(message: str) -> None:
    pass
