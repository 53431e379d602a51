"""Where the embedded server keeps its data, its programs and its socket."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from trajseg_db.errors import DatabaseError

MAJOR_VERSION = 18
SUPERUSER = "postgres"
DATABASE = "trajseg"
PORT = 5432  # only names the socket: the server has no network address
SOCKET_NAME = f".s.PGSQL.{PORT}"

# A socket's path ends at 103 bytes on macOS and 107 on Linux. Clients split host names at commas.
_FIT_FOR_SOCKET = re.compile(r"[\w./-]{1,88}", re.ASCII)
# The path is patched into a 255-byte slot in each program, and they start each other through a shell.
_FIT_FOR_PROGRAMS = re.compile(rb'[^"$`\\\n]{1,200}')


def is_root() -> bool:
    return os.geteuid() == 0


def home() -> Path:
    return Path(os.environ.get("TRAJSEG_HOME") or user_data_path("trajseg")).expanduser().resolve()


def programs(home: Path) -> Path:
    """Beside the data, unless they could not run from there."""
    if chosen := os.environ.get("TRAJSEG_PROGRAMS"):
        parent = Path(chosen).expanduser().resolve()
    elif is_root():
        parent = Path("/var/lib/trajseg")  # the server's account cannot enter root's own folders
    elif _FIT_FOR_PROGRAMS.fullmatch(bytes(home)):
        parent = home
    else:
        parent = user_data_path("trajseg")
    if not _FIT_FOR_PROGRAMS.fullmatch(bytes(parent)):
        raise DatabaseError(
            f"PostgreSQL cannot be installed in {parent}. "
            'Set TRAJSEG_PROGRAMS to a folder whose path has at most 200 bytes and none of " $ ` \\.'
        )
    for folder in (parent, *parent.parents) if is_root() else ():
        if folder.exists() and not folder.stat().st_mode & stat.S_IXOTH:
            raise DatabaseError(
                f"PostgreSQL cannot run from {parent}, since only root may enter {folder}. "
                "Set TRAJSEG_PROGRAMS to a folder that every account can read."
            )
    return parent / f"postgresql-{MAJOR_VERSION}"


def socket_folder(cluster: Path) -> Path:
    """The socket lies in the cluster's folder. A short link leads there if clients cannot use that path."""
    if _FIT_FOR_SOCKET.fullmatch(str(cluster)):
        return cluster
    links = Path(f"/tmp/trajseg-{os.geteuid()}")  # not TMPDIR, which may be long and differs between shells
    links.mkdir(mode=0o700, exist_ok=True)
    found = links.lstat()
    if found.st_uid != os.geteuid() or found.st_mode & 0o077 or not stat.S_ISDIR(found.st_mode):
        raise DatabaseError(f"{links} is not a private folder of yours. Remove it, or shorten TRAJSEG_HOME.")
    link = links / hashlib.sha256(bytes(cluster)).hexdigest()[:16]
    with suppress(FileExistsError):
        link.symlink_to(cluster)
    return link
