"""The tables, as SQLAlchemy models. Migrations are generated from these."""

from trajseg_db.db.models import places, results, runs, tracks
from trajseg_db.db.models.base import SCHEMA, Base

__all__ = ["SCHEMA", "Base", "places", "results", "runs", "tracks"]
