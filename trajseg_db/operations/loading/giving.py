"""Handing the typed rows of files and frames to SQL, in the tables of begin_loading()."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

import polars as pl
import psycopg

from trajseg_db.core.threads import map_aside
from trajseg_db.db import bulk
from trajseg_db.db.connection import Connection
from trajseg_db.operations.progress import Progress
from trajseg_db.readers.load import Chunk, Load
from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.sources import Source


def give_sources(
    connection: Connection,
    dataset_id: int,
    sources: Sequence[Source],
    options: ReadOptions,
    progress: Progress,
) -> Load:
    """Rows are sent while the next are read. If a further column turns out unlike its first cells, all are read again."""
    connection.rows("SELECT trajseg_data.begin_loading(%(id)s::integer)", id=dataset_id)
    stored = connection.rows(
        "SELECT name FROM trajseg_data.dataset_columns WHERE dataset_id = %(id)s", id=dataset_id
    )
    is_numeric = {column["name"]: True for column in stored}
    while True:
        progress.begin("Reading")
        load = Load(sources, options, is_numeric)
        sent = map_aside(partial(_give_chunk, connection, dataset_id), load.chunks())
        # On an error, the thread that sends must end before the rollback.
        with connection.transaction(), closing(sent):
            for n_rows in sent:
                progress.advance(n_rows)
            if load.attributes.were_read_rightly:
                connection.rows(
                    "SELECT trajseg_data.put_text_columns(%(id)s::integer, %(names)s::text[])",
                    id=dataset_id,
                    names=[name for name, numeric in load.attributes.verdicts.items() if not numeric],
                )
                return load
            is_numeric |= load.attributes.verdicts
            raise psycopg.Rollback


def _give_chunk(connection: Connection, dataset_id: int, chunk: Chunk) -> int:
    bulk.copy_frame(connection, "pg_temp.given_tracks", chunk.new_tracks)
    broken = chunk.broken.select(
        "track",
        "row",
        "fault",
        "cells",
        pl.col("time").cast(pl.Datetime("us", "UTC")),
        lon_lat=pl.format("({}, {})", "lon", "lat"),
    )
    bulk.copy_frame(connection, "pg_temp.given_points", broken)
    fixes = chunk.fixes
    fields = {
        "track": fixes["track"].to_numpy().astype(">i4"),
        "row": fixes["row"].to_numpy().astype(">i8"),
        "time": bulk.times(fixes["time"].to_numpy()),
        "lon_lat": bulk.points(fixes["lon"].to_numpy(), fixes["lat"].to_numpy()),
    }
    # Each column that is left to its default saves the server time.
    fields |= {flag: fixes[flag].to_numpy() for flag in ("is_invalid", "is_zero") if fixes[flag].any()}
    texts = {"label": fixes["label"]} if fixes["label"].count() else {}
    if "texts" in fixes.columns:
        texts["texts"] = bulk.jsonb(fixes["texts"])
    if chunk.numbers:
        slots = connection.value(
            "SELECT trajseg_data.put_columns(%(id)s::integer, %(names)s::text[])",
            id=dataset_id,
            names=[*chunk.numbers],
        )
        fields["measurements"] = bulk.float_arrays(
            fixes.height, dict(zip(slots, chunk.numbers.values(), strict=True))
        )
    bulk.copy_fields(connection, "pg_temp.given_points", fields, texts)
    return fixes.height + broken.height
