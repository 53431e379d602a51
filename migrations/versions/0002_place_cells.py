"""Index the cells of place points by their boxes, so that updates find neighbours by ST_DWithin."""

import sqlalchemy as sa
from alembic import op
from geoalchemy2 import Geometry

revision = "0002"
down_revision = "0001"

SCHEMA = "trajseg_data"


def upgrade() -> None:
    op.execute(
        "CREATE TYPE trajseg_data.place_range AS (trajectory_id integer, first timestamptz, last timestamptz)"
    )
    op.create_table(
        "place_cells",
        sa.Column("scope", sa.Integer(), nullable=False),
        sa.Column("cell", sa.BigInteger(), nullable=False),
        sa.Column("geom", Geometry(spatial_index=False), nullable=False),
        sa.PrimaryKeyConstraint("scope", "cell"),
        schema=SCHEMA,
    )
    # The boxes are moved as index_geom() moves them. That function is only installed after the migrations.
    op.execute(
        """INSERT INTO trajseg_data.place_cells
        SELECT scope, cell, ST_Envelope(ST_Translate(ST_MakeEnvelope(min(x), min(y), max(x), max(y)),
            mod(scope, 100) * 0.01::float8, mod(scope / 100, 100) * 0.01::float8))
        FROM trajseg_data.place_points GROUP BY scope, cell"""
    )
    op.create_index(
        op.f("place_cells_geom_idx"), "place_cells", ["geom"], schema=SCHEMA, postgresql_using="gist"
    )


def downgrade() -> None:
    op.drop_table("place_cells", schema=SCHEMA)
    op.execute("DROP TYPE trajseg_data.place_range CASCADE")
