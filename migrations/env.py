"""Alembic's entry point. The caller, trajseg_db.db.schema, owns the connection and its transaction."""

from alembic import context
from geoalchemy2 import alembic_helpers

from trajseg_db.db.models import SCHEMA, Base


def is_ours(name: str | None, kind: str, parents: object) -> bool:
    """Autogenerate must leave alone other schemas, and the partitions that datasets make."""
    if kind == "schema":
        return name == SCHEMA
    return kind != "table" or not (name or "").removeprefix("points_").isdigit()


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    version_table_schema=SCHEMA,
    include_schemas=True,
    include_name=is_ours,
    render_item=alembic_helpers.render_item,
)
context.run_migrations()
