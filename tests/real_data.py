"""The real tracks, which belong to their publishers and so live outside the repository."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from trajseg_db.core.tracks import make_fixes

DATA = Path(os.environ.get("TRAJSEG_DATA", Path(__file__).parents[2] / "shared" / "data"))
LABELLED_SETS = ("hurricanes", "fishing", "terns", "delivery", "pots", "seals")


def data_file(name):
    path = DATA / name
    if not path.exists():
        stop = pytest.fail if os.environ.get("TRAJSEG_REQUIRE_DATA") == "1" else pytest.skip
        stop(f"{name} is not in the data folder; set TRAJSEG_DATA")
    return path


@cache
def labelled_set(name):
    """The fixes of a labelled set, with tracks numbered in order of name, and its labels."""
    table = pl.read_csv(data_file(f"labelled/{name}.csv.gz"), try_parse_dates=True, infer_schema_length=None)
    table = table.sort("trajectory", "time")
    labels = tuple(sorted(table["label"].drop_nulls().unique()))
    known = table["label"].replace_strict(labels, range(len(labels)), default=-1)
    fixes = make_fixes(
        table["time"].dt.epoch("us").to_numpy().copy(),
        table["lon"].to_numpy().copy(),
        table["lat"].to_numpy().copy(),
        table["trajectory"].rle_id().to_numpy().astype(np.int64),
        known.to_numpy().astype(np.int64),
        {
            column: table[column].to_numpy().astype(float)
            for column in table.columns[5:]
            if column != "subject"
        },
    )
    return fixes, labels
