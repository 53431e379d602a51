"""Every operation that is timed: how to set it up, and how each interface and each peer does it.

In commands and SQL, {name} stands for the dataset. Commands run in the folder of its file.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from benchmarks import peers
from benchmarks.inputs import DROP, Input
from benchmarks.measuring import CORES
from benchmarks.peers import RADIUS_M, STAY_MINUTES

Step = Callable[[Input], object]

FORGET = (
    "SELECT trajseg.drop_places('{name}')",
    "SELECT trajseg.drop_segmentation(dataset, name) FROM trajseg.segmentations WHERE dataset = '{name}'",
    # Places keep their stays in a hidden segmentation, which no public function drops.
    """SELECT trajseg_data.delete_segmentation(id) FROM trajseg_data.segmentations
    WHERE dataset_id = (SELECT id FROM trajseg.datasets WHERE name = '{name}')""",
)
SEGMENTED = (*FORGET, "CALL trajseg.segment('{name}', 'learned')")
ADD = "SELECT trajseg.add_points('{name}', 'SELECT trajectory, time, geom, label FROM {name}_rows WHERE %s')"
# The last hundredth of every trajectory, as a hundredth day would be.
HOLD_BACK = """SELECT trajseg.delete_points('{name}', trajectory, min(time))
    FROM {name}_rows WHERE is_recent GROUP BY trajectory"""
REFRESH = "CALL trajseg.refresh('{name}')"
PLACES = f"places {{name}} --eps {RADIUS_M} --min-points 1"
SPD = {"radius_m": RADIUS_M, "min_duration": f"{STAY_MINUTES}min"}
# Beyond these numbers of fixes a peer would take too much of the run.
SMALL, MEDIUM, MILLION = 20_000, 300_000, 1_100_000


@dataclass(frozen=True)
class Peer:
    name: str
    run: Step
    limit: float = math.inf  # of fixes
    is_command: bool = False  # then `run` gives its words
    set_up: Step = lambda source: None
    check: Step = lambda source: None


@dataclass(frozen=True)
class Operation:
    title: str
    set_up: tuple[str, ...] = ()  # SQL, run once
    before: tuple[str, ...] = ()  # SQL, run before each of our timings
    cli: tuple[str, ...] = ()
    python: Step | None = None
    sql: tuple[str, ...] = ()
    peers: tuple[Peer, ...] = ()
    limit: float = math.inf


def _on_any_cores(name: str, run: Callable, one_core_limit: float = math.inf, **more) -> tuple[Peer, ...]:
    """On one core and on all, since starting processes costs more than it gains on small inputs."""
    peer = Peer(f"{name}, {CORES} cores", partial(run, cores=CORES), **more)
    return replace(peer, name=name, run=partial(run, cores=1), limit=min(peer.limit, one_core_limit)), peer


def _trackintel(run: Callable, limit: float = MILLION) -> tuple[Peer, ...]:
    return _on_any_cores("trackintel", run, one_core_limit=MEDIUM, limit=limit)


def _method(method: str, *rivals: Peer, **settings: object) -> Operation:
    """Fitting is timed."""
    flags = "".join(f" --set {key}={value}" for key, value in settings.items())
    pairs = ", ".join(f"'{key}', {value!r}" for key, value in settings.items())
    return Operation(
        f"`{method}`",
        before=FORGET,
        cli=(f"segment {{name}} --method {method}{flags}",),
        python=lambda source: source.dataset.segment(method, **settings),
        sql=(f"CALL trajseg.segment('{{name}}', '{method}', settings => jsonb_build_object({pairs}))",),
        peers=rivals,
    )


def _refresh(title: str, *before: str) -> Operation:
    return Operation(
        title, SEGMENTED, before, ("refresh {name}",), lambda source: source.dataset.refresh(), (REFRESH,)
    )


def _with_plain_copy(view: str) -> tuple[str, ...]:
    """Peers read a table that holds the view's rows, since the view would slow them and we bypass it."""
    copy = f"CREATE TABLE {{name}}_layer AS SELECT * FROM trajseg.{view} WHERE dataset = '{{name}}'"
    return (*SEGMENTED, "DROP TABLE IF EXISTS {name}_layer", copy)


def _export(layer: str, view: str) -> Operation:
    return Operation(
        f"export of {layer} to GeoPackage",
        set_up=_with_plain_copy(view),
        cli=(f"export {{name}} out.gpkg --layer {layer}",),
        python=lambda source: source.dataset.export(source.folder / "out.gpkg", layer),
        peers=(Peer("ogr2ogr", peers.ogr2ogr_export, is_command=True),),
    )


