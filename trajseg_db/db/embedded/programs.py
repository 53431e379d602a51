"""Installs PostgreSQL and PostGIS, once."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from trajseg_db.db.embedded.locks import Say, locked
from trajseg_db.errors import DatabaseError

OWN_SERVER_HINT = (
    "To use another PostgreSQL 15+ with PostGIS 3.3+, give its URL with --db or TRAJSEG_DB; "
    "docker/ in trajseg's source sets one up."
)


def check_platform() -> None:
    system, machine = platform.system(), platform.machine()
    if system != "Darwin" and (system, machine) != ("Linux", "x86_64"):
        raise DatabaseError(
            f"The embedded server needs Linux on x86-64 or macOS, and this is {system} on {machine}. "
            + OWN_SERVER_HINT
        )


def install(prefix: Path, say: Say) -> None:
    """Installed programs cannot be moved, so they go straight to their place and a marker follows."""
    if _is_installed(prefix):
        return
    for folder in reversed(prefix.parents):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)  # whatever the umask: as root, another account runs the programs
    with locked(prefix.with_suffix(".lock"), say, "another command that is installing PostgreSQL") as lock:
        if _is_installed(prefix):
            return
        say(f"Installing PostgreSQL and PostGIS from conda-forge in {prefix} (first use only)")
        downloads = prefix.with_suffix(".downloads")  # outlives an interruption, so the next try resumes
        shutil.rmtree(prefix, ignore_errors=True)
        _download(prefix, downloads, lock, say)
        shutil.rmtree(downloads)
        _marker(prefix).write_bytes(bytes(prefix))


def _marker(prefix: Path) -> Path:
    return prefix / "installed-at"


def _is_installed(prefix: Path) -> bool:
    return _marker(prefix).exists() and _marker(prefix).read_bytes() == bytes(prefix)


def _download(prefix: Path, downloads: Path, lock: int, say: Say) -> None:
    # In a process of its own, the installer has its own umask and event loop (a notebook already runs one).
    with subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("download.py"), prefix, downloads],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        umask=0o022,
        pass_fds=[lock],
        env=os.environ | {"RATTLER_CACHE_DIR": str(downloads)},
    ) as installer:
        complaints = []
        try:
            for line in installer.stdout or ():
                if line.startswith("progress: "):
                    say(line.removeprefix("progress: ").strip())
                else:
                    complaints.append(line.strip())
        except BaseException:
            installer.kill()
            raise
    if installer.returncode:
        cause = " ".join(complaints) or f"the installer ended with status {installer.returncode}"
        raise DatabaseError(
            f"Could not install PostgreSQL from conda-forge: {cause}\n"
            f"Run the command again to resume. {OWN_SERVER_HINT}"
        )
