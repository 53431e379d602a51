"""SQLAlchemy over our own connections, for Alembic and the ORM. Bulk work does not pay for importing it."""

from sqlalchemy import Engine, NullPool, create_engine

from trajseg_db.db.connection import Connection


def make_engine(url: str) -> Engine:
    def open_driver() -> object:
        driver = Connection(url).driver
        driver.autocommit = False
        return driver

    return create_engine("postgresql+psycopg://", creator=open_driver, poolclass=NullPool)
