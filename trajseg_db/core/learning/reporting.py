"""What training tells the user about a learned model."""

from collections.abc import Sequence

from trajseg_db.core.arrays import MICROSECONDS, Ints
from trajseg_db.core.learning.calibration import time_correction
from trajseg_db.core.learning.decoding import NAT, Decoder
from trajseg_db.core.learning.training import Examples, Trained
from trajseg_db.core.learning.validation import segment_ratio
from trajseg_db.core.metrics import auc, recalls
from trajseg_db.core.segmenter import Json

MAIN_SHARE = 0.05  # of the total gain, for a feature to be named as main evidence
LEAST_SKILL = 0.05  # AUC above that of guessing


def summarise(examples: Examples, trained: Trained, decoder: Decoder, names: Sequence[str]) -> Json:
    """`names` are those of the labels that had examples."""
    predicted = decoder.labels(trained.held_out_costs, examples.held_out.fixes.without_examples())
    shares, estimates = trained.source_shares, _estimates(examples, predicted, names)
    caution = _caution(trained, estimates, names) if len(names) > 1 else None
    return {
        **estimates,
        "feature_shares": {name: round(share, 3) for name, share in shares.items()},
        "main_evidence": [f"{name} {share:.0%}" for name, share in shares.items() if share >= MAIN_SHARE],
        "switch_cost": round(decoder.switch / NAT, 2),
        "min_duration_s": decoder.shortest / MICROSECONDS,
        **({"caution": caution} if caution else {}),
    }


def _estimates(examples: Examples, predicted: Ints, names: Sequence[str]) -> Json:
    """What held-out examples say about the model. Nothing, if there were too few to hold any out."""
    held_out = examples.held_out.fixes
    if not len(held_out) or len(names) < 2:
        return {}
    known, shares = held_out.known, time_correction(examples.held_out, predicted, len(names))
    return {
        "estimated_auc": round(auc(known, predicted), 3),
        "validated_on": "other trajectories" if examples.by_track else "other parts of the same trajectories",
        "recall": {names[one]: round(share, 3) for one, share in recalls(known, predicted).items()},
        "segment_ratio": round(segment_ratio(held_out, predicted), 2),
        "time_correction": {
            name: {true: share for true, share in zip(names, row, strict=True) if share}
            for name, row in zip(names, shares.tolist(), strict=True)
        },
    }


def _caution(trained: Trained, estimates: Json, names: Sequence[str]) -> str | None:
    """Why the model or its estimates should not be trusted, if so."""
    if not trained.classifier.features:
        return "no feature varies among the examples, so the labels cannot be told apart"
    if untested := [name for name in names if name not in estimates.get("recall", ())]:
        return f"too few examples to test {', '.join(untested)}, which no estimate covers"
    if estimates["estimated_auc"] < 1 / len(names) + LEAST_SKILL:
        return "on held-out examples it does hardly better than guessing, so label more and longer stretches"
    return None
