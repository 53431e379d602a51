"""A line that never moves is invalid, so it gets a tick of a centimetre, as `core/lines.py` gives new ones."""

from alembic import op

revision = "0005"
down_revision = "0004"

PARTS = "ST_Dump(stored.geom) part, ST_StartPoint(part.geom) AS start"
IS_STILL = "ST_MaxDistance(start, part.geom) <= 1e-8"
TICK = "ST_MakeLine(ARRAY[start, ST_Translate(start, 0, CASE WHEN ST_Y(start) > 0 THEN -1e-7 ELSE 1e-7 END), start])"


def upgrade() -> None:
    for table in ("segments", "gaps", "suggestions", "semantic_landmarks"):
        op.execute(
            f"""UPDATE trajseg_data.{table} stored SET geom = (
                SELECT ST_Collect(CASE WHEN {IS_STILL} THEN {TICK} ELSE part.geom END ORDER BY part.path) FROM {PARTS})
            WHERE EXISTS (SELECT FROM {PARTS} WHERE {IS_STILL})"""
        )


def downgrade() -> None:
    """The lines stay valid."""