def _find_places(source: Input) -> None:
    source.dataset.find_places(eps_m=RADIUS_M, min_points=1)


def _whole_job(source: Input) -> None:
    source.db.load(source.csv, source.name).segment("spd", **SPD)
    _find_places(source)


OPERATIONS = {
    "read": Operation("Reading the plain table", peers=(Peer("`array_agg`", peers.read_fixes),)),
    "whole-job": Operation(
        "CSV to stays, moves and places",
        before=(DROP,),
        cli=("import {name}.csv", *_method("spd", **SPD).cli, PLACES),
        python=_whole_job,
        peers=_trackintel(peers.trackintel_whole_job),
    ),
    "import": Operation(
        "import",
        before=(DROP,),
        cli=("import {name}.csv",),
        python=lambda source: source.db.load(source.csv, source.name),
        sql=("SELECT trajseg.create_dataset('{name}')", ADD % "true"),
        peers=(
            Peer("ogr2ogr", peers.ogr2ogr_import, is_command=True, check=peers.check_import),
            Peer("COPY", peers.copy_import, check=peers.check_import),
        ),
    ),
    "train": Operation(
        "train",
        before=FORGET,
        cli=("train {name}",),
        python=lambda source: source.dataset.train(),
        sql=("CALL trajseg.train('{name}')",),
        peers=(Peer("hmmlearn", peers.hmmlearn_train), Peer("scikit-learn", peers.scikit_learn_train)),
    ),
    "learned": replace(
        _method(
            "learned",
            *_on_any_cores("hmmlearn", peers.hmmlearn_segment, set_up=peers.hmmlearn_train),
            Peer("scikit-learn", peers.scikit_learn_segment, MEDIUM, set_up=peers.scikit_learn_train),
        ),
        title="`learned`, already trained",
        before=(*FORGET, "CALL trajseg.train('{name}', 'learned')"),
    ),
    "train-and-learned": replace(
        _method("learned", *_on_any_cores("ruptures", peers.ruptures_segment, limit=MILLION)),
        title="`learned`, with training",
    ),
    "spd": _method(
        "spd",
        *_trackintel(peers.trackintel_segment),
        Peer("MovingPandas", peers.movingpandas_segment, SMALL),
        **SPD,
    ),
    "cb-smot": _method("cb-smot"),
    "db-smot": _method("db-smot"),
    "wkmeans": _method("wkmeans", *_on_any_cores("ruptures", peers.ruptures_segment, limit=MILLION)),
    "grasp-uts": _method("grasp-uts"),
    "rgrasp": _method("rgrasp"),
    "idle-refresh": _refresh("refresh, nothing new"),
    "refresh": _refresh("refresh of `learned`, 1% appended", HOLD_BACK, REFRESH, ADD % "is_recent"),
    "places": Operation(
        "places, with finding the stays",
        before=FORGET,
        cli=(PLACES,),
        python=_find_places,
        sql=(f"CALL trajseg.find_places('{{name}}', eps_m => {RADIUS_M}, min_points => 1)",),
        peers=_trackintel(peers.trackintel_places, MEDIUM),
    ),
    "label-totals": Operation(
        "Totals per label",
        SEGMENTED,
        sql=(
            "SELECT label, sum(duration), sum(length_m) FROM trajseg.segments WHERE dataset = '{name}' GROUP BY label",
        ),
    ),
    "daily-totals": Operation(
        "Totals per day", SEGMENTED, sql=("SELECT count(*) FROM trajseg.daily_totals('{name}')",)
    ),
    "map-window": Operation(
        "A map window of labelled points",
        SEGMENTED,
        sql=(
            """SELECT count(label) FROM trajseg.labelled_points WHERE dataset = '{name}'
            AND geom && (SELECT ST_Expand(geom, 0.01) FROM {name}_rows OFFSET 700 LIMIT 1)""",
        ),
    ),
    "frame": Operation(
        "Points as a GeoDataFrame",
        _with_plain_copy("labelled_points"),
        python=lambda source: source.dataset.points(),
        peers=(Peer("GeoPandas", peers.geopandas_read),),
        limit=MILLION,
    ),
    "export-points": _export("points", "labelled_points"),
    "export-segments": _export("segments", "segments"),
    "report": Operation(
        "report",
        (*SEGMENTED, "CALL trajseg.find_places('{name}')"),
        cli=("report {name} --output out.html",),
        python=lambda source: source.dataset.report(source.folder / "out.html"),
    ),
}
