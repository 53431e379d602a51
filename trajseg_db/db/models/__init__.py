"""The tables, as SQLAlchemy models. Migrations are generated from these."""

from trajseg_db.db.models import context, jobs, places, results, runs, suggestions, tracks
from trajseg_db.db.models.base import SCHEMA, Base

__all__ = ["SCHEMA", "Base", "context", "jobs", "places", "results", "runs", "suggestions", "tracks"]
