"""Rank a dataset's features, and add features from the user's own geometries."""

from dataclasses import replace

from trajseg_db.core.methods.rgrasp import CurvePoint, evaluate_features
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.session import Session
from trajseg_db.operations.learning.options import DEFAULTS, Options
from trajseg_db.operations.learning.training_data import read_examples
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded


def rank_features(
    session: Session, dataset: str, options: Options = DEFAULTS, progress: Progress = SILENT
) -> list[CurvePoint]:
    """The segment features, best first, with the learning curve and the set that rgrasp would select."""
    found_id = dataset_id(session, dataset)
    progress.begin("Ranking features")
    data = read_examples(session, found_id, options, "Ranking features")
    with recorded(session, found_id, "features", options.to_data()) as outcome:
        curve, _ = evaluate_features(replace(data, fixes=data.fixes.without_outliers()))
        outcome["ranking"] = [point._asdict() for point in curve]
    return curve


def add_context_feature(
    session: Session, dataset: str, name: str, source: str, kind: str = "distance"
) -> None:
    """`source` is a table, or a query that selects geom. `kind` is distance or inside."""
    session.rows(
        "SELECT trajseg.add_context_feature(%(dataset)s::text, %(name)s::text, %(source)s::text, %(kind)s::text)",
        dataset=dataset,
        name=name,
        source=source,
        kind=kind,
    )


def drop_context_feature(session: Session, dataset: str, name: str) -> None:
    session.rows(
        "SELECT trajseg.drop_context_feature(%(dataset)s::text, %(name)s::text)", dataset=dataset, name=name
    )
