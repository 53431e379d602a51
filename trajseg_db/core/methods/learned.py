"""The default method: code lengths learned from the examples, and the cheapest segmentation under them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajseg_db.core.arrays import run_bounds
from trajseg_db.core.compiling import in_parallel
from trajseg_db.core.fixes import NO_LABEL, Fixes
from trajseg_db.core.learning import trees
from trajseg_db.core.learning.decoding import decode
from trajseg_db.core.learning.windows import REACH, Feature, Singles, Windows, catalogue
from trajseg_db.core.segmenter import Json, Segmenter, Segments, Training

BLOCK = 16_384


@dataclass
class Learned(Segmenter):
    needs_examples = True

    labels: tuple[str, ...]
    features: tuple[str, ...]
    windows: list[Feature]
    forest: trees.Trees

    @classmethod
    def fit(cls, training: Training) -> Self:
        fixes = training.fixes
        windows = catalogue([*training.features, "time"], fixes.angles)
        rows = np.flatnonzero(fixes.known != NO_LABEL)
        rows = rows[:: 1 + len(rows) // 20_000]
        binned = trees.bin_features(Windows(fixes).table(windows)[:, rows])
        everything = np.arange(len(rows)), np.arange(len(windows))
        forest = trees.grow(binned, fixes.known[rows], len(training.labels), *everything, trees.Recipe(), 0)
        return cls(training.labels, training.features, windows, forest)

    def segment(self, fixes: Fixes) -> Segments:
        def chances(start: int) -> Singles:
            low = max(0, start - REACH)
            table = Windows(fixes.take(slice(low, start + BLOCK + REACH))).table(self.windows)
            odds = np.exp(trees.scores(self.forest, table)[:, start - low :][:, :BLOCK])
            return np.ascontiguousarray((odds / odds.sum(axis=0)).T)

        blocks = in_parallel(chances, range(0, len(fixes), BLOCK))
        chance = np.concatenate([np.empty((0, len(self.labels)), np.float32), *blocks])
        costs = (-100 * np.log(np.maximum(chance, 1e-4))).astype(np.int16)
        switch = np.full((len(self.labels),) * 2, 150)
        label = decode(costs, fixes.known, fixes.time, fixes.bounds, switch, 0)
        bounds = run_bounds(fixes.stretch, label)
        start, end = bounds[:-1], bounds[1:]
        confidence = np.add.reduceat(chance[np.arange(len(label)), label].astype(float), start) / (
            end - start
        )
        return Segments(start, end, label[start], (start + end) // 2, confidence, np.zeros(len(start), bool))

    @property
    def margin(self) -> int:
        return 2 * REACH

    def to_data(self) -> Json:
        return {
            "labels": list(self.labels),
            "features": list(self.features),
            "windows": [list(feature) for feature in self.windows],
            "forest": [part.tolist() for part in self.forest],
        }

    @classmethod
    def from_data(cls, data: Json) -> Self:
        feature, threshold, leaves = data["forest"]
        forest = trees.Trees(np.array(feature), np.array(threshold, np.float32), np.array(leaves, np.float32))
        return cls(
            tuple(data["labels"]), tuple(data["features"]), [Feature(*f) for f in data["windows"]], forest
        )
