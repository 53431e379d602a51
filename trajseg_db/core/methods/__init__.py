"""The registry of methods. `trajseg --help` reads it, so it imports neither numpy nor any method until asked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from trajseg_db.core.settings import parse_settings
from trajseg_db.errors import InputError

if TYPE_CHECKING:
    from trajseg_db.core.segmenter import Segmenter, Training

METHODS = {
    "learned": "learned.Learned",
    "rgrasp": "rgrasp.Rgrasp",
    "grasp-uts": "grasp_uts.GraspUts",
    "wkmeans": "wkmeans.WarpedKMeans",
    "cb-smot": "cb_smot.CbSmot",
    "db-smot": "db_smot.DbSmot",
    "spd": "spd.Spd",
}


def method_name(typed: str) -> str:
    """As the registry spells it."""
    if (name := typed.strip().lower()) not in METHODS:
        raise InputError(f"There is no method {name!r}. The methods are: {', '.join(METHODS)}.")
    return name


def method_class(name: str) -> type[Segmenter]:
    module, _, attribute = METHODS[method_name(name)].rpartition(".")
    found: type[Segmenter] = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found


def check_examples(needed_by: str, training: Training) -> None:
    present = [training.labels[label] for label in training.fixes.known_labels]
    if not present:
        raise InputError(
            f"{needed_by} needs examples, and there are none. Label some stretches of track (`trajseg label` "
            "on the command line), import a column of labels, or find stays and moves with the method spd."
        )
    # A fold of an evaluation may hold a single label by chance; it then predicts that one.
    if len(present) == 1 and not training.is_evaluation:
        raise InputError(
            f"{needed_by} needs examples of at least two labels, and all are {present[0]!r}. If the rest of "
            "those trajectories is something else, label it so (on the command line: "
            "`trajseg label DATASET --otherwise LABEL`)."
        )


def fit(name: str, training: Training, settings: Mapping[str, object] | None = None) -> Segmenter:
    """Check the settings as the user typed them, and the examples, then fit the method."""
    method = method_class(name)
    parsed = parse_settings(name, method.settings, settings or {})
    if method.needs_examples:
        check_examples(name, training)
    if training.features_are_fixed and not (method.reads_features or training.is_evaluation):
        raise InputError(f"{name} goes by positions and times alone, so it takes no list of features.")
    return method.fit(replace(training, settings=parsed))
