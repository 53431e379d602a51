"""A private PostgreSQL with PostGIS, for people who have no database of their own."""

from trajseg_db.db.embedded.server import stop, url

__all__ = ["stop", "url"]
