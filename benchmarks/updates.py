"""A full run of places against the update after each of 100 simulated boats gets 1% more fixes."""

from dataclasses import replace

import polars as pl

from benchmarks.inputs import DROP, Input, simulated_table
from benchmarks.measuring import MOST_RUNS, Timing, measure, print_head, print_row, quotient
from benchmarks.operations import FORGET

BOATS = 100
SOURCES = {"stays": "stays", "slow": "slow fixes", "all": "all fixes"}


def _print_source(boats: Input, source: str, first: pl.DataFrame, additions: list[pl.DataFrame]) -> None:
    def forget() -> None:
        boats.sql(*FORGET)
        boats.settle()

    def append() -> None:
        boats.db.load(additions.pop(0), boats.name)
        boats.settle()

    def find() -> None:
        boats.dataset.find_places(source=source)

    full, update = Timing("full run", find, forget), Timing("update", find, append)
    try:
        boats.db.load(first, boats.name)
        for timing in (full, update):
            measure(f"places from {source}", timing)
    finally:
        boats.sql(DROP)
    print_row(SOURCES[source], full, update, f"{quotient(update, full, scale=100)}%")


def print_updates(small: Input, size: int) -> None:
    length = size // BOATS
    step = max(length // 100, 1)
    table = simulated_table(BOATS, length + MOST_RUNS * step, labelled_tracks=0).drop("label")
    portion = ((pl.int_range(pl.len()).over("trajectory") - length) // step).clip(-1)
    first, *additions = (table.filter(portion == number) for number in range(-1, MOST_RUNS))
    print_head(f"Updating the places of {first.height:,} fixes", "Source", "Full run", "Update", "Share")
    for source in SOURCES:
        small.dataset.find_places(source=source)  # loads the code
        _print_source(replace(small, name="bench"), source, first, additions.copy())
