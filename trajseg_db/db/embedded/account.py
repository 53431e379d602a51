"""PostgreSQL refuses to run as root, so root's server gets a system account that nothing else uses."""

import os
import pwd
import subprocess
from contextlib import suppress
from pathlib import Path

from trajseg_db.errors import DatabaseError

ACCOUNT = "trajseg-server"


def hand_over(folder: Path) -> None:
    """Give the account a folder that root made, or copied from a backup."""
    account = _account()
    for path in [*folder.rglob("*"), folder]:  # the folder last: its owner shows that the job is done
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)


def _account() -> pwd.struct_passwd:
    with suppress(KeyError):
        return pwd.getpwnam(ACCOUNT)
    options = ["--system", "--user-group", "--home-dir", "/nonexistent", "--shell", "/bin/false"]
    made = subprocess.run(["/usr/sbin/useradd", *options, ACCOUNT], capture_output=True, text=True)
    try:
        return pwd.getpwnam(ACCOUNT)  # also there if another command was quicker
    except KeyError:
        raise DatabaseError(
            f"PostgreSQL does not run as root, and the account {ACCOUNT} could not be made for it "
            f"({made.stderr.strip()}). Run trajseg as an ordinary user, or give --db."
        ) from None
