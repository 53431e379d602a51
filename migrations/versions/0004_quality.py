"""Quality is judged by each fix's surroundings, so every stored dataset is surveyed and cut anew."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"

SCHEMA = "trajseg_data"


def _trajectory() -> sa.Column[int]:
    owner = sa.ForeignKey(f"{SCHEMA}.trajectories.id", ondelete="CASCADE")
    return sa.Column("trajectory_id", sa.Integer(), owner, primary_key=True)


def upgrade() -> None:
    op.create_table(
        "silences",
        _trajectory(),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), primary_key=True),
        sa.Column("is_jump", sa.Boolean(), nullable=False),
        *(
            sa.Column(name, sa.Double(), nullable=False)
            for name in ("from_lon", "from_lat", "to_lon", "to_lat")
        ),
        schema=SCHEMA,
    )
    op.create_table(
        "second_source_points",
        _trajectory(),
        sa.Column("time", sa.DateTime(timezone=True), primary_key=True),
        schema=SCHEMA,
    )
    op.drop_column("trajectories", "has_final_limits", schema=SCHEMA)
    op.add_column("segments", sa.Column("radius_m", sa.Double()), schema=SCHEMA)
    op.add_column("datasets", sa.Column("n_changed_points", sa.BigInteger()), schema=SCHEMA)
    op.add_column(
        "datasets",
        sa.Column("text_columns", postgresql.ARRAY(sa.Text()), server_default="{}", nullable=False),
        schema=SCHEMA,
    )
    op.execute(
        """UPDATE trajseg_data.datasets d SET text_columns = ARRAY(
            SELECT DISTINCT jsonb_object_keys(p.texts) FROM trajseg_data.points p WHERE p.dataset_id = d.id)"""
    )
    # The packed copy has a new form. The next survey makes it again, and until then rows are read.
    op.execute("TRUNCATE trajseg_data.packed_points")
    op.execute(
        "UPDATE trajseg_data.trajectories SET unsurveyed_from = '0002-01-01Z', unsurveyed_until = '9999-01-01Z'"
    )
    # A model of stays keeps only the values that its user gave, unless it is pinned.
    for setting, value, least in (("radius_m", "radius_m", 100.0), ("min_duration", "min_duration_s", 600.0)):
        op.execute(
            f"""UPDATE trajseg_data.models m
            SET data = (m.data::jsonb #- '{{values, {value}}}')::text,
                summary = jsonb_set(m.summary, '{{{value}}}', '{least}')
            FROM trajseg_data.segmentations s
            WHERE s.id = m.segmentation_id AND NOT s.is_pinned AND m.method = 'spd'
                AND m.options -> 'settings' -> '{setting}' IS NULL"""
        )


def downgrade() -> None:
    """Only on the way to 0001's own downgrade, which drops everything."""
