"""Speed of RGRASP-SemTS at 50 iterations on one simulated trajectory, beside its competitors.

python -m benchmarks.rgrasp [--fixes 10000 100000 1000000]

A rate that holds as the trajectory grows shows linear time. Compilation and training are not timed.
"""

import argparse
import os
import time
from dataclasses import replace

from trajseg_db.core import methods
from trajseg_db.core.segmenter import Training
from trajseg_db.core.simulation import LABELS, simulate
from trajseg_db.core.threads import thread_count
from trajseg_db.core.tracks import make_fixes


def one_boat(size, seed):
    boat = simulate(1, size, seed)
    return make_fixes(boat.time, boat.lon, boat.lat, boat.track, boat.label).without_outliers()


def fixes_per_second(model, fixes, threads):
    os.environ["TRAJSEG_THREADS"] = str(threads)
    started = time.perf_counter()
    model.segment(fixes)
    return len(fixes) / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    sizes, cores = parser.parse_args().fixes, thread_count()
    training = Training(one_boat(10_000, seed=1), LABELS, ("speed", "turn"))
    tracks = [one_boat(size, seed=0).without_examples() for size in sizes]

    print(f"| method | fixes | fixes/s, one core | fixes/s, {cores} cores |\n|---|---|---|---|")
    for name in (name for name in methods.METHODS if name != "learned"):
        is_fixed = methods.method_class(name).reads_features
        model = methods.fit(name, replace(training, features_are_fixed=is_fixed))
        model.segment(training.fixes)
        for fixes in tracks:
            rates = (f"{fixes_per_second(model, fixes, threads):,.0f}" for threads in (1, cores))
            print(f"| {name} | {len(fixes):,} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
