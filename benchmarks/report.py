"""The time and size of `trajseg report`, beside a bare read of the same fixes, on simulated boats.

    python -m benchmarks.report URL [--cases million one-track tiny ten-million] [--browser] [--keep FOLDER]

The command's time includes process start; memory is its peak, without the server. --browser also times opening
the page in headless Chromium, which draws without a GPU, and redrawing the whole map.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.inputs import write_csv
from benchmarks.measuring import TRAJSEG, Measured, another_process, time_commands
from trajseg_db.db.connection import connect
from trajseg_db.db.points import read_points, whole
from trajseg_db.operations.runs import dataset_id

DATASET = "report benchmark"
CASES = {
    "million": ("fleet", 1_000_000),
    "one-track": ("huge", 1_000_000),
    "tiny": ("tiny", 1_000_000),
    "ten-million": ("fleet", 10_000_000),
}


def bare_read(url: str) -> float:
    with closing(connect(url)) as db:
        ids = db.value(
            "SELECT array_agg(id) FROM trajseg.trajectories WHERE dataset = %(name)s", name=DATASET
        )
        start = time.perf_counter()
        read_points(db, dataset_id(db, DATASET), whole(np.array(ids)))
        return time.perf_counter() - start


def in_browser(path: Path) -> str:
    from tests.report.browser import Report, running_chromium

    painted = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    with running_chromium() as chromium:
        report = Report(chromium.new_context(offline=True, viewport={"width": 1440, "height": 900}))
        start = time.perf_counter()
        report.open(path).page.evaluate(painted)
        opened = time.perf_counter()
        report.page.click("#show-all")
        report.page.evaluate(painted)
        return f", opens in {opened - start:.1f} s, redraws in {time.perf_counter() - opened:.2f} s"


def measure(url: str, case: str, folder: Path, browser: bool) -> str:
    def trajseg(*arguments: object) -> Measured:
        return time_commands([TRAJSEG, *arguments, "--db", url])

    tracks, page = folder / "tracks.csv", folder / f"{case}.html"
    with another_process() as pool:
        pool.submit(write_csv, tracks, *CASES[case]).result()
        trajseg("import", tracks, "--dataset", DATASET)
        tracks.unlink()
        trajseg("segment", DATASET)
        trajseg("places", DATASET)
        seconds, megabytes = min(trajseg("report", DATASET, "--output", page) for _ in range(3))
        floor = pool.submit(bare_read, url).result()
    trajseg("drop", DATASET)
    return (
        f"{case:12} {seconds:5.2f} s = {seconds / floor:.1f} bare reads, {page.stat().st_size / 1e6:.1f} MB,"
        f" {megabytes:.0f} MB of memory{in_browser(page) if browser else ''}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["million", "one-track", "tiny"])
    parser.add_argument("--browser", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the pages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for case in options.cases:
            print(measure(options.url, case, options.keep or Path(temporary), options.browser), flush=True)


if __name__ == "__main__":
    main()
