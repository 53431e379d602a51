"""The default method: a classifier gives each label a cost at each fix, and Viterbi joins them into segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trajseg_db.core import settings as parsers
from trajseg_db.core.arrays import MICROSECONDS, Ints, run_bounds
from trajseg_db.core.fixes import MOTION_FEATURES, Fixes
from trajseg_db.core.learning import validation
from trajseg_db.core.learning.calibration import Calibration, log_odds, own_costs
from trajseg_db.core.learning.classifier import Classifier
from trajseg_db.core.learning.decoding import NAT, Costs, Decoder
from trajseg_db.core.learning.reporting import summarise
from trajseg_db.core.learning.training import Examples, train
from trajseg_db.core.learning.typical import typical_segments
from trajseg_db.core.learning.windows import BLOCK, CLOCK, REACH, blocks, is_column, lacks_any
from trajseg_db.core.segmenter import Json, Segmenter, Segments, SemanticLandmark, Training
from trajseg_db.core.threads import in_parallel

# The decoder forgets how an excerpt began within this many fixes, or this many for each nat of the switch cost
# or each fix of the minimum duration.
BURN_IN, BURN_IN_FACTOR = 64, 4
# A column is relied on if it has this share of the gain, and the examples hardly ever lack it.
RELIED_ON_SHARE, HARDLY_EVER = 0.1, 0.05
RULED_OUT = np.iinfo(np.int16).max  # the cost of a label that had no examples


@dataclass
class Learned(Segmenter):
    """The second classifier, if any, stands in wherever a column that the first relies on is missing."""

    needs_examples = True
    settings = {"switch_cost": parsers.number(0, 1000), "min_duration": parsers.duration_s}  # noqa: RUF012

    labels: tuple[str, ...]
    features: tuple[str, ...]
    taught: list[int]  # the labels that had examples; the parts below know only these
    relied_on: list[str]
    classifiers: list[Classifier]
    calibrations: list[Calibration]
    decoder: Decoder
    step_s: float  # a short step of the examples
    report: Json
    landmarks: Sequence[SemanticLandmark] = ()

    @classmethod
    def fit(cls, training: Training) -> Self:
        fixes, given = training.fixes, training.settings
        examples = Examples.of(fixes)
        sources = [*training.features, *([] if training.features_are_fixed else [CLOCK])]
        trained = [train(examples, sources)]
        shares = trained[0].source_shares
        relied_on = [name for name, share in shares.items() if _is_relied_on(name, share, examples)]
        if relied_on:
            trained.append(train(examples, [source for source in sources if source not in relied_on]))

        held_out = examples.held_out.fixes
        decoder = validation.choose_decoder(
            examples.held_out,
            trained[0].held_out_costs,
            round(given["switch_cost"] * NAT) if "switch_cost" in given else None,
            round(given["min_duration"] * MICROSECONDS) if "min_duration" in given else None,
        )
        names = [training.labels[one] for one in examples.taught]
        read = {feature.source for one in trained for feature in one.classifier.features}
        features = tuple(name for name in training.features if training.features_are_fixed or name in read)
        described = list(dict.fromkeys((*MOTION_FEATURES, *features)))
        return cls(
            labels=training.labels,
            features=features,
            taught=examples.taught.tolist(),
            relied_on=relied_on,
            classifiers=[one.classifier for one in trained],
            calibrations=[Calibration.fit(held_out, one.held_out_costs, decoder) for one in trained],
            decoder=decoder,
            step_s=fixes.short_step_s,
            report=summarise(examples, trained[0], decoder, names),
            landmarks=typical_segments(fixes, training.labels, described),
        )

    def segment(self, fixes: Fixes) -> Segments:
        costs = np.full((len(fixes), len(self.labels)), RULED_OUT, np.int16)
        is_lacking = np.zeros(len(fixes), np.bool_)

        def fill_costs(start: int) -> None:
            block = np.arange(start, min(start + BLOCK, len(fixes)))
            is_lacking[block] = lacks = lacks_any(fixes, self.relied_on, block)
            for classifier, rows in zip(self.classifiers, (block[~lacks], block[lacks]), strict=False):
                if len(rows):
                    costs[rows[:, None], self.taught] = classifier.costs(fixes, rows)

        in_parallel(fill_costs, range(0, len(fixes), BLOCK))
        label = self.decoder.labels(costs, fixes)
        bounds = run_bounds(fixes.stretch, label)
        start, end = bounds[:-1], bounds[1:]
        own = own_costs(costs, label)
        odds, position = log_odds(own, bounds), np.searchsorted(self.taught[:-1], label[start])
        first, last = (self.calibrations[which].confidence(odds, position) for which in (0, -1))
        lacking_share = np.add.reduceat(is_lacking, start, dtype=np.int64) / (end - start)
        confidence = first + lacking_share * (last - first) if len(self.taught) > 1 else np.nan * first
        is_stay = np.zeros(len(start), np.bool_)
        return Segments(start, end, label[start], _landmarks(own, bounds), confidence, is_stay)

    @property
    def margin(self) -> int:
        shortest_fixes = int(self.decoder.shortest / MICROSECONDS / self.step_s)
        return REACH + max(
            BURN_IN, BURN_IN_FACTOR * self.decoder.switch // NAT, BURN_IN_FACTOR * shortest_fixes
        )

    def summary(self) -> Json:
        return self.report

    def semantic_landmarks(self) -> Sequence[SemanticLandmark]:
        return self.landmarks

    def to_data(self) -> Json:
        return {
            "labels": list(self.labels),
            "features": list(self.features),
            "taught": self.taught,
            "relied_on": self.relied_on,
            "classifiers": [classifier.to_data() for classifier in self.classifiers],
            "calibrations": [calibration._asdict() for calibration in self.calibrations],
            "decoder": self.decoder._asdict(),
            "step_s": self.step_s,
            "report": self.report,
        }

    @classmethod
    def from_data(cls, data: Json) -> Self:
        parts: Json = {
            "labels": tuple(data["labels"]),
            "features": tuple(data["features"]),
            "classifiers": [Classifier.from_data(one) for one in data["classifiers"]],
            "calibrations": [Calibration(**one) for one in data["calibrations"]],
            "decoder": Decoder(**data["decoder"]),
        }
        return cls(**data | parts)


def _is_relied_on(name: str, share: float, examples: Examples) -> bool:
    if not is_column(name) or share < RELIED_ON_SHARE:
        return False
    missing = sum(lacks_any(examples.fixes, [name], block).sum() for block in blocks(examples.rows))
    return bool(missing <= HARDLY_EVER * len(examples.rows))


def _landmarks(own: Costs, bounds: Ints) -> Ints:
    """Each segment's first fix of lowest cost: the one most like its label."""
    lowest = np.repeat(np.minimum.reduceat(own, bounds[:-1]), np.diff(bounds))
    candidates = np.flatnonzero(own == lowest)
    return candidates[np.searchsorted(candidates, bounds[:-1])]
