"""How long real QGIS takes to open each layer, to draw a zoomed-in window, and to save a selection's label.

    python -m benchmarks.qgis URL [--boats 200] [--fixes 50000] [--keep]

The boats are simulated, and share five ports. Windows are centred on random fixes at sea, and one on a port,
where about a twentieth of all fixes lie within a few metres. It needs Debian's python3-qgis.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import polars as pl

from tests.headless_qgis import Qgis, running_qgis
from trajseg_db.core.simulation import LABELS, PORTS, simulate
from trajseg_db.db.connection import Connection, connect
from trajseg_db.operations.learning.suggest import suggest
from trajseg_db.operations.loading.importing import import_tracks
from trajseg_db.operations.manage import drop
from trajseg_db.operations.places import find_places
from trajseg_db.operations.segmenting.segment import segment
from trajseg_db.outputs.qgis import write_project
from trajseg_db.outputs.qgis.layers import LAYERS

DATASET = "outputs benchmark"
WINDOWS, WINDOW_M, SELECTED = 9, 3000, 5000


@contextmanager
def stored_boats(description: str, boats: int) -> Iterator[Connection]:
    """Reads the command line, and stores segmented boats unless an earlier run kept them."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--boats", type=int, default=boats)
    parser.add_argument("--fixes", type=int, default=50_000, help="of each boat")
    parser.add_argument("--keep", action="store_true", help="leave the dataset for the next run")
    options = parser.parse_args()
    with closing(connect(options.url)) as db:
        if not db.rows("SELECT FROM trajseg.datasets WHERE name = %(name)s", name=DATASET):
            label = pl.when(track=0).then(pl.col("label").replace_strict(dict(enumerate(LABELS))))
            fixes = pl.DataFrame(simulate(options.boats, options.fixes)._asdict())
            import_tracks(db, DATASET, [fixes.with_columns(pl.from_epoch("time", "us"), label=label)])
            del fixes
            segment(db, DATASET)
            find_places(db, DATASET)
            suggest(db, DATASET)
            db.rows("VACUUM ANALYZE")  # as autovacuum would within a minute
        print(f"{db.value('SELECT sum(n_points) FROM trajseg.datasets'):,} fixes stored")
        try:
            yield db
        finally:
            if not options.keep:
                drop(db, DATASET)


def measure_layers(db: Connection, qgis: Qgis) -> None:
    centres = db.rows(
        f"""SELECT ST_X(geom), ST_Y(geom) FROM trajseg.segment_landmarks
        WHERE dataset = %(name)s AND label = 'fishing' ORDER BY md5(trajectory || time) LIMIT {WINDOWS}""",
        name=DATASET,
    )
    print(f"{'seconds':20} open   window of {WINDOW_M} m: median  worst   port")
    for names in [*([layer.title] for layer in LAYERS), None]:
        opening = f"{qgis.seconds_to_open(names[0]):5.2f}" if names else " " * 5
        *at_sea, port = (
            qgis.render(names=names, centre=centre, width_m=WINDOW_M, smooth=True)["seconds"]
            for centre in [*(list(row.values()) for row in centres), PORTS[0][:2]]
        )
        title = names[0] if names else "All that are shown"
        print(
            f"{title:19} {opening} {statistics.median(at_sea):27.2f} {max(at_sea):6.2f} {port:6.2f}",
            flush=True,
        )


def measure_saving(db: Connection, qgis: Qgis) -> None:
    first = db.value(
        "SELECT min(id) FROM trajseg.points WHERE dataset = %(name)s AND trajectory = '1'", name=DATASET
    )
    saved = qgis.edit("Points", f"id >= {first} AND id < {first + SELECTED}", "label", "selected")
    assert not saved["complaints"]
    print(f"Saving a label on {saved['selected']:,} points: {saved['seconds']:.2f} s")
    db.rows("DELETE FROM trajseg.examples WHERE dataset = %(name)s AND label = 'selected'", name=DATASET)


def main() -> None:
    with (
        stored_boats(__doc__, boats=200) as db,
        tempfile.TemporaryDirectory() as folder,
        running_qgis() as qgis,
    ):
        qgis.logged_warnings()  # waits for QGIS to start
        started = time.perf_counter()
        project = write_project(db, DATASET, folder, base_map=None)
        written = time.perf_counter()
        assert all(layer["is_valid"] for layer in qgis.open_project(project).values())
        print(
            f"Project written in {written - started:.2f} s, opened in {time.perf_counter() - written:.2f} s"
        )
        measure_layers(db, qgis)
        measure_saving(db, qgis)


if __name__ == "__main__":
    main()
