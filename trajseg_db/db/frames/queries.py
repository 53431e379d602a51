"""The result of any query as polars frames, through COPY."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager

import polars as pl
import psycopg
from psycopg import sql

from trajseg_db.db.connection import Connection, plain_errors
from trajseg_db.db.wire import microseconds

BATCH_BYTES = 8 * 2**20

Batches = Generator[pl.DataFrame, None, None]  # at least one; close it to stop early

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


def column_types(connection: Connection, query: sql.Composable) -> dict[str, str]:
    with plain_errors():
        columns = connection.driver.execute(sql.SQL("{} LIMIT 0").format(query)).description
    return {column.name: column.type_display for column in columns or ()}


def select(connection: Connection, columns: Mapping[str, str], source: sql.Composable) -> Batches:
    """SELECT columns FROM source, where each column has a name and its SQL. Call it in `snapshot`."""

    def query(values: Mapping[str, str]) -> sql.Composable:
        listed = (
            sql.SQL("{} AS {}").format(sql.SQL(value), sql.Identifier(name)) for name, value in values.items()
        )
        return sql.SQL("SELECT {} FROM {}").format(sql.SQL(", ").join(listed), source)

    types = column_types(connection, query(columns))
    written = {name: _parsable(columns[name], kind) for name, kind in types.items()}
    schema = pl.Schema({name: _TYPES.get(kind, pl.String()) for name, kind in types.items()})
    return _copy_out(connection, query(written), schema)


def _parsable(value: str, kind: str) -> str:
    if kind == "interval":
        return microseconds(value)
    return f"to_jsonb({value})" if kind.endswith("[]") else value


def _copy_out(connection: Connection, query: sql.Composable, schema: pl.Schema) -> Batches:
    statement = sql.SQL("COPY ({}) TO STDOUT (FORMAT csv, HEADER)").format(query)
    driver = connection.driver
    rows = bytearray()
    with plain_errors(), _left_usable(connection), driver.cursor() as cursor, cursor.copy(statement) as copy:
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


@contextmanager
def _left_usable(connection: Connection) -> Iterator[None]:
    """On Ctrl-C before the first row, psycopg cancels a COPY but leaves the connection in the middle of it."""
    try:
        yield
    except KeyboardInterrupt:
        connection.driver.pgconn.exec_(b"")  # libpq first discards what is pending
        raise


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
