"""Score methods on a dataset's examples. No model or segment changes."""

from collections.abc import Mapping, Sequence

from trajseg_db.core import evaluation, methods
from trajseg_db.core.segmenter import Json
from trajseg_db.core.settings import parse_settings
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.session import Session
from trajseg_db.operations.learning.options import DEFAULTS, Options
from trajseg_db.operations.learning.training_data import read_examples
from trajseg_db.operations.progress import SILENT, Progress
from trajseg_db.operations.runs import recorded

DEFAULT_METHOD, EVERY_METHOD = "learned", "all"


def _settings_by_method(names: Sequence[str], given: Mapping[str, object]) -> dict[str, dict[str, object]]:
    """Each setting goes to the methods that have it. All are checked before the first method runs."""
    parsers = {name: methods.method_class(name).settings for name in names}
    strays = [key for key in given if not any(key in known for known in parsers.values())]
    shared = {}
    for name, known in parsers.items():
        shared[name] = {key: value for key, value in given.items() if key in known or key in strays}
        parse_settings(name, known, shared[name])
    return shared


def evaluate(
    session: Session,
    dataset: str,
    method_names: Sequence[str] = (),
    options: Options = DEFAULTS,
    progress: Progress = SILENT,
) -> list[Json]:
    """One row of scores a method, with a paired t-test against the best. They are also the run's outcome."""
    names = [name.strip().lower() for given in method_names for name in given.split(",")] or [DEFAULT_METHOD]
    settings = _settings_by_method(
        list(methods.METHODS) if EVERY_METHOD in names else names, options.settings
    )
    found_id = dataset_id(session, dataset)
    data = read_examples(session, found_id, options, "Evaluation")
    n_folds = int(evaluation.fold_numbers(data.fixes).max()) + 1
    with recorded(session, found_id, "evaluate", {"methods": list(settings), **options.to_data()}) as outcome:
        results = []
        for name, own in settings.items():
            progress.begin(f"Evaluating {name}", n_folds)
            results.append(evaluation.evaluate(name, data, own, lambda: progress.advance(1)))
        rows = outcome["results"] = evaluation.compare(results)
    return rows
