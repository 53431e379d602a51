"""The result of any query as polars frames."""

from collections.abc import Generator, Mapping

import polars as pl
from psycopg import sql

from trajseg_db.db.connection import Connection, plain_errors
from trajseg_db.db.wire import microseconds

BATCH_ROWS = 2000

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

    def query(values: Mapping[str, str]) -> sql.Composed:
        listed = (
            sql.SQL("{} AS {}").format(sql.SQL(value), sql.Identifier(name)) for name, value in values.items()
        )
        return sql.SQL("SELECT {} FROM {}").format(sql.SQL(", ").join(listed), source)

    types = column_types(connection, query(columns))
    sent = {name: _sendable(columns[name], kind) for name, kind in types.items()}
    schema = pl.Schema({name: _TYPES.get(kind, pl.String()) for name, kind in types.items()})
    with plain_errors(), connection.driver.cursor("frames", binary=True) as cursor:
        cursor.execute(query(sent))
        yield _frame(cursor.fetchmany(BATCH_ROWS), schema)
        while rows := cursor.fetchmany(BATCH_ROWS):
            yield _frame(rows, schema)


def _sendable(value: str, kind: str) -> str:
    """As a number, bytes or text, which make the cheapest Python objects."""
    if kind in ("interval", "timestamptz"):
        return microseconds(value)
    if kind == "numeric":
        return f"({value})::float8"
    if kind.endswith("[]"):
        return f"to_jsonb({value})::text"
    return value if kind in _TYPES else f"({value})::text"


def _frame(rows: list[tuple[object, ...]], schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame(list(zip(*rows, strict=True)), schema, orient="col")
