"""Visits run across a subject's trajectories, and the parameters of places know what they were chosen from."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

SCHEMA = "trajseg_data"


def upgrade() -> None:
    owner = sa.ForeignKey(f"{SCHEMA}.trajectories.id", ondelete="CASCADE")
    op.create_table(
        "successions",
        sa.Column("trajectory_id", sa.Integer(), owner, primary_key=True),
        sa.Column("next_id", sa.Integer(), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("resumed_at", sa.DateTime(timezone=True), nullable=False),
        schema=SCHEMA,
    )
    op.add_column("visits", sa.Column("previous_id", sa.BigInteger()), schema=SCHEMA)
    for table, column in (("successions", "next_id"), ("visits", "previous_id")):
        op.create_index(op.f(f"{table}_{column}_idx"), table, [column], schema=SCHEMA)
    # While these are NULL, the next update chooses the parameters again and redoes every visit.
    op.add_column("place_settings", sa.Column("chosen_from", sa.BigInteger()), schema=SCHEMA)
    op.add_column("place_subjects", sa.Column("chosen_from", sa.BigInteger()), schema=SCHEMA)
    op.add_column("place_subjects", sa.Column("stay_radius_m", sa.Double()), schema=SCHEMA)


def downgrade() -> None:
    op.drop_table("successions", schema=SCHEMA)
