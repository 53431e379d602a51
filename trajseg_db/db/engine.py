"""SQLAlchemy over our own connections, for Alembic and the ORM. Bulk work does not pay for importing it."""

from sqlalchemy import Engine, NullPool, create_engine

from trajseg_db.db.driver import open_driver


def make_engine(url: str) -> Engine:
    return create_engine(
        "postgresql+psycopg://", creator=lambda: open_driver(url, autocommit=False), poolclass=NullPool
    )
