"""Does labelling what `trajseg suggest` lists beat labelling at random? A Markdown table.

Each trial splits a set's tracks at random into a pool and a test half. Starting with no examples, it reveals
the pool's labels for a few stretches a round, the same in number and size either way.

python -m benchmarks.suggestions [--set NAME]... [--trials N]
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.accuracy import print_table
from tests.real_data import LABELLED_SETS, labelled_set
from trajseg_db.core import evaluation, methods, metrics
from trajseg_db.core.arrays import expand_ranges, run_bounds
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL
from trajseg_db.core.learning import suggesting
from trajseg_db.core.segmenter import Training

ROUNDS, PER_ROUND = 3, 4
MOST_FIXES = 40_000  # in each half
POOL_SHARE = 0.25  # the most of it that gets labelled


def halves(fixes, random):
    order = random.permutation(fixes.track.max() + 1)
    count = min(len(order) // 2, MOST_FIXES * len(order) // len(fixes))
    pool, test = (np.isin(fixes.track, part[:count]) for part in (order, order[::-1]))
    return fixes.take(pool & (fixes.known != NO_LABEL) & ~fixes.is_outlier), fixes.take(test)


def at_random(shown, size, random):
    """As many fixes as suggestions could hold, so that short pieces cost it nothing."""
    bounds = suggesting.candidates(shown, size)
    free = random.permutation(np.flatnonzero(shown.known[bounds[:-1]] == NO_LABEL))
    sizes = np.diff(bounds)[free]
    chosen = free[np.cumsum(sizes) - sizes / 2 < PER_ROUND * size]
    return bounds[chosen], bounds[chosen + 1]


def trial(name, seed, follows):
    """The AUC after each round."""
    fixes, labels = labelled_set(name)
    random = np.random.default_rng(seed)
    pool, test = halves(fixes, random)
    mean_segment = len(pool) / len(run_bounds(pool.stretch, pool.known))
    size = int(
        min(suggesting.SEGMENTS_IN_A_STRETCH * mean_segment, POOL_SHARE * len(pool) / ROUNDS / PER_ROUND)
    )
    shown, model, scores = pool.without_examples(), None, []
    for _ in range(ROUNDS):
        if follows:
            start, end, _ = suggesting.suggest(shown, model, PER_ROUND, size)
        else:
            start, end = at_random(shown, size, random)
        rows = expand_ranges(start, end)
        known = shown.known.copy()
        known[rows] = pool.known[rows]
        shown = replace(shown, known=known)
        fitted = methods.fit(
            "learned", Training(shown, labels, (*MOTION_FEATURES, *fixes.columns), is_evaluation=True)
        )
        model = fitted if len(np.unique(known[known != NO_LABEL])) > 1 else None
        scores.append(metrics.auc(test.known, evaluation.predict(fitted, test, labels).label))
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", choices=LABELLED_SETS)
    parser.add_argument("--trials", type=int, default=16)
    options = parser.parse_args()
    results = {
        name: np.array(
            [[trial(name, seed, follows) for follows in (False, True)] for seed in range(options.trials)]
        )
        for name in options.set or LABELLED_SETS
    }
    results["mean"] = np.mean(list(results.values()), axis=0)
    rows = []
    for name, scores in results.items():
        gain = (scores[:, 1] - scores[:, 0]).mean(axis=1)
        rounds = [f"{random:.3f} / {suggested:.3f}" for random, suggested in scores.mean(axis=0).T]
        rows.append([name, *rounds, f"{gain.mean():+.3f} ± {gain.std(ddof=1) / len(gain) ** 0.5:.3f}"])
    header = ("set", *(f"{PER_ROUND * (done + 1)} stretches" for done in range(ROUNDS)), "mean gain ± s.e.")
    print_table("AUC, random / suggested", header, rows)


if __name__ == "__main__":
    main()
