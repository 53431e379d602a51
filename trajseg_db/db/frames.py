"""Views as polars frames, whole or in batches of bounded size."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from itertools import count

import polars as pl
import psycopg
from psycopg import sql

from trajseg_db.db.connection import Connection, plain_errors
from trajseg_db.errors import InputError

BATCH_BYTES = 8 * 2**20
WKB = {"geom": "ST_AsBinary(geom)"}

Batches = Generator[pl.DataFrame, None, None]  # at least one; close it to stop early

_ORDER = ("segmentation", "trajectory", "started_at", "ended_at", "arrived_at", "time", "id")
_TYPES: dict[str, pl.DataType] = {
    "bool": pl.Boolean(),
    "bytea": pl.Binary(),
    "float8": pl.Float64(),
    "numeric": pl.Float64(),
    "int4": pl.Int32(),
    "int8": pl.Int64(),
    "interval": pl.Duration("us"),
    "timestamptz": pl.Datetime("us", "UTC"),
}
# COPY writes text, in a form that these settings decide.
_SETTINGS = """SELECT set_config('timezone', 'UTC', true), set_config('datestyle', 'ISO', true),
    set_config('extra_float_digits', '1', true), set_config('bytea_output', 'hex', true), set_config('jit', 'off', true),
    set_config('search_path', extnamespace::regnamespace::text, true)
FROM pg_extension WHERE extname = 'postgis'"""


def _copy_out(connection: Connection, query: sql.Composable, schema: pl.Schema) -> Batches:
    statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv, HEADER)").format(query)
    driver = connection.driver
    rows = bytearray()
    with plain_errors(), driver.cursor() as cursor, cursor.copy(statement) as copy:
        # libpq hands over a row at a time, and psycopg's own loop would take longer than the server.
        next_row = driver.pgconn.get_copy_data
        copy.read()  # the header: waits for the query to start in a way that Ctrl-C can end
        while row := next_row(0)[1]:
            if len(rows) >= BATCH_BYTES:
                yield _parse(bytes(rows), schema)
                rows.clear()
            rows += row
        (result,) = iter(driver.pgconn.get_result, None)
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
    yield _parse(bytes(rows), schema) if rows else schema.to_frame()


def _parse(rows: bytes, schema: pl.Schema) -> pl.DataFrame:
    written = {name: kind if kind.is_numeric() else pl.String() for name, kind in schema.items()}
    cells = pl.read_csv(rows, has_header=False, schema=written)
    return cells.select(_typed(pl.nth(i), kind) for i, kind in enumerate(schema.dtypes()))


def _typed(cell: pl.Expr, kind: pl.DataType) -> pl.Expr:
    match kind:
        case pl.Boolean():
            return cell == "t"
        case pl.Binary():
            return cell.str.strip_prefix("\\x").str.decode("hex")
        case pl.Duration():
            return cell.cast(pl.Int64).cast(kind)
        case pl.Datetime():
            return cell.str.to_datetime("%Y-%m-%d %H:%M:%S%.f+00", time_unit="us", cache=False).cast(kind)
    return cell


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


def _column_types(connection: Connection, query: sql.Composable) -> dict[str, str]:
    with plain_errors():
        columns = connection.driver.execute(sql.SQL("{} LIMIT 0").format(query)).description
    return {column.name: column.type_display for column in columns or ()}


def _source_columns(connection: Connection, dataset_id: int, taken: list[str]) -> dict[str, sql.Composable]:
    """The further columns of the dataset's files. GeoPackage ignores case, so names differ by more."""
    found = connection.rows(
        """SELECT name, slot FROM trajseg_data.dataset_columns WHERE dataset_id = %(id)s::integer
        UNION ALL
        SELECT DISTINCT jsonb_object_keys(texts), NULL::integer FROM trajseg_data.points
        WHERE dataset_id = %(id)s::integer AND texts IS NOT NULL ORDER BY slot, name""",
        id=dataset_id,
    )
    used = {name.lower() for name in taken}
    columns: dict[str, sql.Composable] = {}
    for column in found:
        names = (f"{column['name']}_{n}" if n else column["name"] for n in count())
        name = next(name for name in names if name.lower() not in used)
        used.add(name.lower())
        value = sql.SQL("nullif(measurements[{slot}], 'NaN')" if column["slot"] else "texts ->> {name}")
        columns[name] = value.format(**column)
    return columns


def select_view(
    connection: Connection, view: str, dataset: str, geometry: Mapping[str, str] = WKB
) -> Batches:
    """The dataset's rows of a view in schema trajseg, in order of trajectory and time. Call it in `snapshot`.

    `geometry` names the columns that replace geom, each with its SQL. Labelled points also get the further
    columns of their source. Arrays and JSON come as JSON text.
    """
    dataset_id = connection.value("SELECT trajseg_data.dataset_id(%(dataset)s::text)", dataset=dataset)
    views = connection.value(
        """SELECT array_agg(c.relname::text ORDER BY c.relname) FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace = 'trajseg'::regnamespace AND c.relkind = 'v' AND a.attname = 'dataset'"""
    )
    if view not in views:
        raise InputError(f"There is no view {view!r}. The views are: {', '.join(views)}.")
    source = sql.SQL("{} WHERE dataset = {}").format(sql.Identifier("trajseg", view), dataset)
    types = _column_types(connection, sql.SQL("SELECT * FROM {}").format(source))
    columns: dict[str, sql.Composable] = {name: sql.Identifier(name) for name in types if name != "geom"}
    order = sql.SQL(" ORDER BY {}").format(
        sql.SQL(", ").join(columns[name] for name in _ORDER if name in columns)
    )
    if view == "labelled_points":
        source, order = (
            sql.SQL("trajseg_data.labelled_points_in_order({})").format(dataset_id),
            sql.Composed([]),
        )
        columns |= _source_columns(connection, dataset_id, [*types, *geometry, "fid", "geometry"])
    if "geom" in types:
        columns |= {name: sql.SQL(call) for name, call in geometry.items()}

    def query() -> sql.Composable:
        listed = (
            sql.SQL("{} AS {}").format(value, sql.Identifier(f"c{i}"))
            for i, value in enumerate(columns.values())
        )
        return sql.SQL("SELECT {} FROM {}{}").format(sql.SQL(", ").join(listed), source, order)

    types = dict(zip(columns, _column_types(connection, query()).values(), strict=True))
    for name, kind in types.items():
        if kind == "interval":
            columns[name] = sql.SQL("(extract(epoch FROM {}) * 1000000)::bigint").format(columns[name])
        elif kind.endswith("[]"):
            columns[name] = sql.SQL("to_jsonb({})").format(columns[name])
    schema = pl.Schema({name: _TYPES.get(kind, pl.String()) for name, kind in types.items()})
    return _copy_out(connection, query(), schema)


def read_view(connection: Connection, view: str, dataset: str) -> pl.DataFrame:
    """As select_view, in one frame. Times are in UTC, and geom is WKB in EPSG:4326."""
    with snapshot(connection):
        return pl.concat(list(select_view(connection, view, dataset)))
