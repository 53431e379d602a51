"""The installer's process: `python download.py PREFIX DOWNLOADS` fills PREFIX from conda-forge."""

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler.install import InstallerReporter

PACKAGES = ["postgresql 18.*", "postgis 3.6.*"]
N_REPORTS = 5  # lines of progress, evenly spread


class Progress(InstallerReporter):
    def __init__(self, packages: int) -> None:
        self.packages = packages
        self.done = 0

    def on_link_complete(self, index: int) -> None:
        self.done += 1
        if self.done * N_REPORTS // self.packages > (self.done - 1) * N_REPORTS // self.packages:
            report(f"Installed {self.done} of {self.packages} packages")


def report(message: str) -> None:
    print(f"progress: {message}", flush=True)


async def download(prefix: Path, downloads: Path) -> None:
    client = rattler.Client.default_client()
    records = await rattler.solve(
        ["conda-forge"],
        PACKAGES,
        gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    report(f"Downloading {sum(record.size or 0 for record in records) / 1e6:.0f} MB")
    progress = Progress(len(records))  # type: ignore[abstract]  # the other callbacks do nothing by default
    await rattler.install(records, prefix, cache_dir=downloads / "packages", client=client, reporter=progress)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(download(Path(sys.argv[1]), Path(sys.argv[2])))
    except Exception as error:  # rattler's errors share no base class
        print(error, flush=True)
        status = 1
    os._exit(status)  # rattler's threads can crash an interpreter that is shutting down
