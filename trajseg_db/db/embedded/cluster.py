"""Creates and starts the database cluster with PostgreSQL's own programs."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from trajseg_db.db.embedded.account import hand_over
from trajseg_db.db.embedded.folders import DATABASE, SOCKET_NAME, SUPERUSER, is_root
from trajseg_db.db.embedded.settings import server_settings
from trajseg_db.errors import DatabaseError

_LOG_LIMIT_BYTES = 10_000_000
_RECOVERY_LIMIT_S = 3600


@dataclass(frozen=True)
class Cluster:
    folder: Path
    programs: Path
    lock: int
    """Held by the caller, and then by every process started here for as long as it lives."""

    def create(self) -> None:
        """Build it under another name, so that a folder with the real name is always complete."""
        draft = self.folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._run(
            draft,
            "initdb",
            f"--username={SUPERUSER}",
            "--auth-local=trust",
            "--auth-host=reject",
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
            "--no-data-checksums",  # with them, the first read of a loaded table logs all of it again
            "--no-instructions",
            *(f"--set={name}={value}" for name, value in server_settings().items()),
        )
        create_database = f"CREATE DATABASE {DATABASE} STRATEGY FILE_COPY"
        self._run(draft, "postgres", "--single", "-c", "exit_on_error=on", "postgres", text=create_database)
        draft.rename(self.folder)

    def start(self) -> None:
        # We hold the lock, so no server is left. PostgreSQL would believe these if their pid had been reused.
        for leftover in ("postmaster.pid", f"{SOCKET_NAME}.lock"):
            (self.folder / leftover).unlink(missing_ok=True)
        self._run(self.folder, "pg_ctl", "start", "--silent", f"--timeout={_RECOVERY_LIMIT_S}")

    def _run(self, folder: Path, program: str, *arguments: str, text: str = "") -> None:
        if is_root() and folder.stat().st_uid == 0:
            hand_over(folder)
        owner = folder.stat()
        log_path = self.folder.with_name("server.log")
        if log_path.exists() and log_path.stat().st_size > _LOG_LIMIT_BYTES:
            log_path.replace(log_path.with_suffix(".old.log"))
        with open(log_path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            begin = log.tell()
            finished = subprocess.run(
                [self.programs / "bin" / program, *arguments],
                input=text.encode(),
                stdout=log,
                stderr=log,
                cwd=folder,
                env=self._environment(folder),
                pass_fds=[self.lock],
                start_new_session=True,
                user=owner.st_uid if is_root() else None,
                group=owner.st_gid if is_root() else None,
                extra_groups=[] if is_root() else None,
            )
            if finished.returncode:
                log.seek(begin)
                last_lines = b"".join(log.readlines()[-8:]).decode(errors="replace")
                raise DatabaseError(f"The embedded server's {program} failed. From {log_path}:\n{last_lines}")

    def _environment(self, folder: Path) -> dict[str, str]:
        """Nothing is inherited: the user's PG* and PROJ_* variables are about other installations."""
        return {
            # This name works whatever the path holds, even below a folder that is closed to the server.
            "PGDATA": "/proc/self/cwd" if sys.platform == "linux" else str(folder),
            "PATH": os.defpath,
            "LC_ALL": "C",
            "PROJ_DATA": str(self.programs / "share" / "proj"),
            "PROJ_NETWORK": "OFF",
            "GDAL_DATA": str(self.programs / "share" / "gdal"),
        }
