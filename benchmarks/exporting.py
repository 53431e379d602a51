"""`trajseg export` beside ogr2ogr reading the same view, each as a whole command, on simulated boats.

    python -m benchmarks.exporting URL [--boats 20] [--fixes 50000] [--keep]

Debian's ogr2ogr has no Parquet driver.
"""

import os
import tempfile
from pathlib import Path

from psycopg.conninfo import make_conninfo

from benchmarks.measuring import TRAJSEG, time_commands
from benchmarks.qgis import DATASET, stored_boats

OGR_OPTIONS = {"gpkg": [], "geojson": [], "csv": ["-lco", "GEOMETRY=AS_WKT"], "parquet": None}


def main() -> None:
    with stored_boats(__doc__, boats=20) as db:
        os.environ["TRAJSEG_DB"] = db.url
        for layer in ("labelled_points", "segments"):
            for suffix, options in OGR_OPTIONS.items():
                with tempfile.TemporaryDirectory() as folder:
                    file = Path(folder, f"ours.{suffix}")
                    ours = time_commands([TRAJSEG, "export", DATASET, file, "--layer", layer])
                    line = f"{ours.seconds:5.1f} s"
                    if options is not None:
                        source = [f"PG:{make_conninfo(db.url, application_name='ogr')}", f"trajseg.{layer}"]
                        where = ["-where", f"dataset = '{DATASET}'"]
                        theirs = time_commands(
                            ["ogr2ogr", file.with_stem("theirs"), *source, *where, *options]
                        )
                        line += f"   ogr2ogr {theirs.seconds:5.1f} s   {theirs.seconds / ours.seconds:.1f}x"
                print(f"{layer:16}{suffix:8}{line}", flush=True)


if __name__ == "__main__":
    main()
