"""Views as polars frames, in batches of bounded size.

Times are in UTC, and arrays and JSON come as JSON text. Where geom is a point, it is a struct of lon and lat.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import polars as pl
import psycopg
from psycopg import sql

from trajseg_db.db.connection import Connection, plain_errors
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.frames.points import select_points
from trajseg_db.db.frames.queries import Batches, column_types, select
from trajseg_db.errors import InputError

WKB = "ST_AsBinary(geom)"

_ORDER = ("segmentation", "trajectory", "started_at", "ended_at", "arrived_at", "time", "id")
# Cursors are read to their end, so they are planned for all rows. PostGIS may be in any schema.
_SETTINGS = """SELECT set_config('jit', 'off', true), set_config('cursor_tuple_fraction', '1', true),
    set_config('search_path', extnamespace::regnamespace::text, true)
FROM pg_extension WHERE extname = 'postgis'"""
_VIEWS = """SELECT c.relname::text AS name, EXISTS (
        SELECT FROM pg_attribute g
        WHERE g.attrelid = c.oid AND g.attname = 'geom' AND postgis_typmod_type(g.atttypmod) = 'Point') AS has_points
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relnamespace = 'trajseg'::regnamespace AND c.relkind = 'v' AND a.attname = 'dataset' ORDER BY 1"""


@contextmanager
def snapshot(connection: Connection) -> Iterator[None]:
    """Views that are read in here all see the database as of one instant."""
    is_outermost = connection.driver.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE
    # Rolling back gives a caller's transaction its own settings again.
    with plain_errors(), connection.driver.transaction(force_rollback=True):
        if is_outermost:
            connection.rows("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        connection.rows(_SETTINGS)
        yield


def select_view(
    connection: Connection,
    view: str,
    dataset: str,
    shape_sql: str = WKB,
    reserved: Collection[str] = (),
    segmentation: str | None = None,
) -> Batches:
    """The dataset's rows of a view in schema trajseg, in order of trajectory and time. Call it in `snapshot`.

    `shape_sql` encodes a geom that is no point. Labelled points also get the further columns of their source,
    under names that are not `reserved`. `segmentation` is for views with that column.
    """
    found_id = dataset_id(connection, dataset)
    if view == "labelled_points":
        yield from select_points(connection, found_id, reserved)
        return
    has_points = {row["name"]: row["has_points"] for row in connection.rows(_VIEWS)}
    if view not in has_points:
        raise InputError(f"There is no view {view!r}. The views are: {', '.join(has_points)}.")

    source = sql.SQL("{} WHERE dataset = {}").format(sql.Identifier("trajseg", view), dataset)
    if segmentation is not None:
        source += sql.SQL(" AND segmentation = {}").format(segmentation)
    names = column_types(connection, sql.SQL("SELECT * FROM {}").format(source))
    columns = {name: sql.Identifier(name).as_string() for name in names if name != "geom"}
    if has_points[view]:
        columns |= {"lon": "ST_X(geom)", "lat": "ST_Y(geom)"}
    elif "geom" in names:
        columns["geom"] = shape_sql
    order = sql.SQL(", ").join(sql.Identifier(view, name) for name in _ORDER if name in names)
    for frame in select(connection, columns, sql.SQL("{} ORDER BY {}").format(source, order)):
        if has_points[view]:
            frame = frame.select(pl.exclude("lon", "lat"), geom=pl.struct("lon", "lat"))
        yield frame
