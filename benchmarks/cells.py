"""What runs in the child processes: loading an input, setting an operation up, and timing it."""

import warnings
from collections.abc import Iterable
from functools import partial
from typing import Any

import trajseg_db
from benchmarks.inputs import Input
from benchmarks.measuring import Measured, time_call
from benchmarks.operations import OPERATIONS, Peer


def filled(template: str, source: Input, **more: str) -> str:
    return template.format(name=source.name, csv=source.csv, out=source.folder / "out", **more)


def load(source: Input) -> None:
    import polars as pl

    with trajseg_db.connect(source.url) as db:
        db.load(source.csv, source.name)
        db.sql(
            "CREATE TEMP TABLE rows (trajectory text, time timestamptz, lon float8, lat float8, label text)"
        )
        with db.connection.driver.cursor().copy("COPY rows FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(pl.read_csv(source.csv, columns=list(range(5)), infer_schema=False).write_csv())
        db.sql(
            f"""CREATE TABLE {source.name}_rows AS
            SELECT dense_rank() OVER (ORDER BY trajectory COLLATE "C")::int AS track, trajectory, time,
                ST_Point(lon, lat, 4326) AS geom, label,
                label IS NULL
                    AND percent_rank() OVER (PARTITION BY trajectory COLLATE "C" ORDER BY time) > 0.99 AS is_recent
            FROM rows ORDER BY 1, time"""
        )


def _run_sql(db: Any, statements: Iterable[str], source: Input) -> None:
    from trajseg_db.operations.jobs.running import datasets_with_jobs, run_jobs

    for statement in statements:
        db.sql(filled(statement, source))
        for dataset_id in datasets_with_jobs(db.connection):
            for job in run_jobs(db.connection, dataset_id):
                if job.error:
                    raise RuntimeError(job.error)


def prepare(name: str, source: Input) -> None:
    """Also settles the server, so that no vacuum or checkpoint of the set-up falls into the timing."""
    for path in source.folder.glob("out.*"):
        path.unlink()
    with trajseg_db.connect(source.url) as db:
        _run_sql(db, OPERATIONS[name].before, source)
        if source.is_timed:
            db.sql("VACUUM")
            db.sql("CHECKPOINT")


def time_ours(name: str, interface: str, source: Input, small: Input) -> Measured:
    operation = OPERATIONS[name]
    with trajseg_db.connect(source.url) as db:
        for each in (small, source):
            prepare(name, each)
            work = (
                partial(_run_sql, db, operation.sql) if interface == "sql" else partial(operation.python, db)
            )
            measured = time_call(partial(work, each))
    return measured


def time_peer(peer: Peer, source: Input, small: Input) -> Measured:
    from benchmarks import peers

    warnings.simplefilter("ignore")
    for each in (small, source):
        if peer.before:
            getattr(peers, peer.before)(each)
        measured = time_call(partial(getattr(peers, peer.run), each))
    return measured
