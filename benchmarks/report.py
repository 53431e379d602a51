"""The size of the report on simulated boats, and how long headless Chromium takes to open and to redraw it.

    python -m benchmarks.report URL [--shapes fleet huge tiny] [--size 1000000] [--keep FOLDER]

Chromium draws without a GPU. `python -m benchmarks --only report` times the writing.
"""

import argparse
import tempfile
import time
from pathlib import Path

import trajseg_db
from benchmarks.inputs import SIMULATED, write_csv
from tests.report.browser import Report, running_chromium


def in_browser(path: Path) -> str:
    painted = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    with running_chromium() as chromium:
        report = Report(chromium.new_context(offline=True, viewport={"width": 1440, "height": 900}))
        start = time.perf_counter()
        report.open(path).page.evaluate(painted)
        opened = time.perf_counter()
        report.page.click("#show-all")
        report.page.evaluate(painted)
        return f"opens in {opened - start:.1f} s, redraws in {time.perf_counter() - opened:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--shapes", nargs="+", choices=SIMULATED, default=["fleet", "huge", "tiny"])
    parser.add_argument("--size", type=int, default=1_000_000, help="in fixes")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the pages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, trajseg_db.connect(options.url) as db:
        for shape in options.shapes:
            tracks = Path(folder, f"report-benchmark-{shape}.csv")
            write_csv(tracks, shape, options.size)
            dataset = db.load(tracks)
            dataset.segment("spd")
            dataset.find_places()
            page = dataset.report(options.keep or folder)
            dataset.drop()
            print(f"{shape:6} {page.stat().st_size / 1e6:.1f} MB, {in_browser(page)}", flush=True)


if __name__ == "__main__":
    main()
