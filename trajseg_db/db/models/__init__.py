"""The tables, as SQLAlchemy models. Migrations are generated from these."""

from trajseg_db.db.models import results, runs, tracks
from trajseg_db.db.models.base import SCHEMA, Base

__all__ = ["SCHEMA", "Base", "results", "runs", "tracks"]
