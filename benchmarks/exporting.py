"""`trajseg export` beside ogr2ogr reading the same view, each as a whole command, on simulated boats.

    python -m benchmarks.exporting URL [--boats 20] [--fixes 50000] [--keep]

Debian's ogr2ogr has no Parquet driver.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from psycopg.conninfo import make_conninfo

from benchmarks.qgis import DATASET, stored_boats

OGR_OPTIONS = {"gpkg": [], "geojson": [], "csv": ["-lco", "GEOMETRY=AS_WKT"], "parquet": None}


def run(*command: str | Path) -> tuple[float, str]:
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    seconds = time.perf_counter() - started
    assert process.returncode == 0, command[:3]
    return seconds, f"{seconds:5.1f} s, {peak // 2**20:4} MB"


def main() -> None:
    with stored_boats(__doc__, boats=20) as db:
        os.environ["TRAJSEG_DB"] = db.url
        for layer in ("labelled_points", "segments"):
            for suffix, options in OGR_OPTIONS.items():
                with tempfile.TemporaryDirectory() as folder:
                    file = Path(folder, f"ours.{suffix}")
                    ours, line = run(
                        sys.executable, "-m", "trajseg_db", "export", DATASET, file, "--layer", layer
                    )
                    if options is not None:
                        source = [f"PG:{make_conninfo(db.url, application_name='ogr')}", f"trajseg.{layer}"]
                        where = ["-where", f"dataset = '{DATASET}'"]
                        theirs, cost = run("ogr2ogr", file.with_stem("theirs"), *source, *where, *options)
                        line += f"   ogr2ogr {cost}   {theirs / ours:.1f}x"
                print(f"{layer:16}{suffix:8}{line}", flush=True)


if __name__ == "__main__":
    main()
