"""The packed copy holds measurements too, and a label's key is computed rather than stored."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

SCHEMA = "trajseg_data"


def upgrade() -> None:
    op.add_column("packed_points", sa.Column("measurements", sa.LargeBinary()), schema=SCHEMA)
    # Uncompressed, so that one column of a block can be read without the others.
    op.execute("ALTER TABLE trajseg_data.packed_points ALTER measurements SET STORAGE EXTERNAL")
    # The next survey packs the measurements. Until then, rows are read.
    op.execute(
        "UPDATE trajseg_data.trajectories SET unsurveyed_from = '0002-01-01Z', unsurveyed_until = '9999-01-01Z'"
        " WHERE dataset_id IN (SELECT dataset_id FROM trajseg_data.dataset_columns)"
    )
    op.drop_column("labels", "key", schema=SCHEMA)
    op.create_primary_key("labels_pkey", "labels", ["dataset_id", "name"], schema=SCHEMA)


def downgrade() -> None:
    """Only on the way to 0001's own downgrade, which drops everything."""
