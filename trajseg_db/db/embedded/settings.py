"""The configuration of a new cluster: private, and quick at bulk work, with every commit still durable."""

import os
import sys
from pathlib import Path

from trajseg_db.db.embedded.folders import PORT

_MEGABYTE = 2**20


def server_settings() -> dict[str, str | int]:
    memory_mb = _memory_bytes() // _MEGABYTE
    return {
        "listen_addresses": "",
        "port": PORT,
        "unix_socket_directories": ".",  # the cluster's folder, which only its owner can enter
        "unix_socket_permissions": "0700",
        "timezone": "UTC",
        "shared_buffers": f"{min(memory_mb // 8, 2048)}MB",
        "effective_cache_size": f"{memory_mb // 2}MB",
        "work_mem": f"{min(memory_mb // 64, 256)}MB",
        "maintenance_work_mem": f"{min(memory_mb // 16, 1024)}MB",
        "temp_buffers": f"{min(memory_mb // 64, 256)}MB",
        # Containers give /dev/shm 64 MB, which a parallel join overruns.
        "dynamic_shared_memory_type": "sysv" if sys.platform == "linux" else "posix",
        # With no replica to feed, new tables and indexes can bypass the log.
        "wal_level": "minimal",
        "max_wal_senders": 0,
        "max_wal_size": "4GB",
        "checkpoint_timeout": "15min",
        "wal_compression": "lz4",
        "default_toast_compression": "lz4",
        "random_page_cost": "1.1",
        "jit": "off",  # PostGIS's high cost estimates set it off for queries that take milliseconds
        "log_checkpoints": "off",
    }


def _memory_bytes() -> int:
    """The machine's memory, or the container's share of it."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    try:
        return min(installed, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (OSError, ValueError):  # no such file, or it says "max"
        return installed
