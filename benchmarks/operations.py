"""Every operation that is timed: how to set it up, and how each interface and each peer does it.

In commands and SQL, {name}, {csv} and {out} stand for the dataset, its file and a path for output.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

FORGET = "SELECT trajseg.drop_segmentation(dataset, name) FROM trajseg.segmentations WHERE dataset = '{name}'"
FORGET_STAYS = """SELECT trajseg_data.delete_segmentation(id) FROM trajseg_data.segmentations
    WHERE is_internal AND dataset_id = trajseg_data.dataset_id('{name}')"""
DROP = "SELECT trajseg.drop_dataset(name) FROM trajseg.datasets WHERE name = '{name}'"
ADD = "SELECT trajseg.add_points('{name}', 'SELECT trajectory, time, geom, label FROM {name}_rows WHERE %s')"
# The last hundredth of every trajectory, as a hundredth day would be.
HOLD_BACK = """SELECT trajseg.delete_points('{name}', trajectory, min(time))
    FROM {name}_rows WHERE is_recent GROUP BY trajectory"""
OGR_IMPORT = (
    "ogr2ogr -f PostgreSQL {pg} {csv} -nln peer_ogr -overwrite -a_srs EPSG:4326 -oo X_POSSIBLE_NAMES=lon"
    " -oo Y_POSSIBLE_NAMES=lat -oo KEEP_GEOM_COLUMNS=NO -oo AUTODETECT_TYPE=YES --config PG_USE_COPY YES"
)
MILLION, ANY_SIZE = 1_100_000, float("inf")


@dataclass(frozen=True)
class Peer:
    run: str  # a function in benchmarks.peers, or a command
    limit: float = MILLION  # of fixes; beyond it, it takes many minutes or gigabytes
    before: str | None = None


@dataclass(frozen=True)
class Operation:
    before: tuple[str, ...] = ()  # SQL
    cli: tuple[str, ...] = ()
    python: Callable[[Any, Any], object] | None = None  # takes the Database and the Input
    sql: tuple[str, ...] = ()  # the jobs that it queues are run at once, by a warm worker
    peers: dict[str, Peer] = field(default_factory=dict)
    limit: float = ANY_SIZE


def _method(method: str, is_trained_first: bool = False, **more: Any) -> Operation:
    return Operation(
        before=(FORGET, *[f"CALL trajseg.train('{{name}}', '{method}')"] * is_trained_first),
        cli=(f"segment {{name}} --method {method}",),
        python=lambda db, source: db.dataset(source.name).segment(method),
        sql=(f"CALL trajseg.segment('{{name}}', '{method}')",),
        **more,
    )


def _refresh(*before: str) -> Operation:
    return Operation(
        before=before,
        cli=("refresh {name}",),
        python=lambda db, source: db.dataset(source.name).refresh(),
        sql=("CALL trajseg.refresh('{name}')",),
    )


def _query(sql: str) -> Operation:
    return Operation(before=("CALL trajseg.refresh('{name}')",), sql=(sql,))


def _export(layer: str, view: str) -> Operation:
    query = f"SELECT * FROM trajseg.{view} WHERE dataset = '{{name}}'"
    return Operation(
        before=("CALL trajseg.refresh('{name}')",),
        cli=(f"export {{name}} {{out}}.gpkg --layer {layer}",),
        python=lambda db, source: db.dataset(source.name).export(source.folder / "out.gpkg", layer),
        peers={"ogr2ogr": Peer(f'ogr2ogr {{out}}.gpkg {{pg}} -sql "{query}"')},
    )


def _whole_job(db: Any, source: Any) -> None:
    dataset = db.load(source.csv, source.name)
    dataset.segment("spd")
    dataset.find_places()


RUPTURES = {"ruptures": Peer("ruptures_segment")}
OPERATIONS = {
    "read floor": Operation(peers={"array_agg": Peer("read_arrays", limit=ANY_SIZE)}),
    "whole job": Operation(
        before=(DROP,),
        cli=("import {csv} --dataset {name}", "segment {name} --method spd", "places {name}"),
        python=_whole_job,
        peers={"trackintel": Peer("trackintel_whole_job")},
    ),
    "import": Operation(
        before=(DROP,),
        cli=("import {csv} --dataset {name}",),
        python=lambda db, source: db.load(source.csv, source.name),
        sql=("SELECT trajseg.create_dataset('{name}')", ADD % "true"),
        peers={"ogr2ogr": Peer(OGR_IMPORT, ANY_SIZE)},
    ),
    "train": Operation(
        cli=("train {name}",),
        python=lambda db, source: db.dataset(source.name).train(),
        sql=("CALL trajseg.train('{name}')",),
        peers={"hmmlearn": Peer("hmmlearn_train", ANY_SIZE), "scikit-learn": Peer("scikit_learn_train")},
    ),
    "spd": _method(
        "spd",
        peers={
            "trackintel": Peer("trackintel_segment"),
            "MovingPandas": Peer("movingpandas_segment", 20_000),
        },
    ),
    "cb-smot": _method("cb-smot", True),
    "db-smot": _method("db-smot", True),
    "wkmeans": _method("wkmeans", True, peers=RUPTURES),
    "grasp-uts": _method("grasp-uts", True),
    "rgrasp": _method("rgrasp", True),
    "learned": _method(
        "learned",
        True,
        peers={
            "hmmlearn": Peer("hmmlearn_segment", ANY_SIZE, before="hmmlearn_train"),
            "scikit-learn": Peer("scikit_learn_segment", before="scikit_learn_train"),
            **RUPTURES,
        },
    ),
    "refresh, nothing new": _refresh("CALL trajseg.refresh('{name}')"),
    "refresh, 1% appended": _refresh(HOLD_BACK, "CALL trajseg.refresh('{name}')", ADD % "is_recent"),
    "places": Operation(
        before=("SELECT trajseg.drop_places('{name}')", FORGET_STAYS),
        cli=("places {name}",),
        python=lambda db, source: db.dataset(source.name).find_places(),
        sql=("CALL trajseg.find_places('{name}')",),
        peers={"trackintel": Peer("trackintel_places")},
    ),
    "query: totals per label": _query(
        "SELECT label, sum(duration), sum(length_m) FROM trajseg.segments WHERE dataset = '{name}' GROUP BY label"
    ),
    "query: totals per day": _query("SELECT count(*) FROM trajseg.daily_totals('{name}')"),
    "query: map window": _query(
        """SELECT count(label) FROM trajseg.labelled_points WHERE dataset = '{name}'
        AND geom && (SELECT ST_Expand(geom, 0.01) FROM {name}_rows OFFSET 700 LIMIT 1)"""
    ),
    "read points": Operation(
        python=lambda db, source: db.dataset(source.name).points(),
        peers={"GeoPandas": Peer("geopandas_read")},
        limit=MILLION,
    ),
    "export points": _export("points", "labelled_points"),
    "export segments": _export("segments", "segments"),
    "report": Operation(
        cli=("report {name} --output {out}.html",),
        python=lambda db, source: db.dataset(source.name).report(source.folder / "out.html"),
    ),
}
